// Package gateway is an engine's stateless front: the HTTP API, the same API over NATS, and the
// executor of `http` steps. It sends commands to the workers, and reads everything from PostgreSQL.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/gateway/httpstep"
	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/executor"
	"github.com/millrace-dev/millrace/internal/sender"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	defaultTimeout = 15 * time.Second
	// drainTimeout is within the 30 seconds that Kubernetes gives a pod.
	drainTimeout    = 20 * time.Second
	compiledSources = 256
	httpConcurrency = 256
)

// A Gateway serves one engine. It needs neither PostgreSQL, NATS nor a worker to be up.
type Gateway struct {
	config    Config
	engineKey string
	store     *store.Store
	bus       *bus.Bus
	sender    *sender.Sender
	puller    *bus.Puller
	metrics   *metrics
	limits    limitsCache
	// compiled is keyed by source, as a restored database may reuse a version's number.
	compiled *lru.Cache[string, *definition.Workflow]
	// bodies counts the bytes of the requests in hand.
	bodies atomic.Int64
	// serving ends when a shutdown begins, and long polls with it.
	serving     context.Context
	stopServing context.CancelFunc
}

// New makes a gateway, which does nothing until Run.
func New(config Config, s *store.Store, b *bus.Bus) *Gateway {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	g := &Gateway{
		config: config, engineKey: wire.EngineKey(b.Engine()), store: s, bus: b, puller: b.Puller(),
		metrics: newMetrics(config.Metrics),
	}
	g.compiled, _ = lru.New[string, *definition.Workflow](compiledSources) // Only a size below one fails.
	g.metrics.registry.MustRegister(&engineCollector{gateway: g})
	g.serving, g.stopServing = context.WithCancel(context.Background())
	return g
}

// Run serves on the listener and on NATS until ctx ends, and then finishes what it has in hand.
// It closes the listener, and leaves the store and the bus open. A gateway runs once.
func (g *Gateway) Run(ctx context.Context, listener net.Listener) (err error) {
	defer listener.Close()
	if err := g.checkAccess(listener.Addr()); err != nil {
		return err
	}
	if g.sender, err = sender.New(g.bus, sender.Options{Log: g.config.Log, ReturnOverloaded: true}); err != nil {
		return err
	}
	defer g.sender.Close()
	steps := executor.New(g.bus, g.sender, executor.Options{Log: g.config.Log})
	handler := g.metrics.countSteps(httpstep.NewHandler(g.config.HTTP))
	if err := steps.Handle(wire.HTTPService, wire.HTTPTask, handler, executor.Limits{Concurrency: httpConcurrency}); err != nil {
		return err
	}
	api := g.apiHandler()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, g.stopServing)
	group.Go(func() error { return g.listen(ctx, listener, g.guarded(api)) })
	group.Go(func() error { return g.bus.ServeQueries(ctx, api) })
	group.Go(func() error { return steps.Run(ctx) })
	group.Go(func() error { return g.keepLimits(ctx) })
	return group.Wait()
}

func (g *Gateway) listen(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      maxWait + 5*time.Minute,
		IdleTimeout:       10 * time.Minute,
		TLSConfig:         g.config.TLS.Clone(),
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(g.config.Log), slog.LevelInfo),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() {
		if g.config.TLS != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); errors.Is(err, context.DeadlineExceeded) {
		g.config.Log.Info("Stopping with requests still open", "waited", drainTimeout)
	}
	return nil
}

// bounded is the context of one exchange with PostgreSQL or a worker.
func (g *Gateway) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, g.config.Timeout)
}

// untilShutdown is the context of a long poll.
func (g *Gateway) untilShutdown(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(g.serving, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
