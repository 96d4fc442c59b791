package sim

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

type storedMessage struct {
	slot     int
	position wire.Position
	commands []*wire.Command
}

// A request counts the copies of a command that the stream took, and the refusals that its sender got.
type request struct{ copies, refusals int }

// sent takes a message that the stream has stored.
func (l *ledger) sent(message storedMessage) {
	l.unpassed = append(l.unpassed, message)
	for _, c := range message.commands {
		id := string(c.RequestId)
		l.requests[id] = cmp.Or(l.requests[id], &request{})
		l.requests[id].copies++
	}
}

// forgetLost is told when NATS has lost data.
func (l *ledger) forgetLost() {
	l.unpassed = slices.DeleteFunc(l.unpassed, func(m storedMessage) bool {
		return !slices.ContainsFunc(l.broker.commands, func(kept bus.Message) bool { return kept.Position == m.position })
	})
}

// passed takes a committed position, which acknowledges its message and all before it. A start in
// one must have made its run, unless it was old enough to be refused.
func (l *ledger) passed(slot store.Slot) {
	l.unpassed = slices.DeleteFunc(l.unpassed, func(m storedMessage) bool {
		if m.slot != slot.Number || cmp.Or(cmp.Compare(m.position.Time, slot.Position.Time), cmp.Compare(m.position.Seq, slot.Position.Seq)) > 0 {
			return false
		}
		for _, c := range m.commands {
			late := l.clock().Sub(time.Unix(0, m.position.Time)) >= l.settings.MaxLag || l.clock().Sub(time.UnixMicro(c.IssuedAt)) > wire.CommandLifetime
			if c.GetStart() != nil && l.byID[c.RunId] == nil && !late && !l.unlucky(c.RunId) {
				l.failf("promise 2: a stored position has passed the start of %q, which did not take effect", c.RunId)
			}
		}
		return true
	})
}

// answered takes an answer as its sender gets it.
func (l *ledger) answered(c *wire.Command, answer *wire.Answer) {
	if l.trace != nil {
		l.tracef("answer to %T of %q: stale=%v refusal=%v", c.Kind, c.RunId, answer.Stale, answer.Refusal)
	}
	r := l.byID[c.RunId]
	mark, marked := effectOf(c)
	switch {
	case l.restored:
	case answer.Refusal != nil:
		l.refused(c, answer.Refusal)
	case answer.Stale:
		if !l.outdated(c) {
			l.failf("promise 1: %v of %q was answered as stale, which no commit explains", c.Kind, c.RunId)
		}
	case r == nil:
		l.failf("promise 1: %T of %q was confirmed, but there is no such run", c.Kind, c.RunId)
	case l.victims[c.RunId] != unharmed || l.unlucky(c.RunId):
	case marked && !r.effects[mark]:
		l.failf("promise 1: %+v of %q was confirmed, but is not committed", mark, c.RunId)
	case c.GetLease() != nil && !l.byUID[c.Uid].leased(c.GetLease(), answer.LeaseExpiresAt):
		l.failf("promise 1: the lease %v of %q was confirmed, but is not committed", c.GetLease(), c.RunId)
	case answer.Outcome != nil && !slices.ContainsFunc(r.events, func(e *wire.Event) bool { return proto.Equal(e.GetFinished(), answer.Outcome) }):
		l.failf("promise 1: %q was said to have ended as %v, which is not committed", c.RunId, answer.Outcome)
	}
}

// refused allows only the refusals that the state of the run explains.
func (l *ledger) refused(c *wire.Command, refusal *wire.Refusal) {
	r := l.byID[c.RunId]
	l.requests[string(c.RequestId)].refusals++
	switch code := refusal.Code; {
	case code == wire.Refusal_NOT_FOUND && r == nil && c.GetControl().GetReason() == clearingReason:
	case code == wire.Refusal_OVERLOADED && c.GetStart() != nil:
	case code == wire.Refusal_EXPIRED && l.clock().Sub(time.UnixMicro(c.IssuedAt)) > wire.CommandLifetime:
	case l.recovering(c.RunId, refusal):
	case code == wire.Refusal_NOT_FOUND && l.removed(c.RunId):
	case code == wire.Refusal_CONFLICT && l.victims[c.RunId] != unharmed:
	case code == wire.Refusal_CONFLICT && r != nil && (r.outcome() != nil || isRetry(c)):
		if mark, _ := effectOf(c); r.effects[mark] {
			l.failf("promise 2: %+v of %q took effect, but was refused: %v", mark, c.RunId, refusal)
		}
	default:
		l.failf("promise 4: %T of %q was refused: %v", c.Kind, c.RunId, refusal)
	}
}

// outdated reports whether, by what is committed, an executor's attempt is over or is not its own.
func (l *ledger) outdated(c *wire.Command) bool {
	r, result, lease, release := l.byUID[c.Uid], c.GetResult(), c.GetLease(), c.GetRelease()
	// Only one of the three is set.
	task, number := result.GetTask()|lease.GetTask()|release.GetTask(), result.GetAttempt()|lease.GetAttempt()|release.GetAttempt()
	holder := lease.GetHolder() | release.GetHolder()
	taken := func(old *wire.Command) bool {
		leased, released := old.GetLease(), old.GetRelease()
		return leased.GetTask() == task && leased.GetAttempt() == number && leased.GetHolder() != holder ||
			released.GetTask() == task && released.GetAttempt() == number && released.GetHolder() == holder
	}
	if r.Status.Finished() || result == nil && r.has(taken) {
		return true
	}
	machine := engine.New(r.ID, r.UID)
	for _, e := range r.events {
		if err := machine.Apply(e); err != nil {
			l.failf("promise 6: the history of %q does not fold: %w", r.ID, err)
			return true
		}
	}
	if release != nil && holder == 0 {
		return machine.Queued(task, number) == nil || l.requeued[attempt{store.TaskKey{UID: r.UID, Task: task}, number}] > release.Dispatch
	}
	var answer wire.Answer
	ending := &wire.Result{Task: task, Attempt: number, Failure: &wire.Failure{}}
	machine.Handle(&wire.Command{Kind: &wire.Command_Result{Result: ending}}, &engine.Env{Catalog: catalog{}}, &engine.Output{}, &answer)
	return answer.Stale
}

// leased reports whether the history gives an attempt to a holder, until that time.
func (r *record) leased(lease *wire.Lease, until int64) bool {
	var held, lasts bool
	for _, e := range r.events {
		if old := e.GetReceived().GetCommand().GetLease(); old != nil && old.Task == lease.Task && old.Attempt == lease.Attempt {
			held, lasts = held || old.Holder == lease.Holder, lasts || e.At+old.Duration >= until
		}
	}
	return held && lasts
}
