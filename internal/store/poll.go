package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A Poll asks for the work that waits in the database for a partition.
type Poll struct {
	// Slots are checked against their fences.
	Slots []Slot
	// Inbox names the slots whose inbox to read, but for the rows with the ids in Except.
	Inbox  []int
	Except []int64
	// WakeBefore, unless zero, asks for the first WakesPerSlot runs of each slot to wake before it.
	WakeBefore   int64
	WakesPerSlot int
	// Outbox names ranges of outbox rows to read.
	Outbox []OutboxRange
}

// OutboxRange is the rows after its key, up to and including the id Through.
type OutboxRange struct {
	OutboxKey
	Through int64
}

const (
	// OutboxRowsPerPoll bounds what a poll reads of one range.
	OutboxRowsPerPoll = 16
	// inboxRowsPerPoll bounds what it reads of one slot's inbox, and inboxBytesPerPoll of them all.
	// The first row is read whatever its size.
	inboxRowsPerPoll  = 64
	inboxBytesPerPoll = 8 << 20
)

// A Wake is a run's wake_at.
type Wake struct {
	RunID string
	Slot  int
	At    int64
}

// Polled is what a poll found. Rows of one slot, or of one range, are in order. A row has nil
// for data that PostgreSQL cannot read.
type Polled struct {
	Inbox  []InboxRow
	Wakes  []Wake
	Outbox []OutboxRow
}

// MoreInbox reports whether the poll may have left inbox rows unread.
func (p *Polled) MoreInbox() bool {
	bytes := 0
	for _, row := range p.Inbox {
		bytes += len(row.Commands)
	}
	return len(p.Inbox) >= inboxRowsPerPoll || bytes > inboxBytesPerPoll
}

const checkFences = `
	SELECT {{schema}}.expect_rows(count(*), cardinality($1), 'slots')
	FROM unnest($1::bigint[], $2::bigint[]) u(slot, fence) JOIN {{schema}}.slots s USING (slot, fence)`

const pollInbox = `
	SELECT slot, id, applied, CASE WHEN $5 THEN commands END FROM (
		SELECT i.*, sum(octet_length(commands)) OVER (ORDER BY id) - octet_length(commands) AS bytes_before
		FROM unnest($1::int[]) u(slot)
		CROSS JOIN LATERAL (SELECT * FROM {{schema}}.inbox WHERE slot = u.slot AND id <> ALL($4::bigint[]) ORDER BY id LIMIT $2) i
	) sized WHERE bytes_before <= $3 ORDER BY id`

const pollWakes = `
	SELECT r.id, u.slot, r.wake_at FROM unnest($1::bigint[]) u(slot) CROSS JOIN LATERAL (
		SELECT id, wake_at FROM {{schema}}.runs WHERE uid & 1023 = u.slot AND wake_at < $2 ORDER BY wake_at LIMIT $3
	) r`

const pollOutbox = `
	SELECT u.service, u.slot, o.id, CASE WHEN $6 THEN o.attempts END
	FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[]) u(service, slot, after, through) CROSS JOIN LATERAL (
		SELECT id, attempts FROM {{schema}}.outbox
		WHERE service = u.service AND slot = u.slot AND id > u.after AND id <= u.through ORDER BY id LIMIT $5
	) o`

// Poll reads in one round trip. It fails with ErrFenced if a slot is not as its owner knows it.
func (s *Store) Poll(ctx context.Context, poll Poll) (*Polled, error) {
	polled, err := s.poll(ctx, poll, true)
	if IsDamage(err) {
		return s.pollAround(ctx, poll)
	}
	return polled, err
}

func (s *Store) poll(ctx context.Context, poll Poll, withData bool) (*Polled, error) {
	polled := &Polled{}
	slots := ints(poll.Slots, func(s *Slot) int { return s.Number })
	batch := newBatch()
	batch.Queue(s.sql(checkFences), slots, ints(poll.Slots, func(s *Slot) int64 { return s.Fence }))
	if len(poll.Inbox) > 0 {
		batch.Queue(s.sql(pollInbox), poll.Inbox, inboxRowsPerPoll, inboxBytesPerPoll, append([]int64{}, poll.Except...), withData).
			Query(collect(&polled.Inbox, pgx.RowToStructByPos[InboxRow]))
	}
	if poll.WakeBefore != 0 {
		batch.Queue(s.sql(pollWakes), slots, poll.WakeBefore, poll.WakesPerSlot).Query(collect(&polled.Wakes, pgx.RowToStructByPos[Wake]))
	}
	if ranges := poll.Outbox; len(ranges) > 0 {
		batch.Queue(s.sql(pollOutbox),
			column(ranges, func(r *OutboxRange) string { return r.Service }),
			ints(ranges, func(r *OutboxRange) int { return r.Slot }),
			ints(ranges, func(r *OutboxRange) int64 { return r.ID }),
			ints(ranges, func(r *OutboxRange) int64 { return r.Through }),
			OutboxRowsPerPoll, withData,
		).Query(collect(&polled.Outbox, pgx.RowToStructByPos[OutboxRow]))
	}
	if err := s.send(ctx, batch); err != nil {
		return nil, fmt.Errorf("poll: %w", classify(err))
	}
	return polled, nil
}
