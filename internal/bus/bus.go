// Package bus is an engine's use of NATS: its streams and subjects, and the ways to write and read
// them. Nothing here needs to survive: whatever NATS loses, senders and the outbox repeat.
package bus

import (
	"context"
	"errors"
	"fmt"
	neturl "net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-dev/millrace/internal/wire"
)

// requestTimeout bounds one request to the JetStream API, and the wait for one acknowledgement.
const requestTimeout = 3 * time.Second

// eachRequestBounded hides a context's deadline, though it still ends then. The client library applies
// requestTimeout only where it sees none, and a request that NATS loses as it restarts or elects a
// leader would otherwise use up all of the caller's time.
type eachRequestBounded struct{ context.Context } //nolint:containedctx // It is a context.

func (eachRequestBounded) Deadline() (deadline time.Time, ok bool) { return deadline, false }

// A Bus is one connection to one engine's streams.
type Bus struct {
	engine string
	prefix string

	link atomic.Pointer[link]
	// closed closes at Close.
	closed chan struct{}

	mu          sync.Mutex
	reconnected chan struct{}
	standing    map[*subscription]bool
}

// Connect opens a connection that reconnects for ever. While it is down, publishing fails at once.
// A server that cannot be reached at first is an error, unless options say nats.RetryOnFailedConnect.
func Connect(url, engine string, options ...nats.Option) (*Bus, error) {
	b := &Bus{
		engine: engine, prefix: wire.EngineKey(engine),
		closed: make(chan struct{}), reconnected: make(chan struct{}), standing: map[*subscription]bool{},
	}
	lost := make(chan struct{}, 1)
	options = slices.Concat([]nats.Option{
		nats.Name("millrace " + engine),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500 * time.Millisecond),
		nats.PingInterval(2 * time.Second),
		nats.FlusherTimeout(5 * time.Second),
		nats.ReconnectBufSize(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectHandler(func(*nats.Conn) { b.announceReconnect() }),
	}, options, []nats.Option{b.notifyOfLoss(lost)})
	first, err := dial(url, options)
	if err != nil {
		return nil, err
	}
	b.link.Store(first)
	// A link takes over only once it is up, as until then it does not know max_payload.
	go b.keepOpen(lost, func() (*link, error) { return dial(url, append(options, nats.RetryOnFailedConnect(false))) })
	return b, nil
}

func dial(url string, options []nats.Option) (*link, error) {
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", withoutURL(err))
	}
	js, err := jetstream.New(conn,
		jetstream.WithDefaultTimeout(requestTimeout),
		jetstream.WithPublishAsyncTimeout(requestTimeout),
		jetstream.WithPublishAsyncMaxPending(1<<16),
	)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return &link{conn, js}, nil
}

// withoutURL drops the text of a URL that did not parse, as it may hold a password.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*neturl.Error](err); ok {
		return errors.New("the URL is malformed: expected nats://HOST:PORT")
	}
	return err
}

// Close ends the connection.
func (b *Bus) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isClosed() {
		close(b.closed)
	}
	b.conn().Close()
}

func (b *Bus) isClosed() bool {
	select {
	case <-b.closed:
		return true
	default:
		return false
	}
}

// Engine is the engine's name, as given to Connect.
func (b *Bus) Engine() string { return b.engine }

// Connected reports whether the connection is up.
func (b *Bus) Connected() bool { return b.conn().IsConnected() }

// MaxMessageBytes is the most that the server takes in one message.
func (b *Bus) MaxMessageBytes() int { return int(b.conn().MaxPayload()) }

// Reconnected returns a channel that closes at the next reconnect. Messages may have been lost by then.
func (b *Bus) Reconnected() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.reconnected
}

func (b *Bus) announceReconnect() {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.reconnected)
	b.reconnected = make(chan struct{})
}

func (b *Bus) commandStream() string { return b.prefix + "_commands" }
func (b *Bus) taskStream() string    { return b.prefix + "_tasks" }

func (b *Bus) commandSubject(slot int) string    { return b.prefix + ".cmd." + strconv.Itoa(slot) }
func (b *Bus) taskSubject(service string) string { return b.prefix + ".task." + service }

// resumedSubject carries a wire.Slots whenever a worker starts to read them afresh. It has then
// forgotten who awaits their runs, so senders repeat their unanswered commands for those slots.
func (b *Bus) resumedSubject() string { return b.prefix + ".resumed" }
