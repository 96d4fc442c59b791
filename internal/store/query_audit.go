package store

import (
	"context"
	"errors"
	"iter"

	"github.com/jackc/pgx/v5"
)

// ErrTrimmed means that retention removed some of a history between two reads of it.
var ErrTrimmed = errors.New("the history was trimmed while it was read")

// A StoredRun is a run as it was stored at one moment. HistoryOf gives its history as of then.
type StoredRun struct {
	TaggedRun
	// Snapshot has no data if the run has none.
	Snapshot Blob
	// FirstSeq and lastSeq are those of the history's first and last rows.
	FirstSeq, lastSeq int64
	// history is all of it, unless it is long.
	history []Blob
	long    bool
}

const (
	// auditBudget bounds the stored bytes of one read, beside its last run or row. A longer history is read in pages.
	auditBudget = 4 << 20
	auditRows   = 1000
)

// One statement sees one moment, so a commit beside it cannot look like a mismatch.
const auditRuns = `
	WITH page AS (
		SELECT r.*, s.seq AS snapshot_seq, s.state, size.first_seq, size.last_seq, size.bytes > $3 AS long,
			sum(size.bytes + coalesce(octet_length(s.state), 0)) OVER (ORDER BY r.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
		FROM (SELECT * FROM {{schema}}.runs WHERE id > $1 AND status <> 0 ORDER BY id LIMIT $2) r
		LEFT JOIN {{schema}}.snapshots s ON s.uid = r.uid
		CROSS JOIN LATERAL (
			SELECT coalesce(sum(octet_length(events)), 0) AS bytes, coalesce(min(seq), 0) AS first_seq, coalesce(max(seq), 0) AS last_seq
			FROM {{schema}}.history WHERE uid = r.uid
		) size
	)
	SELECT ` + taggedRunColumns + `, coalesce(r.snapshot_seq, 0), r.state, r.first_seq, r.last_seq, r.long, h.seqs, h.events, (SELECT count(*) FROM page)
	FROM page r CROSS JOIN LATERAL (
		SELECT array_agg(seq ORDER BY seq) AS seqs, array_agg(events ORDER BY seq) AS events FROM {{schema}}.history WHERE NOT r.long AND uid = r.uid
	) h WHERE coalesce(r.bytes_before, 0) <= $3 ORDER BY r.id`

// Audit reads at most limit runs and schedules, in the order of their ids, and reports whether more may follow.
func (s *Store) Audit(ctx context.Context, afterID string, limit int) (runs []StoredRun, more bool, err error) {
	var (
		run        StoredRun
		seqs       []int64
		events     [][]byte
		candidates int
	)
	fields := append(run.fields(), &run.Snapshot.Seq, &run.Snapshot.Data, &run.FirstSeq, &run.lastSeq, &run.long, &seqs, &events, &candidates)
	batch := newBatch()
	batch.Queue(s.sql(auditRuns), afterID, limit, auditBudget).Query(forRows(fields, func() error {
		run.history = make([]Blob, len(seqs))
		for i, seq := range seqs {
			run.history[i] = Blob{UID: run.UID, Seq: seq, Data: events[i]}
		}
		runs = append(runs, run)
		return nil
	}))
	err = s.query(ctx, batch)
	return runs, candidates == limit || candidates > len(runs), err
}

// HistoryOf gives a run's history in pages. Rows never change, so those up to the last that Audit saw
// belong to its moment, and no transaction stays open. It ends with ErrTrimmed if some have gone since.
func (s *Store) HistoryOf(ctx context.Context, run *StoredRun) iter.Seq2[[]Blob, error] {
	return func(yield func([]Blob, error) bool) {
		if !run.long {
			yield(run.history, nil)
			return
		}
		for from := run.FirstSeq; from <= run.lastSeq; {
			rows, err := s.auditPage(ctx, run, from)
			if !yield(rows, err) || len(rows) == 0 {
				return
			}
			from = rows[len(rows)-1].Seq + 1
		}
	}
}

const auditHistory = `
	SELECT uid, seq, events FROM (
		SELECT *, sum(octet_length(events)) OVER (ORDER BY seq) - octet_length(events) AS bytes_before
		FROM (SELECT uid, seq, events FROM {{schema}}.history WHERE uid = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq LIMIT $4) h
	) h WHERE bytes_before <= $5 ORDER BY seq`

func (s *Store) auditPage(ctx context.Context, run *StoredRun, from int64) (rows []Blob, _ error) {
	var whole bool
	batch := newBatch()
	batch.Queue(s.sql(auditHistory), run.UID, from, run.lastSeq, auditRows, auditBudget).Query(collect(&rows, pgx.RowToStructByPos[Blob]))
	// Retention removes the oldest rows first.
	batch.Queue(s.sql(`SELECT EXISTS (SELECT FROM {{schema}}.history WHERE uid = $1 AND seq = $2)`), run.UID, run.FirstSeq).
		QueryRow(func(row pgx.Row) error { return row.Scan(&whole) })
	if err := s.query(ctx, batch); err != nil {
		return nil, err
	}
	if !whole {
		return nil, ErrTrimmed
	}
	return rows, nil
}
