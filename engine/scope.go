package engine

import (
	"cmp"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// openNode opens a child of a scope. step is its path for people.
func (r *run) openNode(parent *node, step string, opened *wire.Opened) {
	opened.Parent = parent.Id
	if opened.Closed == nil {
		if failure := r.admit(opened.Action); failure != nil {
			opened.Action, opened.Closed = &wire.Action{Kind: opened.Action.Kind}, failed(failure)
		}
	}
	r.spend(&wire.Event{Node: r.LastNumber + 1, Step: step, Kind: &wire.Event_Opened{Opened: opened}})
	switch n := parent.child(int(opened.Slot)); {
	case !n.open():
		r.ended(n)
	case n.Kind == wire.Action_SIGNAL:
		r.deliver(n.Action.Name)
	}
}

// admit fails an action that is over a limit.
func (r *run) admit(action *wire.Action) *wire.Failure {
	switch {
	case action.Kind == wire.Action_TASK && r.before(rules1):
		return r.checkFits("task's input", action.Input)
	case action.Kind == wire.Action_TASK:
		return cmp.Or(r.checkFits("task's input", action.Input), r.checkTaskFits(action))
	case action.Kind == wire.Action_CHILD && r.Parent.GetDepth() >= MaxDepth:
		return failuref(wire.TypeLimitExceeded, "a run of %q would be over the child depth limit of %d", action.Name, MaxDepth)
	}
	return nil
}

// checkTaskFits counts all that an attempt cannot do without. Its progress and last failure are left out if need be.
func (r *run) checkTaskFits(action *wire.Action) *wire.Failure {
	// numberBytes is the most that a message's numbers and field headers take.
	const numberBytes = 160
	task := wire.Task{
		RunId: r.id, Service: action.Service, Name: action.Name, Input: action.Input, BatchKey: action.BatchKey, Tags: action.Tags, Trace: r.Trace,
	}
	if size, limit := task.SizeVT()+len(r.Workflow)+numberBytes, int(r.MaxMessageBytes); limit != 0 && size > limit {
		return Oversized(size, limit)
	}
	return nil
}

// Oversized is the failure of a task that NATS cannot carry.
func Oversized(size, limit int) *wire.Failure {
	return failuref(wire.TypeLimitExceeded, "the task has %d bytes with its input and tags, over the limit of %d that is the NATS server's max_payload", size, limit)
}

func completed(output []byte) *wire.Closed {
	return &wire.Closed{Status: wire.Node_COMPLETED, Result: &wire.Closed_Output{Output: output}}
}

func completedAs(child *node) *wire.Closed {
	return &wire.Closed{Status: wire.Node_COMPLETED, Result: &wire.Closed_OutputOf{OutputOf: child.Slot}}
}

func failed(failure *wire.Failure) *wire.Closed {
	return &wire.Closed{Status: wire.Node_FAILED, Failure: failure}
}

func (r *run) closeNode(n *node, closed *wire.Closed) {
	r.emit(n, &wire.Event{Kind: &wire.Event_Closed{Closed: closed}})
	r.ended(n)
}

// closeStopped ends a node that was told to stop.
func (r *run) closeStopped(n *node) {
	if n.Failure != nil {
		r.closeNode(n, failed(n.Failure))
	} else {
		r.closeNode(n, &wire.Closed{Status: wire.Node_CANCELLED})
	}
}

// ended decides what cannot wait for a later page once a node has ended: the order of
// compensations, the winner of a race, and that a failure starts nothing more.
func (r *run) ended(n *node) {
	parent := n.parent
	if parent == r.root || parent.Kind == wire.Action_UNWIND {
		return
	}
	r.decider(parent).ended(n)
	if n.Status == wire.Node_FAILED && !n.Tolerated {
		r.stop(parent, n.Failure)
	}
	if n.Lost {
		r.unwind(n)
	}
	r.conclude(parent)
}

// conclude lets the decider close a scope. One that was cancelled too late to stop any of its
// work completes, so that it is compensated.
func (r *run) conclude(n *node) {
	if n.open() && (!n.stopping() || n.running == 0 && n.Failure == nil && n.parent != r.root) {
		r.decider(n).conclude(n)
	}
}

func (r *run) visit(n *node) {
	switch {
	case n == r.root:
		r.proceed()
	case n.Kind == wire.Action_UNWIND:
		r.undoNext(n)
	case n.scope():
		r.conclude(n)
		if n.open() && !n.stopping() && !r.Paused {
			r.decider(n).advance(n)
		} else if n.open() && n.stopping() && n.running == 0 {
			r.closeStopped(n)
		}
	case !n.awaited():
		r.closeStopped(n)
	}
}

// awaited reports whether a run waits for a task or a child that it has told to stop.
func (n *node) awaited() bool {
	underWay := n.Kind == wire.Action_CHILD || n.Kind == wire.Action_TASK && n.ReadyAt == 0
	return underWay && !n.decision() && (n.Guarded || !n.Abandoned)
}

// expire acts on a node's deadline.
func (r *run) expire(n *node) {
	switch {
	case n.Kind == wire.Action_TASK:
		r.expireTask(n)
	case n.due.at != n.ReadyAt:
		r.timeOut(n)
	case n.Kind == wire.Action_TIMER:
		r.closeNode(n, completed(nil))
	default:
		r.emit(n, &wire.Event{Kind: &wire.Event_Readied{Readied: &wire.Readied{}}})
	}
}

func (r *run) timeOut(n *node) {
	if n.scope() || n.Kind == wire.Action_CHILD {
		r.stop(n, n.timeout())
	} else {
		r.closeNode(n, failed(n.timeout()))
	}
}

func (n *node) timeout() *wire.Failure {
	return failuref(wire.TypeTimeout, "%s timed out after %v", subject(n.Step), span(n.Action.Timeout))
}

// subject names a step, or the run for its body, in a message.
func subject(step string) string {
	if step == "" {
		return "the run"
	}
	return "step " + step
}

// stop dooms a node, and every scope that its failure will bring down.
func (r *run) stop(n *node, failure *wire.Failure) {
	for ; n != r.root && n.open() && !n.stopping(); n = n.parent {
		r.emit(n, &wire.Event{Kind: &wire.Event_Stopped{Stopped: &wire.Stopped{Failure: failure}}})
		if n.Tolerated {
			return
		}
	}
}

func (r *run) applyStopped(top *node, stopped *wire.Stopped) {
	if stopped.Lost {
		top.Lost = true
	} else {
		top.Failure = stopped.Failure
	}
	top.walk(func(n *node) bool {
		if !n.open() {
			return false
		}
		if !n.stopping() {
			r.stopListening(n)
			r.tellChild(n, wire.Control_CANCEL)
			n.StoppedAt = max(r.Now, 1)
		}
		n.Abandoned = n.Abandoned || stopped.Lost
		r.changed(n)
		return true
	})
}

// win completes a scope, and abandons its other children without waiting for them. What those have
// done is compensated as soon as they have ended, while the run goes on.
func (r *run) win(winner *node, output []byte) {
	for loser := range winner.parent.each() {
		if loser != winner {
			r.abandon(loser)
		}
	}
	r.closeNode(winner.parent, completed(output))
}

func (r *run) abandon(n *node) {
	switch {
	case n.Undoable:
		r.emit(n, &wire.Event{Kind: &wire.Event_Stopped{Stopped: &wire.Stopped{Lost: true}}})
		if !n.open() {
			r.unwind(n)
		}
	case n.open():
		r.emit(n, &wire.Event{Kind: &wire.Event_Closed{Closed: &wire.Closed{Status: wire.Node_CANCELLED}}})
	}
}

// repeat moves a loop on to its next iteration, which may open after an interval.
func (r *run) repeat(loop *node, interval time.Duration) {
	repeated := &wire.Repeated{}
	if interval > 0 {
		repeated.Until = r.now + interval.Microseconds()
	}
	r.emit(loop, &wire.Event{Kind: &wire.Event_Repeated{Repeated: repeated}})
}
