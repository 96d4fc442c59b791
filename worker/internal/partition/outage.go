package partition

import (
	"time"

	"github.com/millrace-dev/millrace/engine"
)

const (
	// renewalTime is how long executors have to renew their leases once a slot is served again.
	renewalTime = 15 * time.Second
	// stallTime without a poll or a batch is an outage too, as of a process that was frozen.
	stallTime = 5 * pollInterval
)

// noteActive is told of every poll and batch.
func (p *Partition) noteActive(now time.Time) {
	if now.Sub(p.activeAt) > stallTime {
		for _, number := range p.owned {
			p.slots[number].servedSince = now
		}
	}
	p.activeAt = now
}

// reprieve keeps a run's leases from expiring for want of an engine to renew them.
func (d *decision) reprieve(r *run) {
	since := d.slots[r.row.Slot()].servedSince
	if r == d.resuming {
		since = d.now
	}
	if until := since.Add(renewalTime); r.wakeAt != 0 && r.wakeAt <= d.env.Now && d.now.Before(until) {
		engine.Reprieve(r.machine, d.env, since.UnixMicro(), until.UnixMicro(), &d.output)
	}
}
