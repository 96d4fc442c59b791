package engine

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

func (r *run) Apply(e *wire.Event) error {
	if !r.exists() && e.GetRestarted() == nil && e.GetReceived().GetCommand().GetStart() == nil {
		return fmt.Errorf("the history of %q does not begin with a start", r.id)
	}
	r.weigh(e)
	rules := r.Rules
	if err := r.fold(r, e); err != nil {
		return err
	}
	if r.Rules != rules {
		r.applyRulesChanged(rules)
	}
	if opened := e.GetOpened(); opened != nil {
		return r.applyOpened(e, opened)
	}
	n := r.node(e.Node)
	if n == nil || !n.open() && e.GetUndoPlanned() == nil && !e.GetStopped().GetLost() {
		return fmt.Errorf("an event is about node %d, which is not open", e.Node)
	}
	switch kind := e.Kind.(type) {
	case *wire.Event_Restarted:
	case *wire.Event_Received:
		return r.applyReceived(n, kind.Received)
	case *wire.Event_Closed:
		r.applyClosed(n, kind.Closed)
	case *wire.Event_Stopped:
		r.applyStopped(n, kind.Stopped)
	case *wire.Event_Delayed:
		r.applyDelayed(n, kind.Delayed)
	case *wire.Event_Readied:
		r.applyReadied(n, kind.Readied)
	case *wire.Event_Repeated:
		r.applyRepeated(n, kind.Repeated)
	case *wire.Event_Taken:
		return r.applyTaken(n)
	case *wire.Event_UndoPlanned:
		r.applyUndoPlanned(n, kind.UndoPlanned)
	case *wire.Event_Finished:
		r.applyFinished(kind.Finished)
	case *wire.Event_Moved:
		return r.applyMoved(n)
	case *wire.Event_Claimed:
		r.applyClaimed(kind.Claimed)
	case *wire.Event_Held:
		r.Held, r.Paused = true, true
	case *wire.Event_Yielded:
		r.Backlog = true
	case *wire.Event_Continuing:
		r.applyContinuing(kind.Continuing)
	case *wire.Event_Continued:
		r.applyContinued()
	default:
		return errUnknownEvent
	}
	return nil
}

func (r *run) applyReceived(n *node, received *wire.Received) error {
	cmd := received.Command
	if cmd.GetSignal() != nil || cmd.GetControl() != nil || cmd.GetTaskControl() != nil {
		r.remember(received, r.Now)
	}
	if received.Refusal != nil {
		return nil
	}
	switch kind := cmd.GetKind().(type) {
	case *wire.Command_Start:
		r.applyStart(kind.Start, cmd.RequestId, received.Version)
	case *wire.Command_Result:
		r.applyResult(n, kind.Result)
	case *wire.Command_TaskControl:
		r.applyOutcome(n, kind.TaskControl.Action == wire.TaskControl_COMPLETE, kind.TaskControl.Output)
	case *wire.Command_Ruling:
		r.applyRuling(kind.Ruling)
	case *wire.Command_ChildEnded:
		outcome := kind.ChildEnded.Outcome
		r.applyOutcome(n, outcome.GetStatus() == wire.Status_COMPLETED, outcome.GetOutput())
	case *wire.Command_Lease:
		r.applyLease(n, kind.Lease)
	case *wire.Command_Release:
		r.applyRelease(n, kind.Release)
	case *wire.Command_Signal:
		r.mailbox.put(kind.Signal)
	case *wire.Command_Control:
		r.applyControl(kind.Control, received.Version)
	case *wire.Command_Wake:
		r.Backlog = false
	default:
		return errUnknownEvent
	}
	return nil
}

// applyOutcome completes a task or a child that has succeeded. What follows a failure is a decision.
func (r *run) applyOutcome(n *node, succeeded bool, output []byte) {
	if succeeded {
		r.applyEnd(n, wire.Node_COMPLETED, output, nil)
	}
}

func (r *run) applyOpened(e *wire.Event, opened *wire.Opened) error {
	parent, action := r.node(opened.Parent), opened.Action
	old := parent.child(int(opened.Slot))
	if !parent.open() || old.open() || action == nil || e.Node != r.LastNumber+1 {
		return fmt.Errorf("node %d cannot open in slot %d of node %d", e.Node, opened.Slot, opened.Parent)
	}
	r.LastNumber++
	n := newNode(&wire.Node{
		Id: e.Node, Key: e.Node, Slot: opened.Slot, Name: opened.Name, Step: e.Step, Kind: action.Kind, Action: action,
		OpenedAt: e.At, Tolerated: opened.Tolerated, Guarded: opened.Compensable || parent.Guarded,
	})
	if parent.Kind == wire.Action_LOOP {
		n.Iteration, n.Previous = parent.Iteration, parent.Previous
	}
	if parent.Kind == wire.Action_CODE && opened.Slot != decisionSlot {
		n.Fingerprint = fingerprint(action)
	}
	if old.is(wire.Node_RESET) {
		r.applyInheritance(n, old, opened.Closed != nil)
	}
	if old != nil {
		r.remove(old)
	}
	r.add(parent, n)
	for holder := n; opened.Compensable && holder != r.root; holder = holder.parent {
		holder.Undoable = true
	}
	if parent.Kind == wire.Action_UNWIND {
		n.Key = r.undos[parent.Undos[len(parent.Undos)-1]].Key
	}
	if parent == r.root && opened.Slot == finallySlot {
		r.Events = 0
	}
	r.touch(parent)
	if n.Kind == wire.Action_CODE || n.coded() {
		r.applyCodeOpened(n)
	}
	if opened.Closed != nil {
		r.sendSignal(n, opened.Closed)
		r.applyClosed(n, opened.Closed)
		return nil
	}
	switch action.Kind {
	case wire.Action_TASK:
		n.Attempt = 1
		r.tag(n)
		r.dispatch(n)
	case wire.Action_TIMER:
		n.ReadyAt = max(action.Until, 1)
		r.changed(n)
	case wire.Action_CHILD:
		r.applyChildOpened(n)
	case wire.Action_UNWIND:
		r.applyUnwindOpened(n)
	}
	return nil
}

