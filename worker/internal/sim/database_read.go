package sim

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// These are the store's own bounds.
const (
	inboxRowsPerPoll = 64
	loadBudget       = 16 << 20
)

func (db *database) Load(_ context.Context, wanted store.Wanted) (*store.Loaded, error) {
	loaded, bytes := &store.Loaded{}, 0
	for _, id := range wanted.Runs {
		r := db.runs[id]
		if r == nil {
			continue
		}
		withheld := slices.Contains(wanted.Deadly, id) || r.Deadly && !slices.Contains(wanted.Resumed, id)
		run := r.load()
		size := len(run.Snapshot.Data)
		for _, row := range run.History {
			size += len(row.Data)
		}
		if run.Withheld, run.Deferred = withheld, bytes > db.loadBudget; run.Withheld || run.Deferred {
			run.Snapshot.Data, run.History = nil, nil
		}
		loaded.Runs, bytes = append(loaded.Runs, run), bytes+size
		loaded.Pinned = db.addDefinition(loaded.Pinned, r.Workflow, r.Version)
	}
	names := slices.Clone(wanted.Workflows)
	for _, id := range wanted.WorkflowsOf {
		if r := db.runs[id]; r != nil {
			names = append(names, r.Workflow)
		}
	}
	for _, name := range names {
		loaded.Latest = db.addDefinition(loaded.Latest, name, uint32(len(db.sources[name])))
	}
	for _, query := range wanted.Pages {
		loaded.Pages = append(loaded.Pages, db.page(query))
	}
	return loaded, nil
}

func (r *storedRun) load() store.LoadedRun {
	history := slices.DeleteFunc(slices.Clone(r.history), func(row store.Blob) bool { return row.Seq < r.snapshot.Seq })
	return store.LoadedRun{Run: r.Run, Snapshot: r.snapshot, History: history}
}

func (db *database) addDefinition(to []store.Definition, name string, version uint32) []store.Definition {
	if version == 0 || slices.ContainsFunc(to, func(d store.Definition) bool { return d.Name == name && d.Version == version }) {
		return to
	}
	return append(to, store.Definition{Name: name, Version: version, Source: db.sources[name][version-1]})
}

// A candidate is a row that an index offers to a query.
type candidate struct {
	*wire.Target
	matches bool
}

func (db *database) candidates(s *wire.Selection) (found []candidate) {
	if s.Service != "" {
		for _, t := range db.taskTags {
			if t.Service == s.Service && t.Tag == s.Tag {
				found = append(found, candidate{&wire.Target{RunId: t.RunID, Uid: t.UID, Task: t.Task}, true})
			}
		}
		return found
	}
	for _, r := range db.byUID {
		matches := slices.Contains(s.Statuses, r.Status) && !strings.HasPrefix(r.ID, wire.SystemPrefix) &&
			cmp.Or(s.Workflow, r.Workflow) == r.Workflow && cmp.Or(s.Tenant, r.Tenant) == r.Tenant
		if slices.Contains(r.tags, s.Tag) || s.Tag == "" && matches {
			found = append(found, candidate{&wire.Target{RunId: r.ID, Uid: r.UID}, matches})
		}
	}
	return found
}

// page may end elsewhere than the store's, which chooses among several indexes.
func (db *database) page(query *wire.Query) *wire.TargetPage {
	rows := slices.DeleteFunc(db.candidates(query.Selection), func(c candidate) bool { return c.Cursor().Compare(query.Start()) >= 0 })
	slices.SortFunc(rows, func(a, b candidate) int { return b.Cursor().Compare(a.Cursor()) })
	page := &wire.TargetPage{}
	for i, row := range rows {
		switch {
		case i == 0 && row.Task == 0:
			page.Top = &wire.Cursor{Uid: row.Uid + 1}
		case i == 0:
			page.Top = &wire.Cursor{Uid: row.Uid, Task: row.Task + 1}
		case i == int(query.Rows) || row.matches && len(page.Targets) == int(query.Most):
			page.Next = rows[i-1].Cursor()
			return page
		}
		if row.matches {
			page.Targets = append(page.Targets, row.Target)
		}
	}
	return page
}

func (db *database) Poll(_ context.Context, poll store.Poll) (*store.Polled, error) {
	if err := db.checkFences(poll.Slots); err != nil {
		return nil, err
	}
	polled := &store.Polled{}
	read := make([]int, len(db.slots))
	for _, row := range db.inbox {
		if slices.Contains(poll.Except, row.ID) {
			continue
		}
		if read[row.Slot]++; read[row.Slot] <= inboxRowsPerPoll && slices.Contains(poll.Inbox, row.Slot) {
			polled.Inbox = append(polled.Inbox, row)
		}
	}
	if poll.WakeBefore != 0 {
		for _, slot := range poll.Slots {
			wakes := db.wakes(slot.Number, poll.WakeBefore)
			polled.Wakes = append(polled.Wakes, wakes[:min(len(wakes), poll.WakesPerSlot)]...)
		}
	}
	for _, r := range poll.Outbox {
		rows := db.outboxRows(r)
		polled.Outbox = append(polled.Outbox, rows[:min(len(rows), store.OutboxRowsPerPoll)]...)
	}
	return polled, nil
}

func (db *database) wakes(slot int, before int64) (wakes []store.Wake) {
	for _, r := range db.byUID {
		if r.WakeAt != 0 && r.WakeAt < before && r.Slot() == slot {
			wakes = append(wakes, store.Wake{RunID: r.ID, Slot: slot, At: r.WakeAt})
		}
	}
	slices.SortStableFunc(wakes, func(a, b store.Wake) int { return cmp.Compare(a.At, b.At) })
	return wakes
}

func (db *database) outboxRows(r store.OutboxRange) (rows []store.OutboxRow) {
	for key, attempts := range db.outbox {
		if key.Service == r.Service && key.Slot == r.Slot && r.ID < key.ID && key.ID <= r.Through {
			rows = append(rows, store.OutboxRow{OutboxKey: key, Attempts: attempts})
		}
	}
	slices.SortFunc(rows, func(a, b store.OutboxRow) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}
