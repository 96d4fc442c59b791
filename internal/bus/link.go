package bus

import (
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A link is one connection of the client library. That reconnects by itself, but closes for good, whatever its
// options, at a server's error that it does not know, such as Maximum Payload Violation. The bus then makes another.
type link struct {
	conn *nats.Conn
	js   jetstream.JetStream
}

func (b *Bus) conn() *nats.Conn        { return b.link.Load().conn }
func (b *Bus) js() jetstream.JetStream { return b.link.Load().js }

// notifyOfLoss reports a link that the library has closed. It keeps a handler that an earlier option set.
func (b *Bus) notifyOfLoss(lost chan<- struct{}) nats.Option {
	return func(options *nats.Options) error {
		earlier := options.ClosedCB
		options.ClosedCB = func(conn *nats.Conn) {
			if !b.isClosed() {
				report(conn, conn.LastError())
			}
			if earlier != nil {
				earlier(conn)
			}
			select {
			case lost <- struct{}{}:
			default:
			}
		}
		return nil
	}
}

func report(conn *nats.Conn, err error) {
	if handle := conn.Opts.AsyncErrorCB; handle != nil && err != nil {
		handle(conn, nil, err)
	}
}

// keepOpen replaces each link that is lost, until the bus is closed.
func (b *Bus) keepOpen(lost <-chan struct{}, dial func() (*link, error)) {
	for {
		select {
		case <-b.closed:
			return
		case <-lost:
		}
		for old := b.conn(); old == b.conn() && old.IsClosed(); {
			select {
			case <-b.closed:
				return
			case <-time.After(old.Opts.ReconnectWait):
			}
			if fresh, err := dial(); err != nil {
				report(old, err)
			} else {
				b.adopt(fresh)
				b.announceReconnect()
			}
		}
	}
}

func (b *Bus) adopt(fresh *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for s := range b.standing {
		s.current, _ = s.open(fresh.conn) // It fails only if this link is lost too, and then there is another.
	}
	b.link.Store(fresh)
	if b.isClosed() {
		fresh.conn.Close()
	}
}

// A subscription is opened again on each new link.
type subscription struct {
	open    func(*nats.Conn) (*nats.Subscription, error)
	current *nats.Subscription
}

// subscribe keeps a subscription open until stop is called.
func (b *Bus) subscribe(open func(*nats.Conn) (*nats.Subscription, error)) (stop func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := &subscription{open: open}
	if s.current, err = open(b.conn()); err != nil && !b.replaces(b.conn()) {
		return nil, err
	}
	b.standing[s] = true
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.standing, s)
		_ = s.current.Unsubscribe() // It fails only if the link is lost, which ends it too.
	}, nil
}

// replaces reports whether a connection is lost, and another will follow.
func (b *Bus) replaces(conn *nats.Conn) bool { return conn.IsClosed() && !b.isClosed() }

// onMessage calls handle with the data of every message to a subject, until stop is called.
func (b *Bus) onMessage(subject string, handle func(data []byte)) (stop func(), err error) {
	return b.subscribe(func(conn *nats.Conn) (*nats.Subscription, error) {
		return conn.Subscribe(subject, func(msg *nats.Msg) { handle(msg.Data) })
	})
}
