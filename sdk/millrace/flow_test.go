package millrace_test

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv/stack"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/sdk/millracetest"
)

// host serves Go workflows, and returns once they can be started.
func (e *engine) host(register func(*millrace.Executor)) (stop func()) {
	return e.serve(func(x *millrace.Executor) {
		register(x)
		require.NoError(e.t, x.Register(e.ctx))
	})
}

func TestAGoWorkflowFailsOnAValueThatNATSCannotCarry(t *testing.T) {
	const maxPayload = 1 << 20
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPayload: maxPayload,
	})
	require.NoError(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	require.True(t, nats.ReadyForConnections(patience))
	e := startEngine(t, stack.NATS(nats.ClientURL()))

	sized, measure := millrace.NewWorkflow[int, int]("sized"), millrace.NewTask[string, int]("sized.measure")
	e.host(func(x *millrace.Executor) {
		measure.Handle(x, func(_ context.Context, text string) (int, error) { return len(text), nil })
		sized.Handle(x, func(w *millrace.Flow, n int) (int, error) {
			// The largest inline result does not fit in one decision with this.
			millrace.NewState[string]("before").Set(w, strings.Repeat("x", 100<<10))
			text, _ := millrace.Inline(w, "make", func(context.Context) (string, error) { return strings.Repeat("x", n), nil })
			return measure.Call(w, cmp.Or(text, strings.Repeat("y", n)))
		})
	})
	const largest = maxPayload - 2200
	size, err := sized.Run(e.ctx, e.Client, largest, millrace.ID(strings.Repeat("i", 512)))
	require.NoError(t, err)
	require.Equal(t, largest, size)
	for n, limit := range map[int]string{maxPayload - 2000: "max_payload", 12 << 20: "payload limit of 4 MiB"} {
		_, err = sized.Run(e.ctx, e.Client, n)
		requireFailure(t, err, "LimitExceeded", limit)
	}
}

func TestGoWorkflows(t *testing.T) {
	e := startEngine(t)
	proceed := millrace.NewSignal[int]("proceed")
	awaitSignal := func(id string) {
		e.await(id, func(run millrace.RunInfo) bool { return len(run.Pending) == 1 && run.Pending[0].Kind == "signal" })
	}

	t.Run("a new executor reads a large log in pages, and a client its history", func(t *testing.T) {
		gather, large := millrace.NewWorkflow[int, int]("gather"), millrace.NewTask[int, string]("large.make")
		var calls atomic.Int32
		code := func(w *millrace.Flow, n int) (int, error) {
			results, err := large.Map(w, numbers(n), 4)
			_ = proceed.Next(w).Err()
			return len(strings.Join(results, "")), err
		}
		register := func(x *millrace.Executor) {
			gather.Handle(x, code)
			large.Handle(x, func(context.Context, int) (string, error) { calls.Add(1); return strings.Repeat("x", 1<<20), nil })
		}
		stop := e.host(register)
		run, err := gather.Start(e.ctx, e.Client, 50)
		require.NoError(t, err)
		awaitSignal(run.ID)
		stop()
		before := calls.Load()
		e.host(register)
		require.NoError(t, proceed.Send(e.ctx, e.Client, run.ID, 0))
		size, err := run.Wait(e.ctx)
		require.NoError(t, err)
		require.Equal(t, 50<<20, size)
		require.Equal(t, before, calls.Load())

		results, seq := 0, int64(0)
		for event, err := range e.History(e.ctx, run.ID) {
			require.NoError(t, err)
			require.Equal(t, seq, event.Seq)
			if seq++; event.Type == "TaskCompleted" && len(event.Value) == 1<<20+len(`""`) {
				results++
			}
		}
		require.Equal(t, 50, results)
	})

	t.Run("a bad deploy pauses a run, and resume brings it back", func(t *testing.T) {
		deployed := millrace.NewWorkflow[int, int]("deployed")
		good := func(w *millrace.Flow, _ int) (int, error) { return proceed.Receive(w, 0) }
		bad := func(w *millrace.Flow, _ int) (int, error) { w.Sleep(0); return 0, nil }
		stop := e.host(func(x *millrace.Executor) { deployed.Handle(x, good) })
		run, err := deployed.Start(e.ctx, e.Client, 0)
		require.NoError(t, err)
		awaitSignal(run.ID)
		stop()
		exported, err := e.Export(e.ctx, run.ID)
		require.NoError(t, err)
		require.NoError(t, millracetest.Replay(deployed.Using(good), exported))
		require.Error(t, millracetest.Replay(deployed.Using(bad), exported))

		stop = e.host(func(x *millrace.Executor) { deployed.Handle(x, bad) })
		require.NoError(t, proceed.Send(e.ctx, e.Client, run.ID, 7))
		e.await(run.ID, func(run millrace.RunInfo) bool {
			return run.Status == millrace.Paused && strings.Contains(run.Fault, "a wait for the signal proceed, but the code now has a timer")
		})
		stop()
		e.host(func(x *millrace.Executor) { deployed.Handle(x, good) })
		require.NoError(t, e.Resume(e.ctx, run.ID))
		output, err := run.Wait(e.ctx)
		require.NoError(t, err)
		require.Equal(t, 7, output)
	})

	t.Run("a client calls a method and reads state", func(t *testing.T) {
		account, deposit, balance := millrace.NewWorkflow[int, int]("account"), millrace.NewMethod[int, int]("deposit"), millrace.NewState[int]("balance")
		e.host(func(x *millrace.Executor) {
			account.Handle(x, func(w *millrace.Flow, sum int) (int, error) {
				deposit.Handle(w, func(n int) (int, error) { sum += n; balance.Set(w, sum); return sum, nil })
				w.Await(func() bool { return sum >= 10 })
				return sum, nil
			})
		})
		run, err := account.Start(e.ctx, e.Client, 0)
		require.NoError(t, err)
		for _, call := range []struct {
			key  millrace.IdempotencyKey
			want int
		}{{"a", 5}, {"a", 5}, {"b", 10}, {"a", 5}} {
			got, err := deposit.Call(e.ctx, e.Client, run.ID, 5, call.key)
			require.NoError(t, err)
			require.Equal(t, call.want, got)
		}
		published, err := balance.Get(e.ctx, e.Client, run.ID)
		require.NoError(t, err)
		require.Equal(t, 10, published)
		_, err = deposit.Call(e.ctx, e.Client, run.ID, 5)
		require.ErrorIs(t, err, millrace.ErrConflict)
	})

	t.Run("a name belongs to one language", func(t *testing.T) {
		same := func(_ *millrace.Flow, n int) (int, error) { return n, nil }
		e.host(func(x *millrace.Executor) { millrace.NewWorkflow[int, int]("coded/ü").Handle(x, same) })
		parent := define[int, int](e, "declared", `{name: child, workflow: coded/ü, input: "${input}"}`)
		output, err := parent.Run(e.ctx, e.Client, 3)
		require.NoError(t, err)
		require.Equal(t, 3, output)

		_, err = e.Apply(e.ctx, []byte(document("coded/ü", "{name: a, value: 1}")))
		require.ErrorContains(t, err, "written in Go")
		x := millrace.NewExecutor(e.Client)
		parent.Handle(x, same)
		require.ErrorContains(t, x.Run(e.ctx), "written in YAML")
	})
}
