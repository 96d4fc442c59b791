package bus

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
)

func TestReconnectingNeverGivesUp(t *testing.T) {
	t.Parallel()
	server := testenv.OwnNATS(t)
	var tries atomic.Int64
	b, err := Connect(server.URL(), "shop", nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ReconnectErrHandler(func(*nats.Conn, error) { tries.Add(1) }))
	require.NoError(t, err)
	defer b.Close()

	server.Stop()
	require.Eventually(t, func() bool { return tries.Load() > 10*nats.DefaultMaxReconnect }, pullPatience, 10*time.Millisecond)
	require.NoError(t, server.Restart())
	require.Eventually(t, b.Connected, pullPatience, 10*time.Millisecond)
}

func TestALostRequestDoesNotUseUpTheCallersTime(t *testing.T) {
	t.Parallel()
	link := relay.Start(t, testenv.OwnNATS(t).URL(), nil)
	b, err := Connect(link.URL, "shop")
	require.NoError(t, err)
	defer b.Close()

	link.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), pullPatience)
	defer cancel()
	_, err = b.Probe(ctx, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, ctx.Err())
}

func TestAConnectionThatTheLibraryClosesIsReplaced(t *testing.T) {
	t.Parallel()
	server := testenv.OwnNATS(t)
	causes := make(chan error, 1)
	b, err := Connect(server.URL(), "shop", nats.ReconnectWait(time.Millisecond), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		select {
		case causes <- err:
		default:
		}
	}))
	require.NoError(t, err)
	defer b.Close()
	notices := make(chan string, 2)
	listen := func() {
		_, err := b.OnLimitsChanged(func(service string) { notices <- service })
		require.NoError(t, err)
	}
	listen()

	reconnected := b.Reconnected()
	b.publishBestEffort(strings.Repeat("x", 5000), nil)
	require.ErrorContains(t, <-causes, "maximum control line")
	<-reconnected

	// The server is away when the next one is lost.
	reconnected, limit := b.Reconnected(), b.MaxMessageBytes()
	server.Stop()
	b.conn().Close()
	listen()
	require.Equal(t, limit, b.MaxMessageBytes())
	require.NoError(t, server.Restart())
	<-reconnected
	b.PublishLimitsChanged("mail")
	require.Equal(t, []string{"mail", "mail"}, []string{<-notices, <-notices})

	b.Close()
	_, err = b.OnLimitsChanged(nil)
	require.ErrorIs(t, err, nats.ErrConnectionClosed)
}
