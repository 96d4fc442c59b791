package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// EventsService stands for the service in an outbox row of lifecycle events, which holds a wire.Transitions.
// No user's service can have this name.
const EventsService = wire.SystemPrefix + "events"

const (
	// A page takes so many rows of each slot out of the outbox, and reads or deletes so many of the log.
	stagedPerSlot = 32
	eventsPerPage = 256
)

// An EventRow holds an encoded wire.Transitions.
type EventRow struct {
	ID   int64
	Data []byte
}

// Ids follow the clock, so that they do not go back when the log empties or the database is restored.
const logEvents = `
	WITH staged AS (
		DELETE FROM {{schema}}.outbox WHERE ctid = ANY(ARRAY(
			SELECT page.ctid FROM generate_series(0, (SELECT slots FROM {{schema}}.engine) - 1) s(slot) CROSS JOIN LATERAL (
				SELECT ctid FROM {{schema}}.outbox WHERE service = $1 AND slot = s.slot ORDER BY id LIMIT $2
			) page
		)) RETURNING id, attempts
	), logged AS (
		INSERT INTO {{schema}}.events (id, transitions)
		SELECT greatest((SELECT max(id) FROM {{schema}}.events), ` + nowMicros + `) + row_number() OVER (ORDER BY id), attempts FROM staged
		RETURNING 1
	)
	SELECT count(*) >= $2 FROM logged`

const nowMicros = `(extract(epoch FROM now()) * 1e6)::bigint`

// LogEvents moves a page of lifecycle events from the outbox to the end of the log, and reports
// whether there may be more. Workers commit in any order; under the lock, the log only ever grows at its end.
func (s *Store) LogEvents(ctx context.Context) (more bool, err error) {
	batch := newBatch()
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended($1, 1))`, s.schema)
	batch.Queue(s.sql(logEvents), EventsService, stagedPerSlot).QueryRow(func(row pgx.Row) error { return row.Scan(&more) })
	if err := s.send(ctx, batch); err != nil {
		return false, fmt.Errorf("log lifecycle events: %w", err)
	}
	return more, nil
}

// Events reads a page of the log from an id on, leaving out what is older than maxAge.
func (s *Store) Events(ctx context.Context, from int64, maxAge time.Duration) (rows []EventRow, more bool, err error) {
	batch := newBatch()
	batch.Queue(s.sql(`SELECT id, transitions FROM {{schema}}.events WHERE id >= greatest($1, `+nowMicros+` - $2) ORDER BY id LIMIT $3`),
		from, maxAge.Microseconds(), eventsPerPage).Query(collect(&rows, pgx.RowToStructByPos[EventRow]))
	if err := s.send(ctx, batch); err != nil {
		return nil, false, fmt.Errorf("read lifecycle events: %w", err)
	}
	return rows, len(rows) == eventsPerPage, nil
}

const expireEvents = `
	WITH expired AS (
		DELETE FROM {{schema}}.events WHERE id = ANY(ARRAY(
			SELECT id FROM {{schema}}.events WHERE id < greatest($1, ` + nowMicros + ` - $2) ORDER BY id LIMIT $3
		)) RETURNING 1
	)
	SELECT count(*) = $3 FROM expired`

// ExpireEvents removes a page of the rows that are before an id or older than maxAge, and reports whether there may be more.
func (s *Store) ExpireEvents(ctx context.Context, before int64, maxAge time.Duration) (more bool, err error) {
	batch := newBatch()
	batch.Queue(s.sql(expireEvents), before, maxAge.Microseconds(), 16*eventsPerPage).QueryRow(func(row pgx.Row) error { return row.Scan(&more) })
	if err := s.send(ctx, batch); err != nil {
		return false, fmt.Errorf("remove expired lifecycle events: %w", err)
	}
	return more, nil
}
