package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// A log of up to shortLogBytes travels whole with each decision, so that any executor can make it.
	shortLogBytes = 8 << 10
	// keptReplies is how many answers to calls a run keeps for their callers to fetch.
	keptReplies = 1000
)

// applyCodeOpened follows the opening of a Go workflow's body, or of a node in it.
func (r *run) applyCodeOpened(n *node) {
	if r.Code == nil {
		r.Code = &wire.CodeState{}
	}
	switch code := r.Code; {
	case n.Kind == wire.Action_CODE:
		if code.Again = true; len(code.Log) == 0 {
			code.Log = append(code.Log, r.entry(&wire.Entry{Value: r.Input}))
		}
	case n.decision():
		code.Log, code.News, code.Again = append(code.Log, code.News...), nil, false
	default:
		if r.popMove(); n.Kind == wire.Action_TASK && n.parent.running == 1 && r.fits(wire.PageBytes) {
			n.Follows = code.Nonce
		}
	}
}

func (r *run) popMove() (move *wire.Move) {
	if code := r.Code; len(code.GetMoves()) > 0 {
		move, code.Moves = code.Moves[0], code.Moves[1:]
	}
	return move
}

func (r *run) entry(entry *wire.Entry) []byte {
	encoded := wire.Marshal(entry)
	r.Code.Bytes += uint64(len(encoded))
	return encoded
}

// applyCodeEnded follows the end of a node in a Go workflow's body.
func (r *run) applyCodeEnded(n *node) {
	switch {
	case !n.decision():
		r.applyNews(n)
	case n.Status == wire.Node_FAILED:
		r.Code.Fault, r.Code.Again = n.Failure, true
		r.applyPaused(true)
	}
}

// applyNews lets the code hear of a step's end, if it waits to.
func (r *run) applyNews(n *node) {
	if n.Kind != wire.Action_VALUE && n.Kind != wire.Action_SEND && n.Status != wire.Node_CANCELLED && !n.Lost && !n.parent.stopping() {
		r.Code.News = append(r.Code.News, r.entry(&wire.Entry{Step: n.Slot, Value: n.Output, Failure: n.Failure}))
	}
}

func (r *run) applyDecided(n *node, decision *wire.Decision) {
	code := r.Code
	logged := &wire.Decision{More: decision.More, Nonce: decision.Nonce, Moves: make([]*wire.Move, len(decision.Moves))}
	entry := &wire.Entry{Decision: logged}
	if n.decision() {
		entry.At = n.OpenedAt
	} else {
		logged.Follows, code.Log, code.News = decision.Follows, append(code.Log, code.News...), nil
	}
	for i, move := range decision.Moves {
		brief := &wire.Move{Op: move.Op, Number: move.Number, Name: move.Name, Target: move.Target}
		switch move.Op {
		case wire.Move_OPEN:
			brief.Action = &wire.Action{Kind: move.Action.GetKind()}
		case wire.Move_RECORD:
			brief = move
		case wire.Move_FAIL:
			code.Cause = move.Target
		case wire.Move_CONTINUE:
			r.returnLeftoverSignals(n.parent, move)
		}
		logged.Moves[i], code.LastMove = brief, move.Number
		r.applySeating(n.parent, move)
	}
	code.Log = append(code.Log, r.entry(entry))
	code.Moves, code.Decided, code.Again, code.Nonce = decision.Moves, uint32(len(code.Log)), logged.More, logged.Nonce
}

func (r *run) applyMoved(body *node) error {
	code, move := r.Code, r.popMove()
	if move == nil {
		return errors.New("a move is carried out, but none was decided")
	}
	switch move.Op {
	case wire.Move_OPEN:
		r.applyKept(body.child(int(move.Number)), move)
	case wire.Move_CANCEL:
		// A signal that the code will never look at is there for the next wait.
		if target := body.child(int(move.Target)); target.tookSignal() {
			r.applySignalReturned(target)
		}
	case wire.Move_PUBLISH:
		at, found := slices.BinarySearchFunc(code.Published, move.Name, func(s *wire.Signal, name string) int { return cmp.Compare(s.Name, name) })
		if !found {
			code.Published = slices.Insert(code.Published, at, nil)
		}
		published := &wire.Signal{Name: move.Name, Value: move.Value}
		code.SharedBytes += int64(published.SizeVT() - code.Published[at].SizeVT())
		code.Published[at] = published
	case wire.Move_REPLY:
		if len(code.Replies) == keptReplies {
			code.SharedBytes -= int64(code.Replies[0].SizeVT())
			code.Replies = code.Replies[1:]
		}
		reply := &wire.Reply{Call: move.Name, Value: move.Value, Failure: move.Failure}
		code.SharedBytes += int64(reply.SizeVT())
		code.Replies = append(code.Replies, reply)
	}
	r.touch(body)
	return nil
}

func (r *run) applySignalReturned(n *node) {
	r.mailbox.putBack(&wire.Signal{Name: n.Action.Name, Value: n.Output})
	n.setStatus(wire.Node_CANCELLED)
}

// returnUnseenSignals gives back, before a fresh start, the signals that steps took after the last decision.
func (r *run) returnUnseenSignals(body *node) {
	for _, encoded := range slices.Backward(r.Code.News) {
		if n := body.child(int(decodeEntry(encoded).Step)); n.tookSignal() {
			r.applySignalReturned(n)
		}
	}
}

func decodeEntry(encoded []byte) *wire.Entry {
	var entry wire.Entry
	if err := entry.UnmarshalVT(encoded); err != nil {
		panic(err)
	}
	return &entry
}

// question is the input of a decision's task. It is never stored, so history stays linear.
func (r *run) question(n *node) []byte {
	from, bytes := 0, 0
	for _, entry := range r.Code.Log {
		if bytes += len(entry); bytes > shortLogBytes {
			from = max(int(r.Code.Decided)-1, 0)
			break
		}
	}
	page := r.page(from, 0)
	page.At, page.Room = n.OpenedAt, max(r.MaxMessageBytes, framingBytes)-framingBytes
	return wire.Marshal(page)
}

// page has the entries that fit, and at least so many of them.
func (r *run) page(from, atLeast int) *wire.Page {
	log := r.Code.Log
	from = min(from, len(log))
	to := from
	for bytes := 0; to < len(log); to++ {
		if bytes += len(log[to]); bytes > wire.PageBytes && to-from >= atLeast {
			break
		}
	}
	page := &wire.Page{From: uint32(from), Entries: slices.Clone(log[from:to]), Length: uint32(len(log)), Seed: r.uid ^ r.Restarts<<44}
	if body := r.root.child(bodySlot); !body.vacant() {
		page.Edition = body.Id
	}
	return page
}

func (r *run) read(read *wire.Read, answer *wire.Answer) {
	switch {
	case read.Call != "":
		replies := r.Code.GetReplies()
		if at := slices.IndexFunc(replies, func(reply *wire.Reply) bool { return reply.Call == read.Call }); at >= 0 {
			answer.Reply = replies[at]
		}
	case r.Code == nil:
		answer.Refusal = wire.Refuse(wire.Refusal_CONFLICT, "the run %q has run no Go code", r.id)
	default:
		answer.Page = r.page(int(read.From), 1)
	}
}

// freshCode is what a Go workflow keeps when it starts afresh.
func (r *run) freshCode() *wire.CodeState {
	if r.Code == nil {
		return nil
	}
	return &wire.CodeState{Published: slices.Clone(r.Code.Published), Replies: r.Code.Replies, SharedBytes: r.Code.SharedBytes}
}
