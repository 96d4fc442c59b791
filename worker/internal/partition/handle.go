package partition

import (
	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// handle decides one command, and queues its answer.
func (d *decision) handle(in input) {
	command, from := in.command, in.parcel
	if from.source == fromTimers {
		d.timers.cancel(command.RunId)
	}
	answer := &wire.Answer{Call: command.Call, Refusal: in.refusal}
	var r *run
	if answer.Refusal == nil {
		r = d.route(command, from, answer)
	}
	if answer.Refusal != nil {
		count(&d.batch.Refusals, answer.Refusal.Code, 1)
	}

	if command.Receipt != nil && from.source == fromInbox && answer.Redirect == nil {
		d.tally(command.Receipt, answer.Refusal)
	}

	switch {
	case from.source == fromInbox && answer.Redirect != nil:
		d.sendTo(int(*answer.Redirect), command)
	case from.source == fromInbox && answer.Refusal != nil:
		d.bounce(command, answer.Refusal)
	case from.reply == "":
	case answer.Refusal != nil && from.left > 1:
		from.refusals = append(from.refusals, answer)
	case r == nil || answer.Refusal != nil || command.ReportsOnTask():
		d.reply(from.reply, answer)
	default:
		r.describe(answer)
		d.answerOrWatch(r, command, from.reply, answer)
	}
}

// route finds or creates the command's run and gives the command to it. It returns nil if no run got it.
func (d *decision) route(command *wire.Command, from *parcel, answer *wire.Answer) *run {
	r := d.runs[command.RunId]
	exists := r != nil && r.row.Status != wire.Status_REMOVED && (command.Uid == 0 || command.Uid == r.row.UID)
	switch {
	case !exists && command.ReportsOnTask():
		answer.Stale = true
	case r != nil && command.IssuedAt != 0 && command.IssuedAt < r.row.RemovedAt && !engine.Revives(command.RunId):
		answer.Refusal = wire.Refuse(wire.Refusal_NOT_FOUND, "retention removed the run %q after this request was made", command.RunId)
	case !exists && command.Uid == 0 && engine.Creates(command):
		return d.create(command, from.slot, r, answer)
	case !exists:
		answer.Refusal = notFound(command.RunId)
	// A run's commands all take the same way, whoever owns the slots on it, so that none passes another.
	case !d.owns(r.row.Slot()), from.source == fromInbox && from.slot != r.row.Slot():
		answer.Redirect = new(uint32(r.row.Slot()))
	default:
		d.deliver(r, command, answer)
		return r
	}
	return nil
}

func notFound(id string) *wire.Refusal {
	if name, ok := wire.ScheduleName(id); ok {
		return wire.Refuse(wire.Refusal_NOT_FOUND, "there is no schedule %q", name)
	}
	if kind, name := wire.SplitID(id); kind == wire.OperationKind {
		return wire.Refuse(wire.Refusal_NOT_FOUND, "there is no operation %q", name)
	}
	return wire.Refuse(wire.Refusal_NOT_FOUND, "there is no run %q", id)
}

// create gives a command to an empty machine. removed is the row that retention left of the id, if any.
func (d *decision) create(command *wire.Command, slot int, removed *run, answer *wire.Answer) *run {
	id := command.RunId
	r := &run{row: store.Run{ID: id, UID: wire.UID(slot, d.slots[slot].tick(d.now))}}
	r.machine, r.created = engine.New(id, r.row.UID), true
	d.beginTrace(command)
	err := d.catalog.latest[command.GetStart().GetWorkflow()].err
	if err == nil {
		err = d.decide(r, command, answer)
	}
	if err != nil {
		d.config.Log.Error(err, "Refused a start", "run", id)
		answer.Refusal = wire.Refuse(wire.Refusal_INTERNAL, "the run could not start: %v", err)
	}
	if err != nil || len(d.output.Events) == 0 {
		return nil
	}

	summary := r.machine.Summary()
	r.row.Workflow, r.row.Tenant, r.row.StartedAt = summary.Workflow, summary.Tenant, summary.StartedAt
	if removed != nil {
		r.row.RemovedAt = removed.row.RemovedAt
	}
	for _, tag := range summary.Tags {
		d.batch.commit.Tags = append(d.batch.commit.Tags, store.Tag{Tag: tag, UID: r.row.UID, RunID: id})
	}
	d.runs[id] = r
	d.cache.runs.Add(id, r)
	d.use(r)
	d.absorb(r, summary)
	return r
}

// deliver gives a command to one of the partition's own runs.
func (d *decision) deliver(r *run, command *wire.Command, answer *wire.Answer) {
	if command.Pack != 0 {
		d.notePack(r, command)
	}
	switch release := command.GetRelease(); {
	case command.GetAwait() != nil:
	case r.fault != nil:
		d.deliverAside(r, command, answer)
	case release != nil && release.Holder == 0:
		answer.Stale = !d.queueAgain(r, release)
	default:
		if err := d.decide(r, command, answer); err != nil {
			r.machine = nil
			d.setAside(r, err)
			*answer = wire.Answer{Call: command.Call}
			d.hold(r, command, answer)
			return
		}
		d.absorb(r, r.machine.Summary())
	}
}

// decide runs the engine, which leaves its effects in d.output. After an error they are void.
func (d *decision) decide(r *run, command *wire.Command, answer *wire.Answer) (err error) {
	defer catch(&err)
	out := &d.output
	out.Events, out.Tasks, out.Settled, out.Sends, out.Restarted = out.Events[:0], out.Tasks[:0], out.Settled[:0], out.Sends[:0], false
	out.Tagged, out.Untagged = out.Tagged[:0], out.Untagged[:0]
	if err := d.suspicion.verdict(r.row.ID); err != nil {
		return err
	}
	d.catalog.run = r
	d.reprieve(r)
	r.machine.Handle(command, &d.env, out, answer)
	if len(out.Events) > 0 && (command.GetStart() != nil || command.GetControl().GetAction() == wire.Control_RETRY) {
		r.noteWill()
	}
	return nil
}

// absorb adds the engine's effects to the batch.
func (d *decision) absorb(r *run, summary engine.Summary) {
	out, commit := &d.output, &d.batch.commit
	if out.Restarted {
		r.cutSegment(commit)
		r.restarted = true
		restart := store.Restart{At: d.busClock.at(d.now).UnixMicro(), UID: r.row.UID, Seq: r.events}
		if r.row.Workflow == wire.LimiterKind || engine.Revives(r.row.ID) {
			restart.At = 0 // Past permits and pages are many and of no interest, so they do not wait for retention.
		}
		commit.Restarts = append(commit.Restarts, restart)
	}
	if len(out.Events) > 0 {
		segment := wire.Marshal(&wire.Segment{Format: wire.Format, Events: out.Events})
		if r.segment == nil {
			r.segment = segment
		} else {
			r.segment = append(r.segment, segment...)
		}
		r.newEvents += len(out.Events)
		// Retention may have removed a finished run. Writing its row fails then, where its history would be left for ever.
		r.rowChanged = r.rowChanged || summary.Status.Finished()
		d.events, d.bytes = d.events+len(out.Events), d.bytes+len(segment)
	}
	for _, task := range out.Settled {
		d.settle(r, task)
	}
	for _, task := range out.Tasks {
		d.queue(r, task)
	}
	for _, command := range out.Sends {
		d.send(command)
	}
	d.events += len(out.Sends)
	d.absorbTaskTags(r)
	if summary.Version != r.row.Version {
		r.workflow, _ = d.catalog.Version(summary.Workflow, summary.Version)
	}
	r.refresh(summary)
	d.observe(r)
	if summary.Status.Finished() {
		d.announce(r)
	}
}
