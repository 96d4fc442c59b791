package worker

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/tracing"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/loop"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

// A host runs the loop on the real clock, goroutines and NATS.
type host struct {
	*Worker
	partition *partition.Partition
	loop      *loop.Loop
	// reader is nil while the partition has no slots.
	reader    *bus.Reader
	timer     *time.Timer
	committed chan error
	slots     []int
}

func newHost(w *Worker) *host {
	h := &host{
		Worker:    w,
		timer:     time.NewTimer(0),
		committed: make(chan error, 1),
		partition: partition.New(partition.Config{
			Worker:      w.id,
			Routing:     w.config.Routing,
			MaxMessages: w.config.Batch.MaxMessages,
			MaxBytes:    w.config.Batch.MaxBytes,
			MaxWait:     w.config.Batch.MaxWait,
			MaxLag:      w.config.MaxLag,
			CacheBytes:  w.config.CacheBytes,
			StreamBytes: w.config.StreamBytes,
			Events:      w.config.EventRetention > 0,
			BeginTrace:  tracing.BeginRun,
			NewFence:    rand.Int64,
			Log:         w.log,
		}, w.store, w.bus),
	}
	h.loop = loop.New(h.partition, h)
	return h
}

func (h *host) run(ctx context.Context) error {
	err := h.loop.Run(ctx)
	h.slots = nil
	h.meter.setSlots(nil)
	return err
}

func (h *host) Now() time.Time { return time.Now() }

func (h *host) Within(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ioTimeout)
	defer cancel()
	return step(ctx)
}

func (h *host) Read(ctx context.Context, positions map[int]wire.Position) (clockOffset time.Duration, err error) {
	if h.reader, err = h.bus.Read(ctx, positions); err != nil {
		return 0, err
	}
	return h.reader.ClockOffset, nil
}

func (h *host) Take() []bus.Message { return h.reader.Take() }

func (h *host) StopReading() {
	h.reader.Close()
	h.reader = nil
}

func (h *host) Commit(ctx context.Context, batch *partition.Batch) {
	go func() {
		start := time.Now()
		err := h.Within(ctx, batch.Commit)
		if err == nil {
			h.meter.record(batch, time.Since(start))
			for _, end := range batch.Spans {
				tracing.EndRun(end)
			}
		}
		h.committed <- err
	}()
}

func (h *host) Committed() error { return <-h.committed }

func (h *host) Wait(ctx context.Context, interest loop.Interest) loop.Event {
	var readable, broken <-chan struct{}
	var deadline <-chan time.Time
	if h.reader != nil {
		broken = h.reader.Broken()
	}
	if interest.Messages {
		readable = h.reader.Ready()
	}
	if !interest.Deadline.IsZero() {
		h.timer.Reset(time.Until(interest.Deadline))
		deadline = h.timer.C
	}

	select {
	case err := <-h.committed:
		return loop.Event{Committed: true, Err: err}
	case assignment := <-h.assignments:
		return loop.Event{Assignment: &assignment}
	case slots := <-h.nudges:
		return loop.Event{Nudged: slots}
	case <-broken:
		return loop.Event{Err: h.reader.Err()}
	case <-readable:
	case <-deadline:
	case <-ctx.Done():
	}
	return loop.Event{}
}

func (h *host) Stepping() {
	h.health.stepped()
	h.meter.cachedRuns.Store(int64(h.partition.CachedRuns()))
	h.meter.unreadable.Store(int64(h.partition.UnreadableRows()))
}

func (h *host) Serving(slots []int, problem error) {
	if !slices.Equal(slots, h.slots) {
		h.slots = slots
		h.meter.setSlots(slots)
		h.log.Info("Serving", "slots", len(slots))
	}
	h.note(problem)
}
