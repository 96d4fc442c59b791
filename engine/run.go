package engine

import (
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

// run is the lower layer of a run. Its methods either decide, which is to read state and emit
// events, or apply, and are then named so.
type run struct {
	journal
	*wire.RunState
	// interpreter reads the definition, which even a Go workflow has, for what concerns the run as a whole.
	interpreter *interpreter
	// service follows from the name of a Go workflow.
	service string

	root  *node
	nodes map[uint64]*node
	// open counts the open nodes, but for the root.
	open int
	// undos are by the node that they compensate.
	undos   map[uint64]*wire.Undo
	mailbox mailbox
	size    int

	deadlines queue
	// agenda has every node that has something to do, and may have others. A visit to one of those
	// decides nothing, so events do not depend on whether the state was folded, restored or kept.
	agenda queue
	// spent is the work that the current command has done.
	spent int
}

// A decider says what happens next within a scope: the interpreter, or for the body of a Go workflow
// the coder. It acts only through the run's openNode, closeNode, stop, win, abandon, planUndo, repeat
// and continueAsNew.
//
// Any call may be made more often than is needed. One that emits nothing must depend on state alone.
type decider interface {
	// advance opens the next child of a scope, if there is one to open.
	advance(scope *node)
	// conclude closes a scope, if its children have settled how it ends.
	conclude(scope *node)
	// ended is told once of each child of its scopes that ends by itself.
	ended(n *node)
}

func (r *run) decider(scope *node) decider {
	if scope.Kind == wire.Action_CODE {
		return coder{r}
	}
	return r.interpreter
}

func newRun(id string, uid uint64) *run {
	r := &run{}
	r.initialize(newJournal(id, uid), &wire.RunState{})
	return r
}

func (r *run) initialize(j journal, state *wire.RunState) {
	*r = run{
		journal:     j,
		RunState:    state,
		interpreter: &interpreter{run: r},
		root:        newNode(&wire.Node{Kind: wire.Action_GROUP}),
		nodes:       map[uint64]*node{},
	}
	r.touch(r.root)
}

func (r *run) exists() bool { return r.Workflow != "" }

func (r *run) Handle(cmd *wire.Command, env *Env, out *Output, answer *wire.Answer) {
	if !r.exists() && cmd.GetStart() == nil {
		answer.Refusal = wire.Refuse(wire.Refusal_NOT_FOUND, "there is no run %q", r.id)
		return
	}
	r.begin(env, out)
	defer r.end()
	if cmd.GetWake() != nil && r.fullRestartDue() {
		r.restart(r.freshRun(), env, out)
		return
	}
	events, tasks := len(out.Events), len(out.Tasks)
	r.spent = 0
	r.decide(cmd, answer)
	// Only a wake takes up a backlog, or each command of a batch would do a page of it.
	if len(out.Events) > events && !r.Backlog {
		r.work(tasks)
	}
}

func (r *run) decide(cmd *wire.Command, answer *wire.Answer) {
	switch kind := cmd.Kind.(type) {
	case *wire.Command_Start:
		r.start(cmd, answer)
	case *wire.Command_Result:
		r.result(cmd, answer)
	case *wire.Command_Lease:
		r.lease(cmd, answer)
	case *wire.Command_Release:
		r.release(cmd, answer)
	case *wire.Command_Signal:
		r.signal(cmd, answer)
	case *wire.Command_Control:
		r.control(cmd, answer)
	case *wire.Command_TaskControl:
		r.controlTask(cmd, answer)
	case *wire.Command_Ruling:
		r.ruling(cmd)
	case *wire.Command_ChildEnded:
		r.childEnded(cmd)
	case *wire.Command_Wake:
		if r.restartDue() {
			r.restartLightly(cmd)
		} else if r.Backlog || r.timerDue() {
			r.receive(r.root, cmd)
		}
	case *wire.Command_Read:
		r.read(kind.Read, answer)
	case *wire.Command_Await:
	default:
		answer.Refusal = wire.Refuse(wire.Refusal_INVALID, "a run takes no command of the kind %T", kind)
	}
}

func (r *run) restart(state *wire.State, env *Env, out *Output) {
	r.begin(env, out)
	defer r.end()
	r.recordRestart(r, state)
	r.work(len(out.Tasks))
}

// work does a page of what there is to do. The command's own tasks begin at firstTask in the output.
func (r *run) work(firstTask int) {
	for more := true; more && !r.finished(); {
		more = r.step()
	}
	// An attempt that was abandoned as soon as it was queued need not leave.
	wanted := slices.DeleteFunc(r.out.Tasks[firstTask:], func(task *wire.Task) bool {
		return !r.attempt(task.Id, task.Attempt).queued()
	})
	r.out.Tasks = r.out.Tasks[:firstTask+len(wanted)]
}

// step does one thing, and reports whether to go on.
func (r *run) step() bool {
	r.enforceLimits()
	switch {
	case r.spent >= pageEvents:
		r.emit(r.root, &wire.Event{Kind: &wire.Event_Yielded{Yielded: &wire.Yielded{}}})
		return false
	case r.timerDue():
		// Deadlines go first, so that a loop that never waits still times out.
		r.expire(r.deadlines[0].node)
	case len(r.agenda) > 0:
		n := r.agenda[0].node
		r.agenda.set(&n.dirty, 0)
		r.visit(n)
	default:
		return false
	}
	return true
}

func (r *run) timerDue() bool {
	at := r.deadlines.earliest()
	return at != 0 && at <= r.now
}

// emit records and applies an event about a node, or about the run if that is the root.
func (r *run) emit(n *node, e *wire.Event) {
	e.Node, e.Step = n.Id, n.Step
	r.spend(e)
}

func (r *run) spend(e *wire.Event) {
	r.spent += 1 + e.SizeVT()/bytesPerEvent
	r.record(r, e)
}

// receive records and applies a command about a node, or about the run if that is the root.
func (r *run) receive(n *node, cmd *wire.Command) {
	r.recordCommand(r, &wire.Event{Node: n.Id, Step: n.Step}, cmd, &wire.Received{})
}

// refuse answers a request, and records that so that a repeat is refused whatever happens meanwhile.
func (r *run) refuse(cmd *wire.Command, answer *wire.Answer, refusal *wire.Refusal) {
	answer.Refusal = refusal
	if len(cmd.RequestId) > 0 && r.Events <= 2*MaxEvents {
		r.recordCommand(r, &wire.Event{}, cmd, &wire.Received{Refusal: refusal})
	}
}

func (r *run) Summary() Summary {
	summary := Summary{
		Workflow: r.Workflow, Version: r.Version, Status: r.status(), Tenant: r.Tenant, Tags: r.Tags,
		StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, WakeAt: r.deadlines.earliest(), Trace: r.Trace,
	}
	if r.Backlog || r.restartDue() {
		summary.WakeAt = sooner(summary.WakeAt, r.Now)
	}
	return summary
}

func (r *run) status() wire.Status {
	switch {
	case !r.exists():
		return wire.Status_REMOVED
	case r.finished():
		return r.RunState.Outcome.Status
	case r.Paused:
		return wire.Status_PAUSED
	case r.waitsForKey():
		return wire.Status_PENDING
	}
	return wire.Status_RUNNING
}

func (r *run) finished() bool { return r.RunState.Outcome != nil }

func (r *run) Outcome() *wire.Outcome { return r.RunState.Outcome }

// runBytes is what an empty run costs.
const runBytes = 1536

func (r *run) Size() int {
	code := int(r.Code.GetBytes()) + int(r.Code.GetSharedBytes())
	return runBytes + code + len(r.Input) + len(r.NextInput) + r.size + r.mailbox.size() + requestBytes*len(r.requests)
}
