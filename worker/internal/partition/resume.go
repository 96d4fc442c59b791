package partition

import (
	"bytes"
	"slices"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/wire"
)

// AsideReason is the reason of the pause that stands, in a history, for the time that a run was set aside.
const AsideReason = "the run was set aside"

// bringBack ends the time that a run is set aside, and gives it the command that does so and those that it holds.
func (d *decision) bringBack(r *run, command *wire.Command, answer *wire.Answer) {
	held, incomplete := r.fault.Held, r.fault.Incomplete
	r.fault, r.row.Deadly, r.rowChanged = nil, false, true
	r.refresh(r.machine.Summary())
	resumes := command.GetControl().GetAction() == wire.Control_RESUME
	if resumes && !retriesItself(r.row.ID) {
		d.resuming = r
		defer func() { d.resuming = nil }()
		d.catchUp(r, held)
		held = nil
	}
	// A run that has finished needs no more of a resume than to be read again.
	if !resumes || !r.row.Status.Finished() {
		d.deliver(r, command, answer)
	}
	d.deliverHeld(r, held)
	if incomplete && r.fault == nil {
		d.queueAllAgain(r)
	}
}

// queueAllAgain dispatches the attempts whose results or releases a run may have held and lost.
func (d *decision) queueAllAgain(r *run) {
	for _, task := range engine.QueuedTasks(r.machine) {
		d.queueAgain(r, &wire.Release{Task: task.Id, Attempt: task.Attempt})
	}
}

// catchUp gives a run what it holds, before any deadline that has passed meanwhile can void that.
// The run is paused for it, so that the time of its next steps counts from the resume.
func (d *decision) catchUp(r *run, held []*wire.Command) {
	if len(held) == 0 {
		return
	}
	news := []*wire.Command{{RunId: r.row.ID, Kind: &wire.Command_Control{Control: &wire.Control{Action: wire.Control_PAUSE, Reason: AsideReason}}}}
	var custody, controls []*wire.Command
	for _, command := range held {
		switch {
		case command.GetLease() != nil, command.GetRelease() != nil:
			custody = append(custody, command)
		case command.GetControl() != nil:
			// It may end the pause, and with that the run goes on.
			controls = append(controls, command)
		default:
			news = append(news, command)
		}
	}
	// A machine's time never goes back, so this dates them at its last event.
	d.env.Now = 0
	d.deliverHeld(r, news)
	d.env.Now = d.now.UnixMicro()
	d.deliverHeld(r, append(custody, controls...))
}

func (d *decision) deliverHeld(r *run, held []*wire.Command) {
	for _, command := range held {
		d.deliver(r, command, &wire.Answer{})
	}
}

// holdLease keeps one lease for each holder of an attempt, however often that is renewed.
func (r *run) holdLease(command *wire.Command) {
	lease := command.GetLease()
	i := slices.IndexFunc(r.fault.Held, func(held *wire.Command) bool {
		old := held.GetLease()
		return old != nil && old.Task == lease.Task && old.Attempt == lease.Attempt && old.Holder == lease.Holder
	})
	if i < 0 {
		lease.Elapsed = max(lease.Elapsed, 1) // Its executor is told to go ahead.
		r.fault.Held, r.rowChanged = append(r.fault.Held, command), true
		return
	}
	kept := r.fault.Held[i].GetLease()
	if lease.Delegate && !kept.Delegate {
		kept.Delegate, r.rowChanged = true, true
	}
	if len(lease.Progress) > 0 && !bytes.Equal(lease.Progress, kept.Progress) {
		kept.Progress, r.rowChanged = lease.Progress, true
	}
}
