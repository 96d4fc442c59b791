package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// placeHeader says where in PostgreSQL's log an event is.
const placeHeader = "Millrace-Place"

// A Place is an event's row in the log, and its number in that row, from 1.
type Place struct {
	Row    int64
	Number int
}

// An Event is a CloudEvent in JSON. Its Topic ends its subject.
type Event struct {
	Place Place
	Topic string
	Data  []byte
}

// An EventStream is the stream of lifecycle events, which is a copy of PostgreSQL's log. It alone
// says how far the copy has come, so whatever NATS loses is copied again.
type EventStream struct {
	// First and Last are the places of its oldest and newest events, and zero if it has none.
	First, Last Place

	bus     *Bus
	lastSeq uint64
}

func (b *Bus) eventStream() string { return b.prefix + "_events" }

// EnsureEventStream creates the stream, or brings its settings up to date. Once full, it drops its oldest events.
func (b *Bus) EnsureEventStream(ctx context.Context, s Streams, maxAge time.Duration) error {
	ctx = eachRequestBounded{ctx}
	if _, err := b.js().CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: b.eventStream(), Description: "Lifecycle events of the Millrace engine " + b.engine,
		Subjects: []string{b.prefix + ".events.>"}, MaxAge: maxAge, MaxBytes: s.MaxBytes, Replicas: s.Replicas,
	}); err != nil {
		return fmt.Errorf("create the NATS stream %s (%d bytes, %d replicas): %w", b.eventStream(), s.MaxBytes, s.Replicas, err)
	}
	return nil
}

// OpenEventStream finds where the stream begins and ends.
func (b *Bus) OpenEventStream(ctx context.Context) (*EventStream, error) {
	ctx = eachRequestBounded{ctx}
	stream, err := b.js().Stream(ctx, b.eventStream())
	if err != nil {
		return nil, fmt.Errorf("open the event stream: %w", err)
	}
	state := stream.CachedInfo().State
	s := &EventStream{bus: b, lastSeq: state.LastSeq}
	if state.Msgs == 0 {
		return s, nil
	}
	if s.First, err = placeOf(ctx, stream, state.FirstSeq); err != nil {
		return nil, err
	}
	s.Last, err = placeOf(ctx, stream, state.LastSeq)
	return s, err
}

// placeOf is zero for a message that is gone or is not Millrace's, which at worst repeats events.
func placeOf(ctx context.Context, stream jetstream.Stream, seq uint64) (place Place, _ error) {
	msg, err := stream.GetMsg(ctx, seq)
	switch {
	case err == nil:
		_, _ = fmt.Sscanf(msg.Header.Get(placeHeader), "%d.%d", &place.Row, &place.Number)
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return place, fmt.Errorf("read the event stream: %w", err)
	}
	return place, nil
}

// Append stores the events that follow Last. Each is taken only right after the one before, so
// neither a lost message nor a second writer leaves a gap. After an error, open the stream again.
func (s *EventStream) Append(ctx context.Context, events []Event) error {
	acks := make([]jetstream.PubAckFuture, len(events))
	for i, event := range events {
		var err error
		if acks[i], err = s.publish(event); err != nil {
			return fmt.Errorf("publish an event: %w", err)
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("store an event: %w", err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *EventStream) publish(event Event) (jetstream.PubAckFuture, error) {
	msg := &nats.Msg{Subject: s.bus.prefix + ".events." + event.Topic, Data: event.Data, Header: nats.Header{
		"Content-Type": {"application/cloudevents+json"},
		placeHeader:    {fmt.Sprintf("%d.%d", event.Place.Row, event.Place.Number)},
	}}
	s.lastSeq, s.Last = s.lastSeq+1, event.Place
	return s.bus.js().PublishMsgAsync(msg, jetstream.WithExpectLastSequence(s.lastSeq-1), jetstream.WithRetryAttempts(0))
}
