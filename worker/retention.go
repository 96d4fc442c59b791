package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// forgetWorkersAfter is how long the row of a worker that died stays.
	forgetWorkersAfter = time.Minute

	// A run's history may be one row or gigabytes, so a page of runs is sized by the time that the last took.
	maxPage  = 500
	pageTime = 250 * time.Millisecond
	// loneRunTimeout bounds the second try of a page that cannot be made smaller.
	loneRunTimeout = 10 * time.Minute
)

// interval is the time between passes of retention: soon enough that runs go about when they expire.
func (r Retention) interval() time.Duration {
	return min(max(min(r.Completed, r.Failed)/100, time.Second), time.Minute)
}

// expire is one pass of retention.
func (w *Worker) expire(ctx context.Context) error {
	quick, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	// A removal's time is compared with commands', so it is by the same clock.
	engine, err := w.bus.Discover(quick)
	if err != nil {
		return err
	}
	ago := func(d time.Duration) int64 { return time.Now().Add(engine.ClockOffset - d).UnixMicro() }
	workflows, err := w.store.StoredWorkflows(quick)
	if err != nil {
		return err
	}
	if err := w.store.ForgetWorkers(quick, forgetWorkersAfter); err != nil {
		return err
	}

	// What cannot be removed does not keep the rest.
	var failure error
	retention := w.config.Retention
	for status, kept := range map[wire.Status]time.Duration{
		wire.Status_COMPLETED:  retention.Completed,
		wire.Status_FAILED:     retention.Failed,
		wire.Status_CANCELLED:  retention.Failed,
		wire.Status_TERMINATED: retention.Failed,
		wire.Status_REMOVED:    2 * wire.CommandLifetime,
	} {
		for _, workflow := range workflows {
			before, after := ago(kept), uint64(0)
			failure = cmp.Or(failure, inPages(ctx, func(ctx context.Context, size int) (bool, error) {
				next, err := w.store.Expire(ctx, store.Expiry{Workflow: workflow, Status: status, Before: before, Page: size}, after, ago(0))
				if err == nil {
					after = next
				}
				return next != 0, err
			}))
		}
	}
	return cmp.Or(failure, inPages(ctx, func(ctx context.Context, size int) (bool, error) {
		return w.store.ExpireRestarts(ctx, ago(retention.Completed), size)
	}))
}

// inPages repeats a step while there is more. It rests as long as each took, to leave the database to the loop.
func inPages(ctx context.Context, page func(ctx context.Context, size int) (more bool, err error)) error {
	for size, timeout := 1, ioTimeout; ; {
		start := time.Now()
		step, cancel := context.WithTimeout(ctx, timeout)
		more, err := page(step, size)
		cancel()
		took := time.Since(start)
		switch {
		case err != nil && size > 1:
			size = 1
		case errors.Is(err, context.DeadlineExceeded) && timeout < loneRunTimeout:
			timeout = loneRunTimeout
		case err != nil || !more:
			return err
		default:
			size, timeout = min(max(int(time.Duration(size)*pageTime/max(took, 1)), 1), 4*size, maxPage), ioTimeout
		}
		if !sleep(ctx, took) {
			return nil
		}
	}
}
