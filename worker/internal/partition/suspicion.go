package partition

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// suspicion finds the commands in a batch that PostgreSQL rejects, by deciding them one at a time,
// and remembers the runs that were found to be at fault. It outlives Reset.
type suspicion struct {
	// singles counts the coming batches that take one command only.
	singles  int
	culprits map[string]culprit
}

// A culprit stays one until it has been set aside. A start has no run to set aside, so it stays one
// until its repeats have expired.
type culprit struct {
	cause error
	until time.Time
	// slot is the one whose row accused it, if the cause is errDeadly.
	slot int
}

func (s *suspicion) limit(maxMessages int) int {
	if s.singles == 0 {
		return maxMessages
	}
	s.singles--
	return 1
}

// note learns from a commit.
func (s *suspicion) note(now time.Time, batch *Batch, err error) {
	switch {
	case err == nil:
		maps.DeleteFunc(s.culprits, func(id string, c culprit) bool { return now.After(c.until) || slices.Contains(batch.aside, id) })
	case !errors.Is(err, store.ErrRejected):
	case batch.Commands == 1:
		s.singles = 0
		s.convict(now, batch.lastRun, culprit{cause: err})
	default:
		// The other sources take their turns between the inputs that come again.
		s.singles = 2*batch.Commands + int(sources)*batch.rereads
	}
}

func (s *suspicion) convict(now time.Time, id string, c culprit) {
	if s.culprits == nil {
		s.culprits = map[string]culprit{}
	}
	c.until = now.Add(wire.CommandLifetime)
	s.culprits[id] = c
}

// pardon forgets the deadly runs of a slot that has had another owner, who may have dealt with them.
func (s *suspicion) pardon(slot int) {
	maps.DeleteFunc(s.culprits, func(_ string, c culprit) bool { return errors.Is(c.cause, errDeadly) && c.slot == slot })
}

// verdict is the fault that a run has caused, if any.
func (s *suspicion) verdict(id string) error { return s.culprits[id].cause }

const (
	// After deathsToSuspect owners in a row have died soon after claiming a slot, the next one
	// decides a command at a time, and first writes its run's id into the slot's row.
	deathsToSuspect = 3
	// strikesToConvict is how often in a row a worker must die over the same run. Once may be chance.
	strikesToConvict = 2
	// probationTime is how long an owner must last for the deaths before it to be forgotten.
	probationTime = 2 * time.Second
)

var errDeadly = errors.New("workers died again and again while they read or decided this run, perhaps for want of memory")

// A probation is the beginning of a slot's time with an owner whose predecessor died.
type probation struct {
	// accused is the run that the predecessor was deciding, and strikes how many have died over it.
	accused string
	strikes int
}

func (s *slot) suspect() bool { return s.Deaths >= deathsToSuspect }

// beginProbation acts on what a claim found in a slot's row.
func (p *Partition) beginProbation(now time.Time, s *slot) {
	s.probation = probation{accused: s.Suspect, strikes: s.Strikes}
	if s.Suspect != "" && s.Strikes >= strikesToConvict {
		p.suspicion.convict(now, s.Suspect, culprit{cause: errDeadly, slot: s.Number})
	}
	s.Suspect, s.Strikes = "", 0
}

// endProbations forgets the deaths of the slots that have been served for long enough since. It
// needs no batch to be open. An empty input makes the next one write their rows.
func (p *Partition) endProbations(now time.Time) {
	idle := p.intake.count == 0
	for _, number := range p.owned {
		s := p.slots[number]
		// The cause was in the first batches, so a busy slot has met it by the time it has decided as much.
		passed := !s.suspect() || idle || p.decidedAlone > 2*p.config.MaxMessages
		if s.Deaths > 0 && passed && now.Sub(s.servedSince) >= probationTime {
			s.Deaths = 0
			p.intake.add(now, &parcel{source: fromTimers, slot: number}, nil, nil)
		}
	}
	p.reviewSuspects()
}

func (p *Partition) reviewSuspects() {
	p.wary = slices.ContainsFunc(p.owned, func(number int) bool { return p.slots[number].suspect() })
	if !p.wary {
		p.decidedAlone = 0
	}
}

// accuse makes the batch do nothing but name the run of the next input in its slot's row, unless the
// batch before did. It reports whether it has done so.
func (d *decision) accuse(inputs [sources][]input) bool {
	for from, queue := range inputs {
		if len(queue) == 0 || queue[0].command == nil || !d.slots[queue[0].parcel.slot].suspect() {
			continue
		}
		s, id := d.slots[queue[0].parcel.slot], queue[0].command.RunId
		if s.Suspect == id || queue[0].refusal != nil {
			s.Suspect, s.Strikes = "", 0
			break
		}
		if s.Suspect, s.Strikes = id, 0; id == s.probation.accused {
			s.Strikes = s.probation.strikes
		}
		d.touched[s.Number], d.intake.turn = true, source(from)
		return true
	}
	d.decidedAlone++
	return false
}
