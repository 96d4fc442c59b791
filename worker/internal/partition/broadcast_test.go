package partition

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/wire"
)

// echoes starts runs that turn each signal into a task, whose input is the signal's value.
func (f *fixture) echoes(prefix string, count int, tag func(i int) string) {
	f.define("echo", `{steps: [{name: a, signal: go}, {name: b, task: s.echo, input: "${steps.a}"},
		{name: c, needs: [a], signal: go}, {name: d, needs: [c], task: s.echo, input: "${steps.c}"}]}`)
	var commands []*wire.Command
	for i := range count {
		command := f.start("echo", fmt.Sprint(prefix, i), "0")
		command.GetStart().Tags = []string{tag(i)}
		commands = append(commands, command)
	}
	f.do(commands...)
}

func same(int) string { return "all" }

func (f *fixture) signalBy(id string, value int) *wire.Command {
	text := []byte(strconv.Itoa(value))
	command := (&wire.Command{RequestId: text, Kind: &wire.Command_Signal{Signal: &wire.Signal{Name: "go", Value: text}}}).BroadcastBy(id)
	command.IssuedAt = f.now.UnixMicro()
	return command
}

func control(id string, action wire.Control_Action) *wire.Command {
	return &wire.Command{RunId: id, IssuedAt: time.Now().UnixMicro(), Kind: &wire.Command_Control{Control: &wire.Control{Action: action}}}
}

// hop reads the inboxes once, and commits what was in them. It reports whether there was anything.
func (f *fixture) hop() bool {
	for _, slot := range f.owned {
		f.Partition.Nudge([]uint32{uint32(slot)})
	}
	require.NoError(f.t, f.Poll(f.t.Context(), f.now))
	return len(f.drain()) > 0
}

func (f *fixture) quiesce() {
	for hops := 0; f.hop(); hops++ {
		require.Less(f.t, hops, 1000)
	}
}

// inputs has what each run's tasks were given since the last call, in order.
func (f *fixture) inputs() map[string]string {
	tasks, _ := f.do()
	inputs := map[string]string{}
	for _, task := range tasks {
		inputs[task.RunId] += string(task.Input)
	}
	return inputs
}

func (f *fixture) stored(id string) store.LoadedRun {
	found, err := f.db.Find(f.t.Context(), id)
	require.NoError(f.t, err)
	require.Len(f.t, found.Runs, 1)
	return found.Runs[0]
}

func (f *fixture) broadcaster(id string) *wire.TagState {
	var r run
	require.NoError(f.t, r.restore(new(f.stored(id))))
	return engine.BroadcastState(r.machine)
}

func TestBroadcastsReachEachRunOnceAndInOrderThoughEveryHopHasANewOwner(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	const runs = 2500
	f.echoes("run-", runs, same)
	id := wire.TagID("all")
	f.do(f.signalBy(id, 1), f.signalBy(id, 2), f.signalBy(id, 1))
	f.now = f.now.Add(time.Second)
	f.echoes("late-", 3, same)

	got := map[string]string{}
	for more := true; more; {
		state := f.broadcaster(id)
		require.LessOrEqual(t, state.Sent-state.Tally.Applied, uint64(2000), "what is on its way is bounded")
		require.NoError(t, f.db.Release(t.Context(), f.config.Worker, nil))
		f = f.heir("")
		more = f.hop()
		for run, input := range f.inputs() {
			got[run] += input
		}
	}
	require.Equal(t, runs, len(got), "runs that started after the commands are not reached")
	for run, input := range got {
		require.Equal(t, "12", input, run)
	}
	require.EqualValues(t, 2*runs, f.broadcaster(id).Tally.Applied)
	require.Equal(t, wire.Status_COMPLETED, f.stored(id).Status)
}

func TestBroadcastsToManyTagsCostOneRead(t *testing.T) {
	var syncs atomic.Int32
	f := newFixture(t, relay.Start(t, testenv.Postgres(t), countSyncs(&syncs)).URL, nil)
	f.echoes("run-", 600, func(i int) string { return strconv.Itoa(i / 2) })
	f.do(f.signalBy(wire.TagID("prepares the statements"), 1))
	for i := range 300 {
		f.send(f.signalBy(wire.TagID(strconv.Itoa(i)), i))
	}
	syncs.Store(0)
	batch := f.decide()
	require.EqualValues(t, 1, syncs.Load())
	require.NoError(t, f.commit(batch))
	f.hop()
	inputs := f.inputs()
	require.Equal(t, 600, len(inputs))
	require.Equal(t, "299", inputs["run-599"])
}

func TestSignalByTagFindsTheRunsThatARetryByTagRevived(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("flaky", `{steps: [{name: a, task: s.a}, {name: b, signal: go}]}`)
	start := f.start("flaky", "run", "0")
	start.GetStart().Tags = []string{"all"}
	tasks, _ := f.do(start)
	failure := results(tasks)[0]
	failure.GetResult().Failure, failure.GetResult().Final = &wire.Failure{Type: "Bug"}, true
	f.do(failure)

	id := wire.TagID("all")
	f.do(control("", wire.Control_RETRY).BroadcastBy(id), f.signalBy(id, 1))
	f.quiesce()
	tasks, _ = f.do()
	f.do(results(tasks)...)
	require.Equal(t, wire.Status_COMPLETED, f.stored("run").Status)
}

func TestOperationKeepsToItsRateAndStops(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.echoes("run-", 200, same)
	id := wire.OperationID("slow")
	start := f.signalBy(id, 1)
	start.GetTag().GetBroadcast().Selection, start.GetTag().GetBroadcast().Rate = &wire.Selection{Workflow: "echo"}, 50
	f.do(start)
	for range 40 {
		f.now = f.now.Add(50 * time.Millisecond)
		f.quiesce()
	}
	require.Len(t, f.inputs(), 105, "two seconds' worth, and the first step")

	f.do(&wire.Command{RunId: id, Kind: &wire.Command_Tag{Tag: &wire.TagCommand{Kind: &wire.TagCommand_Stop{Stop: true}}}}, start)
	f.pass(3 * time.Second)
	require.EqualValues(t, 105, f.broadcaster(id).Sent)
	require.Equal(t, wire.Status_COMPLETED, f.stored(id).Status)
}

func TestTagEngineShedsItsHistoryAndRevivesAfterRetention(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	id := wire.TagID("all")
	f.echoes("run-", 1, same)
	for range 150 {
		f.do(control("", wire.Control_RESUME).BroadcastBy(id))
		f.quiesce()
	}
	_, err := f.db.ExpireRestarts(t.Context(), f.now.UnixMicro(), 100)
	require.NoError(t, err)
	_, rows, err := f.db.History(t.Context(), id, 0, 1000)
	require.NoError(t, err)
	require.Less(t, len(rows), 150)
	require.EqualValues(t, 150, f.broadcaster(id).Tally.Applied)

	f.now = f.now.Add(time.Hour)
	issuedJustBefore := f.signalBy(id, 7)
	now := f.now.UnixMicro() + 1
	_, err = f.db.Expire(t.Context(), store.Expiry{Workflow: wire.TagKind, Status: wire.Status_COMPLETED, Before: now}, 0, now)
	require.NoError(t, err)
	status, err := f.db.StatusOf(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, wire.Status_REMOVED, status)

	f.quiesce()
	f.do(issuedJustBefore)
	f.quiesce()
	require.Equal(t, map[string]string{"run-0": "7"}, f.inputs())
}
