package loop

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/store"
)

// A slot that fails with any owner would otherwise go from worker to worker, and stop each.
func TestOnlyAWorkersOwnFailuresMakeItGiveUpItsSlots(t *testing.T) {
	for err, own := range map[error]bool{
		context.DeadlineExceeded: true,
		store.ErrFenced:          false,
		store.ErrRejected:        false,
		fmt.Errorf("poll: %w", &pgconn.PgError{Code: "XX001"}): false,
	} {
		var d doubt
		now := time.Now()
		for range failuresToDoubt {
			d.failed(now, err)
		}
		require.Equal(t, own, d.problem(now, true, true) != nil, err)
	}
}
