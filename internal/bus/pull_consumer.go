package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxWaitingPulls bounds the executors and HTTP fetches that wait on one service.
	maxWaitingPulls = 10_000
	// consumerLifetime frees the consumer of a service that nobody pulls from, as NATS allows a stream
	// only so many. Its tasks stay queued.
	consumerLifetime = 24 * time.Hour
	// recheckInterval is how often a consumer is checked.
	recheckInterval = 30 * time.Second
	// removalTime is the most that an acknowledged message is assumed to stay in a replicated stream.
	removalTime = 3 * time.Second
)

// A consumerCheck is the last look at a service's consumer. It holds until it is due, or a reconnect.
type consumerCheck struct {
	due         time.Time
	reconnected <-chan struct{}
	// passed is the sequence of a message that was still queued behind the consumer, or zero.
	passed uint64
}

// ensureConsumer creates the service's durable consumer, and replaces one that skips messages, as a
// replicated one does once its stream has lost its tail.
func (p *Puller) ensureConsumer(ctx context.Context, service string) (consumerCheck, error) {
	b, check := p.bus, consumerCheck{reconnected: p.bus.Reconnected()}
	stored, _ := p.checked.Load(service)
	last, _ := stored.(consumerCheck)
	known := last.reconnected == check.reconnected
	if known && time.Now().Before(last.due) {
		return last, nil
	}
	if !b.Connected() {
		return check, errDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	open := b.createConsumer
	if known {
		open = b.findConsumer
	}
	consumer, err := open(ctx, service)
	if err != nil {
		return check, err
	}
	pastTheEnd, passed, err := b.overrun(ctx, consumer.CachedInfo())
	if err != nil {
		return check, err
	}

	check.due = time.Now().Add(recheckInterval)
	if pastTheEnd || known && passed != 0 && passed == last.passed {
		if err := b.replaceConsumer(ctx, service); err != nil {
			return check, err
		}
	} else if passed != 0 {
		check.due, check.passed = time.Now().Add(removalTime), passed
	}
	p.checked.Store(service, check)
	return check, nil
}

func (b *Bus) findConsumer(ctx context.Context, service string) (jetstream.Consumer, error) {
	return b.js().Consumer(ctx, b.taskStream(), service)
}

func (b *Bus) createConsumer(ctx context.Context, service string) (jetstream.Consumer, error) {
	consumer, err := b.js().CreateOrUpdateConsumer(ctx, b.taskStream(), jetstream.ConsumerConfig{
		Durable:           service,
		FilterSubject:     b.taskSubject(service),
		AckPolicy:         jetstream.AckExplicitPolicy,
		AckWait:           AckWait,
		MaxAckPending:     -1,
		MaxDeliver:        -1,
		MaxWaiting:        maxWaitingPulls,
		InactiveThreshold: consumerLifetime,
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("%w: %q has no task stream on this NATS; check that its workers run", ErrNoEngine, b.engine)
	}
	return consumer, err
}

func (b *Bus) replaceConsumer(ctx context.Context, service string) error {
	if err := b.js().DeleteConsumer(ctx, b.taskStream(), service); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	_, err := b.createConsumer(ctx, service)
	return err
}

// overrun reports whether the consumer is past the end of its stream, and the oldest queued message
// if the consumer is done with it. That one was either skipped, or acknowledged a moment ago.
func (b *Bus) overrun(ctx context.Context, consumer *jetstream.ConsumerInfo) (pastTheEnd bool, passed uint64, _ error) {
	stream, err := b.js().Stream(ctx, b.taskStream())
	if err != nil {
		return false, 0, err
	}
	if consumer.Delivered.Stream > stream.CachedInfo().State.LastSeq {
		return true, 0, nil
	}
	doneThrough := consumer.AckFloor.Stream
	if consumer.NumAckPending == 0 {
		doneThrough = consumer.Delivered.Stream
	}
	switch oldest, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(consumer.Config.FilterSubject)); {
	case err == nil && oldest.Sequence <= doneThrough:
		return false, oldest.Sequence, nil
	case err == nil, errors.Is(err, jetstream.ErrMsgNotFound):
		return false, 0, nil
	default:
		return false, 0, err
	}
}