// applyInheritance gives a node what a retry kept of the one that had its slot.
func (r *run) applyInheritance(n, old *node, endsAtOnce bool) {
	if old.Kind != n.Kind || r.identity(old.Fingerprint, old.Action) != r.identity(n.Fingerprint, n.Action) {
		return
	}
	n.Key, n.Undoable = old.Key, old.Undoable
	if n.Kind == wire.Action_LOOP {
		n.Iteration, n.Previous, n.Current = old.Iteration, old.Previous, old.Current
	}
	if endsAtOnce && n.Kind == wire.Action_EACH {
		n.Action = old.Action
	}
	for child := range old.each() {
		if slot := n.slotFor(child, old); slot >= 0 {
			n.relocate(child, slot)
		}
	}
}

// slotFor is where a child of old belongs in n, or -1 if its step or its item is gone.
func (n *node) slotFor(child, old *node) int {
	slot, items := int(child.Slot), n.Action.GetItems()
	switch {
	case len(n.Action.GetNames()) > 0:
		return slices.Index(n.Action.Names, child.Name)
	case n.Kind == wire.Action_EACH && (slot >= len(items) || !bytes.Equal(items[slot], old.Action.Items[slot])):
		return -1
	}
	return slot
}

func (r *run) applyClosed(n *node, closed *wire.Closed) {
	var output []byte
	switch result := closed.Result.(type) {
	case *wire.Closed_Output:
		output = result.Output
	case *wire.Closed_OutputOf:
		output = n.child(int(result.OutputOf)).Output
	case *wire.Closed_Gathered:
		output = n.gather()
	}
	if closed.Status == wire.Node_CANCELLED {
		r.applyDropped(n, wire.Control_CANCEL)
	}
	r.applyEnd(n, closed.Status, output, closed.Failure)
}

// applyDropped ends all that is open within a node without waiting, and tells its child runs.
func (r *run) applyDropped(n *node, tell wire.Control_Action) {
	for child := range n.each() {
		r.applyDropped(child, tell)
		if child.open() {
			r.applyEnd(child, wire.Node_CANCELLED, nil, nil)
		}
	}
	if n.open() && (!n.stopping() || tell == wire.Control_TERMINATE) {
		r.tellChild(n, tell)
	}
}

func (r *run) applyEnd(n *node, status wire.Node_Status, output []byte, failure *wire.Failure) {
	r.settle(n)
	r.untag(n)
	r.stopListening(n)
	r.open--
	n.setStatus(status)
	n.ClosedAt, n.Output, n.Failure = r.Now, output, failure
	n.Hold, n.Released, n.LastFailure, n.Progress, n.ReadyAt = nil, nil, nil, nil, 0

	// A retry or a compensation may look at the inside of a node again. People want to see into
	// groups and races, but what loops repeat would add up.
	spent := status == wire.Node_SKIPPED || status == wire.Node_COMPLETED && !n.Undoable
	if spent && (n.loops() || n.parent.loops() || status == wire.Node_SKIPPED) {
		r.prune(n)
	}
	if spent && n.Kind == wire.Action_LOOP {
		n.Previous = nil
	}
	if n.coded() {
		// Its action stays, since a retry may open it again.
		r.applyCodeEnded(n)
	} else if spent || n.Kind != wire.Action_EACH {
		n.Action = nil
	}
	r.changed(n)
	r.touch(n.parent)
	if r.open == 0 {
		r.touch(r.root)
	}
	r.applyUnwound(n)
}

func (n *node) loops() bool { return n.Kind == wire.Action_EACH || n.Kind == wire.Action_LOOP }

// gather lists the outputs of the children.
func (n *node) gather() []byte {
	size := len("[]")
	for child := range n.each() {
		size += len(orNull(child.Output)) + len(",")
	}
	list := append(make([]byte, 0, size), '[')
	for child := range n.each() {
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(list, orNull(child.Output)...)
	}
	return append(list, ']')
}

var null = []byte("null")

func orNull(value []byte) []byte {
	if len(value) == 0 {
		return null
	}
	return value
}

func (r *run) applyRepeated(loop *node, repeated *wire.Repeated) {
	last := loop.child(int(loop.Current))
	loop.Iteration++
	loop.Previous, loop.ReadyAt = last.Output, repeated.Until
	if last.Undoable {
		loop.Current++
	} else {
		r.remove(last)
	}
	r.changed(loop)
}

func (r *run) applyReadied(n *node, readied *wire.Readied) {
	n.ReadyAt = 0
	if n.Kind == wire.Action_TASK {
		n.Attempt = readied.Attempt
		r.dispatch(n)
	}
	r.changed(n)
}
