package partition

import (
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
)

// backlogAge is the wait from which a service counts as not keeping up.
const backlogAge = 5 * time.Second

// All services share the task stream. So that none fills it, one may have no more of it than is left
// free. Each partition keeps to that within its slots' share of the stream.

func (p *Partition) share(bytes int64) int64 {
	return bytes * int64(len(p.owned)) / int64(len(p.slots))
}

// room is what the partition may yet put into the task stream.
func (p *Partition) room() int64 {
	return p.share(p.config.StreamBytes-p.outbox.probedBytes) - p.outbox.publishedBytes
}

// hasNoRoom reports whether a service's new tasks must wait in the outbox.
func (p *Partition) hasNoRoom(s *service) bool {
	return s.backlogged || s.queuedBytes > max(p.room(), 0)
}

func (o *outbox) notePublished(s *service, bytes int) {
	s.queuedBytes += int64(bytes)
	s.recentBytes += int64(bytes)
	o.publishedBytes += int64(bytes)
}

// measureRoom corrects by a probe what publishing has added up.
func (p *Partition) measureRoom(now time.Time, probe bus.Probe) {
	p.outbox.probedBytes, p.outbox.publishedBytes = probe.Bytes, 0
	for name, s := range p.outbox.services {
		head, queued := probe.Heads[name]
		s.backlogged = probe.Crowded && head.Age > backlogAge
		if !queued {
			s.recentBytes = 0
		}
		if !queued || head.Age < now.Sub(s.recentSince) {
			// The queue has moved past all that was published earlier.
			s.queuedBytes, s.recentBytes, s.recentSince = s.recentBytes, 0, now
		}
		s.queuedBytes = min(s.queuedBytes, p.share(probe.Bytes))
	}
}
