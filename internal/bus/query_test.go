package bus

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
)

// A queryNetwork is a NATS of its own, with a client on it.
type queryNetwork struct {
	t      *testing.T
	url    string
	client http.Client
}

func newQueryNetwork(t *testing.T) *queryNetwork {
	t.Parallel()
	n := &queryNetwork{t: t, url: testenv.OwnNATS(t).URL()}
	n.client.Transport = n.connect().Queries()
	return n
}

func (n *queryNetwork) connect() *Bus {
	b, err := Connect(n.url, "shop")
	require.NoError(n.t, err)
	n.t.Cleanup(b.Close)
	return b
}

func (n *queryNetwork) serve(ctx context.Context, b *Bus, handler http.HandlerFunc) {
	var serving sync.WaitGroup
	serving.Go(func() { _ = b.ServeQueries(ctx, handler) }) // A test may close the connection under it.
	n.t.Cleanup(serving.Wait)
}

func (n *queryNetwork) ask(method string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), method, QueryURL+"/a%2Fb?c=d", bytes.NewReader(body))
	require.NoError(n.t, err)
	response, err := n.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func echoQuery(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.RequestURI)
	_, _ = io.Copy(w, r.Body)
}

func TestQueriesOfAnySizeArriveWhole(t *testing.T) {
	n := newQueryNetwork(t)
	n.serve(t.Context(), n.connect(), echoQuery)
	n.serve(t.Context(), n.connect(), echoQuery)
	for _, size := range []int{0, maxChunkBytes, 20 << 20} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		answer, err := n.ask(http.MethodPost, body)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(append([]byte("/a%2Fb?c=d"), body...), answer), size)
	}
}

func TestAQueryWithNoGatewayNamesTheEngine(t *testing.T) {
	_, err := newQueryNetwork(t).ask(http.MethodGet, nil)
	assert.ErrorIs(t, err, ErrNoGateway)
	assert.ErrorContains(t, err, `"shop"`)
}

func TestOnlyAReadIsRepeatedWhenItsGatewayDies(t *testing.T) {
	for method, want := range map[string]error{http.MethodGet: nil, http.MethodPost: ErrNoGateway} {
		t.Run(method, func(t *testing.T) {
			n := newQueryNetwork(t)
			doomed, successor := n.connect(), n.connect()
			n.serve(t.Context(), doomed, func(http.ResponseWriter, *http.Request) {
				doomed.Close()
				n.serve(t.Context(), successor, echoQuery)
			})
			_, err := n.ask(method, nil)
			assert.ErrorIs(t, err, want)
		})
	}
}

func TestASlowQueryIsAnsweredThroughAShutdown(t *testing.T) {
	n := newQueryNetwork(t)
	ctx, shutDown := context.WithCancel(t.Context())
	n.serve(ctx, n.connect(), func(w http.ResponseWriter, r *http.Request) {
		shutDown()
		time.Sleep(maxSilence + busyInterval)
		echoQuery(w, r)
	})
	answer, err := n.ask(http.MethodPost, nil)
	require.NoError(t, err)
	assert.NotEmpty(t, answer)
}

// FuzzQueryFraming checks that a gateway outlives any two messages, and takes a request only from chunks that are in order.
func FuzzQueryFraming(f *testing.F) {
	const head, tail = "POST / HTTP/1.1\r\nContent-Le", "ngth: 2\r\n\r\nhi"
	chunk := func(kind byte, text string) []byte { return append([]byte{kind}, text...) }
	for kind := range chunkBusy + 2 {
		f.Add(chunk(kind, head), chunk(chunkLast, tail))
		f.Add(chunk(chunkMore, head), chunk(kind, tail))
	}
	f.Add([]byte{}, []byte{})
	f.Add(chunk(chunkLast, head+tail), []byte{})
	b, err := Connect(testenv.OwnNATS(f).URL(), "shop")
	require.NoError(f, err)
	f.Cleanup(b.Close)

	f.Fuzz(func(t *testing.T, first, second []byte) {
		asker, err := b.conn().SubscribeSync(b.conn().NewInbox())
		require.NoError(t, err)
		defer func() { _ = asker.Unsubscribe() }()
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		var asking sync.WaitGroup
		asking.Go(func() {
			// This ends when the gateway asks for a third chunk, or needs no more.
			defer hangUp()
			next, err := asker.NextMsgWithContext(ctx)
			if err != nil || kindOf(next.Data) != chunkNext {
				return
			}
			assert.NoError(t, next.RespondMsg(&nats.Msg{Reply: asker.Subject, Data: second}))
			if kindOf(second) != chunkBusy {
				_, _ = asker.NextMsgWithContext(ctx)
			}
		})
		b.answerQuery(ctx, &nats.Msg{Reply: asker.Subject, Data: first}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			assert.True(t, kindOf(first) == chunkLast || kindOf(first) == chunkMore && kindOf(second) == chunkLast)
		}))
		hangUp()
		asking.Wait()
	})
}
