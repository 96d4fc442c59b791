package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A LoadedRun is a run's row with all that its state is made of.
type LoadedRun struct {
	Run
	// Deferred means that the read's byte budget ran out, and only the row is here.
	Deferred bool
	// Withheld means that only the row is here because the run is deadly.
	Withheld bool
	// Damage is why only the row is here, if PostgreSQL cannot read the rest.
	Damage error
	// FaultDamaged means that the row is here without the fault that it has.
	FaultDamaged bool
	// Snapshot has no data if the run has none. History holds the rows after it.
	Snapshot Blob
	History  []Blob
}

// A Definition is one version of a workflow.
type Definition struct {
	Name    string
	Version uint32
	Source  []byte
	// Damage is why only the name is here, if PostgreSQL cannot read the source.
	Damage error `db:"-"`
}

// Loaded is what one read found.
type Loaded struct {
	Runs []LoadedRun
	// Pinned has the versions that Runs use. Latest has those that new runs get.
	Pinned, Latest []Definition
	// Pages answer Wanted.Pages, in order.
	Pages []*wire.TargetPage
}

// loadBudget bounds the stored bytes of one read. The first run is read whatever its size.
const loadBudget = 16 << 20

// A row is sized before it is read, as octet_length does not fetch a large value.
const loadRuns = `
	WITH found AS (
		SELECT r.*, s.state, coalesce(s.seq, 0) AS snapshot_seq,
			row_number() OVER (PARTITION BY r.workflow, r.version) = 1 AS brings_source,
			sum(size.bytes) OVER (ORDER BY wanted.n) - size.bytes > $2 AS deferred,
			r.id = ANY($3::text[]) OR r.deadly AND r.id <> ALL($4::text[]) AS withheld
		FROM unnest($1::text[]) WITH ORDINALITY wanted(id, n)
		JOIN {{schema}}.runs r ON r.id = wanted.id
		LEFT JOIN {{schema}}.snapshots s ON s.uid = r.uid
		CROSS JOIN LATERAL (
			SELECT coalesce(sum(octet_length(events)), 0) + coalesce(octet_length(s.state), 0) AS bytes
			FROM {{schema}}.history WHERE uid = r.uid AND seq >= coalesce(s.seq, 0)
		) size
	)
	SELECT ` + runColumns + `, r.deferred, r.withheld, r.snapshot_seq, CASE WHEN NOT (r.deferred OR r.withheld) THEN r.state END, h.seqs, h.events,
		(SELECT source FROM {{schema}}.workflow_versions WHERE r.brings_source AND name = r.workflow AND version = r.version)
	FROM found r CROSS JOIN LATERAL (
		SELECT array_agg(seq ORDER BY seq) AS seqs, array_agg(events ORDER BY seq) AS events
		FROM {{schema}}.history WHERE NOT (r.deferred OR r.withheld) AND uid = r.uid AND seq >= r.snapshot_seq
	) h`

const loadLatest = `
	SELECT name, version, source FROM {{schema}}.workflows JOIN {{schema}}.workflow_versions USING (name, version)
	WHERE name = ANY($1)`

const loadLatestOfRuns = `
	SELECT name, version, source FROM {{schema}}.workflows JOIN {{schema}}.workflow_versions USING (name, version)
	WHERE name = ANY(ARRAY(SELECT workflow FROM {{schema}}.runs WHERE id = ANY($1)))`

// Wanted is what a batch needs to read.
type Wanted struct {
	// Runs are ids. Those that come first are read first.
	Runs []string
	// Workflows names workflows whose latest version is needed, and WorkflowsOf does so by run id.
	Workflows, WorkflowsOf []string
	// Deadly are runs whose history must not be read, though their rows do not say so yet. Resumed
	// are runs whose history is read even if their rows do.
	Deadly, Resumed []string
	Pages           []*wire.Query
}

// Empty reports whether there is nothing to read.
func (w Wanted) Empty() bool {
	return len(w.Runs)+len(w.Workflows)+len(w.WorkflowsOf)+len(w.Pages) == 0
}

// Load is a batch's one read. Ids that have no run are left out.
func (s *Store) Load(ctx context.Context, wanted Wanted) (*Loaded, error) {
	loaded, err := s.load(ctx, wanted)
	if IsDamage(err) {
		return s.loadAround(ctx, wanted)
	}
	return loaded, err
}

func (s *Store) load(ctx context.Context, wanted Wanted) (*Loaded, error) {
	loaded := &Loaded{}
	batch := newBatch()
	if len(wanted.Runs) > 0 {
		// A nil slice would be NULL.
		batch.Queue(s.sql(loadRuns), wanted.Runs, loadBudget, append([]string{}, wanted.Deadly...), append([]string{}, wanted.Resumed...)).
			Query(loaded.scanRuns)
	}
	if len(wanted.Workflows) > 0 {
		batch.Queue(s.sql(loadLatest), wanted.Workflows).Query(collect(&loaded.Latest, pgx.RowToStructByPos[Definition]))
	}
	if len(wanted.WorkflowsOf) > 0 {
		batch.Queue(s.sql(loadLatestOfRuns), wanted.WorkflowsOf).Query(collect(&loaded.Latest, pgx.RowToStructByPos[Definition]))
	}
	pages := s.queuePages(batch, wanted.Pages)
	if err := s.send(ctx, batch); err != nil {
		return nil, fmt.Errorf("load runs: %w", err)
	}
	for i := range pages {
		pages[i].finish()
		loaded.Pages = append(loaded.Pages, pages[i].page)
	}
	return loaded, nil
}

func (l *Loaded) scanRuns(rows pgx.Rows) error {
	var (
		run    LoadedRun
		seqs   []int64
		events [][]byte
		source []byte
	)
	fields := append(run.fields(), &run.Deferred, &run.Withheld, &run.Snapshot.Seq, &run.Snapshot.Data, &seqs, &events, &source)
	return forRows(fields, func() error {
		run.History = make([]Blob, len(seqs))
		for i, seq := range seqs {
			run.History[i] = Blob{UID: run.UID, Seq: seq, Data: events[i]}
		}
		l.Runs = append(l.Runs, run)
		if source != nil {
			l.Pinned = append(l.Pinned, Definition{Name: run.Workflow, Version: run.Version, Source: source})
		}
		return nil
	})(rows)
}
