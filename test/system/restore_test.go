package system

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

// A restore must finish what the backup holds, whether it happens under a live engine or as the manual says.
func TestPostgresRestoredFromABackup(t *testing.T) {
	for name, live := range map[string]bool{"under live workers": true, "with an empty NATS": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const count = 200
			database, nats := rig.StartDatabase(t), testenv.OwnNATS(t)
			address := relay.Start(t, database.URL(), nil)
			e := rig.Start(t, rig.Options{Postgres: address.URL, NATS: nats.URL(), Workers: 2})
			e.DefineSeq3()
			e.Define("parent", `{steps: [{name: a, task: math.add, input: "${input}"}, {name: b, sleep: 50ms},
				{name: c, workflow: seq3, input: "${steps.a}"}]}`)
			parent := millrace.NewWorkflow[int, int]("parent")
			kept := startMany(t, e, parent, "kept-", count)
			restored := database.Restored()

			// The engine goes on past the backup, and ends with tasks in hand of runs that the backup lacks.
			var mu sync.Mutex
			keys := map[string]string{}
			e.Serve(func(x *millrace.Executor) {
				rig.Add.Handle(x, func(ctx context.Context, n int) (int, error) {
					mu.Lock()
					defer mu.Unlock()
					task := millrace.Info(ctx)
					if was, again := keys[task.RunID]; again && task.RunID == fmt.Sprint("kept-", n) && was != task.IdempotencyKey {
						t.Errorf("the task of %s came again under another key", task.RunID)
					}
					keys[task.RunID] = task.IdempotencyKey
					return n + 1, nil
				})
			})
			requireOutputs(t, kept, 4)
			e.Define("late", `{steps: [{name: a, task: late.add, input: "${input}"}]}`)
			startMany(t, e, millrace.NewWorkflow[int, int]("late"), "lost-", count)
			rig.Until(t, "the starts have left the stream", func() bool { return e.Stream("commands").State.Msgs == 0 })

			if !live {
				e.Resize(0)
				require.NoError(t, nats.Wipe())
				require.NoError(t, nats.Restart())
			}
			database.Destroy()
			address.Retarget(restored.Addr())
			e.Resize(2)
			e.Serve(func(x *millrace.Executor) {
				millrace.NewTask[int, int]("late.add").Handle(x, func(_ context.Context, n int) (int, error) { return n, nil })
			})

			// Nothing is sent to these runs: the workers must notice by themselves.
			rig.Until(t, "the backup's runs have finished", func() bool {
				return e.Query("SELECT count(*) FROM runs WHERE id LIKE 'kept-%' AND finished_at IS NULL") == 0
			})
			requireOutputs(t, kept, 4)
			rig.Until(t, "the tasks of unknown runs are gone", func() bool { return e.Stream("tasks").State.Msgs == 0 })
			_, err := e.Client.Get(t.Context(), "lost-0")
			require.ErrorIs(t, err, millrace.ErrNotFound)
			requireOutputs(t, startMany(t, e, parent, "lost-", count), 4)
			require.Equal(t, 4*count, e.Verify())
		})
	}
}

// Steps are numbered as they open, so a run that takes another course after a restore gives a number to another step.
func TestAResultFromBeforeARestoreCompletesNoOtherStep(t *testing.T) {
	t.Parallel()
	ctx, database := rig.Context(t), rig.StartDatabase(t)
	address := relay.Start(t, database.URL(), nil)
	e := rig.Start(t, rig.Options{Postgres: address.URL})
	e.Define("pay", `{steps: [{name: to, signal: payee}, {name: paid, task: bank.pay, input: "${steps.to}"}]}`)
	run, err := millrace.NewWorkflow[int, string]("pay").Start(ctx, e.Client, 0)
	require.NoError(t, err)
	restored := database.Restored()

	payTo := func(payee string) view.Result {
		require.NoError(t, millrace.NewSignal[string]("payee").Send(ctx, e.Client, run.ID, payee))
		var tasks []view.Task
		rig.Until(t, "the task is fetched", func() bool {
			tasks, err = e.API.Fetch(ctx, "bank", view.Fetch{Max: 1, Wait: "1s", Lease: "1m"})
			return err == nil && len(tasks) == 1
		})
		return view.Result{Token: tasks[0].Token, Output: tasks[0].Input}
	}
	lost := payTo("first")
	rig.Until(t, "the signal has left the stream", func() bool { return e.Stream("commands").State.Msgs == 0 })
	database.Destroy()
	address.Retarget(restored.Addr())

	for _, result := range []view.Result{lost, payTo("second")} {
		_, err = e.API.Complete(ctx, "bank", []view.Result{result})
		require.NoError(t, err)
	}
	paid, err := run.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, "second", paid)
	e.Verify()
}
