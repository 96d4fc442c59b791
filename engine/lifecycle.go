package engine

import (
	"bytes"
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

// The slots of a run's root.
const (
	bodySlot = iota
	unwindSlot
	finallySlot
	// From here on, the losers of races are compensated.
	loserSlots
)

func (r *run) start(cmd *wire.Command, answer *wire.Answer) {
	start := cmd.GetStart()
	switch {
	case !r.exists():
		_, version, ok := r.env.Catalog.Latest(start.Workflow)
		if !ok {
			answer.Refusal = unknownWorkflow(start.Workflow)
			return
		}
		answer.Created = true
		r.recordCommand(r, &wire.Event{}, cmd, &wire.Received{Version: version})
	case start.Workflow != r.Workflow:
		answer.Refusal = wire.Refuse(wire.Refusal_CONFLICT, "the id %q belongs to a run of the workflow %q", r.id, r.Workflow)
	case start.Parent != nil:
		r.adopt(cmd, answer)
	case len(cmd.RequestId) > 0 && bytes.Equal(cmd.RequestId, r.RequestId):
		answer.Created = true
	case start.Signal != nil:
		r.signal(&wire.Command{RequestId: cmd.RequestId, Kind: &wire.Command_Signal{Signal: start.Signal}}, answer)
	}
}

func unknownWorkflow(name string) *wire.Refusal {
	return wire.Refuse(wire.Refusal_NOT_FOUND, "there is no workflow %q: apply it, or start its Go executor", name)
}

func (r *run) applyStart(start *wire.Start, requestID []byte, version uint32) {
	if r.exists() {
		r.applyAdopted(start.Parent)
		return
	}
	r.Workflow, r.Version, r.Input, r.Tenant = start.Workflow, version, start.Input, start.Tenant
	r.Parent, r.RequestId, r.StartedAt, r.Trace = start.Parent, requestID, r.Now, start.Trace
	for _, tag := range start.Tags {
		if !slices.Contains(r.Tags, tag) {
			r.Tags = append(r.Tags, tag)
		}
	}
	if start.Signal != nil {
		r.mailbox.put(start.Signal)
	}
	r.reportStart()
}

// proceed takes a run from each of its phases to the next: body, compensation, finally, the end.
func (r *run) proceed() {
	if r.Paused || r.open > 0 || r.restartDue() || !r.secureKey() {
		return
	}
	body := r.root.child(bodySlot)
	switch wanted := r.Cancellation == nil; {
	case wanted && body.vacant():
		r.interpreter.begin()
	case wanted && body.is(wire.Node_FAILED) && !r.Held && r.interpreter.pausesOnFailure():
		r.emit(r.root, &wire.Event{Kind: &wire.Event_Held{Held: &wire.Held{}}})
	case !r.closing() && (!wanted || !body.is(wire.Node_COMPLETED)) && r.unwind(r.root):
	case r.root.child(finallySlot).vacant() && r.interpreter.finally():
	default:
		r.finish(r.outcome())
	}
}

// closing reports whether the run has gone on to compensate or to its finally steps, which fixes its verdict.
func (r *run) closing() bool {
	return r.root.child(unwindSlot) != nil || !r.root.child(finallySlot).vacant()
}

// verdict is how the run ends as far as is known, leaving its finally steps aside.
func (r *run) verdict() *wire.Outcome {
	switch body := r.root.child(bodySlot); {
	case r.Cancellation != nil:
		return &wire.Outcome{Status: wire.Status_CANCELLED, Failure: r.Cancellation}
	case body.is(wire.Node_COMPLETED):
		return &wire.Outcome{Status: wire.Status_COMPLETED, Output: body.Output}
	case !body.vacant() && body.Failure != nil:
		return &wire.Outcome{Status: wire.Status_FAILED, Failure: body.Failure}
	}
	return &wire.Outcome{Status: wire.Status_RUNNING}
}

func (r *run) outcome() *wire.Outcome {
	outcome := r.verdict()
	if finally := r.root.child(finallySlot); finally.is(wire.Node_FAILED) && outcome.Failure == nil {
		outcome = &wire.Outcome{Status: wire.Status_FAILED, Failure: finally.Failure}
	} else if finally.is(wire.Node_FAILED) {
		outcome.Failure = annotate(outcome.Failure, "finally failed too: %s", finally.Failure.Message)
	}
	if outcome.Failure == nil {
		return outcome
	}
	if undos := r.failedUndos(); len(undos) > 0 {
		outcome.Failure = annotate(outcome.Failure, "compensations failed: %d, first that of %s: %s",
			len(undos), subject(undos[0].Step), undos[0].Failure.Message)
	}
	if len(outcome.Failure.Details) > 0 && !r.fits(outcome.Failure.SizeVT()) {
		outcome.Failure = annotate(outcome.Failure, "its details are left out, being over the limit of the NATS server's max_payload")
		outcome.Failure.Details = nil
	}
	return outcome
}

func (r *run) finish(outcome *wire.Outcome) {
	r.emit(r.root, &wire.Event{Kind: &wire.Event_Finished{Finished: outcome}})
}

func (r *run) applyFinished(outcome *wire.Outcome) {
	if r.open > 0 {
		r.applyDropped(r.root, wire.Control_TERMINATE)
	}
	r.RunState.Outcome, r.FinishedAt = outcome, r.Now
	r.Paused, r.Backlog, r.NextInput = false, false, nil
	r.applyFreed()
	r.reportEnd()
}
