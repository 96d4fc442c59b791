package partition

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func TestAStartOvertakesAStormOfTimers(t *testing.T) {
	const sleepers, page = 300, 20
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.MaxMessages, c.Routing.Slots = page, 1 })
	f.define("nap", `{steps: [{name: a, sleep: 1h}, {name: b, task: s.b}]}`)
	for i := range sleepers {
		f.send(f.start("nap", fmt.Sprint("nap-", i), "0"))
	}
	f.drain()

	f.now = f.now.Add(time.Hour)
	require.NoError(t, f.Poll(t.Context(), f.now))
	for len(f.tasks) == 0 {
		require.True(t, f.Ready(f.now), "no timer fires")
		require.NoError(t, f.commit(f.decide()))
	}
	f.send(f.start("two", "order", "0"))
	f.pass(2 * pollInterval)

	tasks, _ := f.do()
	require.Len(t, tasks, sleepers+1)
	require.Less(t, slices.IndexFunc(tasks, func(task *wire.Task) bool { return task.RunId == "order" }), 3*page)
}

func TestAnEndlessLoopYieldsToACancel(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("spin", `{steps: [{name: a, value: 1, until: "${result == 2}"}]}`)
	f.send(f.start("spin", "run", "0"))
	for range 5 {
		for f.PollDue(f.now) {
			require.NoError(t, f.Poll(t.Context(), f.now))
		}
		require.True(t, f.Ready(f.now), "the loop goes on")
		require.NoError(t, f.commit(f.decide()))
	}
	f.do(control("run", wire.Control_CANCEL))
	require.Equal(t, wire.Status_CANCELLED, f.stored("run").Status)
}
