package partition

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func text(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

func TestATaskIsMeasuredWithItsTags(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), nil)
	f.maxPayload = 1 << 20
	var tags []string
	for i := range 10 {
		tags = append(tags, fmt.Sprint(strings.Repeat("t", 499), i))
	}
	f.define("tagged", `{steps: [{name: a, task: s.a, input: "${input}", tags: [`+strings.Join(tags, ", ")+`]}]}`)
	tasks, _ := f.do(f.start("tagged", "over", text(1_046_000)), f.start("tagged", "under", text(1_043_000)))
	require.Len(t, tasks, 1)
	require.Contains(t, f.outcome("over").Failure.Message, "max_payload")
}

func TestAnOpenTaskThatNATSNoLongerCarriesFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("one", `{steps: [{name: a, task: s.a, input: "${input}", retry: {maxAttempts: 2}}]}`)
	f.do(f.start("one", "run", text(100<<10)))
	f.maxPayload = 64 << 10
	f.pass(30 * time.Second)
	failure := f.outcome("run").Failure
	require.Equal(t, wire.TypeLimitExceeded, failure.Type)
	require.Contains(t, failure.Message, "max_payload")
}

func TestAnOutcomeThatNATSNoLongerCarriesIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("echo", `{steps: [{name: a, value: "${input}"}]}`)
	f.do(f.start("echo", "run", text(100<<10)))
	f.maxPayload = 64 << 10
	_, answers := f.do(await("run"))
	require.Equal(t, wire.Status_COMPLETED, answers[0].Status)
	require.Equal(t, wire.Refusal_TOO_LARGE, answers[1].Refusal.GetCode())
}
