package rig

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/view"
)

// A Flood starts runs of Seq3 over HTTP at a fixed rate, however the engine answers, and repeats none.
type Flood struct {
	// Unconfirmed starts got an answer that leaves open whether they took effect.
	Confirmed, Refused, Unconfirmed atomic.Int64

	engine   *Engine
	client   *api.Client
	stopping atomic.Bool
	requests sync.WaitGroup

	mu  sync.Mutex
	ids []string
}

// Flood begins to offer so many starts a second.
func (e *Engine) Flood(rate float64) *Flood {
	const interval = 50 * time.Millisecond
	client, err := api.New(api.Config{URL: e.Gateway.URL})
	require.NoError(e.t, err)
	f := &Flood{engine: e, client: client}
	f.requests.Go(func() {
		for due, size := time.Now(), int(rate*interval.Seconds()); !f.stopping.Load(); due = due.Add(interval) {
			time.Sleep(time.Until(due))
			f.requests.Go(func() { f.offer(size) })
		}
	})
	e.t.Cleanup(func() { f.Stop() })
	return f
}

func (f *Flood) offer(count int) {
	starts := make([]view.Start, count)
	for i := range starts {
		starts[i] = view.Start{Workflow: Seq3.Name(), Input: fmt.Append(nil, i)}
	}
	outcomes, err := f.client.StartMany(f.engine.t.Context(), starts)
	if err != nil {
		f.count(err, count)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, outcome := range outcomes {
		if outcome.Error == nil {
			f.ids = append(f.ids, outcome.ID)
			f.Confirmed.Add(1)
		} else {
			f.count(outcome.Error, 1)
		}
	}
}

func (f *Flood) count(err error, starts int) {
	switch t := f.engine.t; api.CodeOf(err) {
	case view.CodeOverloaded:
		f.Refused.Add(int64(starts))
	case view.CodeUnavailable:
		f.Unconfirmed.Add(int64(starts))
	default:
		assert.Error(t, t.Context().Err(), "a start got an error that is not retryable: %v", err)
	}
}

// Stop offers no more, awaits the open requests, and returns the ids of the confirmed starts.
func (f *Flood) Stop() []string {
	f.stopping.Store(true)
	f.requests.Wait()
	return f.ids
}

// Completed counts the runs of Seq3 that have completed.
func (e *Engine) Completed() int64 {
	return e.Query("SELECT count(*) FROM runs WHERE workflow = 'seq3' AND status = 4")
}

// AwaitAll waits until no run of Seq3 is open.
func (e *Engine) AwaitAll() {
	e.t.Helper()
	Until(e.t, "all runs have finished", func() bool {
		time.Sleep(100 * time.Millisecond) // Asking costs the database a new connection.
		return e.Query("SELECT count(*) FROM (SELECT FROM runs WHERE workflow = 'seq3' AND status IN (1, 2, 3) LIMIT 1) open") == 0
	})
}
