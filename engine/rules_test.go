package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/flow"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
)

func TestRulesOfALaterVersionAreRefused(t *testing.T) {
	w := newWorld(t)
	w.define("w", "steps: [{name: a, signal: go}]")
	w.handle(start("r", "w", "0"))
	s := w.machines["r"]
	var state wire.State
	require.NoError(t, wire.Unmarshal(s.Snapshot(), &state))
	state.Journal.Rules++
	s.history[0].GetReceived().Rules++

	const reason = "a later version wrote this"
	_, err := engine.Restore(s.id, s.uid, wire.Marshal(&state))
	require.ErrorContains(t, err, reason)
	for _, input := range []*wire.Event{s.history[0], {Kind: &wire.Event_Restarted{Restarted: &state}}} {
		require.ErrorContains(t, engine.New(s.id, s.uid).Apply(input), reason)
		_, err = engine.Verify(s.id, s.uid, []*wire.Event{input}, w.catalog)
		require.ErrorContains(t, err, reason)
	}
}

func TestATimerHasATimeForAWorkerThatKnowsNoDelay(t *testing.T) {
	host := flow.NewHost(millrace.NewWorkflow[int, int]("w").Using(func(w *millrace.Flow, _ int) (int, error) {
		w.Sleep(time.Hour)
		_, err := bookTask.Call(w, 0)
		w.Sleep(time.Hour)
		return 0, err
	}).Code, nil, 1)
	defer host.Close()
	w := newWorld(t)
	w.env.Now = time.Now().Add(-24 * time.Hour).UnixMicro()
	w.define("w", "code: go")
	w.handle(start("r", "w", "0"))
	next := func() *wire.Task {
		for _, task := range w.machines["r"].queue {
			return task
		}
		return nil
	}
	decide := func() *wire.Decision {
		task := next()
		result := host.Decide(t.Context(), task).Result(task.Id, task.Attempt)
		w.handle(&wire.Command{RunId: "r", Kind: &wire.Command_Result{Result: result}})
		return result.Decision
	}
	hour := time.Hour.Microseconds()
	require.Equal(t, w.env.Now+hour, decide().Moves[0].Action.Until)
	w.runUntil(w.env.Now + hour)
	decide()

	// The task has taken until now, which an early decision does not hear from the engine.
	ended := time.Now().UnixMicro()
	early := host.DecideEarly(next(), []byte("0"))
	require.False(t, early.More)
	require.GreaterOrEqual(t, early.Moves[0].Action.Until, ended+hour)
}
