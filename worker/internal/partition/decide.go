package partition

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// A command can cause far more work than its size shows. A source's turn in a batch ends once it
// has caused this much, and the rest of its inputs wait for the next. A batch that may hold more
// commands may also cause more events.
const (
	eventsPerTurn    = 4000
	eventsPerCommand = 4
	bytesPerTurn     = 8 << 20
)

// A decision is the making of one batch.
type decision struct {
	*Partition
	now   time.Time
	batch *Batch

	// runs has an entry for each id in the batch, which is nil if there is no such run.
	runs     map[string]*run
	deferred map[string]bool
	touched  []bool
	catalog  catalog
	pages    pages
	env      engine.Env
	output   engine.Output
	// resuming is the run, if any, whose time aside the current command ends.
	resuming *run
	// events and bytes measure what the current source has caused.
	events, bytes int

	rows    groups[rowKey, *outboxRow]
	tasks   groups[string, []*wire.Task]
	sends   groups[int, []*wire.Command]
	answers groups[string, []*wire.Answer]
	tallies groups[broadcaster, *wire.Tally]
	// transitions has the lifecycle events of each slot.
	transitions groups[int, []*wire.Transition]
}

// Decide takes the next inputs, reads what they need, and decides them in memory. The batch before
// may still be committing: its runs are in the cache, so the read cannot see them stale.
func (p *Partition) Decide(ctx context.Context, now time.Time) (*Batch, error) {
	defer p.openMessages(now)
	p.batches++
	p.noteActive(now)
	limit := p.suspicion.limit(p.config.MaxMessages)
	if p.wary {
		limit = 1
	}
	inputs := p.intake.peek(limit, p.config.MaxBytes)
	d := &decision{
		Partition: p,
		now:       now,
		batch:     &Batch{number: p.batches, store: p.store, bus: p.bus},
		runs:      make(map[string]*run, min(p.intake.count, p.config.MaxMessages)),
		deferred:  map[string]bool{},
		touched:   make([]bool, len(p.slots)),
		catalog:   catalog{latest: map[string]latest{}},
	}
	d.env = engine.Env{Now: now.UnixMicro(), Catalog: &d.catalog, MaxMessageBytes: p.bus.MaxMessageBytes()}
	if stream := inputs[fromStream]; len(stream) > 0 {
		d.batch.rereads = stream[0].parcel.taken
	}
	if err := d.screen(ctx, inputs[fromStream]); err != nil {
		return nil, err
	}
	if p.wary && d.accuse(inputs) {
		d.seal()
		return d.batch, nil
	}
	if err := d.read(ctx, inputs); err != nil {
		return nil, err
	}
	for from := range sources {
		d.takeTurn(from, inputs[from])
	}
	d.seal()
	return d.batch, nil
}

func (d *decision) takeTurn(from source, inputs []input) {
	d.events, d.bytes = 0, 0
	maxEvents := max(eventsPerTurn, eventsPerCommand*d.config.MaxMessages)
	var last *parcel
	for _, in := range inputs {
		if d.events >= maxEvents || d.bytes >= bytesPerTurn || in.refusal == nil && !d.hasRead(in.command) {
			break
		}
		d.intake.pop(from)
		if in.command != nil {
			d.handle(in)
			d.batch.Commands++
			d.batch.lastRun = in.command.RunId
		}
		last = in.parcel
		d.advance(last)
	}
	if from == fromInbox && last != nil && last.left > 0 {
		d.batch.commit.PartlyReceived = append(d.batch.commit.PartlyReceived, last.inbox)
	}
}

// hasRead reports whether the batch's read brought all that a command needs.
func (d *decision) hasRead(command *wire.Command) bool {
	return !d.deferred[command.GetRunId()] && d.pages.supply(command)
}

// advance records that one more of a parcel's inputs is in this batch.
func (d *decision) advance(from *parcel) {
	d.touched[from.slot] = true
	from.taken++
	from.inbox.Applied++
	if from.left--; from.left > 0 {
		return
	}
	switch commit := &d.batch.commit; from.source {
	case fromStream:
		d.slots[from.slot].Position = from.position
		for _, answer := range from.refusals {
			d.reply(from.reply, answer)
		}
	case fromInbox:
		commit.Received = append(commit.Received, from.inbox)
	case fromOutbox:
		commit.Settled = append(commit.Settled, from.outbox)
	default:
	}
}

// use pins a cached run to this batch, and makes the commit check its slot's fence.
func (d *decision) use(r *run) {
	r.batch, r.usedAt, r.seen = d.batch.number, d.now, r.sighting()
	d.batch.runs = append(d.batch.runs, r)
	d.touched[r.row.Slot()] = true
}

// seal encodes all that the batch writes and publishes, so that it shares nothing with the partition.
func (d *decision) seal() {
	commit := &d.batch.commit
	commit.History = append(make([]store.Blob, 0, len(commit.History)+len(d.batch.runs)), commit.History...)
	horizon := d.now.Add(timerHorizon).UnixMicro()
	// PostgreSQL writes rows faster in the order of its indexes.
	slices.SortFunc(d.batch.runs, func(a, b *run) int { return cmp.Compare(a.row.UID, b.row.UID) })
	for _, r := range d.batch.runs {
		r.save(commit, horizon)
		d.cache.weigh(r)
		if r.wakeAt == 0 {
			d.timers.cancel(r.row.ID)
		} else if r.wakeAt < horizon {
			d.timers.set(store.Wake{RunID: r.row.ID, Slot: r.row.Slot(), At: r.wakeAt})
		}
	}
	d.sealObserved()
	d.sealOutbox()
	d.sealTallies()
	d.sealSends()
	d.sealAnswers()

	commit.Fence = d.config.NewFence()
	for number, touched := range d.touched {
		if touched {
			commit.Slots = append(commit.Slots, d.slots[number].Slot)
			d.slots[number].Fence = commit.Fence
		}
	}
}
