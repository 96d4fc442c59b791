package partition

import (
	"time"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// A source is where inputs come from. Each keeps its own order.
type source int

const (
	fromStream source = iota
	fromInbox
	fromTimers
	fromOutbox
	sources
)

// An input is a command that waits for a batch.
type input struct {
	// command is nil if the input only carries its parcel forward.
	command *wire.Command
	parcel  *parcel
	// refusal is set if the command was refused without a look at its run.
	refusal *wire.Refusal
	bytes   int
}

// A parcel is the message or row that inputs came in. Batches may split it.
type parcel struct {
	source source
	slot   int
	// taken counts the inputs that batches have taken, and left the rest.
	taken, left int

	reply string
	// refusals are told with the last input. Until then the message may be read again, and its commands taken.
	refusals []*wire.Answer
	position wire.Position
	inbox    store.InboxRow
	outbox   store.OutboxKey
}

// intake holds the inputs that wait, and shares each batch among their sources.
type intake struct {
	queues       [sources][]input
	count, bytes int
	// since is when the oldest input arrived.
	since time.Time
	turn  source
	// backlog has the stream's messages that are not among the queues yet.
	backlog backlog
}

// add queues a parcel's commands, which share its bytes.
func (in *intake) add(now time.Time, parcel *parcel, commands []*wire.Command, check func(*wire.Command) *wire.Refusal) {
	if in.count == 0 {
		in.since = now
	}
	if len(commands) == 0 {
		commands = []*wire.Command{nil}
	}
	parcel.left = len(commands)
	for _, command := range commands {
		next := input{command: command, parcel: parcel, bytes: command.SizeVT()}
		if command != nil && check != nil {
			next.refusal = check(command)
		}
		in.queues[parcel.source] = append(in.queues[parcel.source], next)
		in.count, in.bytes = in.count+1, in.bytes+next.bytes
	}
}

// peek returns the inputs of the next batch. Sources take turns, so that none can starve another.
func (in *intake) peek(maxCount, maxBytes int) (inputs [sources][]input) {
	bytes := 0
	for count := 0; count < min(maxCount, in.count); in.turn = (in.turn + 1) % sources {
		queue, taken := in.queues[in.turn], len(inputs[in.turn])
		if taken == len(queue) {
			continue
		}
		if bytes += queue[taken].bytes; bytes > maxBytes && count > 0 {
			break
		}
		inputs[in.turn] = queue[:taken+1]
		count++
	}
	return inputs
}

// pop removes a source's first input.
func (in *intake) pop(from source) {
	queue := in.queues[from]
	in.count, in.bytes = in.count-1, in.bytes-queue[0].bytes
	queue[0] = input{}
	in.queues[from] = queue[1:]
}

func (in *intake) empty(from source) bool { return len(in.queues[from]) == 0 }

// Full reports whether the next batch is full, and may be decided while the one before commits.
func (p *Partition) Full() bool { return !p.wary && p.full() }

func (p *Partition) full() bool {
	return p.intake.count >= p.config.MaxMessages || p.intake.bytes >= p.config.MaxBytes
}

// Ready reports whether it is time to Decide.
func (p *Partition) Ready(now time.Time) bool {
	p.queueDueTimers(now)
	return p.intake.count > 0 && (p.full() || now.Sub(p.intake.since) >= p.config.MaxWait)
}
