package system

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestIdleSlotsDoNotHoldBackTrimming(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{partitionBy: Tenant, nats: {url: 'nats://unused', maxStreamBytes: 16Mi}}", Workers: 2})
	e.Define("drop", `{steps: [{name: a, value: 0}]}`)
	// Either way, the commands add up to more than the stream holds.
	count, input := sized(5000, 1_000_000), strings.Repeat("x", sized(4096, 100))
	requests := slices.Repeat([]millrace.Request[string]{{Input: input, Options: []millrace.StartOption{millrace.Tenant("busy")}}}, 1000)
	for range count / len(requests) {
		_, err := millrace.NewWorkflow[string, int]("drop").StartAll(rig.Context(t), e.Client, requests)
		require.NoError(t, err)
	}
	rig.Until(t, "the command stream is empty", func() bool { return e.Stream("commands").State.Msgs == 0 })
	require.Equal(t, count, e.Verify())
}

func TestTimersDueTogetherFireOnceEach(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{slots: 2}"})
	e.DefineSeq3()
	e.Serve(rig.ServeAdd)
	count, due := sized(10_000, 100_000), time.Now().Add(sized(4*time.Second, 30*time.Second))
	e.Define("nap", fmt.Sprintf(`{steps: [{name: a, sleep: %q}], output: "${input}"}`, due.Format(time.RFC3339Nano)))
	runs := startMany(t, e, millrace.NewWorkflow[int, int]("nap"), "run-", count)
	e.Workers[0].Stop()
	e.AddWorker()

	<-time.After(time.Until(due))
	requireOutputs(t, startMany(t, e, rig.Seq3, "beside-", 1), 3)
	t.Logf("a run that started with the storm had finished after %v", time.Since(due))
	rig.Until(t, "all have woken", func() bool { return e.Query("SELECT count(*) FROM runs WHERE finished_at IS NULL") == 0 })
	requireOutputs(t, runs[:100], 0)
	require.EqualValues(t, 2, e.Query("SELECT max(count) FROM (SELECT count(*) FROM history JOIN runs USING (uid) WHERE workflow = 'nap' GROUP BY uid) rows"))
	require.Equal(t, count+1, e.Verify())
}

func TestFullTaskStreamBlocksNoOtherService(t *testing.T) {
	e := rig.Start(t, rig.Options{Spec: "{nats: {url: 'nats://unused', maxStreamBytes: 16Mi}}"})
	e.Define("bulky", `{steps: [{name: a, task: absent.measure, input: "${input}"}]}`)
	bulky := millrace.NewWorkflow[string, int]("bulky")
	var runs []millrace.Run[int]
	for range 100 {
		run, err := bulky.Start(rig.Context(t), e.Client, strings.Repeat("x", 256<<10))
		require.NoError(t, err)
		runs = append(runs, run)
	}
	e.DefineSeq3()
	e.Serve(rig.ServeAdd)
	requireOutputs(t, startMany(t, e, rig.Seq3, "run-", 3000), 3)

	serve := func(task string) {
		e.Serve(func(x *millrace.Executor) {
			millrace.NewTask[string, int](task).Handle(x, func(_ context.Context, s string) (int, error) { return len(s), nil })
		})
	}
	// This task is larger than any gap that a full stream would have.
	e.Define("bulkier", `{steps: [{name: a, task: present.measure, input: "${input}"}]}`)
	serve("present.measure")
	_, err := millrace.NewWorkflow[string, int]("bulkier").Run(rig.Context(t), e.Client, strings.Repeat("x", 1<<20))
	require.NoError(t, err)

	serve("absent.measure")
	for _, run := range runs {
		output, err := run.Wait(rig.Context(t))
		require.NoError(t, err)
		require.Equal(t, 256<<10, output)
	}
}
