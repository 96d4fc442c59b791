package partition

import (
	"context"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	pollInterval = time.Second
	// wakesPerPoll is shared among the slots, but each gets at least minWakesPerSlot.
	wakesPerPoll    = 4000
	minWakesPerSlot = 64
	// A probe holds up the loop, so the next waits restPerProbe times as long as it took, up to maxProbeRest.
	restPerProbe = 5
	maxProbeRest = 10 * time.Second
)

// chores says what the next poll is for. A regular one is for everything.
type chores struct {
	next time.Time
	// inbox has the slots that are thought to have rows.
	inbox groups[int, struct{}]
	// moreWakesAt, unless zero, is the end of a page of wakes that was full.
	moreWakesAt time.Time
	moreOutbox  bool
	// watchersCheckedAt is when expired watchers were last dropped.
	watchersCheckedAt time.Time
	// probedAt is when the last poll with a probe of the task queues began. None comes before probeAfter.
	probedAt, probeAfter time.Time
}

// PollDue reports whether the database may have work that Poll should fetch. A source is read
// again only once all that was read from it has been decided.
func (p *Partition) PollDue(now time.Time) bool {
	p.queueDueTimers(now)
	return len(p.owned) > 0 && (!now.Before(p.chores.next) || p.inboxDue() || p.wakesDue(now) || p.outboxDue())
}

func (p *Partition) inboxDue() bool  { return len(p.chores.inbox.keys) > 0 && p.intake.empty(fromInbox) }
func (p *Partition) outboxDue() bool { return p.chores.moreOutbox && p.intake.empty(fromOutbox) }

func (p *Partition) wakesDue(now time.Time) bool {
	at := p.chores.moreWakesAt
	return !at.IsZero() && !now.Before(at) && p.intake.empty(fromTimers)
}

// Poll fetches inbox rows, coming timers and lost tasks, and checks that the slots are still the
// partition's. No batch may be open, so that it sees nothing that has been decided already.
func (p *Partition) Poll(ctx context.Context, now time.Time) error {
	p.noteActive(now)
	regular := !now.Before(p.chores.next)
	if regular {
		if err := p.tidy(ctx, now); err != nil {
			return err
		}
	}
	var poll store.Poll
	for _, number := range p.owned {
		poll.Slots = append(poll.Slots, p.slots[number].Slot)
	}
	inbox := p.inboxDue()
	if inbox {
		poll.Inbox = slices.DeleteFunc(slices.Clone(p.chores.inbox.keys), func(slot int) bool { return slices.Contains(p.unreadable.blocked, slot) })
		poll.Except = p.unreadable.damaged
	}
	if regular || p.wakesDue(now) {
		poll.WakeBefore = now.Add(timerHorizon).UnixMicro()
		poll.WakesPerSlot = max(wakesPerPoll/len(p.owned), minWakesPerSlot)
	}
	sweep := p.outboxDue()
	if sweep {
		poll.Outbox = p.outbox.due(p.hasNoRoom)
	}
	polled, err := p.store.Poll(ctx, poll)
	if err != nil {
		return err
	}

	if poll.WakeBefore != 0 {
		p.receiveWakes(polled.Wakes, poll.WakesPerSlot)
	}
	if sweep {
		p.chores.moreOutbox = p.receiveOutbox(now, poll.Outbox, polled.Outbox)
	}
	if inbox && !polled.MoreInbox() {
		p.chores.inbox = groups[int, struct{}]{}
	}
	p.receiveInbox(now, polled.Inbox)
	return nil
}

// Polled is told when a poll began and ended. With a slow NATS or many services, a probe in every
// regular poll would leave time for only one batch between two.
func (p *Partition) Polled(began, ended time.Time) {
	if began.Equal(p.chores.probedAt) {
		p.chores.probeAfter = ended.Add(min(restPerProbe*ended.Sub(began), maxProbeRest))
	}
}

// tidy does what is due once per pollInterval.
func (p *Partition) tidy(ctx context.Context, now time.Time) error {
	p.chores.next, p.chores.moreOutbox = now.Add(pollInterval), true
	p.cache.shrink(now, p.batches)
	p.endProbations(now)
	p.retryRows(now)
	if now.Sub(p.chores.watchersCheckedAt) > wire.WatchLifetime {
		p.chores.watchersCheckedAt = now
		p.watchers.keep(func(w watcher) bool { return w.expires.After(now) })
	}
	clocks := map[int]int64{}
	for _, number := range p.owned {
		p.chores.inbox.at(number)
		clocks[number] = p.slots[number].published
	}
	if services := p.outbox.unswept(); len(services) > 0 && !now.Before(p.chores.probeAfter) {
		p.chores.probedAt = now
		probe, err := p.bus.Probe(ctx, services)
		if err != nil {
			return err
		}
		p.outbox.observe(now, clocks, probe)
		p.measureRoom(now, probe)
	}
	return nil
}

func (p *Partition) receiveWakes(wakes []store.Wake, perSlot int) {
	var more time.Time
	counts := map[int]int{}
	for _, wake := range wakes {
		p.timers.set(wake)
		counts[wake.Slot]++
		if at := time.UnixMicro(wake.At); counts[wake.Slot] == perSlot && (more.IsZero() || at.Before(more)) {
			more = at
		}
	}
	p.chores.moreWakesAt = more
}
