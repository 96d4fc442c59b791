// Package flow runs workflows that are written in Go. A run's code is a set of coroutines that take
// turns. Given the same log they make the same moves, so any executor can rebuild a run by replay.
package flow

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A decision ends early once it holds this much, so that a crash loses little.
const (
	maxMoves   = 1000
	maxRunning = 100 * time.Millisecond
	// maxEarlyBytes bounds a result, and the moves that go with it, so that they fit in wire.PageBytes.
	maxEarlyBytes = 64 << 10
)

// Code is the main function of a workflow. It returns the move that ends the run.
type Code func(r *Run, input []byte) *wire.Move

// A Run is the code of one run, at some position in its log. It is for one goroutine at a time.
type Run struct {
	ID   string
	Seed uint64
	// Context is that of the current decision.
	Context context.Context

	code    Code
	edition uint64
	// position counts the entries that the run has seen or made, and bytes measures them.
	position, bytes int
	// nonce is that of its own last decision, until the log confirms it.
	nonce uint64
	now   int64
	// room is how many bytes of moves NATS carries in a decision, or zero for no limit.
	room int

	lastMove uint32
	// open has the steps that the engine has yet to end, and unread the signal waits that the code has yet to look at.
	open, unread map[uint32]*Future
	ends         uint64
	fault        *wire.Failure
	finished     bool
	turn
	scheduler
}

// turn is the decision under way: either a recorded one, of which expected is left, or a new one.
type turn struct {
	recorded *wire.Decision
	expected []*wire.Move
	// early is set if it goes with a task's result, which the engine has yet to take.
	early bool

	moves     []*wire.Move
	moveBytes int
	// inlineSince is when its first inline step began.
	inlineSince time.Time
}

// Replaying reports whether the code is retracing what it has done before.
func (r *Run) Replaying() bool { return r.recorded != nil || r.current.unwinding() }

// Now is the time of the current decision, in Unix microseconds.
func (r *Run) Now() int64 {
	r.leaveEarly()
	return r.now
}

// EstimateNow is Now without ending an early decision, for which it asks this executor's clock. It is
// not for the code to see, since a replay gives another time.
func (r *Run) EstimateNow() int64 {
	if r.early {
		return max(r.now, time.Now().UnixMicro())
	}
	return r.now
}

// leaveEarly ends an early decision, which can neither know the engine's time nor have an effect.
// A replay goes on if the record does, so that a new build may read the clock in more places.
func (r *Run) leaveEarly() {
	for r.early && !r.current.unwinding() && (r.recorded == nil || r.full(0)) {
		r.enter()
		r.suspend()
	}
}

// feed shows the run the next entry of its log.
func (r *Run) feed(encoded []byte) {
	var entry wire.Entry
	if err := entry.UnmarshalVT(encoded); err != nil {
		r.fail(wire.TypeInvalidStep, "entry %d of the log is unreadable: %v", r.position, err)
		return
	}
	r.position++
	r.bytes += len(encoded)
	switch {
	case entry.Decision != nil:
		r.now = max(r.now, entry.At)
		r.turn = turn{recorded: entry.Decision, expected: entry.Decision.Moves, early: entry.Decision.Follows != 0}
		if r.dispatch(); len(r.expected) > 0 {
			r.mismatch("waits")
		}
	case entry.Step == 0:
		r.Spawn(func() { r.finish(r.code(r, entry.Value)) })
	default:
		r.end(entry.Step, entry.Value, entry.Failure)
	}
}

func (r *Run) end(step uint32, value []byte, failure *wire.Failure) {
	if future := r.open[step]; future != nil {
		delete(r.open, step)
		r.Resolve(future, value, failure)
	}
}

// waitsOnlyFor reports whether the end of this step is the one thing that can come next in the log.
func (r *Run) waitsOnlyFor(sequel *wire.Sequel) bool {
	return r.nonce == sequel.Follows && len(r.open) == 1 && r.open[sequel.Step] != nil && !r.suspended && len(r.conditions) == 0
}

// decideEarly makes the decision that follows if the engine takes this result.
func (r *Run) decideEarly(sequel *wire.Sequel, output []byte) *wire.Decision {
	r.position++
	r.bytes += len(output)
	r.end(sequel.Step, output, nil)
	return r.decide(r.now, sequel.Follows)
}

// decide runs the code until it has to wait.
func (r *Run) decide(at int64, follows uint64) *wire.Decision {
	r.now, r.turn = max(r.now, at), turn{early: follows != 0}
	r.dispatch()
	decision := &wire.Decision{Moves: r.moves, More: r.suspended, Nonce: rand.Uint64() | 1, Follows: follows}
	r.position++
	r.bytes += r.moveBytes
	r.nonce, r.turn = decision.Nonce, turn{}
	return decision
}

