package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/wire"
)

// largeWorld checks that no command does much more than a page of work, and leaves comparing states to verify.
func largeWorld(t *testing.T) *world {
	w := newWorld(t)
	w.paranoid = false
	w.observe = func(_ *subject, _ *wire.Command, out *engine.Output, _ *wire.Answer) {
		if len(out.Events) > 1010 {
			t.Fatalf("one command gave %d events", len(out.Events))
		}
	}
	return w
}

// answer completes every queued task of a run with its own input.
func (w *world) answer(s *subject) {
	for _, id := range slices.Sorted(maps.Keys(s.queue)) {
		w.handle(result(s.queue[id], string(s.queue[id].Input), nil))
	}
	w.runUntil(w.env.Now)
}

func text(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

func requireLimit(t *testing.T, s engine.Machine, limit string) {
	t.Helper()
	require.Equal(t, wire.Status_FAILED, s.Summary().Status)
	require.Contains(t, s.Outcome().Failure.Message, limit)
}

const busyLoop = `steps: [{name: spin, value: 1, until: "${result == 2}"}]`

func TestBusyLoopYields(t *testing.T) {
	w := largeWorld(t)
	w.define("w", busyLoop)
	w.define("bounded", "timeout: 1m\n"+busyLoop)
	w.handle(start("cancelled", "w", ""))
	w.wake(w.machines["cancelled"])
	w.handle(control("cancelled", wire.Control_CANCEL))
	w.handle(start("timed", "bounded", ""))
	w.env.Now += time.Minute.Microseconds()
	w.runUntil(w.env.Now)

	require.Equal(t, wire.Status_CANCELLED, w.machines["cancelled"].Summary().Status)
	require.Equal(t, "Timeout", w.machines["timed"].Outcome().Failure.Type)
	w.verify()
}

func TestBusyLoopFailsAtTheEventLimit(t *testing.T) {
	w := newWorld(t)
	w.define("w", `steps: [{name: spin, value: false, until: "${result}"}]`+"\nfinally: [{name: tidy, value: 1}]")
	m, events := engine.New("r", 1), 0
	for cmd := start("r", "w", ""); m.Outcome() == nil; cmd.Kind = (&wire.Command_Wake{Wake: &wire.Wake{}}) {
		var out engine.Output
		m.Handle(cmd, &w.env, &out, &wire.Answer{})
		require.NotEmpty(t, out.Events)
		require.Less(t, m.Size(), 10<<10)
		events += len(out.Events)
	}
	requireLimit(t, m, "limit of 2000000 events")
	require.InDelta(t, engine.MaxEvents, events, 20)
	require.Equal(t, "Completed", engine.Describe(m, w.catalog).Steps[1].Status)
}

func TestCostlyExpressionsYieldSooner(t *testing.T) {
	w := largeWorld(t)
	w.define("w", `steps: [{name: spin, value: "${input.exists(x, x < 0)}", until: "${result}"}]`)
	w.handle(start("r", "w", numbers(20_000)))
	require.Less(t, len(w.machines["r"].history), 30)
	w.verify()
}

func TestRecursionFailsAtTheDepthLimit(t *testing.T) {
	w := newWorld(t)
	w.define("a", `steps: [{name: again, workflow: a}]`)
	w.handle(start("r", "a", ""))
	w.runUntil(w.env.Now)
	require.Len(t, w.machines, engine.MaxDepth+1)
	for id, s := range w.machines {
		require.Nil(t, wire.CheckKey("id", id))
		requireLimit(t, s, "child depth limit of 64")
	}
	w.verify()
}

func TestPayloadLimit(t *testing.T) {
	w := largeWorld(t)
	w.define("one", `steps: [{name: a, task: s.a, input: "${input}"}]`)
	w.define("three", `steps: [{name: a, task: s.a, input: ["${input}", "${input}", "${input}"]}]`)
	largest := text(wire.MaxPayloadBytes)
	w.handle(start("one", "one", largest))
	w.handle(start("three", "three", largest))
	w.runUntil(w.env.Now)
	w.answer(w.machines["one"])

	require.Len(t, w.machines["one"].Outcome().GetOutput(), wire.MaxPayloadBytes)
	requireLimit(t, w.machines["three"], "payload limit of 4 MiB")
	w.verify()
}

func TestLargeResultsFailOnlyWhenSent(t *testing.T) {
	const each = `steps: [{name: each, forEach: [1, 2, 3], task: s.t, input: "${input}"}]`
	w := largeWorld(t)
	w.define("counted", each+"\noutput: ${size(steps.each)}")
	w.define("returned", each)
	for _, name := range []string{"counted", "returned"} {
		w.handle(start(name, name, text(2<<20)))
		w.runUntil(w.env.Now)
		w.answer(w.machines[name])
	}
	require.Equal(t, "3", string(w.machines["counted"].Outcome().GetOutput()))
	require.Greater(t, engine.Describe(w.machines["counted"].Machine, w.catalog).Steps[0].OmittedBytes, 6<<20)
	requireLimit(t, w.machines["returned"], "payload limit of 4 MiB")
	w.verify()
}

func TestStateLimit(t *testing.T) {
	w := newWorld(t)
	w.define("w", fmt.Sprintf(`steps: [{name: each, forEach: %s, value: "${input}"}]`, numbers(100)))
	m := engine.New("r", 1)
	for cmd := start("r", "w", text(4<<20)); m.Outcome() == nil; cmd = (&wire.Command{Kind: &wire.Command_Wake{Wake: &wire.Wake{}}}) {
		m.Handle(cmd, &w.env, &engine.Output{}, &wire.Answer{})
	}
	requireLimit(t, m, "state is over the limit of 256 MiB")
}

func TestQueuedSignalLimit(t *testing.T) {
	w := largeWorld(t)
	w.define("w", `steps: [{name: a, signal: wanted}]`)
	w.handle(start("r", "w", ""))
	for range engine.MaxQueuedSignals {
		w.handle(signal("r", "unwanted", ""))
	}
	require.Contains(t, w.handle(signal("r", "unwanted", "")).Refusal.GetMessage(), "limit of 100000 signals")
	require.Nil(t, w.handle(signal("r", "wanted", "")).Refusal)
	require.Equal(t, wire.Status_COMPLETED, w.machines["r"].Summary().Status)
}

func TestLargeFanOut(t *testing.T) {
	const items = 100_000
	w := largeWorld(t)
	w.define("w", `steps: [{name: each, forEach: "${input}", task: s.t, input: "${item}"}]`)
	w.handle(start("r", "w", numbers(items)))
	w.runUntil(w.env.Now)
	s := w.machines["r"]
	require.Len(t, s.queue, 10_000)
	document, err := json.Marshal(engine.Describe(s.Machine, w.catalog))
	require.NoError(t, err)
	require.Less(t, len(document), len(numbers(items))+20<<10)

	for s.Outcome() == nil {
		w.answer(s)
	}
	require.True(t, numbers(items) == string(s.Outcome().Output))
	require.Less(t, s.Size(), 2<<20)
	w.verify()
}

func TestCancelStopsAFanOutHalfway(t *testing.T) {
	w := largeWorld(t)
	w.define("w", `steps: [{name: each, forEach: "${input}", task: s.t}]`)
	w.handle(start("r", "w", numbers(100_000)))
	w.runUntil(w.env.Now)
	s := w.machines["r"]
	for range 5 {
		w.answer(s)
	}
	require.Len(t, s.queue, 10_000)
	w.handle(control("r", wire.Control_CANCEL))
	w.answer(s)
	require.Equal(t, wire.Status_CANCELLED, s.Summary().Status)
	require.Len(t, s.steps, 2+50_000+10_000, "no item starts after the cancel")
	w.verify()
}

func TestScheduleHistoryStartsAfresh(t *testing.T) {
	w := largeWorld(t)
	id := wire.ScheduleID("s")
	put := &wire.PutSchedule{Spec: []byte(`{"workflow":"missing","cron":"* * * * *"}`)}
	w.handle(&wire.Command{RunId: id, Kind: &wire.Command_PutSchedule{PutSchedule: put}})
	w.runUntil(w.env.Now + (10 * time.Hour).Microseconds())

	s, fired := w.machines[id], map[string]int{}
	for _, event := range s.history {
		if event.GetFired() != nil {
			fired[event.GetFired().RunId]++
		}
	}
	require.Equal(t, slices.Repeat([]int{1}, 600), slices.Collect(maps.Values(fired)))
	require.Less(t, len(s.history)-s.restart, 1010)
	w.verify()
}
