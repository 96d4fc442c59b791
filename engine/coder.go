package engine

import (
	"cmp"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// decisionSlot holds the task that asks for a decision. A step's slot is the number of its move.
	decisionSlot = 0
	// A decision that keeps losing its executor pauses the run, as the code may be what kills them.
	decisionAttempts   = 20
	decisionBackoff    = int64(100 * time.Millisecond / time.Microsecond)
	maxDecisionBackoff = int64(30 * time.Second / time.Microsecond)
)

// coder is the decider of a Go workflow's body. It shows an executor what has happened, by a task,
// and carries out the moves that come back. One decision is in flight at a time. An executor that
// runs a step and has the run in memory spares that task, by sending an early decision with the result.
type coder struct{ *run }

// coded reports whether a Go workflow's body holds the node.
func (n *node) coded() bool { return n.parent != nil && n.parent.Kind == wire.Action_CODE }

func (n *node) decision() bool { return n.coded() && n.Slot == decisionSlot }

// compensable reports whether a step has a compensation that nothing has asked for yet.
func (n *node) compensable() bool { return n.is(wire.Node_COMPLETED) && n.Undoable && !n.Lost }

func (n *node) tookSignal() bool { return n.is(wire.Node_COMPLETED) && n.Kind == wire.Action_SIGNAL }

func (c coder) advance(body *node) {
	switch code := c.Code; {
	case len(code.Moves) > 0:
		c.carryOut(body, code.Moves[0])
	case (code.Again || len(code.News) > 0) && !body.child(decisionSlot).open():
		c.openNode(body, "decision", &wire.Opened{Tolerated: true, Action: &wire.Action{
			Kind: wire.Action_TASK, Service: c.decisionService(), Name: wire.DecisionTask,
			MaxAttempts: decisionAttempts, Backoff: decisionBackoff, MaxBackoff: maxDecisionBackoff,
		}})
	}
}

func (r *run) decisionService() string {
	if r.service == "" {
		r.service = wire.DecisionService(r.Workflow)
	}
	return r.service
}

// conclude has nothing to do, since only a move ends the body.
func (coder) conclude(*node) {}

func (c coder) ended(n *node) {
	undo := n.Action.GetUndo()
	if undo == nil || n.Status != wire.Node_COMPLETED {
		return
	}
	if len(undo.Input) == 0 {
		undo = clone(undo)
		undo.Input = n.Output
	}
	c.planUndo(n, undo, nil)
}

func clone(action *wire.Action) *wire.Action {
	var copied wire.Action
	if err := copied.UnmarshalVT(wire.Marshal(action)); err != nil {
		panic(err)
	}
	return &copied
}

func (c coder) carryOut(body *node, move *wire.Move) {
	switch move.Op {
	case wire.Move_OPEN, wire.Move_RECORD:
		c.openStep(body, move)
	case wire.Move_CANCEL:
		c.moved(body, move)
		if target := body.child(int(move.Target)); target != nil && !target.decision() && !target.Lost {
			c.abandon(target)
			if target.Kind == wire.Action_SIGNAL {
				c.deliver(target.Action.Name)
			}
		}
	case wire.Move_COMPLETE:
		if failure := c.checkFits("run's output", move.Value); failure != nil {
			c.stop(body, failure)
			return
		}
		c.abandonLeftovers(body, move)
		c.abandonUnseen(body)
		c.closeNode(body, completed(move.Value))
	case wire.Move_FAIL:
		c.stop(body, move.Failure)
	case wire.Move_CONTINUE:
		c.abandonLeftovers(body, move)
		c.continueAsNew("", move.Value)
	default:
		c.moved(body, move)
	}
}

// abandonUnseen abandons the steps that are open as far as the code knows.
func (c coder) abandonUnseen(body *node) {
	for _, encoded := range c.Code.News {
		// A timer has done nothing, though it may carry a compensation for what was to follow.
		if n := body.child(int(decodeEntry(encoded).Step)); n.compensable() && n.Kind != wire.Action_TIMER && !c.before(rules1) {
			c.abandon(n)
		}
	}
	for n := range body.each() {
		if n.open() && !n.Lost {
			c.abandon(n)
		}
	}
}

