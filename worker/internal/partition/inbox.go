package partition

import (
	"math"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// send commits a command to another run with this batch, in the inbox of that run's slot.
func (d *decision) send(command *wire.Command) {
	// A run made this command's keys from its own data.
	if command.GetStart() != nil || command.GetSignal() != nil && command.Receipt == nil || command.GetTag().GetBroadcast() != nil {
		if refusal := command.Check(); refusal != nil {
			d.bounce(command, refusal)
			return
		}
	}
	d.sendTo(d.config.Routing.Slot(command), command)
}

func (d *decision) sendTo(slot int, command *wire.Command) {
	commands := d.sends.at(slot)
	*commands = append(*commands, command)
	if command.Receipt != nil {
		d.bytes += command.SizeVT()
	}
}

// bounce tells the run that sent a command, if it needs to know, that the command was refused.
func (d *decision) bounce(command *wire.Command, why *wire.Refusal) {
	if notice := engine.Undeliverable(command, why); notice != nil {
		d.send(notice)
	}
}

func (d *decision) sealSends() {
	for slot, commands := range d.sends.all() {
		for chunk := range pack(commands, math.MaxInt, packBytes) {
			row := store.InboxRow{Slot: slot, Commands: wire.Marshal(&wire.Envelope{Format: wire.Format, Commands: chunk})}
			d.batch.commit.Sent = append(d.batch.commit.Sent, row)
		}
		d.batch.nudges = append(d.batch.nudges, slot)
	}
}

// Nudge notes that some slots' inboxes have rows.
func (p *Partition) Nudge(slots []uint32) {
	for _, slot := range slots {
		if p.owns(int(slot)) {
			p.chores.inbox.at(int(slot))
		}
	}
}

func (p *Partition) receiveInbox(now time.Time, rows []store.InboxRow) {
	for _, row := range rows {
		if slices.Contains(p.unreadable.blocked, row.Slot) {
			continue
		}
		var envelope wire.Envelope
		if err := decodeRow(row.Commands, &envelope); err != nil {
			p.leaveRow(now, err, "inbox", row.Slot, row.ID)
			if envelope.Format > wire.Format {
				p.unreadable.blocked = append(p.unreadable.blocked, row.Slot)
			} else {
				p.unreadable.damaged = append(p.unreadable.damaged, row.ID)
			}
			continue
		}
		row.Commands = nil
		unapplied := envelope.Commands[min(row.Applied, len(envelope.Commands)):]
		p.intake.add(now, &parcel{source: fromInbox, slot: row.Slot, inbox: row}, unapplied, nil)
	}
}
