package flow

import (
	"fmt"

	"github.com/millrace-dev/millrace/internal/wire"
)

// overLimit says why a move is too large for the engine to take, or for NATS to carry there.
func (r *Run) overLimit(move *wire.Move) *wire.Failure {
	size := move.SizeVT()
	if size <= wire.MaxNesting {
		return nil
	}
	refusal := move.Check()
	if refusal == nil && !r.carries(size) {
		refusal = wire.Refuse(wire.Refusal_TOO_LARGE, "it has %d bytes, over the limit of %d that the NATS server's max_payload leaves", size, r.room)
	}
	if refusal.GetCode() != wire.Refusal_TOO_LARGE {
		return nil
	}
	return &wire.Failure{Type: wire.TypeLimitExceeded, Message: fmt.Sprintf("%.200s: %s", move.Describe(), refusal.Message)}
}

func (r *Run) carries(bytes int) bool { return r.room == 0 || bytes <= r.room }

// withinLimits returns a move, or what takes its place if it is too large. One that can hold an error
// holds that of the limit. Any other fails the run, so that a retry has the code ask for it again.
func (r *Run) withinLimits(move *wire.Move) *wire.Move {
	failure := r.overLimit(move)
	switch {
	case failure == nil:
		return move
	case move.Op == wire.Move_RECORD || move.Op == wire.Move_REPLY || move.Op == wire.Move_FAIL:
		return &wire.Move{Op: move.Op, Name: move.Name, Target: move.Target, Failure: failure}
	}
	return &wire.Move{Op: wire.Move_FAIL, Name: move.Describe(), Failure: failure}
}

// refused reports whether a replay has come to the failure that took this move's place.
func (r *Run) refused(move *wire.Move) bool {
	return len(r.expected) > 0 && r.expected[0].Op == wire.Move_FAIL && r.expected[0].Name == move.Describe()
}