func (c coder) moved(body *node, move *wire.Move) {
	c.emit(body, &wire.Event{Kind: &wire.Event_Moved{Moved: &wire.Moved{Op: move.Op, Name: move.Name}}})
}

func (c coder) openStep(body *node, move *wire.Move) {
	opened := &wire.Opened{Slot: move.Number, Name: move.Name, Action: move.Action, Tolerated: true, Compensable: move.Action.GetUndo() != nil}
	switch old := body.child(int(move.Number)); {
	case move.Op == wire.Move_RECORD && move.Failure != nil:
		opened.Action, opened.Closed = &wire.Action{}, failed(move.Failure)
	case move.Op == wire.Move_RECORD:
		opened.Action, opened.Closed = &wire.Action{}, completed(move.Value)
	case old.is(wire.Node_COMPLETED) && !old.Lost && c.standsFor(old, move):
		c.keep(old, move)
		return
	case move.Action.Kind == wire.Action_SEND:
		opened.Closed = completed(nil)
	case move.Action.Delay != nil && !c.before(rules1):
		opened.Action = clone(move.Action)
		opened.Action.Until = c.now + *move.Action.Delay
	default:
		// A step that is not admitted keeps its action, for a retry.
		if failure := c.admit(move.Action); failure != nil {
			opened.Closed = failed(failure)
		}
	}
	c.openNode(body, move.Name+"#"+strconv.Itoa(int(move.Number)), opened)
}

// fingerprint covers what a step does, and not how patiently. Snapshots hold it, so identity refines it instead.
func fingerprint(action *wire.Action) uint64 {
	sum := uint64(action.Kind)
	for _, text := range [...]string{action.Service, action.Name, action.RunId} {
		sum = 31*sum + xxhash.Sum64String(text)
	}
	return 31*sum + xxhash.Sum64(action.Input)
}

// screenDecision drops a decision that cannot be taken. If it was asked for, its task fails.
func (r *run) screenDecision(n *node, cmd *wire.Command) *wire.Command {
	result := cmd.GetResult()
	if result.Failure != nil {
		return cmd
	}
	var problem *wire.Refusal
	if n.decision() || r.takesEarly(n, result.Decision) {
		if problem = r.checkDecision(result.Decision); problem == nil {
			return cmd
		}
	}
	screened := &wire.Result{Task: result.Task, Attempt: result.Attempt, Output: result.Output}
	if n.decision() {
		screened.Failure, screened.Final = failuref(wire.TypeInvalidStep, "%s", problem.Message), true
	}
	return &wire.Command{RequestId: cmd.RequestId, Kind: &wire.Command_Result{Result: screened}}
}

// takesEarly reports whether the end of this step is all that has happened since the decision that
// an early one follows. Asking for a decision would then show the code just what it has seen.
func (r *run) takesEarly(n *node, decision *wire.Decision) bool {
	code := r.Code
	return n.coded() && !n.stopping() && decision.Follows != 0 && decision.Follows == code.Nonce &&
		!code.Again && len(code.News) == 0 && len(code.Moves) == 0 && !n.parent.child(decisionSlot).open()
}

func (r *run) checkDecision(decision *wire.Decision) *wire.Refusal {
	if decision == nil {
		return wire.Refuse(wire.Refusal_INVALID, "the executor's answer holds no decision")
	}
	for i, move := range decision.Moves {
		refusal := move.Check()
		if want := r.Code.LastMove + uint32(i) + 1; move.Number != want {
			refusal = cmp.Or(refusal, wire.Refuse(wire.Refusal_INVALID, "it should have the number %d", want))
		}
		if refusal != nil {
			return wire.Refuse(refusal.Code, "step %d, %.200s: %s", move.Number, move.Describe(), refusal.Message)
		}
	}
	return nil
}
