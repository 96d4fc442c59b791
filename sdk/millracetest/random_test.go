package millracetest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/sdk/millracetest"
)

var (
	improvised = millrace.NewWorkflow[uint64, []string]("improvised")
	book       = millrace.NewTask[int, string]("shop.book")
	unbook     = millrace.NewTask[string, bool]("shop.unbook")
)

// An improviser is a workflow whose shape follows from a seed.
type improviser struct {
	*millrace.Flow
	bookings []*millrace.Future[string]
}

// improvise returns the bookings that the workflow believes it has.
func improvise(w *millrace.Flow, seed uint64) (keys []string, err error) {
	i := &improviser{Flow: w}
	err = w.All(i.start(seed, 3), i.start(^seed, 3))
	for _, booking := range i.bookings {
		if booking.Done() && booking.Err() == nil {
			key, _ := booking.Get()
			keys = append(keys, key)
		}
	}
	return keys, err
}

func (i *improviser) start(seed uint64, depth int) millrace.Awaitable {
	w, random := i.Flow, rand.New(rand.NewPCG(seed, 0))
	shapes := 12
	if depth == 0 {
		shapes = 5
	}
	part := func() millrace.Awaitable { return i.start(random.Uint64(), depth-1) }
	branch := func(body func() error) millrace.Awaitable {
		return millrace.Go(w, func() (bool, error) { return true, body() })
	}
	switch random.IntN(shapes) {
	case 0, 1:
		booking := millrace.WithUndo(book, unbook).Go(w, random.Int())
		i.bookings = append(i.bookings, booking)
		return booking
	case 2:
		return w.After(time.Duration(random.IntN(3)) * time.Second)
	case 3:
		return number.Next(w)
	case 4:
		return branch(func() error {
			id := w.NewID()
			recorded, err := millrace.Inline(w, "id", func(context.Context) (string, error) { return id, nil })
			if recorded != id {
				panic("a replay drew another id")
			}
			return err
		})
	case 5, 6:
		return branch(func() error { return errors.Join(part().Err(), part().Err()) })
	case 7:
		return branch(func() error { return w.All(part(), part(), part()) })
	case 8:
		return branch(func() error { return w.Race(part(), part(), part()).Err() })
	case 9, 10:
		// A retry that succeeds does not take this detour again.
		return branch(func() error {
			err := part().Err()
			if err != nil {
				_ = part().Err()
			}
			return err
		})
	}
	return branch(func() error {
		doomed := part()
		defer doomed.Cancel()
		return part().Err()
	})
}

// A shop holds a booking under its idempotency key. Some take several attempts, and so end late.
type shop struct {
	held   map[string]int
	broken bool
}

func (s *shop) book(ctx context.Context, n int) (string, error) {
	switch info := millrace.Info(ctx); {
	case info.Attempt <= n%3:
		return "", errors.New("busy")
	case s.broken && n%5 == 0:
		return "", millrace.Final(errors.New("broken"))
	default:
		s.held[info.IdempotencyKey] = n
		return info.IdempotencyKey, nil
	}
}

func (s *shop) unbook(_ context.Context, key string) (bool, error) {
	delete(s.held, key)
	return true, nil
}

func TestRandomWorkflowsReplayCompensateAndRetry(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &shop{held: map[string]int{}, broken: true}
			var options []millrace.WorkflowOption
			if seed%2 == 0 {
				options = append(options, millrace.PauseOnFailure{})
			}
			e := millracetest.New(t, improvised.Using(improvise, options...), book.Using(s.book), unbook.Using(s.unbook))
			run := millracetest.Start(e, improvised, seed)
			drive(t, e, run, s, int(seed/2%16))

			keys, _ := run.Wait()
			require.NoError(t, millracetest.Replay(improvised.Using(improvise), run.Export()))
			held := slices.Collect(maps.Keys(s.held))
			require.Subset(t, held, keys)
			require.Len(t, slices.Compact(slices.Sorted(maps.Values(s.held))), len(held), "nothing is booked twice")
			require.Len(t, held, len(keys), "the workflow knows of all that is held")
		})
	}
}

// drive signals a run, retries it whenever it fails, and may cancel it, until it has ended for good.
func drive(t *testing.T, e *millracetest.Engine, run millracetest.Run[[]string], s *shop, cancelAt int) {
	for turn := range 200 {
		info := e.Get(run.ID)
		require.Empty(t, info.Fault)
		switch {
		case info.Status == millrace.Completed || info.Status == millrace.Cancelled:
			return
		case info.Status == millrace.Failed || info.Status == millrace.Paused:
			require.True(t, info.Status == millrace.Paused || len(s.held) == 0, "a failed run holds nothing")
			s.broken = false
			run.Retry()
		case turn == cancelAt && info.Error == nil:
			run.Cancel()
		default:
			millracetest.Signal(e, run.ID, number, turn)
			e.Advance(700 * time.Millisecond)
		}
	}
	t.Fatalf("the run stands still at %+v", e.Get(run.ID).Pending)
}
