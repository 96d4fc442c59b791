package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// Streams describes an engine's two streams.
type Streams struct {
	Routing  wire.Routing
	Replicas int
	// MaxBytes bounds each stream. NATS reserves it when the stream is created.
	MaxBytes int64
}

// The command stream's metadata tells senders how to route.
const (
	slotsKey    = "millrace.slots"
	byTenantKey = "millrace.by-tenant"
)

// EnsureStreams creates the streams, or brings their settings up to date.
func (b *Bus) EnsureStreams(ctx context.Context, s Streams) error {
	ctx = eachRequestBounded{ctx}
	tasks := jetstream.StreamConfig{
		Name:      b.taskStream(),
		Subjects:  []string{b.taskSubject("*")},
		Retention: jetstream.WorkQueuePolicy,
	}
	commands := jetstream.StreamConfig{
		Name:     b.commandStream(),
		Subjects: []string{b.prefix + ".cmd.*"},
		Metadata: map[string]string{
			slotsKey:    strconv.Itoa(s.Routing.Slots),
			byTenantKey: strconv.FormatBool(s.Routing.ByTenant),
		},
	}
	// Senders take the command stream as the sign that the engine exists, so it comes last.
	for _, config := range []jetstream.StreamConfig{tasks, commands} {
		config.Description = "Millrace engine " + b.engine
		config.Discard, config.MaxBytes, config.Replicas = jetstream.DiscardNew, s.MaxBytes, s.Replicas
		if _, err := b.js().CreateOrUpdateStream(ctx, config); err != nil {
			return fmt.Errorf("create the NATS stream %s (%d bytes, %d replicas): %w", config.Name, s.MaxBytes, s.Replicas, err)
		}
	}
	return nil
}

// ErrNoEngine means that no worker of the engine has run on this NATS, or none since it was wiped.
var ErrNoEngine = errors.New("no such engine")

// Discovery is what a sender must know of an engine.
type Discovery struct {
	Routing wire.Routing
	// ClockOffset, added to the local time, gives the NATS server's. Commands expire by that clock.
	ClockOffset time.Duration
}

// Discover asks NATS about the engine.
func (b *Bus) Discover(ctx context.Context) (Discovery, error) {
	ctx = eachRequestBounded{ctx}
	stream, err := b.js().Stream(ctx, b.commandStream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return Discovery{}, fmt.Errorf("%w: %q has no streams on this NATS; check the name, and that its workers run", ErrNoEngine, b.engine)
	}
	if err != nil {
		return Discovery{}, fmt.Errorf("look up the engine %q in NATS: %w", b.engine, err)
	}
	info := stream.CachedInfo()
	slots, err := strconv.Atoi(info.Config.Metadata[slotsKey])
	if err != nil {
		return Discovery{}, fmt.Errorf("the NATS stream %s was not made by Millrace", b.commandStream())
	}
	return Discovery{
		Routing:     wire.Routing{Slots: slots, ByTenant: info.Config.Metadata[byTenantKey] == "true"},
		ClockOffset: time.Until(info.TimeStamp),
	}, nil
}
