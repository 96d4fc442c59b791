package store

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A Commit is all that one batch changes.
type Commit struct {
	// Slots are the slots that the batch touched, in order, each with the fence that it must still have.
	Slots []Slot
	// Fence replaces theirs.
	Fence int64

	// NewRuns are inserted. One with a RemovedAt takes the place of a removed run.
	NewRuns     []Run
	ChangedRuns []Run
	Tags        []Tag
	History     []Blob
	Snapshots   []Blob
	Restarts    []Restart
	// Tagged are inserted, and then the tags of the Untagged tasks are deleted.
	Tagged   []TaskTag
	Untagged []TaskKey

	Queued  []OutboxRow
	Settled []OutboxKey
	Sent    []InboxRow
	// Received rows are deleted, and PartlyReceived ones get their new Applied.
	Received, PartlyReceived []InboxRow
}

// Tag is one tag of one run.
type Tag struct {
	Tag   string
	UID   uint64
	RunID string
}

// A Restart says that a run's state needs none of its first Seq events any more.
type Restart struct {
	At  int64
	UID uint64
	Seq int64
}

// OutboxKey names an outbox row.
type OutboxKey struct {
	Service string
	Slot    int
	ID      int64
}

// An OutboxRow holds an encoded wire.Dispatches.
type OutboxRow struct {
	OutboxKey
	Attempts []byte
}

// An InboxRow holds an encoded wire.Envelope.
type InboxRow struct {
	Slot     int
	ID       int64
	Applied  int
	Commands []byte
}

// Commit is a batch's one write. After any error the slots must be claimed again, as the commit
// may still land.
func (s *Store) Commit(ctx context.Context, c *Commit) error {
	batch := newBatch()
	s.queueFence(batch, c)
	s.queueRuns(batch, c)
	s.queueTaskTags(batch, c)
	s.queueOutbox(batch, c)
	s.queueInbox(batch, c)
	s.queueHistory(batch, c) // It has most of the bytes, which pgx would copy again for a later statement.
	if err := s.send(ctx, batch); err != nil {
		return fmt.Errorf("commit: %w", classify(err))
	}
	return nil
}

// The fence comes first, and raises an error: an update that matched nothing would let the rest commit.
func (s *Store) queueFence(batch *pgx.Batch, c *Commit) {
	batch.Queue(s.sql(`
		WITH fenced AS (
			UPDATE {{schema}}.slots s
			SET fence = $1, stream_created = u.created, stream_seq = u.seq, stream_time = u.time, clock = u.clock,
				deaths = u.deaths, suspect = u.suspect, strikes = u.strikes, accusing = u.suspect <> ''
			FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::text[], $10::bigint[])
				u(slot, fence, created, seq, time, clock, deaths, suspect, strikes)
			WHERE s.slot = u.slot AND s.fence = u.fence RETURNING 1
		)
		SELECT {{schema}}.expect_rows(count(*), cardinality($2), 'slots') FROM fenced`),
		c.Fence,
		ints(c.Slots, func(s *Slot) int { return s.Number }),
		ints(c.Slots, func(s *Slot) int64 { return s.Fence }),
		ints(c.Slots, func(s *Slot) int64 { return s.Position.Stream }),
		ints(c.Slots, func(s *Slot) uint64 { return s.Position.Seq }),
		ints(c.Slots, func(s *Slot) int64 { return s.Position.Time }),
		ints(c.Slots, func(s *Slot) int64 { return s.Clock }),
		ints(c.Slots, func(s *Slot) int { return s.Deaths }),
		column(c.Slots, func(s *Slot) string { return s.Suspect }),
		ints(c.Slots, func(s *Slot) int { return s.Strikes }),
	)
}

