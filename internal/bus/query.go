package bus

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A query is an HTTP request and its response, each in HTTP's own encoding, carried by NATS. So a
// program needs no address but NATS, whose credentials stand in for the token.

// QueryURL is the base URL of queries. Its host means nothing.
const QueryURL = "http://nats"

// queryPatience is for how long a read is repeated while no gateway answers.
const queryPatience = 10 * time.Second

// ErrNoGateway means that none of the engine's gateways answered a query.
var ErrNoGateway = errors.New("no gateway answers")

func (b *Bus) querySubject() string { return b.prefix + ".query" }

// Queries returns a transport that takes requests to one of the engine's gateways.
func (b *Bus) Queries() http.RoundTripper { return queryTransport{b} }

type queryTransport struct{ bus *Bus }

func (t queryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var encoded bytes.Buffer
	if err := request.Write(&encoded); err != nil {
		return nil, err
	}
	var giveUp time.Time
	for {
		response, err := t.exchange(ctx, encoded.Bytes())
		if err == nil {
			return http.ReadResponse(bufio.NewReader(bytes.NewReader(response)), request)
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(queryPatience)
		}
		repeatable := request.Method == http.MethodGet || errors.Is(err, nats.ErrNoResponders)
		if !repeatable || t.bus.isClosed() || time.Now().After(giveUp) {
			return nil, fmt.Errorf("%w for the engine %q; check the name, and that a gateway runs: %w", ErrNoGateway, t.bus.engine, err)
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t queryTransport) exchange(ctx context.Context, request []byte) ([]byte, error) {
	p, err := openPipe(t.bus.conn(), t.bus.querySubject())
	if err != nil {
		return nil, err
	}
	defer p.close()
	if err := p.send(ctx, request); err != nil {
		return nil, err
	}
	first, err := p.next(ctx)
	if err != nil {
		return nil, err
	}
	return p.receive(ctx, first)
}

// ServeQueries answers queries with handler, in turn with the engine's other gateways. When ctx
// ends it takes no more, and returns once those in hand are answered.
func (b *Bus) ServeQueries(ctx context.Context, handler http.Handler) error {
	var answering sync.WaitGroup
	defer answering.Wait()
	answer := func(first *nats.Msg) {
		answering.Go(func() { b.answerQuery(context.WithoutCancel(ctx), first, handler) })
	}
	for {
		reconnected, conn := b.Reconnected(), b.conn()
		if err := b.takeQueries(ctx, conn, answer); err == nil || !b.replaces(conn) {
			return err
		}
		select {
		case <-reconnected:
		case <-b.closed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (b *Bus) takeQueries(ctx context.Context, conn *nats.Conn, answer func(first *nats.Msg)) error {
	subscription, err := conn.QueueSubscribeSync(b.querySubject(), "gateways")
	if err != nil {
		return fmt.Errorf("subscribe to queries: %w", err)
	}
	// Draining hands over what has arrived, and then ends the subscription.
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = subscription.Drain()
		time.AfterFunc(requestTimeout, cancel)
	})()
	for {
		first, err := subscription.NextMsgWithContext(draining)
		switch {
		case err == nil:
			answer(first)
		case ctx.Err() != nil:
			return nil
		case !errors.Is(err, nats.ErrSlowConsumer):
			return fmt.Errorf("take queries: %w", err)
		}
	}
}

// answerQuery gives up on any error. The asker then hears nothing, and asks again or reports it.
func (b *Bus) answerQuery(ctx context.Context, first *nats.Msg, handler http.Handler) {
	p, err := openPipe(b.conn(), first.Reply)
	if err != nil {
		return
	}
	defer p.close()
	encoded, err := p.receive(ctx, first.Data)
	if err != nil {
		return
	}
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(encoded)))
	if err != nil {
		return
	}
	response := bufferedResponse{header: http.Header{}, status: http.StatusOK}
	p.keepAlive(func() { handler.ServeHTTP(&response, request.WithContext(ctx)) })
	_ = p.send(ctx, response.encode())
}

type bufferedResponse struct {
	header http.Header
	status int
	bytes.Buffer
}

func (r *bufferedResponse) Header() http.Header    { return r.header }
func (r *bufferedResponse) WriteHeader(status int) { r.status = status }

func (r *bufferedResponse) encode() []byte {
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1,
		StatusCode: r.status, Header: r.header, ContentLength: int64(r.Len()), Body: io.NopCloser(r),
	}
	var encoded bytes.Buffer
	_ = response.Write(&encoded) // Both ends are buffers.
	return encoded.Bytes()
}
