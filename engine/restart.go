package engine

import "github.com/millrace-dev/millrace/internal/wire"

// A run starts afresh in one of two ways. A full restart writes all that the run keeps, so that older
// history can go. A light one writes none of it, and so needs that history.

const (
	// A run that keeps no more than this always restarts in full.
	smallKeptBytes = 1 << 10
	// storedRequestBytes is about what a request takes in a State.
	storedRequestBytes = 30
)

// continueAsNew stops the body, after which the run starts afresh with no compensation.
func (r *run) continueAsNew(step string, input []byte) {
	r.spend(&wire.Event{Step: step, Kind: &wire.Event_Continuing{Continuing: &wire.Continuing{Input: input}}})
}

func (r *run) applyContinuing(continuing *wire.Continuing) {
	r.NextInput = orNull(continuing.Input)
	if r.Code != nil {
		r.returnUnseenSignals(r.root.child(bodySlot))
	}
	r.applyStopped(r.root.child(bodySlot), &wire.Stopped{})
}

// restartDue reports whether the next wake starts the run afresh. That is a command of its own, so
// that the new history can begin a row.
func (r *run) restartDue() bool { return r.NextInput != nil && r.open == 0 && !r.Paused }

// fullRestartDue waits for the history to outweigh what the run keeps, so that restarts cost a constant share.
func (r *run) fullRestartDue() bool {
	kept := r.mailbox.bytes + storedRequestBytes*len(r.requests) + int(r.Code.GetSharedBytes())
	return r.restartDue() && (kept <= max(smallKeptBytes, int(r.LightBytes)) || r.before(rules1))
}

// freshRun is what a full restart writes.
func (r *run) freshRun() *wire.State {
	state := r.freshState()
	state.Run, state.Signals = r.nextRound(), r.queuedSignals()
	return state
}

func (r *run) nextRound() *wire.RunState {
	return &wire.RunState{
		Workflow: r.Workflow, Version: r.Version, Input: r.NextInput, Tags: r.Tags, Tenant: r.Tenant, Parent: r.Parent,
		RequestId: r.RequestId, StartedAt: r.StartedAt, LastNumber: r.LastNumber, Restarts: r.Restarts + 1,
		Claim: r.Claim, Code: r.freshCode(), Trace: r.Trace,
	}
}

func (r *run) restartLightly(wake *wire.Command) {
	r.receive(r.root, wake)
	r.emit(r.root, &wire.Event{Kind: &wire.Event_Continued{Continued: &wire.Continuing{Input: r.NextInput}}})
}

func (r *run) applyContinued() {
	next, mailbox := r.nextRound(), r.mailbox
	next.LightBytes, r.Events = max(r.LightBytes, 1), 0
	r.initialize(r.journal, next)
	r.mailbox = mailbox
}

// weigh counts an event towards the next full restart.
func (r *run) weigh(e *wire.Event) {
	if r.LightBytes > 0 {
		r.LightBytes += uint64(e.SizeVT())
	}
}