func (s *Store) queueRuns(batch *pgx.Batch, c *Commit) {
	var reused []string
	for i := range c.NewRuns {
		if run := &c.NewRuns[i]; run.RemovedAt != 0 {
			reused = append(reused, run.ID)
		}
	}
	if len(reused) > 0 {
		batch.Queue(s.sql(`DELETE FROM {{schema}}.runs WHERE id = ANY($1) AND status = 0`), reused)
	}
	if runs := c.NewRuns; len(runs) > 0 {
		batch.Queue(s.sql(`
			INSERT INTO {{schema}}.runs (id, uid, version, status, finished_at, wake_at, fault, will, workflow, tenant, started_at, removed_at)
			SELECT id, uid, version, status, nullif(finished_at, 0), nullif(wake_at, 0), fault, will, workflow, nullif(tenant, ''), started_at, nullif(removed_at, 0)
			FROM (SELECT `+unnestRuns+`, unnest($9::text[]) workflow, unnest($10::text[]) tenant,
				unnest($11::bigint[]) started_at, unnest($12::bigint[]) removed_at) u`),
			append(runArrays(runs),
				column(runs, func(r *Run) string { return r.Workflow }),
				column(runs, func(r *Run) string { return r.Tenant }),
				ints(runs, func(r *Run) int64 { return r.StartedAt }),
				ints(runs, func(r *Run) int64 { return r.RemovedAt }),
			)...)
	}
	if runs := c.ChangedRuns; len(runs) > 0 {
		// Retention works beside the loop, and may have removed a run that this batch revives.
		batch.Queue(s.sql(`
			WITH changed AS (
				UPDATE {{schema}}.runs r SET version = u.version, status = u.status,
					finished_at = nullif(u.finished_at, 0), wake_at = nullif(u.wake_at, 0), fault = u.fault, will = u.will, deadly = u.deadly,
					removed_at = CASE u.status WHEN 0 THEN u.finished_at ELSE r.removed_at END
				FROM (SELECT `+unnestRuns+`, unnest($9::boolean[]) deadly) u WHERE r.id = u.id AND r.uid = u.uid AND r.status <> 0 RETURNING 1
			)
			SELECT {{schema}}.expect_rows(count(*), cardinality($1), 'runs') FROM changed`),
			append(runArrays(runs), column(runs, func(r *Run) bool { return r.Deadly }))...)
	}
	if tags := c.Tags; len(tags) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.tags (tag, uid, run_id)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]) ON CONFLICT DO NOTHING`),
			column(tags, func(t *Tag) string { return t.Tag }),
			ints(tags, func(t *Tag) uint64 { return t.UID }),
			column(tags, func(t *Tag) string { return t.RunID }))
	}
}

// unnestRuns turns runArrays back into rows.
const unnestRuns = `unnest($1::text[]) id, unnest($2::bigint[]) uid, unnest($3::bigint[]) "version", unnest($4::bigint[]) status,
	unnest($5::bigint[]) finished_at, unnest($6::bigint[]) wake_at, unnest($7::bytea[]) fault, unnest($8::bytea[]) will`

func runArrays(runs []Run) []any {
	return []any{
		column(runs, func(r *Run) string { return r.ID }),
		ints(runs, func(r *Run) uint64 { return r.UID }),
		ints(runs, func(r *Run) uint32 { return r.Version }),
		ints(runs, func(r *Run) wire.Status { return r.Status }),
		ints(runs, func(r *Run) int64 { return r.FinishedAt }),
		ints(runs, func(r *Run) int64 { return r.WakeAt }),
		column(runs, func(r *Run) []byte { return r.Fault }),
		column(runs, func(r *Run) []byte { return r.Will }),
	}
}

func (s *Store) queueHistory(batch *pgx.Batch, c *Commit) {
	if restarts := c.Restarts; len(restarts) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.restarts SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[])`),
			ints(restarts, func(r *Restart) int64 { return r.At }),
			ints(restarts, func(r *Restart) uint64 { return r.UID }),
			ints(restarts, func(r *Restart) int64 { return r.Seq }))
	}
	if len(c.Snapshots) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.snapshots (uid, seq, state)`+unnestBlobs+
			`ON CONFLICT (uid) DO UPDATE SET seq = excluded.seq, state = excluded.state`), blobArrays(c.Snapshots)...)
	}
	if len(c.History) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.history (uid, seq, events)`+unnestBlobs), blobArrays(c.History)...)
	}
}

// unnestBlobs turns blobArrays back into rows.
const unnestBlobs = ` SELECT unnest($1::bigint[]), unnest($2::bigint[]), substr($5::bytea, unnest($3::integer[]), unnest($4::integer[])) `

// blobArrays joins the blobs' data, since pgx encodes an array by growing its buffer again and again.
func blobArrays(blobs []Blob) []any {
	next := 1
	return []any{
		ints(blobs, func(b *Blob) uint64 { return b.UID }),
		ints(blobs, func(b *Blob) int64 { return b.Seq }),
		ints(blobs, func(b *Blob) (start int) {
			start, next = next, next+len(b.Data)
			return start
		}),
		ints(blobs, func(b *Blob) int { return len(b.Data) }),
		bytes.Join(column(blobs, func(b *Blob) []byte { return b.Data }), nil),
	}
}

var (
	deleteOutbox = deleteEach("outbox", `unnest($1::text[], $2::bigint[], $3::bigint[]) u(service, slot, id)`, `(service, slot, id) = (u.service, u.slot, u.id)`)
	deleteInbox  = deleteEach("inbox", `unnest($1::bigint[], $2::bigint[]) u(slot, id)`, `(slot, id) = (u.slot, u.id)`)
)

func (s *Store) queueOutbox(batch *pgx.Batch, c *Commit) {
	if rows := c.Queued; len(rows) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.outbox (service, slot, id, attempts)
			SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bytea[])`),
			column(rows, func(r *OutboxRow) string { return r.Service }),
			ints(rows, func(r *OutboxRow) int { return r.Slot }),
			ints(rows, func(r *OutboxRow) int64 { return r.ID }),
			column(rows, func(r *OutboxRow) []byte { return r.Attempts }))
	}
	if keys := c.Settled; len(keys) > 0 {
		batch.Queue(s.sql(deleteOutbox),
			column(keys, func(k *OutboxKey) string { return k.Service }),
			ints(keys, func(k *OutboxKey) int { return k.Slot }),
			ints(keys, func(k *OutboxKey) int64 { return k.ID }))
	}
}

func (s *Store) queueInbox(batch *pgx.Batch, c *Commit) {
	slot := func(r *InboxRow) int { return r.Slot }
	id := func(r *InboxRow) int64 { return r.ID }
	if rows := c.Sent; len(rows) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.inbox (slot, commands) SELECT unnest($1::bigint[]), unnest($2::bytea[])`),
			ints(rows, slot), column(rows, func(r *InboxRow) []byte { return r.Commands }))
	}
	if rows := c.Received; len(rows) > 0 {
		batch.Queue(s.sql(deleteInbox), ints(rows, slot), ints(rows, id))
	}
	for _, row := range c.PartlyReceived {
		batch.Queue(s.sql(`UPDATE {{schema}}.inbox SET applied = $3 WHERE slot = $1 AND id = $2`), row.Slot, row.ID, row.Applied)
	}
}
