package system

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestRetentionRemovesFinishedRunsOnly(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{retention: {completed: 1s}}"})
	ctx := rig.Context(t)
	e.Define("echo", `{steps: [{name: a, value: "${input}"}]}`)
	e.Define("parent", `{steps: [{name: a, workflow: echo, input: 5}, {name: b, signal: go}], output: "${steps.a}"}`)
	e.Define("failing", `{steps: [{name: a, fail: {type: Oops, message: oops}}]}`)
	echo := millrace.NewWorkflow[int, int]("echo")
	parent, err := millrace.NewWorkflow[int, int]("parent").Start(ctx, e.Client, 0)
	require.NoError(t, err)
	_, err = millrace.NewWorkflow[int, int]("failing").Start(ctx, e.Client, 0)
	require.NoError(t, err)
	_, err = echo.Start(ctx, e.Client, 1, millrace.ID("reused"), millrace.Tags("a", "b"))
	require.NoError(t, err)
	startMany(t, e, echo, "run-", 2000)

	rig.Until(t, "only the open and the failed run are left", func() bool {
		return e.Query("SELECT (SELECT count(DISTINCT uid) FROM history) + (SELECT count(*) FROM tags)") == 2
	})
	_, err = e.Client.Get(ctx, "reused")
	require.ErrorIs(t, err, millrace.ErrNotFound)
	require.Equal(t, 2, e.Verify())

	output, err := echo.Run(ctx, e.Client, 2, millrace.ID("reused"))
	require.NoError(t, err)
	require.Equal(t, 2, output)
	output, err = millrace.NewWorkflow[int, int]("parent").Run(ctx, e.Client, 0, millrace.ID(parent.ID), millrace.NewSignal[int]("go").With(0))
	require.NoError(t, err)
	require.Equal(t, 5, output)
}

func TestARunDrainsItsSignalsThroughFreshStartsAndRetention(t *testing.T) {
	const signals = 200
	e := rig.Start(t, rig.Options{Spec: "{retention: {completed: 1s}}"})
	ctx := rig.Context(t)
	e.Define("drain", `{steps: [{name: gate, if: "${input % 100 == 0}", signal: go}, {name: m, signal: msg},
		{name: disorder, if: "${steps.m != input}", fail: {type: Disorder}},
		{name: again, if: "${input < 199}", continueAsNew: "${input + 1}"}], output: "${input}"}`)
	gate, msg := millrace.NewSignal[int]("go"), millrace.NewSignal[int]("msg")
	run, err := millrace.NewWorkflow[int, int]("drain").Start(ctx, e.Client, 0)
	require.NoError(t, err)
	for n := range signals {
		require.NoError(t, msg.Send(ctx, e.Client, run.ID, n))
	}
	require.NoError(t, gate.Send(ctx, e.Client, run.ID, 0))
	rig.Until(t, "the run is halfway, and retention has removed its first rounds", func() bool {
		info, err := e.Client.Get(ctx, run.ID)
		return err == nil && info.Restarts == signals/2 &&
			e.Query("SELECT (min(seq) > 0 AND NOT EXISTS (SELECT FROM restarts))::int FROM history") == 1
	})
	e.Verify()
	e.Workers[0].Stop()
	e.AddWorker()
	output, err := millrace.NewWorkflow[int, int]("drain").Run(ctx, e.Client, 0, millrace.ID(run.ID), gate.With(0))
	require.NoError(t, err)
	require.Equal(t, signals-1, output)
}

func TestRetentionRemovesWhatContinueAsNewLeftBehind(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{retention: {completed: 1s}}"})
	ctx := rig.Context(t)
	e.Define("count", `{steps: [{name: again, if: "${input < 50}", continueAsNew: "${input + 1}"}, {name: end, signal: go}], output: "${input}"}`)
	count := millrace.NewWorkflow[int, int]("count")
	run, err := count.Start(ctx, e.Client, 0)
	require.NoError(t, err)
	rig.Until(t, "one round's history is left", func() bool {
		return e.Query("SELECT (count(*) = 1 AND min(seq) > 100)::int FROM history") == 1
	})
	e.Verify()
	e.Workers[0].Stop()
	e.AddWorker()
	output, err := count.Run(ctx, e.Client, 0, millrace.ID(run.ID), millrace.NewSignal[int]("go").With(0))
	require.NoError(t, err)
	require.Equal(t, 50, output)
}

func TestRetentionLoweredOverManyOldRuns(t *testing.T) {
	const parents = 100
	e := rig.Start(t, rig.Options{})
	e.Define("echo", `{steps: [{name: a, value: "${input}"}]}`)
	e.Define("parent", `{steps: [{name: a, workflow: echo, input: "${input}"}, {name: b, signal: go}], output: "${steps.a}"}`)
	open := startMany(t, e, millrace.NewWorkflow[int, int]("parent"), "parent-", parents)
	for i := range sized(5, 1000) {
		startMany(t, e, millrace.NewWorkflow[int, int]("echo"), fmt.Sprint("old-", i, "-"), 1000)
	}

	e.Resize(0)
	e.Configure("{retention: {completed: 1s}}")
	e.Resize(1)
	began := time.Now()
	stored := func() int64 { return e.Query("SELECT count(*) FROM runs WHERE workflow = 'echo' AND status > 0") }
	for left := stored(); left > 0; left = stored() {
		rig.Until(t, "more runs are removed", func() bool { return stored() <= max(left-10_000, 0) })
	}
	t.Logf("they were removed in %v", time.Since(began))

	require.EqualValues(t, parents, e.Query("SELECT count(DISTINCT uid) FROM history"))
	require.Zero(t, e.Live()[0].Metric("millrace_worker_failures_total"))
	e.Resize(0)
	e.Configure("{}")
	e.Resize(1)
	for _, run := range open {
		require.NoError(t, millrace.NewSignal[int]("go").Send(rig.Context(t), e.Client, run.ID, 0))
	}
	requireOutputs(t, open, 0)
}

// A trigger stands for histories so long that a statement can remove only one in time, and for one
// that cannot be removed at all.
func TestRetentionGetsPastWhatItCannotRemoveAtOnce(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{retention: {completed: 1s}}"})
	e.Exec(`CREATE FUNCTION resist() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.workflow = 'damaged' OR current_setting('test.removed', true) = 'one' THEN
				RAISE query_canceled;
			END IF;
			PERFORM set_config('test.removed', 'one', true);
			RETURN NEW;
		END $$;
		CREATE TRIGGER resist BEFORE UPDATE ON runs FOR EACH ROW WHEN (NEW.status = 0) EXECUTE FUNCTION resist()`)
	for _, name := range []string{"damaged", "long"} {
		e.Define(name, `{steps: [{name: a, value: "${input}"}]}`)
		startMany(t, e, millrace.NewWorkflow[int, int](name), name, 20)
	}
	rig.Until(t, "only the damaged runs are left", func() bool { return e.Query("SELECT count(*) FROM runs WHERE status > 0") == 20 })
	e.Workers[0].Await("remove expired runs")
}
