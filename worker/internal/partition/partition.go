// Package partition is the state and the steps of one partition. It starts no goroutine, and
// reaches the world only through Store, Bus and the time that it is given, so that a simulation
// can drive it as the worker does.
//
// Commands go in through Receive. Decide turns them into a Batch, Batch.Commit makes it durable and
// then public, and Finish takes it back. Only Batch.Commit may run on another goroutine, and
// batches must commit in order. After any error, call Reset and assign the slots again.
package partition

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

// Store is what a partition needs of PostgreSQL.
type Store interface {
	Claim(ctx context.Context, claim store.Claim) (*store.Claimed, error)
	Release(ctx context.Context, worker string, keep []int) error
	Load(ctx context.Context, wanted store.Wanted) (*store.Loaded, error)
	Commit(ctx context.Context, commit *store.Commit) error
	Poll(ctx context.Context, poll store.Poll) (*store.Polled, error)
}

// Bus is what a partition needs of NATS. Whatever it publishes may be lost.
type Bus interface {
	PublishTasks(service string, tasks []byte)
	PublishAnswers(reply string, answers []byte)
	PublishResumed(slots []int)
	Nudge(slots []int)
	Probe(ctx context.Context, services []string) (bus.Probe, error)
	Discover(ctx context.Context) (bus.Discovery, error)
	MaxMessageBytes() int
}

// Config holds a partition's settings, none of which has a default here.
type Config struct {
	// Worker is the id of the process.
	Worker                string
	Routing               wire.Routing
	MaxMessages, MaxBytes int
	MaxWait, MaxLag       time.Duration
	CacheBytes            int
	// StreamBytes bounds the task stream.
	StreamBytes int64
	// Events puts the starts and status changes of runs in the outbox.
	Events bool
	// BeginTrace, if set, turns the trace of a start into that of its run.
	BeginTrace func(caller *wire.Trace) *wire.Trace
	// NewFence returns a random number.
	NewFence func() int64
	Log      logr.Logger
}

// A Partition serves some slots.
type Partition struct {
	config Config
	store  Store
	bus    Bus

	// slots is indexed by number, and is nil where the slot is another partition's.
	slots []*slot
	owned []int
	// unannounced are the slots that were claimed since the last Resume.
	unannounced []int
	resumedAt   time.Time
	activeAt    time.Time
	busClock    busClock
	batches     uint64

	intake      intake
	cache       *cache
	definitions definitions
	timers      timers
	outbox      outbox
	watchers    watchers
	chores      chores
	suspicion   suspicion
	unreadable  unreadable
	// unreadableRows outlives Reset.
	unreadableRows int
	// wary is set while a slot's owners keep dying. decidedAlone counts the inputs since.
	wary         bool
	decidedAlone int
}

type slot struct {
	// Slot is the row as it will be once every decided batch has committed.
	store.Slot
	// published is the clock as of the last batch that has committed and published.
	published int64
	// servedSince is the end of the last gap in its service.
	servedSince time.Time
	probation   probation
}

// tick returns a time that the slot has never returned before.
func (s *slot) tick(now time.Time) int64 {
	s.Clock = max(s.Clock+1, now.UnixMicro())
	return s.Clock
}

// New makes a partition with no slots.
func New(config Config, store Store, bus Bus) *Partition {
	p := &Partition{config: config, store: store, bus: bus, definitions: newDefinitions()}
	p.Reset()
	return p
}

// Reset forgets the slots and all that is known of them.
func (p *Partition) Reset() {
	p.slots, p.owned, p.unannounced = make([]*slot, p.config.Routing.Slots), nil, nil
	p.cache = newCache(p.config.CacheBytes)
	p.outbox = newOutbox()
	p.watchers = watchers{}
	p.dropInputs()
}

// dropInputs forgets the inputs that no batch has taken. Their sources still have them.
func (p *Partition) dropInputs() {
	p.intake, p.timers, p.chores, p.unreadable = intake{}, newTimers(), chores{}, unreadable{}
	p.outbox.rewind()
}

// Slots lists the slots held, in order.
func (p *Partition) Slots() []int { return p.owned }

// CachedRuns counts the runs in memory.
func (p *Partition) CachedRuns() int { return p.cache.runs.Len() }

// Holds reports whether Assign would have nothing to do.
func (p *Partition) Holds(a roster.Assignment) bool {
	return !a.Surplus && slices.Equal(p.owned, a.Slots)
}

// Assign releases and claims slots. No batch may be open. It drops unread commands, so the caller
// must read again from Positions, and then call Resume.
func (p *Partition) Assign(ctx context.Context, a roster.Assignment) error {
	claim := store.Claim{Worker: p.config.Worker, Fence: p.config.NewFence()}
	kept := make([]*slot, len(p.slots))
	for i, number := range a.Slots {
		if kept[number] = p.slots[number]; kept[number] == nil {
			claim.Slots, claim.Owners = append(claim.Slots, number), append(claim.Owners, a.Owners[i])
			if a.Owners[i] != p.config.Worker {
				p.suspicion.pardon(number)
			}
		}
	}
	if a.Surplus || len(a.Slots)-len(claim.Slots) < len(p.owned) {
		if err := p.store.Release(ctx, p.config.Worker, a.Slots); err != nil {
			return err
		}
		p.bus.Nudge(nil)
	}
	p.slots = kept
	p.cache.keep(p.owns)
	p.watchers.keep(func(w watcher) bool { return p.owns(w.slot) })
	p.outbox.keep(p.owns)
	p.dropInputs()

	if len(claim.Slots) > 0 {
		claimed, err := p.store.Claim(ctx, claim)
		if err != nil {
			return err
		}
		for _, row := range claimed.Slots {
			p.slots[row.Number] = &slot{Slot: row, published: row.Clock}
			p.unannounced = append(p.unannounced, row.Number)
			p.outbox.adopt(row, claimed.Services)
		}
	}
	p.owned = slices.DeleteFunc(slices.Clone(a.Slots), func(number int) bool { return !p.owns(number) })
	return nil
}

func (p *Partition) owns(slot int) bool { return slot < len(p.slots) && p.slots[slot] != nil }

// Positions says where to read each slot from.
func (p *Partition) Positions() map[int]wire.Position {
	positions := map[int]wire.Position{}
	for _, number := range p.owned {
		positions[number] = p.slots[number].Position
	}
	return positions
}

// Resume notes that commands are being read again, from a server whose clock is so far ahead.
func (p *Partition) Resume(now time.Time, busOffset time.Duration) {
	p.resumedAt = now
	p.busClock.set(now, now.Add(busOffset))
	for _, number := range p.unannounced {
		p.slots[number].servedSince = now
		p.beginProbation(now, p.slots[number])
	}
	p.reviewSuspects()
	if len(p.unannounced) > 0 {
		p.bus.PublishResumed(p.unannounced)
		p.unannounced = nil
	}
}

// Deadline is when, with no new input, Ready or PollDue next turns true.
func (p *Partition) Deadline() time.Time {
	deadline := p.chores.next
	sooner := func(t time.Time, matters bool) {
		if matters && !t.IsZero() && t.Before(deadline) {
			deadline = t
		}
	}
	sooner(p.intake.since.Add(p.config.MaxWait), p.intake.count > 0)
	sooner(p.chores.moreWakesAt, p.intake.empty(fromTimers))
	sooner(p.timers.next(), true)
	return deadline
}
