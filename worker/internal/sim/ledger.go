package sim

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

// A ledger holds what was committed against what clients and executors were told, as it happens.
type ledger struct {
	*world
	// calm is set if nothing fails in this seed.
	calm bool
	// restored is set once PostgreSQL has gone back to a backup. What anyone was told may then be lost.
	restored bool

	// records are in order of creation. byID has the newest of each id.
	records []*record
	byID    map[string]*record
	byUID   map[uint64]*record
	// unpassed are the stream's messages that no committed position has reached.
	unpassed []storedMessage
	// requests are by request id.
	requests map[string]*request

	published, handedBack map[attempt]bool
	// requeued has the last outbox row that queued each attempt.
	requeued map[attempt]uint64
	// keys has each task's idempotency key, and work what each key stands for.
	keys map[store.TaskKey]string
	work map[string]string
	// holders has the last run that ran a task under each concurrency key.
	holders map[string]*record
	// victims are the runs that a story has made bad, and how.
	victims map[string]harm
	// cured are the engine's own machines that were set aside. Their harm passes.
	cured       map[string]bool
	accusations map[int]accusation
	strikes     map[string]int
}

// A record is all that was ever committed of a run, whatever retention or damage came later.
type record struct {
	store.Run
	events []*wire.Event
	// effects has the marks of the commands that it has taken.
	effects map[effect]bool
	// ran has the names of the tasks that executors ran.
	ran []string
}

// An effect tells one command from all others to its run. It does not rely on request ids: stories
// give each signal a value of its own, and each control a reason.
type effect struct {
	kind, mark string
	attempt    attempt
}

type attempt struct {
	store.TaskKey
	number uint32
}

func attemptOf(task *wire.Task) attempt {
	return attempt{store.TaskKey{UID: task.Uid, Task: task.Id}, task.Attempt}
}

func (a attempt) beginsWith(e *wire.Event) bool {
	return e.Node == a.Task && (a.number == 1 && e.GetOpened() != nil || a.number == e.GetReadied().GetAttempt())
}

func effectOf(c *wire.Command) (effect, bool) {
	switch kind := c.GetKind().(type) {
	case *wire.Command_Signal:
		return effect{kind: "signal", mark: string(kind.Signal.Value)}, true
	case *wire.Command_Control:
		return effect{kind: "control", mark: kind.Control.Reason}, kind.Control.Parent == nil && kind.Control.Reason != partition.AsideReason
	case *wire.Command_Result:
		return effect{kind: "result", attempt: attempt{store.TaskKey{Task: kind.Result.Task}, kind.Result.Attempt}}, true
	case *wire.Command_Tag:
		if broadcast := kind.Tag.GetBroadcast(); broadcast != nil {
			return effectOf(broadcast.Command(nil))
		}
	}
	return effect{}, false
}

func newLedger(w *world) *ledger {
	return &ledger{
		world: w, calm: w.weather.calm(), byID: map[string]*record{}, byUID: map[uint64]*record{},
		published: map[attempt]bool{}, handedBack: map[attempt]bool{}, keys: map[store.TaskKey]string{}, work: map[string]string{},
		requeued: map[attempt]uint64{}, requests: map[string]*request{}, holders: map[string]*record{}, victims: map[string]harm{},
		cured: map[string]bool{}, accusations: map[int]accusation{}, strikes: map[string]int{},
	}
}

// has reports whether the run has taken such a command.
func (r *record) has(wanted func(*wire.Command) bool) bool {
	return slices.ContainsFunc(r.events, func(e *wire.Event) bool {
		return e.GetReceived() != nil && e.GetReceived().Refusal == nil && wanted(e.GetReceived().Command)
	})
}

// outcome is how the run last ended, or nil.
func (r *record) outcome() *wire.Outcome {
	for _, e := range slices.Backward(r.events) {
		if outcome := e.GetFinished(); outcome != nil {
			return outcome
		}
	}
	return nil
}

func (l *ledger) removed(id string) bool {
	stored := l.db.runs[id]
	return l.byID[id] != nil && (stored == nil || stored.RemovedAt != 0)
}

// committed takes a transaction that has just committed.
func (l *ledger) committed(worker string, c *store.Commit) {
	l.counts["commit"]++
	for _, slot := range c.Slots {
		l.accuses(worker, slot)
	}
	for _, run := range c.NewRuns {
		l.created(run)
	}
	for _, run := range c.ChangedRuns {
		if run.Fault != nil && l.byUID[run.UID].Fault == nil {
			l.setAside(run)
		}
		l.byUID[run.UID].Run = run
	}
	for _, row := range c.History {
		l.witness(row.Data)
		l.appended(worker, row)
	}
	for _, row := range c.Queued {
		l.queued(row)
	}
	l.counts["snapshot"] += len(c.Snapshots)
	for _, slot := range c.Slots {
		if owner := l.db.owners[slot.Number]; owner != worker {
			l.failf("promise 2: %s wrote to slot %d, which belongs to %q", worker, slot.Number, owner)
		}
		l.passed(slot)
	}
}

