package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/wire"
)

var errNoStreams = errors.New("the streams do not exist")

// A broker is the two JetStream streams in memory, with what internal/bus makes of them. Its calls take no time.
type broker struct {
	now func() time.Time
	// taskCapacity bounds the messages of the task stream.
	taskCapacity int
	streams
}

// streams are what the server has on disk.
type streams struct {
	// created is zero while they do not exist.
	created  int64
	commands []bus.Message
	tasks    []queued
	// Each stream's last sequence outlives its messages.
	lastCommand, lastTask uint64
}

// queued is a message of the task stream.
type queued struct {
	service string
	seq     uint64
	at      time.Time
	data    []byte
	// heldUntil is when it goes to the next executor, unless it has been acknowledged.
	heldUntil time.Time
}

func (s streams) clone() streams {
	s.commands, s.tasks = slices.Clone(s.commands), slices.Clone(s.tasks)
	return s
}

// loseTail drops the newest messages of each stream, whose sequences are then used again.
func (s *streams) loseTail(count uint64) {
	s.lastCommand -= min(count, uint64(len(s.commands)))
	s.commands = slices.DeleteFunc(s.commands, func(m bus.Message) bool { return m.Position.Seq > s.lastCommand })
	s.lastTask -= min(count, s.lastTask)
	s.tasks = slices.DeleteFunc(s.tasks, func(m queued) bool { return m.seq > s.lastTask })
}

func (b *broker) ensureStreams() {
	if b.created == 0 {
		b.created = b.now().UnixNano()
	}
}

func (b *broker) appendCommands(slot int, envelope []byte) (wire.Position, error) {
	if b.created == 0 {
		return wire.Position{}, errNoStreams
	}
	b.lastCommand++
	position := wire.Position{Stream: b.created, Seq: b.lastCommand, Time: b.now().UnixNano()}
	b.commands = append(b.commands, bus.Message{Slot: slot, Position: position, Data: envelope})
	return position, nil
}

// A cursor has, for each slot that is read, the last sequence that its reader needs no more.
type cursor map[int]uint64

// open reads each slot after its position.
func (b *broker) open(positions map[int]wire.Position) (cursor, error) {
	if b.created == 0 {
		return nil, errNoStreams
	}
	c := cursor{}
	for slot, position := range positions {
		c[slot] = b.locate(position)
	}
	return c, nil
}

// locate returns a position's sequence if the stream still has that very message, and otherwise goes by its time.
func (b *broker) locate(position wire.Position) (seq uint64) {
	for _, m := range b.commands {
		switch {
		case m.Position == position:
			return position.Seq
		case m.Position.Time <= position.Time:
			seq = m.Position.Seq
		}
	}
	return seq
}

// read moves a cursor past the messages that it returns.
func (b *broker) read(c cursor) (messages []bus.Message) {
	for _, m := range b.commands {
		if seq, wanted := c[m.Slot]; wanted && m.Position.Seq > seq {
			messages, c[m.Slot] = append(messages, m), m.Position.Seq
		}
	}
	return messages
}

// trim removes the commands before the oldest one that its slot has not applied.
func (b *broker) trim(positions []wire.Position) {
	for len(b.commands) > 0 {
		oldest := b.commands[0]
		if b.locate(positions[oldest.Slot]) < oldest.Position.Seq {
			return
		}
		b.commands = b.commands[1:]
	}
}

func (b *broker) appendTasks(service string, tasks []byte) {
	if b.created != 0 && len(b.tasks) < b.taskCapacity {
		b.lastTask++
		b.tasks = append(b.tasks, queued{service: service, seq: b.lastTask, at: b.now(), data: tasks})
	}
}

// pull delivers the oldest message of a service that no executor holds.
func (b *broker) pull(service string) (queued, bool) {
	now := b.now()
	i := slices.IndexFunc(b.tasks, func(m queued) bool { return m.service == service && !m.heldUntil.After(now) })
	if i < 0 {
		return queued{}, false
	}
	b.tasks[i].heldUntil = now.Add(bus.AckWait)
	return b.tasks[i], true
}

func (q queued) is(other queued) bool { return q.seq == other.seq && q.at.Equal(other.at) }

// keep leaves a message with its executor for longer.
func (b *broker) keep(delivered queued) {
	if i := slices.IndexFunc(b.tasks, delivered.is); i >= 0 {
		b.tasks[i].heldUntil = b.now().Add(bus.AckWait)
	}
}

func (b *broker) acknowledge(delivered queued) { b.tasks = slices.DeleteFunc(b.tasks, delivered.is) }

func (b *broker) probe(services []string) (bus.Probe, error) {
	if b.created == 0 {
		return bus.Probe{}, errNoStreams
	}
	probe := bus.Probe{LastSeq: b.lastTask, Crowded: len(b.tasks) > b.taskCapacity/2, Heads: map[string]bus.Head{}}
	for _, m := range b.tasks {
		probe.Bytes += int64(len(m.data))
	}
	for _, service := range services {
		if i := slices.IndexFunc(b.tasks, func(m queued) bool { return m.service == service }); i >= 0 {
			probe.Heads[service] = bus.Head{Seq: b.tasks[i].seq, Age: b.now().Sub(b.tasks[i].at)}
		}
	}
	return probe, nil
}
