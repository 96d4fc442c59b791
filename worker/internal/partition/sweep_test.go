package partition

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func queueFrom(head, last uint64) bus.Probe {
	return bus.Probe{LastSeq: last, Heads: map[string]bus.Head{"s": {Seq: head}}}
}

func TestOnlyLostTasksAreDispatchedAgain(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	first, _ := f.do(f.starts("run-", 3)...)

	f.probe = queueFrom(1, 3)
	f.pass(5 * time.Minute)
	f = f.successor()
	f.probe = queueFrom(3, 3)
	f.pass(time.Minute)
	require.Empty(t, f.tasks, "a long wait in the queue is not a loss")

	done, leased, lost := first[0], first[1], first[2]
	lease := &wire.Lease{Task: leased.Id, Attempt: 1, Holder: 1, Duration: time.Hour.Microseconds()}
	f.do(results([]*wire.Task{done})[0], &wire.Command{RunId: leased.RunId, Uid: leased.Uid, Kind: &wire.Command_Lease{Lease: lease}})
	f.probe = queueFrom(4, 4)
	f.pass(time.Minute)
	require.Len(t, f.tasks, 1)
	require.Equal(t, lost.IdempotencyKey(), f.tasks[0].IdempotencyKey())
	require.EqualValues(t, 1, f.tasks[0].Attempt)
}

func TestRepeatedHandBackQueuesATaskOnce(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	tasks, _ := f.do(f.starts("run-", 1)...)
	task := tasks[0]
	release := &wire.Command{RunId: task.RunId, Uid: task.Uid, Kind: &wire.Command_Release{
		Release: &wire.Release{Task: task.Id, Attempt: task.Attempt, Dispatch: task.Dispatch},
	}}
	tasks, _ = f.do(release, release)
	require.Len(t, tasks, 1)
	require.EqualValues(t, 1, tasks[0].Attempt)
}

func TestBackloggedServiceIsHeldWhileTheStreamIsCrowded(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("other", `{steps: [{name: a, task: other.a}]}`)
	f.do(f.starts("early-", 1)...)
	f.probe = bus.Probe{LastSeq: 1, Crowded: true, Heads: map[string]bus.Head{"s": {Seq: 1, Age: time.Minute}}}
	f.pass(time.Second)

	tasks, _ := f.do(f.start("two", "held", "1"), f.start("other", "free", "1"))
	require.Len(t, tasks, 1)
	require.Equal(t, "free", tasks[0].RunId)
	f.do(results(tasks)...)

	f.probe = bus.Probe{LastSeq: 2}
	f.pass(4 * time.Second)
	var ids []string
	for _, task := range f.tasks {
		ids = append(ids, task.RunId)
	}
	require.Contains(t, ids, "held")
}

func TestABurstTakesOnlyHalfOfTheTaskStream(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.StreamBytes = 1 << 20 })
	f.define("other", `{steps: [{name: a, task: other.a, input: "${input}"}]}`)
	var burst []*wire.Command
	for i := range 30 {
		burst = append(burst, f.start("two", fmt.Sprint("run-", i), text(64<<10)))
	}
	tasks, _ := f.do(burst...)
	require.Len(t, tasks, 8)
	tasks, _ = f.do(f.start("other", "other", text(256<<10)))
	require.Len(t, tasks, 1)
	f.do(results(tasks)...)

	f.pass(4 * time.Second)
	require.Len(t, f.tasks, 8, "so does the sweep, once NATS has lost them all")
}

func TestAServiceThatKeepsUpIsNotHeldForAnothersBacklog(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.StreamBytes = 1 << 20 })
	for i := range uint64(20) {
		tasks, _ := f.do(f.start("two", fmt.Sprint("run-", i), text(64<<10)))
		require.Len(t, tasks, 1, "in round %d", i)
		f.probe = bus.Probe{LastSeq: 1, Bytes: 700 << 10, Crowded: true, Heads: map[string]bus.Head{"s": {Seq: 1, Age: time.Millisecond}}}
		f.pass(pollInterval)
	}
}

func TestSlowProbesLeaveTheLoopMostOfItsTime(t *testing.T) {
	for took, want := range map[time.Duration]int{time.Millisecond: 60, time.Second: 10} {
		f := newFixture(t, testenv.Postgres(t), nil)
		f.do(f.starts("run-", 1)...)
		f.probe, f.probes = queueFrom(1, 1), 0
		for range 60 {
			f.now = f.now.Add(pollInterval)
			require.NoError(t, f.Poll(t.Context(), f.now))
			f.Polled(f.now, f.now.Add(took))
		}
		require.Equal(t, want, f.probes, "of %v each", took)
	}
}
