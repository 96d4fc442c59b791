// Package engine holds Millrace's state machines: commands in, events and effects out. It does no
// I/O, reads no clock, takes no lock and draws no random number.
//
// A machine decides events from a command, and applies each as it goes. Only applying an event
// changes state or has an effect, so that state is the fold of a history, and the inputs in a
// history decide the rest of it again.
//
// A run has two layers. The lower one keeps a tree of nodes: tasks, timers, signal waits, child
// runs, and the scopes that hold them. It does retries, leases, timeouts, stopping, compensation
// and run control. The upper one is a decider, which says what to open next. The interpreter of
// declarative workflows is one, and the coder, which asks the executors of a Go workflow, the other.
package engine

import (
	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/wire"
)

// Env is what one command is decided with.
type Env struct {
	// Now is in Unix microseconds. A machine never lets its own time go back.
	Now     int64
	Catalog Catalog
	// MaxMessageBytes is what NATS carries, or zero for no limit. A task or an outcome that would
	// not fit fails its step or run.
	MaxMessageBytes int

	// rulesBehind is how far the rules of a replayed input are behind the latest.
	rulesBehind uint32
}

// Catalog holds workflow definitions.
type Catalog interface {
	// Latest is asked only for a Start, and for a retry that moves to the latest version.
	Latest(name string) (wf *definition.Workflow, version uint32, ok bool)
	// Version must have the version in the run's Summary.
	Version(name string, version uint32) (*definition.Workflow, bool)
}

// Output collects effects. Handle only appends, so the caller may reset and reuse it. The messages
// share memory with the command and the machine: only Task.Dispatch and the routing of Sends may be changed.
type Output struct {
	// Events must be stored even if the command was refused.
	Events []*wire.Event
	// Tasks are attempts to queue.
	Tasks []*wire.Task
	// Settled are the tasks whose queued attempt was leased or is over. It comes before Tasks,
	// which may hold a later attempt of the same task.
	Settled []uint64
	// Sends go to other runs, and must be delivered exactly once and in order.
	Sends []*wire.Command
	// Tagged are the tasks with tags that opened, and Untagged the ids of those that closed since.
	Tagged   []*wire.Task
	Untagged []uint64
	// Failed has the service of each attempt that failed.
	Failed []string
	// Restarted means that the events begin with a self-contained start, so that older ones can be removed.
	Restarted bool

	scratch []byte
}

// Summary is what is stored of a machine beside its history. An empty machine has the zero Summary.
type Summary struct {
	Workflow              string
	Version               uint32
	Status                wire.Status
	Tenant                string
	Tags                  []string
	StartedAt, FinishedAt int64
	// WakeAt is the earliest deadline, or zero for none. One that has passed means more work.
	WakeAt int64
	Trace  *wire.Trace
}

// Machine is a run, or one of the kinds that the engine keeps for itself. It is for one goroutine at a time.
type Machine interface {
	// Handle decides a command and applies the events. Of the answer it sets only the refusal and
	// the fields about creation, staleness, leases and reads. It keeps cmd.Kind, which must not change.
	Handle(cmd *wire.Command, env *Env, out *Output, answer *wire.Answer)
	// Apply folds one event of a history. It evaluates no expression and has no effect.
	Apply(event *wire.Event) error
	Summary() Summary
	// Outcome is nil until the machine has finished.
	Outcome() *wire.Outcome
	// Queued returns an attempt that is open and unleased, so that it can be dispatched again, or else nil.
	Queued(task uint64, attempt uint32) *wire.Task
	// Snapshot encodes the state. Equal states give equal bytes.
	Snapshot() []byte
	// Size estimates the bytes that the machine takes in memory.
	Size() int
}

// Restore reverses Machine.Snapshot.
func Restore(id string, uid uint64, snapshot []byte) (Machine, error) {
	var state wire.State
	if err := wire.Unmarshal(snapshot, &state); err != nil {
		return nil, err
	}
	if err := checkRules(state.Journal.GetRules()); err != nil {
		return nil, err
	}
	m := New(id, uid)
	if err := m.(machine).restore(&state); err != nil {
		return nil, err
	}
	return m, nil
}
