package partition

import (
	"errors"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// unreadable has the inbox and outbox rows that cannot be decoded. They stay in the database, and
// are tried again every retryDelay, as they may have been repaired.
type unreadable struct {
	// damaged are inbox rows that later ones may pass.
	damaged []int64
	// blocked are the slots whose inbox waits, in order, for a build that knows its first row's format.
	blocked []int
	// retryAt is zero if there is no such row.
	retryAt time.Time
}

var errNoData = errors.New("PostgreSQL cannot read the row's data")

func decodeRow(data []byte, into wire.Versioned) error {
	if data == nil {
		return errNoData
	}
	return wire.Unmarshal(data, into)
}

// UnreadableRows counts the times that an inbox or outbox row could not be read.
func (p *Partition) UnreadableRows() int { return p.unreadableRows }

func (p *Partition) leaveRow(now time.Time, err error, table string, slot int, id int64) {
	p.config.Log.Error(err, "Left a row that cannot be read", "table", table, "slot", slot, "id", id)
	p.unreadableRows++
	if p.unreadable.retryAt.IsZero() {
		p.unreadable.retryAt = now.Add(retryDelay)
	}
}

// retryRows needs no batch to be open.
func (p *Partition) retryRows(now time.Time) {
	if at := p.unreadable.retryAt; !at.IsZero() && !now.Before(at) && p.intake.empty(fromOutbox) {
		p.unreadable = unreadable{}
		p.outbox.rewind()
	}
}
