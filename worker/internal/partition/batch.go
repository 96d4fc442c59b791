package partition

import (
	"context"
	"time"

	"github.com/millrace-dev/millrace/internal/store"
)

// A Batch is some decided commands, none of whose effects anyone has seen yet.
type Batch struct {
	// Commands counts what it decided, Requeued the attempts that it queued again, and SetAside
	// the runs that it paused for a fault.
	Commands, Requeued, SetAside int
	// Lag is how long its oldest message waited in the stream, beyond MaxWait.
	Lag time.Duration
	Observed

	number  uint64
	store   Store
	bus     Bus
	commit  store.Commit
	tasks   []message
	answers []message
	nudges  []int
	runs    []*run
	lastRun string
	// rereads counts the inputs of its first message that earlier batches took. If it fails, they come again.
	rereads int
	// aside has the ids of the runs that it set aside.
	aside []string
}

// A message goes to a service or to a reply subject.
type message struct {
	to   string
	data []byte
}

// Commit writes the batch, and only then publishes and answers. It does not touch the partition.
func (b *Batch) Commit(ctx context.Context) error {
	if err := b.store.Commit(ctx, &b.commit); err != nil {
		return err
	}
	for _, m := range b.tasks {
		b.bus.PublishTasks(m.to, m.data)
	}
	for _, m := range b.answers {
		b.bus.PublishAnswers(m.to, m.data)
	}
	if len(b.nudges) > 0 {
		b.bus.Nudge(b.nudges)
	}
	return nil
}

// Finish takes back a batch with the result of its Commit, which it returns.
func (p *Partition) Finish(now time.Time, b *Batch, err error) error {
	p.suspicion.note(now, b, err)
	if err != nil {
		return err
	}
	for _, row := range b.commit.Slots {
		p.slots[row.Number].published = row.Clock
	}
	for _, r := range b.runs {
		if r.batch == b.number && r.dormant() {
			p.cache.runs.Remove(r.row.ID)
		}
	}
	p.cache.shrink(now, b.number)
	return nil
}