func (r *Run) fail(kind, format string, args ...any) {
	if r.fault == nil {
		r.fault = &wire.Failure{Type: kind, Message: fmt.Sprintf(format, args...)}
	}
}

// Abort pauses the run for a mistake in its code. It does not return.
func (r *Run) Abort(format string, args ...any) {
	if !r.current.unwinding() {
		r.fail(wire.TypeInvalidStep, format, args...)
	}
	r.enter()
}

func (r *Run) mismatch(found string) {
	expected := "no step"
	if len(r.expected) > 0 {
		expected = r.expected[0].Describe()
	}
	r.fail(wire.TypeReplayMismatch, "at step %d the history has %s, but the code now %s: restore the code or guard the change with Changed, and resume the run",
		r.lastMove+1, expected, found)
}

// prepare makes room for a move of this size. In a replay it ends the decision where that ended before.
func (r *Run) prepare(bytes int) {
	r.enter()
	for r.full(bytes) {
		r.suspend()
	}
}

func (r *Run) full(bytes int) bool {
	if r.recorded != nil {
		return r.recorded.More && len(r.expected) == 0
	}
	if r.early && r.moveBytes+bytes > maxEarlyBytes {
		return true
	}
	late := !r.inlineSince.IsZero() && time.Since(r.inlineSince) > maxRunning
	return len(r.moves) > 0 && (len(r.moves) >= maxMoves || r.moveBytes+bytes > wire.PageBytes || late)
}

func (r *Run) expects(move *wire.Move) bool {
	if len(r.expected) == 0 {
		return false
	}
	next := r.expected[0]
	return next.Op == move.Op && next.Name == move.Name && next.Action.GetKind() == move.Action.GetKind() &&
		(move.Op != wire.Move_CANCEL || next.Target == move.Target)
}

// commit adds a prepared move to the decision, or in a replay returns the recorded one.
func (r *Run) commit(move *wire.Move) *wire.Move {
	if r.recorded == nil {
		move.Number = r.lastMove + 1
		r.moves, r.moveBytes = append(r.moves, move), r.moveBytes+move.SizeVT()
	} else if r.expects(move) || r.refused(move) {
		move, r.expected = r.expected[0], r.expected[1:]
	} else {
		r.mismatch("has " + move.Describe())
		r.halt()
	}
	r.lastMove++
	return move
}

// Do makes a move that has no result, and returns its number.
func (r *Run) Do(move *wire.Move) uint32 {
	asked := move.Op
	if r.prepare(move.SizeVT()); r.recorded == nil {
		move = r.withinLimits(move)
	}
	if move = r.commit(move); move.Op != asked {
		// It was over a limit, and the run fails instead.
		r.finished = true
		r.halt()
	}
	return move.Number
}

// Open starts a step.
func (r *Run) Open(name string, action *wire.Action) *Future {
	future := &Future{Step: r.Do(&wire.Move{Name: name, Action: action}), name: name, undoable: action.Undo != nil}
	r.open[future.Step] = future
	if action.Kind == wire.Action_SIGNAL {
		if r.unread == nil {
			r.unread = map[uint32]*Future{}
		}
		r.unread[future.Step] = future
	}
	r.current.own(future)
	return future
}

// Inline calls a function and records its result, or in a replay returns the record.
func (r *Run) Inline(name string, call func() ([]byte, *wire.Failure)) *wire.Move {
	r.leaveEarly()
	r.prepare(0)
	move := &wire.Move{Op: wire.Move_RECORD, Name: name}
	if r.recorded == nil {
		r.refusePanicking()
		if r.inlineSince.IsZero() {
			r.inlineSince = time.Now()
		}
		r.inline = true
		move.Value, move.Failure = call()
		r.inline = false
		if move = r.withinLimits(move); !r.carries(r.moveBytes + move.SizeVT()) {
			r.suspend()
		}
	}
	return r.commit(move)
}

// Mark records a marker, and reports whether the run has it: one that passed this point before does not.
func (r *Run) Mark(name string) bool {
	r.prepare(0)
	move := &wire.Move{Op: wire.Move_RECORD, Name: name}
	if r.recorded != nil && !r.expects(move) {
		return false
	}
	r.commit(move)
	return true
}

func (r *Run) finish(move *wire.Move) {
	if move.Op == wire.Move_CONTINUE {
		r.returnSignals()
	}
	r.Do(move)
	r.finished = true
}
