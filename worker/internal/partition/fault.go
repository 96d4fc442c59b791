package partition

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// maxHeldBytes bounds the results that a run keeps while it is set aside.
const maxHeldBytes = 16 << 20

// Nobody may be watching one of the engine's own machines, so it is tried again after retryDelay. One
// that has then killed workers once more waits for deadlyRetryDelay.
const (
	retryDelay       = time.Minute
	deadlyRetryDelay = time.Hour
)

func retriesItself(id string) bool { return strings.HasPrefix(id, wire.SystemPrefix) }

type panicError struct {
	text  string
	stack []byte
}

func (e *panicError) Error() string { return "the engine failed: " + e.text }

// catch, when deferred, turns a panic into an error, so that one run cannot stop its partition.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = &panicError{text: fmt.Sprint(value), stack: debug.Stack()}
	}
}

// setAside pauses a run that cannot be decided, and records why in its row.
func (d *decision) setAside(r *run, cause error) {
	log := d.config.Log.WithValues("run", r.row.ID)
	if panicked, ok := errors.AsType[*panicError](cause); ok {
		log = log.WithValues("stack", string(panicked.stack))
	}
	log.Error(cause, "Set a run aside")
	d.batch.SetAside++
	d.batch.aside = append(d.batch.aside, r.row.ID)
	r.fault = &wire.Fault{Format: wire.Format, Reason: strings.ToValidUTF8(cause.Error(), "?")}
	if errors.Is(cause, errDeadly) {
		r.row.Deadly, r.rowChanged = true, true
		// The strikes are spent. Left in the slot's row, they would make the next owner convict it again.
		d.slots[r.row.Slot()].probation = probation{}
	}
	switch {
	case retriesItself(r.row.ID):
		// One that had finished was only idle, and must keep what is sent to it.
		r.row.Status, r.row.FinishedAt = wire.Status_PAUSED, 0
		d.planRetry(r, retryDelay)
	case !r.row.Status.Finished():
		r.row.Status, r.wakeAt, r.rowChanged = wire.Status_PAUSED, 0, true
	}
}

func (d *decision) planRetry(r *run, delay time.Duration) {
	d.timers.cancel(r.row.ID)
	r.wakeAt, r.rowChanged = d.now.Add(delay).UnixMicro(), true
}

// recallFault decodes the fault in a run's row.
func (d *decision) recallFault(r *run, loaded *store.LoadedRun) {
	if r.row.Fault == nil && !loaded.FaultDamaged {
		return
	}
	r.fault = &wire.Fault{}
	err := loaded.Damage
	if !loaded.FaultDamaged {
		err = wire.Unmarshal(r.row.Fault, r.fault)
	}
	if err != nil {
		reason := fmt.Sprintf("the record of its fault is unreadable, so signals and children's ends that it held are lost: %v", err)
		r.fault, r.rowChanged = &wire.Fault{Format: wire.Format, Reason: strings.ToValidUTF8(reason, "?"), Incomplete: true}, true
	}
}

// deliverAside gives a command to a run that is set aside. Such a run can be resumed once its
// state can be read, and can always be terminated.
func (d *decision) deliverAside(r *run, command *wire.Command, answer *wire.Answer) {
	action := command.GetControl().GetAction()
	retry := command.GetWake() != nil && retriesItself(r.row.ID) && r.wakeAt <= d.env.Now
	switch {
	case retry && r.machine == nil:
		d.batch.aside = append(d.batch.aside, r.row.ID)
		if errors.Is(d.suspicion.verdict(r.row.ID), errDeadly) {
			d.planRetry(r, deadlyRetryDelay)
		} else {
			d.planRetry(r, retryDelay)
		}
	case r.machine != nil && (retry || action == wire.Control_RESUME || action == wire.Control_TERMINATE):
		d.bringBack(r, command, answer)
	case action == wire.Control_TERMINATE && engine.Revives(r.row.ID):
		d.discard(r)
	case action == wire.Control_TERMINATE && !r.row.Status.Finished():
		r.row.Status, r.row.FinishedAt, r.rowChanged = wire.Status_TERMINATED, d.env.Now, true
		r.fault.Held, r.wakeAt = nil, 0
		d.announce(r)
		d.executeWill(r)
	case action == wire.Control_TERMINATE && r.row.Status == wire.Status_TERMINATED:
	default:
		d.hold(r, command, answer)
	}
}

// discard removes an unreadable machine whose id must not stay out of use, such as a tag's. The next
// command to that id, in a later batch, makes a new one.
func (d *decision) discard(r *run) {
	r.row.Status, r.row.FinishedAt, r.row.RemovedAt, r.row.Deadly = wire.Status_REMOVED, d.env.Now, d.env.Now, false
	r.fault, r.wakeAt, r.rowChanged = nil, 0, true
	d.deferred[r.row.ID] = true
	// Retention then removes the history, as it does after a restart.
	d.batch.commit.Restarts = append(d.batch.commit.Restarts, store.Restart{At: d.env.Now, UID: r.row.UID, Seq: math.MaxInt64})
}

// noteWill keeps in a run's row what it owes to others, for the day that its history cannot be read.
func (r *run) noteWill() {
	if commands := engine.Will(r.machine); len(commands) > 0 {
		r.row.Will, r.rowChanged = wire.Marshal(&wire.Envelope{Format: wire.Format, Commands: commands}), true
	}
}

func (d *decision) executeWill(r *run) {
	if r.row.Will == nil {
		return
	}
	var will wire.Envelope
	if err := wire.Unmarshal(r.row.Will, &will); err != nil {
		d.config.Log.Error(err, "Could not tell anyone that a run was terminated", "run", r.row.ID)
	}
	for _, command := range will.Commands {
		d.send(command)
	}
}

// hold keeps, for when the run is resumed, a command that nobody would send again. It refuses the rest.
func (d *decision) hold(r *run, command *wire.Command, answer *wire.Answer) {
	switch start := command.GetStart(); {
	case command.GetWake() != nil:
	// Only the run's state could tell whether it is this parent's child. The refusal ends the parent's wait.
	case start.GetParent() != nil:
		answer.Refusal = r.refuseAside()
	case start != nil && start.Signal == nil && start.Workflow == r.row.Workflow:
	case r.row.Status.Finished() && command.ReportsOnTask():
		answer.Stale = true
	case command.GetLease() != nil:
		if answer.Refusal = wire.CheckProgress(command.GetLease().GetProgress()); answer.Refusal == nil {
			r.holdLease(command)
			answer.LeaseExpiresAt = d.now.UnixMicro() + command.GetLease().GetDuration()
		}
	case command.IssuedAt != 0 && retriesItself(r.row.ID):
		answer.Refusal = wire.Refuse(wire.Refusal_CONFLICT, "%q is set aside: %s; the engine tries it again at %s",
			strings.TrimPrefix(r.row.ID, wire.SystemPrefix), r.fault.Reason, time.UnixMicro(r.wakeAt).UTC().Format(time.RFC3339))
	case r.row.Status.Finished(), command.IssuedAt != 0 && !command.ReportsOnTask(), r.fault.SizeVT() > maxHeldBytes && command.GetResult() != nil:
		answer.Refusal = r.refuseAside()
	default:
		r.fault.Held, r.rowChanged = append(r.fault.Held, command), true
	}
}

func (r *run) refuseAside() *wire.Refusal {
	return wire.Refuse(wire.Refusal_CONFLICT, "the run %q is set aside: %s; resume it once that is fixed, or terminate it", r.row.ID, r.fault.Reason)
}
