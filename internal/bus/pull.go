package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// AckWait is how long a delivered message stays with its receiver, before it goes to another.
const AckWait = 10 * time.Second

const (
	// A long wait is a series of requests, so that one which NATS lost costs seconds.
	maxRequestWait = 3 * time.Second
	// maxPullBytes keeps one pull well under the 64 MiB that the server buffers for a connection.
	maxPullBytes = 32 << 20
	retryPause   = 250 * time.Millisecond
	// unsentHeader says by how many messages a pull fell short.
	unsentHeader = "Nats-Pending-Messages"
)

// A Puller takes messages from the task queues of any services. It is safe for concurrent use.
type Puller struct {
	bus *Bus
	// checked maps a service to its last consumerCheck.
	checked sync.Map
}

// Puller returns a new Puller. Keep it: it remembers which consumers exist.
func (b *Bus) Puller() *Puller { return &Puller{bus: b} }

// A Delivery is one message of a task queue. Without Ack or Nak it is delivered again after AckWait.
type Delivery struct {
	Tasks []*wire.Task
	// Redelivered is set if someone has had the message before.
	Redelivered bool
	// QueuedAt is by the NATS server's clock.
	QueuedAt time.Time

	bus   *Bus
	reply string
}

// Ack removes the message from the queue. Each of its tasks must have a confirmed result, lease or release.
func (d *Delivery) Ack() { d.respond("+ACK") }

// Nak hands the whole message back at once.
func (d *Delivery) Nak() { d.respond("-NAK") }

// Keep starts AckWait afresh.
func (d *Delivery) Keep() { d.respond("+WPI") }

func (d *Delivery) respond(verdict string) {
	_ = d.bus.conn().Publish(d.reply, []byte(verdict)) // If this is lost the message comes again, which is safe.
}

// Pull waits up to wait for a message of the service, then takes what else is there, up to limit
// messages in all. It creates the service's consumer if need be, and rides out faults of NATS while
// the wait lasts. It returns deliveries or an error, or neither if the queue stayed empty.
func (p *Puller) Pull(ctx context.Context, service string, limit int, wait time.Duration) ([]*Delivery, error) {
	if refusal := wire.CheckService(service); refusal != nil {
		return nil, refusal
	}
	deadline := time.Now().Add(wait)
	for failures := 0; ; {
		deliveries, err := p.pullOnce(ctx, service, max(limit, 1), min(time.Until(deadline), maxRequestWait))
		switch {
		case ctx.Err() != nil:
			for _, delivery := range deliveries {
				delivery.Nak()
			}
			return nil, ctx.Err()
		case len(deliveries) > 0:
			return deliveries, nil
		case errors.Is(err, errUnreadable):
			return nil, err
		case err != nil:
			p.checked.Delete(service)
			// The first failure often means no more than that the consumer must be made again.
			if failures++; failures == 1 {
				continue
			}
			select {
			case <-time.After(min(retryPause, time.Until(deadline))):
			case <-ctx.Done():
			}
		}
		if !time.Now().Before(deadline) {
			return nil, err
		}
	}
}

func (p *Puller) pullOnce(ctx context.Context, service string, limit int, wait time.Duration) ([]*Delivery, error) {
	check, err := p.ensureConsumer(ctx, service)
	if err != nil {
		return nil, fmt.Errorf("open the task queue of the service %q: %w", service, err)
	}
	messages, err := p.bus.nextMessages(ctx, service, limit, wait, check.reconnected)
	deliveries := make([]*Delivery, 0, len(messages))
	for _, msg := range messages {
		delivery, unreadable := p.bus.readDelivery(msg)
		if unreadable != nil {
			// It comes again after AckWait, perhaps to a newer build.
			err = fmt.Errorf("%w of the service %q: %w", errUnreadable, service, unreadable)
			continue
		}
		deliveries = append(deliveries, delivery)
	}
	return deliveries, err
}

var errUnreadable = errors.New("cannot read a message in the task queue")

func (b *Bus) readDelivery(msg *nats.Msg) (*Delivery, error) {
	metadata, err := msg.Metadata()
	if err != nil {
		return nil, err
	}
	var tasks wire.Tasks
	if err := wire.Unmarshal(msg.Data, &tasks); err != nil {
		return nil, err
	}
	return &Delivery{
		Tasks: tasks.Tasks, Redelivered: metadata.NumDelivered > 1, QueuedAt: metadata.Timestamp,
		bus: b, reply: msg.Reply,
	}, nil
}

// nextMessages makes one pull request. The client library has no call that waits for a first message
// and then ends with what is there, so this speaks the protocol.
func (b *Bus) nextMessages(ctx context.Context, service string, limit int, wait time.Duration, reconnected <-chan struct{}) ([]*nats.Msg, error) {
	inbox, replies := b.conn().NewInbox(), make(chan *nats.Msg, limit+1)
	subscription, err := b.conn().ChanSubscribe(inbox, replies)
	if err != nil {
		return nil, err
	}
	defer func() { _ = subscription.Unsubscribe() }() // It fails only if it has ended already.

	subject := jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + b.taskStream() + "." + service
	if err := b.request(subject, inbox, b.pullRequest(limit, wait)); err != nil {
		return nil, err
	}
	timeout := time.NewTimer(max(wait, 0) + requestTimeout)
	defer timeout.Stop()
	var messages []*nats.Msg
	for len(messages) < limit {
		select {
		case msg := <-replies:
			status, description := msg.Header.Get(statusHeader), msg.Header.Get(descriptionHeader)
			switch {
			case status == "":
				messages = append(messages, msg)
			case description == "Requests Pending" && wait > 0:
				// Other pulls cover the backlog. One for a single message may queue behind them.
				return b.nextMessages(ctx, service, 1, wait, reconnected)
			case status == "404" || status == "408" || description == "Batch Completed" || strings.Contains(description, "MaxBytes"):
				unsent, err := strconv.Atoi(msg.Header.Get(unsentHeader))
				if err != nil {
					return messages, nil //nolint:nilerr // Not every end has a count.
				}
				// A replicated consumer's messages wait for its quorum, and the end of the pull may pass them.
				limit -= unsent
			default:
				return messages, fmt.Errorf("NATS refused to deliver tasks: %s %s", status, description)
			}
		case <-ctx.Done():
			return append(messages, b.inTransit(subscription, replies)...), ctx.Err()
		case <-reconnected:
			return messages, errDisconnected
		case <-timeout.C:
			return messages, errors.New("NATS did not answer a request for tasks")
		}
	}
	return messages, nil
}

func (b *Bus) pullRequest(limit int, wait time.Duration) []byte {
	request := fmt.Appendf(nil, `{"batch":%d,"no_wait":%t,"expires":%d`, limit, limit > 1 || wait <= 0, max(wait, 0))
	if largest := b.MaxMessageBytes(); limit*largest > maxPullBytes {
		request = fmt.Appendf(request, `,"max_bytes":%d`, max(maxPullBytes, 2*largest))
	}
	return append(request, '}')
}

// inTransit ends a pull, and returns the messages that were on their way, which would otherwise be
// held up for AckWait.
func (b *Bus) inTransit(subscription *nats.Subscription, replies <-chan *nats.Msg) (messages []*nats.Msg) {
	if subscription.Drain() != nil || b.conn().FlushTimeout(time.Second) != nil {
		return nil
	}
	for range len(replies) {
		if msg := <-replies; msg.Header.Get(statusHeader) == "" {
			messages = append(messages, msg)
		}
	}
	return messages
}
