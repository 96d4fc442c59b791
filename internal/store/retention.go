package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// An Expiry names the runs of one workflow that reached one status before a time.
type Expiry struct {
	Workflow string
	Status   wire.Status
	Before   int64
	// Page is how many runs one step looks at. Zero is all.
	Page int
}

// A run that finished before $3 also started before it, so runs_listed bounds the search by uid.
const expiredPage = `
	WITH page AS (
		SELECT id, uid, xmin AS writer FROM {{schema}}.runs WHERE workflow = $1 AND status = $2 AND uid > $4 AND uid < $5 ORDER BY uid LIMIT nullif($6, 0)
	), `

// A row that a batch has written meanwhile is left for the next pass: this statement cannot see its newest history.
const stillExpired = ` WHERE r.id = page.id AND r.xmin = page.writer AND r.uid = page.uid AND r.status + 0 = $2 AND r.finished_at < $3 `

const endOfPage = ` SELECT coalesce(max(uid), 0) FROM page`

// The row stays for now, so that a start that is read again does not run again.
const removeRuns = expiredPage + `removed AS (
		UPDATE {{schema}}.runs r SET status = 0, finished_at = $7, removed_at = $7, tenant = NULL, fault = NULL, will = NULL, deadly = false, wake_at = NULL
		FROM page` + stillExpired + `RETURNING r.uid
	),
	history AS (DELETE FROM {{schema}}.history WHERE uid = ANY(ARRAY(SELECT uid FROM removed))),
	snapshots AS (DELETE FROM {{schema}}.snapshots WHERE uid = ANY(ARRAY(SELECT uid FROM removed))),
	task_tags AS (DELETE FROM {{schema}}.task_tags WHERE -uid = ANY(ARRAY(SELECT -uid FROM removed))),
	tags AS (DELETE FROM {{schema}}.tags WHERE -uid = ANY(ARRAY(SELECT -uid FROM removed)))` + endOfPage

const forgetRuns = expiredPage + `forgotten AS (DELETE FROM {{schema}}.runs r USING page` + stillExpired + `)` + endOfPage

// Expire removes one page of runs with uids above after, and returns where the next page begins,
// or zero at the end. Runs that are already wire.Status_REMOVED lose their row too.
func (s *Store) Expire(ctx context.Context, e Expiry, after uint64, now int64) (next uint64, err error) {
	if e.Workflow == wire.TagKind || e.Workflow == wire.TaskTagKind {
		// A tag engine must recognise the repeats of its commands for as long as they can come.
		e.Before = min(e.Before, now-2*wire.CommandLifetime.Microseconds())
	}
	statement, args := forgetRuns, []any{e.Workflow, int(e.Status), e.Before, after, wire.UID(0, e.Before), e.Page}
	if e.Status != wire.Status_REMOVED {
		statement, args = removeRuns, append(args, now)
	}
	batch := newBatch()
	batch.Queue(s.sql(statement), args...).QueryRow(func(row pgx.Row) error { return row.Scan(&next) })
	if err := s.send(ctx, batch); err != nil {
		return 0, fmt.Errorf("remove expired runs: %w", err)
	}
	return next, nil
}

const expireRestarts = `
	WITH expired AS (
		DELETE FROM {{schema}}.restarts WHERE (restarted_at, uid, seq) IN (
			SELECT * FROM {{schema}}.restarts WHERE restarted_at < $1 ORDER BY restarted_at LIMIT $2
		) RETURNING uid, seq
	), latest AS (
		SELECT uid, max(seq) AS seq FROM expired GROUP BY uid
	), history AS (
		DELETE FROM {{schema}}.history h USING latest WHERE h.uid = latest.uid AND h.seq < latest.seq
	), snapshots AS (
		DELETE FROM {{schema}}.snapshots s USING latest WHERE s.uid = latest.uid AND s.seq < latest.seq
	)
	SELECT count(*) = $2 FROM expired`

// ExpireRestarts removes one page of the history that runs left behind when they started afresh
// before a time. It reports whether there may be more.
func (s *Store) ExpireRestarts(ctx context.Context, before int64, page int) (more bool, err error) {
	batch := newBatch()
	batch.Queue(s.sql(expireRestarts), before, page).QueryRow(func(row pgx.Row) error { return row.Scan(&more) })
	if err := s.send(ctx, batch); err != nil {
		return false, fmt.Errorf("remove expired history: %w", err)
	}
	return more, nil
}

// StoredWorkflows names everything that the workflow column of runs holds.
func (s *Store) StoredWorkflows(ctx context.Context) (names []string, err error) {
	batch := newBatch()
	batch.Queue(s.sql(distinct("runs", "workflow"))).Query(collect(&names, pgx.RowTo[string]))
	err = s.send(ctx, batch)
	return names, err
}
