package partition

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func lease(task *wire.Task) *wire.Command {
	lease := &wire.Lease{Task: task.Id, Attempt: task.Attempt, Holder: 7, Duration: (15 * time.Second).Microseconds()}
	return &wire.Command{RunId: task.RunId, Uid: task.Uid, Kind: &wire.Command_Lease{Lease: lease}}
}

// withRunAside is a successor that finds "run" set aside.
func (f *fixture) withRunAside(url string) *fixture {
	fault := wire.Marshal(&wire.Fault{Format: wire.Format, Reason: errDeadly.Error()})
	f.exec(url, fmt.Sprintf(`UPDATE runs SET status = %d, wake_at = NULL, deadly = true, fault = '\x%x' WHERE id = 'run'`, wire.Status_PAUSED, fault))
	return f.successor()
}

func TestResumeKeepsTheResultsAndLeasesThatWereConfirmed(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	f.define("wide", `{steps: [{name: a, forEach: [1, 2, 3, 4, 5], task: s.a, input: "${item}", retry: {maxAttempts: 1}}]}`)
	tasks, _ := f.do(f.start("wide", "run", "0"))
	f.do(lease(tasks[0]), lease(tasks[1]), lease(tasks[2]), lease(tasks[3]))

	f = f.withRunAside(url)
	delegation := lease(tasks[3])
	delegation.GetLease().Delegate = true
	f.do(lease(tasks[2]), lease(tasks[3]), lease(tasks[4]))
	f.do(append(results(tasks[:2]), delegation, lease(tasks[2]))...)
	f.pass(time.Minute)
	again, answers := f.do(control("run", wire.Control_RESUME))
	require.Equal(t, wire.Status_RUNNING, answers[0].Status)
	require.Empty(t, again, "every task has an executor")

	f.pass(10 * time.Second)
	f.do(results([]*wire.Task{tasks[2], tasks[4]})...)
	f.pass(20 * time.Second)
	f.do(results(tasks[3:4])...)
	require.Equal(t, "[1,2,3,4,5]", string(f.outcome("run").Output))
}

func TestWhatCameInTimeBeatsItsTimeoutAtAResume(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]string{"signal": `signal: go`, "child": `workflow: waiter, id: child`} {
		t.Run(name, func(t *testing.T) {
			url := testenv.Postgres(t)
			f := newFixture(t, url, nil)
			f.define("waiter", `{steps: [{name: a, signal: go}]}`)
			f.define("timed", `{steps: [{name: a, `+step+`, timeout: 20s}, {name: b, signal: go, timeout: 20s}]}`)
			f.do(f.start("timed", "run", "0"))
			f.quiesce()
			signal := func(id string) {
				f.do(&wire.Command{RunId: id, Kind: &wire.Command_Signal{Signal: &wire.Signal{Name: "go", Value: []byte("1")}}})
				f.quiesce()
			}

			f = f.withRunAside(url)
			signal(map[string]string{"signal": "run", "child": "child"}[name])
			f.pass(time.Minute)
			f.do(control("run", wire.Control_RESUME))
			f.pass(10 * time.Second)
			signal("run")
			require.Equal(t, wire.Status_COMPLETED, f.stored("run").Status, "the next step's time counts from the resume")
		})
	}
}

func TestAHeldCancelCountsFromTheResume(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	f.define("tidy", `{steps: [{name: a, signal: go}], finally: [{name: b, sleep: 30s}]}`)
	f.define("parent", `{steps: [{name: a, workflow: tidy, id: run}]}`)
	f.do(f.start("parent", "parent", "0"))
	f.quiesce()

	f = f.withRunAside(url)
	f.do(control("parent", wire.Control_CANCEL))
	f.pass(time.Minute)
	f.do(control("run", wire.Control_RESUME))
	f.pass(20 * time.Second)
	require.Equal(t, wire.Status_RUNNING, f.stored("run").Status)
	f.pass(20 * time.Second)
	require.Equal(t, wire.Status_CANCELLED, f.stored("parent").Status)
}
