package loop

import (
	"errors"
	"time"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

const (
	// One failure may be chance.
	failuresToDoubt = 2
	// calmTime is how long a loop in doubt must hold slots to count as serving, if it has nothing to commit.
	calmTime = 2 * time.Second
	// Having lost its slots, it waits a lease for each failure, up to maxRest, before it takes some again.
	maxRest = 30 * time.Second
)

// A doubt is the failures since the last commit. Claims can succeed where commits do not, so a loop
// that keeps failing must go on saying so, until its peers take its slots.
type doubt struct {
	failures int
	err      error
	failedAt time.Time
	// resumedAt is when the loop first had an assignment again.
	resumedAt time.Time
}

func (d *doubt) failed(now time.Time, err error) {
	d.failedAt, d.resumedAt = now, time.Time{}
	// These are the database's answers, which any worker would get.
	if !errors.Is(err, store.ErrFenced) && !errors.Is(err, store.ErrRejected) && !store.IsDamage(err) {
		d.failures, d.err = d.failures+1, err
	}
}

// problem is why a loop that holds the slots that it should does not count as serving, or nil.
func (d *doubt) problem(now time.Time, hasSlots, committing bool) error {
	if d.resumedAt.IsZero() {
		d.resumedAt = now
	}
	switch {
	case d.failures < failuresToDoubt:
	case hasSlots && (committing || now.Sub(d.resumedAt) < calmTime):
		return d.err
	case !hasSlots && now.Sub(d.failedAt) < min(time.Duration(d.failures)*roster.Lease, maxRest):
		return d.err
	}
	return nil
}
