package worker

import (
	"context"
	"time"
)

const trimInterval = time.Second

// repeat runs a job beside the loop, whenever this worker leads. Two may do so for a moment, harmlessly.
func (w *Worker) repeat(ctx context.Context, what string, interval time.Duration, job func(context.Context) error) {
	for sleep(ctx, interval) {
		if !w.meter.leads() {
			continue
		}
		if err := job(ctx); err != nil && ctx.Err() == nil && w.Ready() == nil {
			w.log.Error(err, "Could not "+what)
		}
	}
}

func (w *Worker) trim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	positions, err := w.store.Positions(ctx)
	if err != nil {
		return err
	}
	return w.bus.Trim(ctx, positions)
}
