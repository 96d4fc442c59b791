// Package loop schedules the steps of one partition. Time, waiting and the commit that runs beside
// it all belong to its Host, so a worker and a simulation run the same code.
package loop

import (
	"context"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/partition"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

// A Host is the process around a loop.
type Host interface {
	Now() time.Time
	// Within gives one step its deadline. The end of ctx does not cut it short.
	Within(ctx context.Context, step func(context.Context) error) error

	// Read starts to read commands after these positions, and says how far the bus's clock is ahead.
	Read(ctx context.Context, positions map[int]wire.Position) (clockOffset time.Duration, err error)
	// Take returns the messages that have been read since the last call.
	Take() []bus.Message
	StopReading()

	// Commit starts to commit a batch beside the loop. Committed waits for the result, unless Wait has given it.
	Commit(ctx context.Context, batch *partition.Batch)
	Committed() error
	// Wait blocks until something of interest happens, an Event comes, or ctx ends.
	Wait(ctx context.Context, interest Interest) Event

	// Stepping is called before each step, and Serving whenever the loop holds the slots that it should.
	// A problem says that it has kept failing, and that peers should have them.
	Stepping()
	Serving(slots []int, problem error)
}

// Interest is what should end a wait, besides an Event.
type Interest struct {
	// Messages asks for the arrival of something to Take.
	Messages bool
	// Deadline is zero for none.
	Deadline time.Time
}

// An Event is news for the loop. The zero Event only wakes it.
type Event struct {
	// Committed means that the commit has ended, with Err. Otherwise Err is why the reading broke off.
	Committed bool
	Err       error

	Assignment *roster.Assignment
	// Nudged are slots whose inboxes have rows.
	Nudged []uint32
}

// A Loop is the one thread that owns a partition. Only a batch's commit runs beside it.
type Loop struct {
	partition *partition.Partition
	host      Host
	// reading is false while the partition has no slots.
	reading bool
	// assignment, if any, waits for the open batches to finish.
	assignment *roster.Assignment
	// decided waits for committing to finish.
	committing, decided *partition.Batch
	doubt               doubt
}

// New makes the loop of a partition that has no slots yet.
func New(p *partition.Partition, host Host) *Loop { return &Loop{partition: p, host: host} }

// Run serves until something fails, or ctx has ended and the open batches have committed. It leaves
// nothing in memory, and may be called again.
func (l *Loop) Run(ctx context.Context) (err error) {
	for err == nil && (ctx.Err() == nil || l.committing != nil || l.decided != nil) {
		l.host.Stepping()
		err = l.step(ctx)
	}
	if l.committing != nil {
		_ = l.host.Committed() // Whatever it left in the database, the next claim starts from there.
	}
	if err != nil {
		l.doubt.failed(l.host.Now(), err)
	}
	l.stopReading()
	l.assignment, l.committing, l.decided = nil, nil, nil
	l.partition.Reset()
	return err
}

// step does the most urgent thing that can be done, or waits.
func (l *Loop) step(ctx context.Context) error {
	p, now := l.partition, l.host.Now()
	if l.committing == nil && l.decided != nil {
		l.committing, l.decided = l.decided, nil
		l.host.Commit(ctx, l.committing)
	}
	if l.reading && p.Hungry() {
		p.Receive(now, l.host.Take())
	}

	if l.committing != nil {
		// Deciding ahead hides the commit's time, but would keep a batch that is not full from growing.
		if l.decided == nil && p.Full() && ctx.Err() == nil && l.assignment == nil && !p.PollDue(now) {
			return l.host.Within(ctx, l.decide)
		}
		return l.wait(ctx)
	}
	if l.assignment != nil {
		return l.host.Within(ctx, l.reassign)
	}
	if p.PollDue(now) {
		if err := l.host.Within(ctx, l.poll); err != nil {
			return err
		}
	}
	switch {
	case p.Ready(now):
		return l.host.Within(ctx, l.decide)
	case p.PollDue(now):
		return nil
	}
	return l.wait(ctx)
}

func (l *Loop) decide(ctx context.Context) (err error) {
	l.decided, err = l.partition.Decide(ctx, l.host.Now())
	return err
}

func (l *Loop) poll(ctx context.Context) error {
	began := l.host.Now()
	err := l.partition.Poll(ctx, began)
	l.partition.Polled(began, l.host.Now())
	return err
}

// wait blocks until there may be something to do.
func (l *Loop) wait(ctx context.Context) error {
	p := l.partition
	interest := Interest{Messages: l.reading && p.Hungry()}
	if l.committing != nil {
		ctx = context.Background() // A shutdown waits for the commit.
	} else if l.reading {
		interest.Deadline = p.Deadline()
	}

	switch event := l.host.Wait(ctx, interest); {
	case event.Committed:
		batch := l.committing
		if l.committing = nil; event.Err == nil {
			l.doubt = doubt{}
		}
		return p.Finish(l.host.Now(), batch, event.Err)
	case event.Assignment == nil:
		p.Nudge(event.Nudged)
		return event.Err
	case p.Holds(*event.Assignment):
		l.assignment = nil
		l.serving()
	default:
		l.assignment = event.Assignment
	}
	return nil
}

// reassign changes the partition's slots, and reads on from their positions.
func (l *Loop) reassign(ctx context.Context) error {
	p, assignment := l.partition, *l.assignment
	l.assignment = nil
	l.stopReading()
	if err := p.Assign(ctx, assignment); err != nil {
		return err
	}
	if len(p.Slots()) > 0 {
		clockOffset, err := l.host.Read(ctx, p.Positions())
		if err != nil {
			return err
		}
		l.reading = true
		p.Resume(l.host.Now(), clockOffset)
	}
	l.serving()
	return nil
}

func (l *Loop) serving() {
	slots := l.partition.Slots()
	l.host.Serving(slots, l.doubt.problem(l.host.Now(), len(slots) > 0, l.committing != nil))
}

func (l *Loop) stopReading() {
	if l.reading {
		l.host.StopReading()
		l.reading = false
	}
}
