// Package rig runs an engine as real processes on real servers, and puts a checked load on it.
package rig

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
)

// Options choose an engine's servers and settings. The defaults are the shared servers and one worker.
type Options struct {
	Name, Postgres, NATS string
	// Spec is a WorkflowEngine's spec, as a YAML flow mapping.
	Spec    string
	Workers int
}

// An Engine is a gateway and some workers, with clients.
type Engine struct {
	Options
	Gateway *Process
	// Workers are those that were added, whether or not they still run.
	Workers []*Process
	Client  *millrace.Client
	API     *api.Client

	t      testing.TB
	config string
}

// Start returns once the engine serves.
func Start(t testing.TB, options Options) *Engine {
	t.Helper()
	e := &Engine{Options: options, t: t, config: filepath.Join(t.TempDir(), "engine.yaml")}
	e.Name = cmp.Or(e.Name, testenv.EngineName(t))
	if e.Postgres == "" {
		e.Postgres = testenv.Postgres(t)
	}
	if e.NATS == "" {
		e.NATS = testenv.NATS(t)
	}
	e.Configure(e.Spec)

	e.Gateway = e.AddGateway()
	var err error
	e.API, err = api.New(api.Config{URL: e.Gateway.URL, Patience: testenv.Patience})
	require.NoError(t, err)
	e.Resize(cmp.Or(options.Workers, 1))
	e.Client, err = millrace.Connect(t.Context(), e.NATS, millrace.Engine(e.Name))
	require.NoError(t, err)
	t.Cleanup(e.Client.Close)
	return e
}

// Configure replaces the spec, for the processes that start from now on.
func (e *Engine) Configure(spec string) {
	document := "{apiVersion: millrace.dev/v1alpha1, kind: WorkflowEngine, metadata: {name: test}, spec: " + cmp.Or(spec, "{}") + "}"
	require.NoError(e.t, os.WriteFile(e.config, []byte(document), 0o600))
}

func (e *Engine) args(command string) []string {
	return []string{command, "--config", e.config, "--engine", e.Name, "--postgres", e.Postgres, "--nats", e.NATS, "--listen", "127.0.0.1:0"}
}

// AddGateway starts a gateway.
func (e *Engine) AddGateway() *Process { return spawn(e.t, e.args("gateway")...) }

// AddWorker starts a worker. Its flags override the engine's.
func (e *Engine) AddWorker(flags ...string) *Process {
	name := fmt.Sprint("worker-", len(e.Workers))
	worker := spawn(e.t, slices.Concat(e.args("worker"), []string{"--name", name}, flags)...)
	e.Workers = append(e.Workers, worker)
	return worker
}

// Live lists the workers that run.
func (e *Engine) Live() []*Process {
	return slices.DeleteFunc(slices.Clone(e.Workers), func(p *Process) bool { return !p.Running() })
}

// Resize adds workers or stops the newest, and waits until the slots are shared among them.
func (e *Engine) Resize(workers int) {
	for len(e.Live()) < workers {
		e.AddWorker()
	}
	for _, worker := range e.Live()[workers:] {
		worker.Stop()
	}
	if workers > 0 {
		e.Settle(workers)
	}
}

// Settle waits until exactly so many workers serve all slots, in even shares. It returns them.
func (e *Engine) Settle(workers int) (serving []view.Partition) {
	e.t.Helper()
	Until(e.t, fmt.Sprint("the slots are shared among ", workers, " workers"), func() bool {
		status, err := e.API.Status(e.t.Context())
		serving = slices.DeleteFunc(status.Partitions, func(p view.Partition) bool { return !p.Serving || len(p.Slots) == 0 })
		uneven := slices.ContainsFunc(serving, func(p view.Partition) bool {
			return len(p.Slots) < status.Slots/workers || len(p.Slots) > (status.Slots+workers-1)/workers
		})
		return err == nil && status.UnservedSlots == 0 && len(serving) == workers && !uneven
	})
	return serving
}

// Define applies a workflow whose spec is a YAML flow mapping.
func (e *Engine) Define(name, spec string) {
	e.t.Helper()
	_, err := e.API.Apply(e.t.Context(), fmt.Appendf(nil,
		"{apiVersion: millrace.dev/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: %s}", name, spec))
	require.NoError(e.t, err)
}

// Serve runs an executor with the handlers that handle gives it, until stop is called or the test ends.
func (e *Engine) Serve(handle func(*millrace.Executor)) (stop func()) {
	executor := millrace.NewExecutor(e.Client)
	handle(executor)
	ctx, cancel := context.WithCancel(e.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := executor.Run(ctx); err != nil {
			e.t.Errorf("the executor failed: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	e.t.Cleanup(stop)
	return stop
}

// Verify requires that every stored run replays exactly, and returns how many there are.
func (e *Engine) Verify() int {
	e.t.Helper()
	verification, err := e.API.VerifyAll(e.t.Context())
	require.NoError(e.t, err)
	require.Empty(e.t, verification.Findings)
	return verification.Runs
}

// Query runs a statement in the engine's schema, and returns the number that it selects.
func (e *Engine) Query(statement string) (number int64) {
	e.t.Helper()
	e.connected(func(conn *pgx.Conn) error { return conn.QueryRow(e.t.Context(), statement).Scan(&number) })
	return number
}

// Exec runs statements in the engine's schema.
func (e *Engine) Exec(statements string) {
	e.t.Helper()
	e.connected(func(conn *pgx.Conn) error {
		_, err := conn.Exec(e.t.Context(), statements)
		return err
	})
}

// Each runs a query in the engine's schema, scans each row into fields, and then calls visit.
func (e *Engine) Each(query string, fields []any, visit func()) {
	e.t.Helper()
	e.connected(func(conn *pgx.Conn) error {
		rows, _ := conn.Query(e.t.Context(), query)
		_, err := pgx.ForEachRow(rows, fields, func() error { visit(); return nil })
		return err
	})
}

func (e *Engine) connected(use func(*pgx.Conn) error) {
	e.t.Helper()
	config, err := pgx.ParseConfig(e.Postgres)
	require.NoError(e.t, err)
	config.RuntimeParams["search_path"] = wire.EngineKey(e.Name)
	conn, err := pgx.ConnectConfig(e.t.Context(), config)
	require.NoError(e.t, err)
	defer conn.Close(e.t.Context())
	require.NoError(e.t, use(conn))
}

// Context ends after testenv.Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	return ctx
}

// Until waits for a condition, on the test's own goroutine.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(testenv.Patience); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
