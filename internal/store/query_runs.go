package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// Find loads runs in as many reads as their size needs. Those that are missing or removed are left out.
func (s *Store) Find(ctx context.Context, ids ...string) (*Loaded, error) {
	found := &Loaded{}
	for len(ids) > 0 {
		loaded, err := s.Load(ctx, Wanted{Runs: ids})
		if err != nil {
			return nil, explain(err)
		}
		ids = nil
		found.Pinned = append(found.Pinned, loaded.Pinned...)
		for _, run := range loaded.Runs {
			if run.Deferred {
				ids = append(ids, run.ID)
			} else if run.Status != wire.Status_REMOVED {
				found.Runs = append(found.Runs, run)
			}
		}
	}
	return found, nil
}

// StatusOf reads a run's status. One that is missing counts as removed.
func (s *Store) StatusOf(ctx context.Context, id string) (status wire.Status, err error) {
	batch := newBatch()
	s.queueStatus(batch, id, &status)
	err = s.query(ctx, batch)
	return status, err
}

func (s *Store) queueStatus(batch *pgx.Batch, id string, status *wire.Status) {
	batch.Queue(s.sql(`SELECT coalesce((SELECT status FROM {{schema}}.runs WHERE id = $1), 0)`), id).
		QueryRow(func(row pgx.Row) error { return row.Scan((*int32)(status)) })
}

// OpenIDs lists the engine's own machines of one kind that have not finished, such as its schedules.
func (s *Store) OpenIDs(ctx context.Context, kind string) (ids []string, err error) {
	batch := newBatch()
	batch.Queue(s.sql(`SELECT id FROM {{schema}}.runs WHERE workflow = $1 AND status BETWEEN $2 AND $3`),
		kind, int(wire.Status_PENDING), int(wire.Status_PAUSED)).Query(collect(&ids, pgx.RowTo[string]))
	err = s.query(ctx, batch)
	return ids, err
}

// historyBudget bounds the stored bytes of one page of history, beside its first row.
const historyBudget = 2 << 20

const historyPage = `
	SELECT uid, seq, CASE WHEN sum(octet_length(events)) OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) > $4
		THEN NULL ELSE events END
	FROM {{schema}}.runs r CROSS JOIN LATERAL (
		SELECT seq, events FROM {{schema}}.history
		WHERE uid = r.uid AND seq >= (SELECT coalesce(max(seq), 0) FROM {{schema}}.history WHERE uid = r.uid AND seq <= $2)
		ORDER BY seq LIMIT $3
	) h WHERE r.id = $1 ORDER BY seq`

// History reads at most limit rows of a run's history, beginning with the one that holds the event
// after the first seq. Rows that are over the read's budget have nil for their data.
func (s *Store) History(ctx context.Context, id string, seq int64, limit int) (status wire.Status, rows []Blob, err error) {
	batch := newBatch()
	s.queueStatus(batch, id, &status)
	batch.Queue(s.sql(historyPage), id, seq, limit, historyBudget).Query(collect(&rows, pgx.RowToStructByPos[Blob]))
	err = s.query(ctx, batch)
	return status, rows, err
}
