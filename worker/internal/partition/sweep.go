package partition

import (
	"maps"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// publishDelay is the most that a task is assumed to take from the worker into the stream.
	publishDelay = 2 * time.Second
	// maxMarks bounds the marks. Fewer marks only make the sweep later.
	maxMarks = 128
)

// outbox finds lost tasks. An executor acknowledges a message only once each task in it is leased
// or over. So when a service's queue has moved past the place where an outbox row's tasks must
// have been, any of them that still waits for an executor was lost. A long queue or an absent
// executor causes no duplicate, and no clock is compared with another.
type outbox struct {
	services map[string]*service
	// marks are in order of time. The first placed of them have a seq.
	marks  []mark
	placed int
	// probedBytes is what the task stream held at the last probe, and publishedBytes what the partition has added since.
	probedBytes, publishedBytes int64
}

// A mark says that the tasks of the rows up to these slot clocks are, if in the stream at all, at or before seq.
type mark struct {
	taken  time.Time
	clocks map[int]int64
	seq    uint64
}

type service struct {
	// pack is how many tasks go into one message.
	pack int
	// backlogged is set while its queue is old and the stream is crowded.
	backlogged bool
	// queuedBytes is about the most that its queue holds of the partition's tasks.
	queuedBytes int64
	// recentBytes is what was published for it from recentSince on.
	recentBytes int64
	recentSince time.Time
	// spans has, for each slot, the outbox ids that may still have rows.
	spans map[int]*span
	// passed has the clocks of the newest mark that the queue has moved past.
	passed map[int]int64
}

// A span is the ids after swept, up to and including written.
type span struct{ swept, written int64 }

func newOutbox() outbox { return outbox{services: map[string]*service{}} }

func (o *outbox) service(name string) *service {
	s := o.services[name]
	if s == nil {
		s = &service{pack: 1, spans: map[int]*span{}}
		o.services[name] = s
	}
	return s
}

func (s *service) wrote(slot int, id int64) {
	if s.spans[slot] == nil {
		s.spans[slot] = &span{}
	}
	s.spans[slot].written = id
}

// adopt takes on whatever rows a claimed slot has for these services.
func (o *outbox) adopt(slot store.Slot, services []string) {
	for _, name := range services {
		if name != store.EventsService {
			o.service(name).wrote(slot.Number, slot.Clock)
		}
	}
}

func (o *outbox) keep(owns func(slot int) bool) {
	for _, s := range o.services {
		maps.DeleteFunc(s.spans, func(slot int, _ *span) bool { return !owns(slot) })
	}
}

// rewind forgets what was swept, as rows that were read may not have been decided.
func (o *outbox) rewind() {
	for _, s := range o.services {
		for _, span := range s.spans {
			span.swept = 0
		}
	}
}

// unswept names the services that may have rows.
func (o *outbox) unswept() (names []string) {
	for name, s := range o.services {
		for _, span := range s.spans {
			if span.swept < span.written {
				names = append(names, name)
				break
			}
		}
	}
	slices.Sort(names)
	return names
}

// observe takes a probe of the unswept services, and the slots' published clocks from before it.
func (o *outbox) observe(now time.Time, clocks map[int]int64, probe bus.Probe) {
	for ; o.placed < len(o.marks) && now.Sub(o.marks[o.placed].taken) >= publishDelay; o.placed++ {
		o.marks[o.placed].seq = probe.LastSeq
	}
	for i := range o.marks {
		// The stream may have lost its tail, or everything.
		o.marks[i].seq = min(o.marks[i].seq, probe.LastSeq)
	}
	for name, s := range o.services {
		head, queued := probe.Heads[name]
		for _, m := range o.marks[:o.placed] {
			if !queued || m.seq < head.Seq {
				s.passed = m.clocks
			}
		}
	}
	o.marks = append(o.marks, mark{taken: now, clocks: clocks})
	if o.placed > maxMarks {
		o.thin()
	}
}

// thin drops the mark whose neighbours are closest for their age, so that old marks grow sparse.
func (o *outbox) thin() {
	newest := o.marks[len(o.marks)-1].taken
	gap := func(i int) float64 {
		return float64(o.marks[i+1].taken.Sub(o.marks[i-1].taken)) / float64(newest.Sub(o.marks[i].taken))
	}
	closest := 1
	for i := 2; i < o.placed-1; i++ {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	o.marks, o.placed = slices.Delete(o.marks, closest, closest+1), o.placed-1
}

// due lists the ranges of rows that their queues have moved past, but for the services that must wait.
func (o *outbox) due(waits func(*service) bool) (ranges []store.OutboxRange) {
	for _, name := range o.unswept() {
		s := o.services[name]
		for _, slot := range slices.Sorted(maps.Keys(s.spans)) {
			span := s.spans[slot]
			if through := min(span.written, s.passed[slot]); span.swept < through && !waits(s) {
				ranges = append(ranges, store.OutboxRange{OutboxKey: store.OutboxKey{Service: name, Slot: slot, ID: span.swept}, Through: through})
			}
		}
	}
	return ranges
}

// receiveOutbox treats the attempts in due rows as handed back. It reports whether there are more rows.
func (p *Partition) receiveOutbox(now time.Time, ranges []store.OutboxRange, rows []store.OutboxRow) (more bool) {
	found := map[rowKey]int{}
	for _, row := range rows {
		p.outbox.services[row.Service].spans[row.Slot].swept = row.ID
		found[rowKey{row.Service, row.Slot}]++
		var dispatches wire.Dispatches
		if err := decodeRow(row.Attempts, &dispatches); err != nil {
			p.leaveRow(now, err, "outbox", row.Slot, row.ID)
			continue
		}
		commands := make([]*wire.Command, len(dispatches.Attempts))
		for i, attempt := range dispatches.Attempts {
			release := &wire.Release{Task: attempt.Task, Attempt: attempt.Attempt, Dispatch: uint64(row.ID)}
			commands[i] = &wire.Command{RunId: attempt.RunId, Uid: attempt.Uid, Kind: &wire.Command_Release{Release: release}}
		}
		p.intake.add(now, &parcel{source: fromOutbox, slot: row.Slot, outbox: row.OutboxKey}, commands, nil)
	}
	for _, r := range ranges {
		if found[rowKey{r.Service, r.Slot}] < store.OutboxRowsPerPoll {
			p.outbox.services[r.Service].spans[r.Slot].swept = r.Through
		} else {
			more = true
		}
	}
	return more
}
