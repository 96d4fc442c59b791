package bus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// prefetchBytes must exceed the largest message, or the consumer blocks with no error.
	prefetchBytes = 16 << 20
	// readyBytes bounds what a reader holds for its worker to take.
	readyBytes = 4 << 20
)

// A Message is one envelope of the command stream.
type Message struct {
	Slot     int
	Position wire.Position
	Data     []byte
}

// A Reader delivers some slots' messages in order, until it cannot be sure of that any more.
// It acknowledges nothing: the position that a worker commits is the acknowledgement.
type Reader struct {
	// ClockOffset, added to the local time, gives the NATS server's.
	ClockOffset time.Duration

	created   int64
	slots     map[string]int
	skip      map[int]uint64
	delivered uint64
	ready     chan struct{}
	ctx       context.Context //nolint:containedctx // It is the reader's own lifetime.
	fail      context.CancelCauseFunc

	mu       sync.Mutex
	room     *sync.Cond
	messages []Message
	bytes    int
}

// Read starts to read slots after their positions. A slot whose position is not in the stream, as
// after NATS has lost data, is read after the position's time.
func (b *Bus) Read(ctx context.Context, positions map[int]wire.Position) (*Reader, error) {
	ctx = eachRequestBounded{ctx}
	reconnected := b.Reconnected()
	stream, err := b.js().Stream(ctx, b.commandStream())
	if err != nil {
		return nil, fmt.Errorf("open the command stream: %w", err)
	}
	info := stream.CachedInfo()
	r := &Reader{
		ClockOffset: time.Until(info.TimeStamp),
		created:     info.Created.UnixNano(),
		slots:       map[string]int{},
		skip:        map[int]uint64{},
		ready:       make(chan struct{}, 1),
	}
	r.room = sync.NewCond(&r.mu)
	config := jetstream.ConsumerConfig{
		Name:              nuid.Next(),
		AckPolicy:         jetstream.AckNonePolicy,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       math.MaxUint64,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: time.Minute,
	}
	for slot, position := range positions {
		if r.skip[slot], err = locate(ctx, stream, position); err != nil {
			return nil, err
		}
		r.slots[b.commandSubject(slot)] = slot
		config.FilterSubjects = append(config.FilterSubjects, b.commandSubject(slot))
		config.OptStartSeq = min(config.OptStartSeq, r.skip[slot]+1)
	}
	consumer, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("create the command reader: %w", err)
	}

	r.ctx, r.fail = context.WithCancelCause(context.Background())
	consuming, err := consumer.Consume(r.receive,
		jetstream.PullMaxBytes(max(prefetchBytes, 2*b.MaxMessageBytes())),
		jetstream.PullExpiry(5*time.Second),
		jetstream.PullHeartbeat(time.Second),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { r.fail(err) }),
	)
	if err != nil {
		r.fail(err)
		return nil, fmt.Errorf("read commands: %w", err)
	}
	go func() {
		select {
		case <-reconnected:
			r.fail(errors.New("the connection was lost"))
		case <-r.ctx.Done():
		}
		consuming.Stop()
		r.Take()
		// The server also removes it by itself, once it has been idle.
		_ = stream.DeleteConsumer(context.WithoutCancel(ctx), config.Name)
	}()
	return r, nil
}

func (r *Reader) receive(msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if r.delivered++; err == nil && meta.Sequence.Consumer != r.delivered {
		err = errors.New("a message was lost on its way")
	}
	if err != nil {
		r.fail(err)
		return
	}
	slot := r.slots[msg.Subject()]
	if meta.Sequence.Stream <= r.skip[slot] {
		return
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for r.bytes >= readyBytes && r.ctx.Err() == nil {
		r.room.Wait()
	}
	if r.ctx.Err() != nil {
		return
	}
	position := wire.Position{Stream: r.created, Seq: meta.Sequence.Stream, Time: meta.Timestamp.UnixNano()}
	r.messages = append(r.messages, Message{Slot: slot, Position: position, Data: msg.Data()})
	r.bytes += len(msg.Data())
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

// Ready signals that Take may have something.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Take returns the messages that wait, if any.
func (r *Reader) Take() []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := r.messages
	r.messages, r.bytes = nil, 0
	r.room.Signal()
	return messages
}

// Broken closes when the reader has stopped. Err says why.
func (r *Reader) Broken() <-chan struct{} { return r.ctx.Done() }

// Err is why the reader stopped.
func (r *Reader) Err() error { return fmt.Errorf("read commands from NATS: %w", context.Cause(r.ctx)) }

// Close stops the reader.
func (r *Reader) Close() { r.fail(nil) }
