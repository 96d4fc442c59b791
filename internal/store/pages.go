package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A pageBuilder makes a query's page of the rows that an index offers, newest first.
type pageBuilder struct {
	query         *wire.Query
	page          *wire.TargetPage
	rows, matched int
	last          *wire.Target
}

func (b *pageBuilder) add(target *wire.Target, matches bool) {
	if b.rows++; b.rows == 1 {
		b.page.Top = &wire.Cursor{Uid: target.Uid + 1}
		if target.Task != 0 {
			b.page.Top = &wire.Cursor{Uid: target.Uid, Task: target.Task + 1}
		}
	}
	if matches {
		b.matched++
	}
	if b.matched > int(b.query.Most) {
		return
	}
	if b.last = target; matches {
		b.page.Targets = append(b.page.Targets, target)
	}
}

func (b *pageBuilder) finish() {
	if b.last == nil || b.rows < int(b.query.Rows) && b.matched <= int(b.query.Most) {
		return
	}
	b.page.Next = b.last.Cursor()
	// As in ListRuns, nothing says which index is the selective one. One is kept while it pays.
	if b.page.Next.Index = b.query.Before.GetIndex(); 2*b.matched < b.rows {
		b.page.Next.Index++
	}
}

// filterOf is the filter of a selection of runs.
func filterOf(selection *wire.Selection) Filter {
	f := Filter{Workflow: selection.Workflow, Tag: selection.Tag, Tenant: selection.Tenant, Statuses: selection.Statuses}
	if selection.Since != 0 {
		f.Since = time.UnixMicro(selection.Since)
	}
	if selection.Until != 0 {
		f.Until = time.UnixMicro(selection.Until)
	}
	return f
}

const pagesOfTags = `
	SELECT q.n, ` + runColumns + ` FROM unnest($1::text[], $2::bigint[], $3::bigint[]) WITH ORDINALITY q(tag, before, size, n)
	CROSS JOIN LATERAL (SELECT uid, run_id FROM {{schema}}.tags WHERE tag = q.tag AND uid < q.before ORDER BY uid DESC LIMIT q.size) t
	JOIN {{schema}}.runs r ON r.id = t.run_id AND r.uid = t.uid ORDER BY q.n, t.uid DESC`

const pagesOfTasks = `
	SELECT q.n, t.run_id, t.uid, t.task
	FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::bigint[]) WITH ORDINALITY q(tag, before, size, service, task, n)
	CROSS JOIN LATERAL (
		SELECT run_id, uid, task FROM {{schema}}.task_tags WHERE service = q.service AND tag = q.tag AND (uid, task) < (q.before, q.task)
		ORDER BY uid DESC, task DESC LIMIT q.size
	) t ORDER BY q.n, t.uid DESC, t.task DESC`

// queuePages reads a page for each query. All that go by a tag share a statement.
func (s *Store) queuePages(batch *pgx.Batch, queries []*wire.Query) []pageBuilder {
	builders := make([]pageBuilder, len(queries))
	var ofTags, ofTasks pageGroup
	for i, query := range queries {
		b := &builders[i]
		b.query, b.page = query, &wire.TargetPage{}
		if query.Selection.Service != "" {
			ofTasks = append(ofTasks, b)
			continue
		}
		f := filterOf(query.Selection)
		scans := f.scans()
		index := int(query.Before.GetIndex()) % len(scans)
		if f.Tag != "" && index == 0 && f.Since.IsZero() && f.Until.IsZero() {
			ofTags = append(ofTags, b)
			continue
		}
		from, before := f.uids(query.Start().Uid)
		s.queueScan(batch, scans[index], from, before, int(query.Rows), func(run *TaggedRun) {
			b.add(&wire.Target{RunId: run.ID, Uid: run.UID}, f.matches(run))
		})
	}
	s.queuePagesOfTags(batch, ofTags)
	s.queuePagesOfTasks(batch, ofTasks)
	return builders
}

type pageGroup []*pageBuilder

func (g pageGroup) queries() []*wire.Query {
	return column(g, func(b **pageBuilder) *wire.Query { return (*b).query })
}

