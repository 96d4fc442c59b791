package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// parallelLooks bounds the queues that are looked at at once, as each answer holds a message.
const parallelLooks = 8

// A Probe is a look at the task stream.
type Probe struct {
	// LastSeq is the stream's newest sequence, read before Heads.
	LastSeq uint64
	// Bytes is what the stream holds.
	Bytes int64
	// Crowded means that the stream is more than half full.
	Crowded bool
	// Heads has the oldest unacknowledged message of each service asked for that has one.
	Heads map[string]Head
}

// Head is the oldest message of a service's queue.
type Head struct {
	Seq uint64
	Age time.Duration
}

// Probe looks at the queues of some services.
func (b *Bus) Probe(ctx context.Context, services []string) (Probe, error) {
	ctx = eachRequestBounded{ctx}
	stream, err := b.js().Stream(ctx, b.taskStream())
	if err != nil {
		return Probe{}, fmt.Errorf("open the task stream: %w", err)
	}
	info := stream.CachedInfo()
	probe := Probe{
		LastSeq: info.State.LastSeq,
		Bytes:   int64(info.State.Bytes),
		Crowded: float64(info.State.Bytes) > float64(info.Config.MaxBytes)/2,
		Heads:   map[string]Head{},
	}
	var mu sync.Mutex
	looks, ctx := errgroup.WithContext(ctx)
	looks.SetLimit(parallelLooks)
	for _, service := range services {
		looks.Go(func() error {
			msg, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(b.taskSubject(service)))
			switch {
			case err == nil:
				mu.Lock()
				defer mu.Unlock()
				probe.Heads[service] = Head{Seq: msg.Sequence, Age: info.TimeStamp.Sub(msg.Time)}
			case !errors.Is(err, jetstream.ErrMsgNotFound):
				return fmt.Errorf("look at the queue of %s: %w", service, err)
			}
			return nil
		})
	}
	if err := looks.Wait(); err != nil {
		return Probe{}, err
	}
	return probe, nil
}
