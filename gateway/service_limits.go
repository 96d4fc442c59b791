package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// configureRetry is the pause between tries to store the configured limits.
const configureRetry = 250 * time.Millisecond

// keepLimits stores the configured limits in the engine, once, so that of two gateways that differ the
// one started last prevails. Until ctx ends, it also keeps the cache of limits fresh.
func (g *Gateway) keepLimits(ctx context.Context) error {
	stop, err := g.bus.OnLimitsChanged(func(string) { g.limits.forget() })
	if err != nil {
		return err
	}
	defer stop()
	for ctx.Err() == nil && g.configureLimits(ctx) != nil {
		// Readiness names the part of the engine that is missing.
		pause(ctx, configureRetry)
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-g.bus.Reconnected():
		case <-time.After(bus.LimitsLifetime):
		}
		g.limits.forget()
	}
	return nil
}

func (g *Gateway) configureLimits(ctx context.Context) error {
	stored, err := g.storedLimits(ctx)
	if err != nil {
		return err
	}
	wanted := map[string]*wire.Limits{}
	for service := range stored {
		wanted[service] = &wire.Limits{}
	}
	maps.Copy(wanted, g.config.Services)
	for service, limits := range wanted {
		if !limits.Same(stored[service].GetLimits()) {
			_, changeErr := g.changeLimiter(ctx, service, &wire.LimiterCommand{Kind: &wire.LimiterCommand_Configure{Configure: limits}})
			err = errors.Join(err, changeErr)
		}
	}
	return err
}

// storedLimits reads every limiter from PostgreSQL, by service.
func (g *Gateway) storedLimits(ctx context.Context) (map[string]*wire.LimiterAnswer, error) {
	ctx, cancel := g.bounded(ctx)
	defer cancel()
	ids, err := g.store.OpenIDs(ctx, wire.LimiterKind)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	found, err := g.store.Find(ctx, ids...)
	if err != nil {
		return nil, err
	}
	stored := map[string]*wire.LimiterAnswer{}
	for _, row := range found.Runs {
		service, _ := wire.LimiterService(row.ID)
		machine, _, err := store.Fold(&row, engine.New, engine.Restore)
		if err != nil {
			return nil, fmt.Errorf("read the limits of the service %q: %w", service, err)
		}
		limits, paused := engine.DescribeLimiter(machine)
		stored[service] = &wire.LimiterAnswer{Limits: limits, Paused: paused}
	}
	return stored, nil
}

func (g *Gateway) changeLimiter(ctx context.Context, service string, command *wire.LimiterCommand) (*wire.LimiterAnswer, error) {
	answer, err := g.send(ctx, command.For(service))
	g.limits.forget()
	g.bus.PublishLimitsChanged(service)
	return answer.GetLimiter(), err
}

func (g *Gateway) pauseService(paused bool) func(*request) (view.ServiceLimits, error) {
	return func(r *request) (view.ServiceLimits, error) {
		service, err := r.service()
		if err != nil {
			return view.ServiceLimits{}, err
		}
		// Executors must hear of the change even if the caller leaves.
		ctx := context.WithoutCancel(r.Context())
		answer, err := g.changeLimiter(ctx, service, &wire.LimiterCommand{Kind: &wire.LimiterCommand_Pause{Pause: paused}})
		return describeLimits(service, answer), err
	}
}

func describeLimits(service string, state *wire.LimiterAnswer) view.ServiceLimits {
	limits := state.GetLimits()
	return view.ServiceLimits{Name: service, Paused: state.GetPaused(), Rate: limits.RateText(), MaxInFlight: int(limits.GetMaxInFlight())}
}

// askLimiter returns nil for a service that has no limiter.
func (g *Gateway) askLimiter(ctx context.Context, service string, permits *wire.Permits) (*wire.LimiterAnswer, error) {
	answer, err := g.send(ctx, wire.PermitsCommand(service, permits))
	if isNotFound(err) {
		err = nil
	}
	return answer.GetLimiter(), err
}

// A limitsCache spares the requests of a service without limits a question to its limiter.
type limitsCache struct {
	mu sync.Mutex
	// known is replaced to forget, so that an answer from before a change lands in a map that nobody reads.
	known *sync.Map
}

func (c *limitsCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = nil
}

func (c *limitsCache) current() *sync.Map {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = &sync.Map{}
	}
	return c.known
}

func cachedLimits(known *sync.Map, service string) (state *wire.LimiterAnswer, ok bool) {
	cached, _ := known.Load(service)
	state, ok = cached.(*wire.LimiterAnswer)
	return state, ok
}

func (g *Gateway) limitsOf(ctx context.Context, service string) (*wire.LimiterAnswer, error) {
	known := g.limits.current()
	if state, ok := cachedLimits(known, service); ok {
		return state, nil
	}
	state, err := g.askLimiter(ctx, service, &wire.Permits{})
	if err == nil {
		known.Store(service, state)
	}
	return state, err
}