func (l *ledger) queued(row store.OutboxRow) {
	var dispatches wire.Dispatches
	if err := wire.Unmarshal(row.Attempts, &dispatches); err != nil {
		l.failf("an outbox row cannot be read: %w", err)
	}
	for _, token := range dispatches.Attempts {
		l.requeued[attempt{store.TaskKey{UID: token.Uid, Task: token.Task}, token.Attempt}] = uint64(row.ID)
	}
}

func (l *ledger) created(run store.Run) {
	// After retention, the engine's own machines come back under their ids, as does a retried parent's child.
	revives := engine.Revives(run.ID) || strings.Contains(run.ID, ".")
	if l.byUID[run.UID] != nil || l.byID[run.ID] != nil && !revives && !l.restored {
		l.failf("promise 2: the run %q was started twice", run.ID)
	}
	r := &record{Run: run, effects: map[effect]bool{}}
	l.records, l.byID[run.ID], l.byUID[run.UID] = append(l.records, r), r, r
	l.counts["run"]++
}

func (l *ledger) appended(worker string, row store.Blob) {
	r := l.byUID[row.UID]
	events, err := row.Events()
	if _, exists := l.db.find(row.UID); err != nil || !exists || row.Seq != int64(len(r.events)) {
		l.failf("promise 6: %s stored events from %d of uid %d, which continue no history (%v)", worker, row.Seq, row.UID, err)
		return
	}
	r.events = append(r.events, events...)
	for _, e := range events {
		if l.trace != nil {
			described := engine.DescribeEvent(0, e)
			l.tracef("%s commits %q in slot %d: %s %s", worker, r.ID, r.Slot(), described.Type, described.Step)
		}
		if e.GetReceived().GetRefusal() != nil {
			continue
		}
		command := e.GetReceived().GetCommand()
		if sent := l.requests[string(command.GetRequestId())]; sent != nil && sent.copies == 1 && sent.refusals > 0 && !l.restored {
			l.failf("promise 2: the run %q took a %T that was sent once, and refused", r.ID, command.Kind)
		}
		if mark, ok := effectOf(command); ok {
			if r.effects[mark] {
				l.failf("promise 2: the run %q took %+v twice", r.ID, mark)
			}
			r.effects[mark] = true
		}
	}
}

// tookEffect reports whether a command is known to have been committed.
func (l *ledger) tookEffect(c *wire.Command) bool {
	r := l.byID[c.RunId]
	mark, marked := effectOf(c)
	return r != nil && (c.GetStart() != nil || marked && r.effects[mark])
}

// failed takes the error that has stopped a worker's loop.
func (l *ledger) failed(n *node, err error) {
	l.tracef("%s fails: %v", n.name, err)
	if errors.Is(err, store.ErrFenced) {
		l.note("worker fenced off", n.name)
	}
}

// dispatched takes a message of tasks as a worker publishes it.
func (l *ledger) dispatched(data []byte) {
	var tasks wire.Tasks
	if err := wire.Unmarshal(data, &tasks); err != nil {
		l.failf("a worker published tasks that cannot be read: %w", err)
	}
	for _, task := range tasks.Tasks {
		a, r := attemptOf(task), l.byUID[task.Uid]
		l.tracef("dispatch of %q: task %d, attempt %d", task.RunId, task.Id, task.Attempt)
		switch {
		case l.restored:
		case r == nil || !slices.ContainsFunc(r.events, a.beginsWith):
			l.failf("promise 1: attempt %d of task %d of %q was published before it was committed", task.Attempt, task.Id, task.RunId)
		case l.calm && len(l.victims) == 0 && l.published[a] && !l.handedBack[a]:
			l.failf("promise 4: task %d of %q was dispatched again, though nothing was lost", task.Id, task.RunId)
		}
		l.published[a] = true
	}
}

// executed takes a task as its handler runs.
func (l *ledger) executed(task *wire.Task) {
	if l.restored {
		return
	}
	r, key := l.byUID[task.Uid], task.IdempotencyKey()
	r.ran = append(r.ran, task.Name)
	id, work := attemptOf(task).TaskKey, strings.Join([]string{task.RunId, task.Name, string(task.Input)}, " ")
	if l.keys[id], l.work[key] = cmp.Or(l.keys[id], key), cmp.Or(l.work[key], work); l.keys[id] != key || l.work[key] != work {
		l.failf("promise 2: the idempotency key of %s is %s, but it had %s, and that key stood for %s", work, key, l.keys[id], l.work[key])
	}
	// A repeat of a task may run after its run has ended.
	if task.Name == "exclusive" && !r.Status.Finished() {
		if last := l.holders[string(task.Input)]; last != nil && last != r && !last.Status.Finished() {
			l.failf("promise 2: %q and %q have the concurrency key %s at once", last.ID, r.ID, task.Input)
		}
		l.holders[string(task.Input)] = r
	}
}
