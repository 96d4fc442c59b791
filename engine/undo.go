package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

// compensationSuffix follows a node's path in that of its compensation.
const compensationSuffix = "/compensate"

// planUndo records how to compensate a node that has just completed, or why that cannot be known.
func (r *run) planUndo(n *node, action *wire.Action, failure *wire.Failure) {
	r.emit(n, &wire.Event{Kind: &wire.Event_UndoPlanned{UndoPlanned: &wire.Undo{Action: action, Failure: failure}}})
}

func (r *run) applyUndoPlanned(n *node, planned *wire.Undo) {
	r.LastNumber++
	r.addUndo(&wire.Undo{Node: n.Id, Step: n.Step, Key: r.LastNumber, Action: planned.Action, Failure: planned.Failure})
}

func (r *run) addUndo(undo *wire.Undo) {
	if r.undos == nil {
		r.undos = map[uint64]*wire.Undo{}
	}
	r.removeUndo(undo.Node)
	r.undos[undo.Node] = undo
	r.size += undoSize(undo)
}

func (r *run) removeUndo(node uint64) {
	if undo := r.undos[node]; undo != nil {
		delete(r.undos, node)
		r.size -= undoSize(undo)
	}
}

func undoSize(undo *wire.Undo) int { return 2*actionBytes + undo.Action.SizeVT() }

func byCompletion(a, b *wire.Undo) int { return cmp.Compare(a.Key, b.Key) }

// allUndos returns the compensations in the order in which their nodes completed.
func (r *run) allUndos() []*wire.Undo { return slices.SortedFunc(maps.Values(r.undos), byCompletion) }

// unclaimed returns the compensations of a node and all within it that nothing has taken on, in
// the order in which their nodes completed. For the body of a Go workflow, those are of its lost steps.
func (r *run) unclaimed(top *node) []*wire.Undo {
	var undos []*wire.Undo
	if top == r.root {
		// A retry may have removed a node, and still owes its compensation.
		undos = r.allUndos()
	} else {
		top.walk(func(n *node) bool {
			if undo := r.undos[n.Id]; undo != nil && (n.Lost || top.Kind != wire.Action_CODE) {
				undos = append(undos, undo)
			}
			return n.Undoable
		})
		slices.SortFunc(undos, byCompletion)
	}
	return slices.DeleteFunc(undos, (*wire.Undo).GetClaimed)
}

// unwind begins to compensate a node and all within it, and reports whether there is anything to do.
func (r *run) unwind(top *node) bool {
	if len(r.unclaimed(top)) == 0 {
		return false
	}
	slot := unwindSlot
	if top != r.root {
		for slot = loserSlots; r.root.child(slot) != nil; {
			slot++
		}
	}
	r.openNode(r.root, "compensation", &wire.Opened{Slot: uint32(slot), Action: &wire.Action{Kind: wire.Action_UNWIND, Target: top.Id}})
	return true
}

func (r *run) applyUnwindOpened(n *node) {
	for _, undo := range r.unclaimed(r.node(n.Action.Target)) {
		undo.Claimed = true
		n.Undos = append(n.Undos, undo.Node)
	}
}

// undoNext runs compensations one at a time. One that fails does not keep the rest from running.
func (r *run) undoNext(n *node) {
	switch {
	case n.running > 0 || r.Paused:
	case len(n.Undos) == 0:
		r.closeNode(n, completed(nil))
	default:
		undo := r.undos[n.Undos[len(n.Undos)-1]]
		opened := &wire.Opened{Action: undo.Action, Tolerated: true}
		if undo.Action == nil {
			opened.Action, opened.Closed = &wire.Action{}, failed(undo.Failure)
		}
		r.openNode(n, undo.Step+compensationSuffix, opened)
	}
}

// applyUnwound follows the end of a node, which may be a compensation or the unwinding of a loser.
func (r *run) applyUnwound(n *node) {
	unwind := n.parent
	if unwind == r.root && n.Slot >= loserSlots {
		r.remove(n)
	}
	if unwind.Kind != wire.Action_UNWIND {
		return
	}
	last := len(unwind.Undos) - 1
	undo := r.undos[unwind.Undos[last]]
	unwind.Undos = unwind.Undos[:last]
	if n.Status != wire.Node_COMPLETED {
		undo.Failure = n.Failure
		return
	}
	r.removeUndo(undo.Node)
	if origin := r.nodes[undo.Node]; origin != nil {
		origin.setStatus(wire.Node_COMPENSATED)
	}
}

// failedUndos returns the compensations that were tried and failed, in the order of trying.
func (r *run) failedUndos() []*wire.Undo {
	undos := slices.DeleteFunc(r.allUndos(), func(undo *wire.Undo) bool { return !undo.Claimed || undo.Failure == nil })
	slices.Reverse(undos)
	return undos
}
