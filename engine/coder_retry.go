package engine

import (
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

// applyRewind prepares the retry of a Go workflow. Its log is cut where the code first heard of
// something that no longer holds: the failure that it returned, or a step that was compensated.
// The steps that were open at that point open again. Later ones are left over: if the code asks
// for the same again, one that completed keeps its result, and one that did not its key.
func (r *run) applyRewind(body *node) {
	code, unopened := r.Code, r.Code.Moves
	settled := r.cutLog(body)
	code.News, code.Moves, code.Cause, code.Fault = nil, nil, 0, nil
	for n := range body.each() {
		if n.decision() {
			r.remove(n)
			continue
		}
		if settled[n.Slot] {
			continue
		}
		if n.Slot <= code.LastMove && n.Kind != wire.Action_VALUE && n.Kind != wire.Action_SEND {
			code.Moves = append(code.Moves, &wire.Move{Number: n.Slot, Name: n.Name, Action: n.Action})
		}
		if n.Status == wire.Node_FAILED || n.Status == wire.Node_CANCELLED {
			n.setStatus(wire.Node_RESET)
		}
	}
	for _, move := range unopened {
		// A step that has a node was reopened above, or needs nothing.
		if move.Number <= code.LastMove && body.child(int(move.Number)) == nil {
			code.Moves = append(code.Moves, move)
		}
	}
	body.setStatus(wire.Node_RESET)
}

// cutLog returns the steps that have ended or were cancelled in what is left of the log.
func (r *run) cutLog(body *node) map[uint32]bool {
	code, settled := r.Code, map[uint32]bool{}
	log := code.Log
	code.Log, code.Bytes, code.Decided, code.LastMove = nil, 0, 0, 0
	for _, encoded := range log {
		entry := decodeEntry(encoded)
		if entry.Step != 0 && (entry.Step == code.Cause || body.child(int(entry.Step)).is(wire.Node_COMPENSATED)) {
			break
		}
		settled[entry.Step] = true
		moves := entry.Decision.GetMoves()
		end := slices.IndexFunc(moves, func(move *wire.Move) bool {
			return move.Op == wire.Move_RECORD && move.Number == code.Cause || move.Op >= wire.Move_COMPLETE
		})
		if end >= 0 {
			moves = moves[:end]
			entry.Decision.Moves, entry.Decision.More = moves, true
		}
		for _, move := range moves {
			code.LastMove, settled[move.Target] = move.Number, true
		}
		if code.Log = append(code.Log, r.entry(entry)); entry.Decision != nil {
			code.Decided = uint32(len(code.Log))
		}
		if end >= 0 {
			break
		}
	}
	return settled
}

// identity is what a retry knows a step by, given its action and the fingerprint of that.
func (r *run) identity(sum uint64, action *wire.Action) uint64 {
	switch {
	case sum == 0 || r.before(rules1):
		// Only the steps of a Go workflow have a fingerprint.
		return sum
	case action.Detached:
		return ^sum
	case action.Kind != wire.Action_TIMER:
		return sum
	case action.Undo != nil:
		// The timer is there only to carry the compensation.
		return 31*sum + fingerprint(action.Undo)
	case action.Delay != nil:
		return sum + uint64(*action.Delay)
	}
	return ^sum + uint64(action.Until)
}

// standsFor reports whether a step did what a move asks for.
func (r *run) standsFor(n *node, move *wire.Move) bool {
	return r.identity(n.Fingerprint, n.Action) == r.identity(fingerprint(move.Action), move.Action)
}

// keep lets a step that completed before a retry stand for a move, with the compensation that this asks for.
func (c coder) keep(n *node, move *wire.Move) {
	planned := n.Action.Undo
	c.moved(n.parent, move)
	if wanted := n.Action.Undo; wanted != nil && (planned == nil || fingerprint(planned) != fingerprint(wanted)) {
		c.ended(n)
	}
}

func (r *run) applyKept(n *node, move *wire.Move) {
	switch {
	case r.before(rules1):
	case move.Action.Undo != nil:
		n.Action, n.Undoable, n.parent.Undoable = move.Action, true, true
	case n.Undoable:
		n.Action, n.Undoable = move.Action, false
		r.removeUndo(n.Id)
	}
	r.changed(n)
	r.applyNews(n)
}

// leftovers returns, oldest first, those of the steps that a retry left over that match. They are in the
// slots from the next move's on.
func (n *node) leftovers(next *wire.Move, match func(*node) bool) []*node {
	steps := slices.Clone(n.children[min(int(next.Number), len(n.children)):])
	steps = slices.DeleteFunc(steps, func(step *node) bool { return step == nil || !match(step) })
	slices.SortFunc(steps, byNumber)
	return steps
}

// abandonLeftovers compensates, last first, the steps that the code has not asked for again by its last move.
func (c coder) abandonLeftovers(body *node, last *wire.Move) {
	if c.before(rules1) {
		return
	}
	steps := body.leftovers(last, (*node).compensable)
	for _, n := range steps {
		c.emit(n, &wire.Event{Kind: &wire.Event_Stopped{Stopped: &wire.Stopped{Lost: true}}})
	}
	if len(steps) > 0 {
		c.unwind(body)
	}
}

// returnLeftoverSignals gives back, for a fresh start, the signals that the code has not asked for again.
// They go back before the older ones that earlier moves return.
func (r *run) returnLeftoverSignals(body *node, last *wire.Move) {
	if r.before(rules1) {
		return
	}
	for _, wait := range slices.Backward(body.leftovers(last, (*node).tookSignal)) {
		r.applySignalReturned(wait)
	}
}

// applySeating readies the slot of a move that was just decided. Branches may take their turns in another
// order after a retry, so the step left over for this move may be anywhere, and another one in its slot.
func (r *run) applySeating(body *node, move *wire.Move) {
	// A snapshot knows of no empty slots at the end, so they must not decide where a step goes.
	for last := len(body.children) - 1; last >= int(move.Number) && body.children[last] == nil; last-- {
		body.children = body.children[:last]
	}
	if int(move.Number) >= len(body.children) {
		return
	}
	sitting := body.child(int(move.Number))
	var kept *node
	switch {
	case move.Op != wire.Move_OPEN:
	case move.Action.Kind != wire.Action_TIMER || move.Action.Undo != nil && !r.before(rules1):
		kept = r.takeLeftover(body, move)
	case sitting != nil && r.standsFor(sitting, move) && sitting.Undoable == (move.Action.Undo != nil):
		// A wait elsewhere that took as long is another wait.
		kept = sitting
	}
	switch {
	case sitting == nil || sitting == kept:
	case r.reusable(sitting):
		body.relocate(sitting, len(body.children))
	default:
		r.remove(sitting)
	}
	if kept != nil {
		body.relocate(kept, int(move.Number))
	}
}

// reusable reports whether a step that is left over has a result, a key or a compensation for a move in another slot.
func (r *run) reusable(n *node) bool {
	switch n.Kind {
	case wire.Action_TASK, wire.Action_CHILD:
		return n.vacant() || n.is(wire.Node_COMPLETED) && !n.Lost
	case wire.Action_SIGNAL, wire.Action_SEND:
		return n.is(wire.Node_COMPLETED)
	}
	return n.compensable() && !r.before(rules1)
}

// takeLeftover returns the oldest step left over that did what the move asks for, or nil.
func (r *run) takeLeftover(body *node, move *wire.Move) *node {
	if body.memo.leftovers == nil {
		body.memo.leftovers = map[uint64][]*node{}
		for _, step := range body.leftovers(move, r.reusable) {
			identity := r.identity(step.Fingerprint, step.Action)
			body.memo.leftovers[identity] = append(body.memo.leftovers[identity], step)
		}
	}
	wanted := r.identity(fingerprint(move.Action), move.Action)
	same := body.memo.leftovers[wanted]
	if len(same) == 0 {
		return nil
	}
	body.memo.leftovers[wanted] = same[1:]
	return same[0]
}