func (g pageGroup) arrays() []any {
	queries := g.queries()
	return []any{
		column(queries, func(q **wire.Query) string { return (*q).Selection.Tag }),
		ints(queries, func(q **wire.Query) uint64 { return (*q).Start().Uid }),
		ints(queries, func(q **wire.Query) uint32 { return (*q).Rows }),
	}
}

func (s *Store) queuePagesOfTags(batch *pgx.Batch, group pageGroup) {
	if len(group) == 0 {
		return
	}
	var (
		n   int
		run TaggedRun
	)
	batch.Queue(s.sql(pagesOfTags), group.arrays()...).Query(forRows(append([]any{&n}, run.Run.fields()...), func() error {
		b := group[n-1]
		f := filterOf(b.query.Selection)
		f.Tag = ""
		b.add(&wire.Target{RunId: run.ID, Uid: run.UID}, f.matches(&run))
		return nil
	}))
}

func (s *Store) queuePagesOfTasks(batch *pgx.Batch, group pageGroup) {
	if len(group) == 0 {
		return
	}
	var (
		n         int
		id        string
		uid, task uint64
	)
	args := append(group.arrays(),
		column(group.queries(), func(q **wire.Query) string { return (*q).Selection.Service }),
		ints(group.queries(), func(q **wire.Query) uint64 { return (*q).Start().Task }))
	batch.Queue(s.sql(pagesOfTasks), args...).Query(forRows([]any{&n, &id, &uid, &task}, func() error {
		group[n-1].add(&wire.Target{RunId: id, Uid: uid, Task: task}, true)
		return nil
	}))
}

// Page reads one page of a selection.
func (s *Store) Page(ctx context.Context, query *wire.Query) (*wire.TargetPage, error) {
	loaded, err := s.Load(ctx, Wanted{Pages: []*wire.Query{query}})
	if err != nil {
		return nil, explain(err)
	}
	return loaded.Pages[0], nil
}

// A TaskTag is one tag of an open task.
type TaskTag struct {
	Service, Tag, RunID string
	TaskKey
}

// TaskKey names a task.
type TaskKey struct{ UID, Task uint64 }

var deleteTaskTags = deleteEach("task_tags", `unnest($1::bigint[], $2::bigint[]) u(uid, task)`, `(-uid, task) = (-u.uid, u.task)`)

func (s *Store) queueTaskTags(batch *pgx.Batch, c *Commit) {
	if tags := c.Tagged; len(tags) > 0 {
		batch.Queue(s.sql(`INSERT INTO {{schema}}.task_tags (service, tag, run_id, uid, task)
			SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::bigint[]), unnest($5::bigint[]) ON CONFLICT DO NOTHING`),
			column(tags, func(t *TaskTag) string { return t.Service }),
			column(tags, func(t *TaskTag) string { return t.Tag }),
			column(tags, func(t *TaskTag) string { return t.RunID }),
			ints(tags, func(t *TaskTag) uint64 { return t.UID }),
			ints(tags, func(t *TaskTag) uint64 { return t.Task }))
	}
	if keys := c.Untagged; len(keys) > 0 {
		batch.Queue(s.sql(deleteTaskTags),
			ints(keys, func(k *TaskKey) uint64 { return k.UID }),
			ints(keys, func(k *TaskKey) uint64 { return k.Task }))
	}
}

// OperationIDs lists the machines of at most limit bulk operations with uids below before, newest
// first, and returns the before of the next page. Zero is as in ListRuns.
func (s *Store) OperationIDs(ctx context.Context, before uint64, limit int) (ids []string, next uint64, err error) {
	f := Filter{Workflow: wire.OperationKind, Statuses: allStatuses}
	from, before := f.uids(before)
	runs, err := s.scanRuns(ctx, f.scans()[0], from, before, limit+1)
	if len(runs) > limit {
		runs, next = runs[:limit], runs[limit-1].UID
	}
	return column(runs, func(r *TaggedRun) string { return r.ID }), next, err
}
