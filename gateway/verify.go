package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	defaultVerifyLimit = 1000
	// verifyTimeout leaves time for a run with a million events.
	verifyTimeout = 5 * time.Minute
)

func (g *Gateway) verify(r *request) (page view.Verification, err error) {
	limit, err := r.limit(defaultVerifyLimit)
	if err != nil {
		return page, err
	}
	after, err := base64.RawURLEncoding.DecodeString(r.query.Get("cursor"))
	if err != nil || !utf8.Valid(after) || bytes.ContainsRune(after, 0) {
		return page, invalid(`the cursor is not the "next" of an earlier page`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), verifyTimeout)
	defer cancel()
	runs, more, err := g.store.Audit(ctx, string(after), limit)
	if err != nil {
		return page, err
	}
	catalog := g.newCatalog(ctx, nil)
	for i := range runs {
		run := &runs[i]
		finding := survive(func() error {
			events, err := joinHistory(run.History)
			page.Events += len(events)
			if err != nil {
				return err
			}
			return verifyRun(run, events, catalog)
		})
		if finding != nil {
			page.Findings = append(page.Findings, view.Finding{ID: strings.TrimPrefix(run.ID, wire.SystemPrefix), Problem: finding.Error()})
		}
		if !strings.HasPrefix(run.ID, wire.SystemPrefix) {
			page.Runs++
		}
	}
	if more {
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(runs[len(runs)-1].ID))
	}
	return page, catalog.err
}

// joinHistory returns the events of a history that has no row missing. Retention may have removed
// those before a restart.
func joinHistory(rows []store.Blob) (events []*wire.Event, err error) {
	if len(rows) == 0 {
		return nil, store.ErrNoHistory
	}
	first := rows[0].Seq
	for event, err := range store.EventsOf(rows, first) {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	if first != 0 && (len(events) == 0 || events[0].GetRestarted() == nil) {
		err = fmt.Errorf("the history lacks its first %d events", first)
	}
	return events, err
}

func verifyRun(run *store.StoredRun, events []*wire.Event, catalog engine.Catalog) error {
	machine, err := engine.Verify(run.ID, run.UID, events, catalog)
	if err != nil {
		return err
	}
	return cmp.Or(verifyRow(&run.TaggedRun, machine.Summary()), verifySnapshot(run, events))
}

func verifyRow(row *store.TaggedRun, replayed engine.Summary) error {
	tags := slices.Compact(slices.Sorted(slices.Values(replayed.Tags)))
	if err := cmp.Or(
		agree("workflow", row.Workflow, replayed.Workflow),
		agree("version", row.Version, replayed.Version),
		agree("tenant", row.Tenant, replayed.Tenant),
		agree("tags", fmt.Sprintf("%q", row.Tags), fmt.Sprintf("%q", tags)),
	); err != nil || len(row.Fault) > 0 {
		// A run that is set aside has a status that its history does not know of, and no deadline.
		return err
	}
	if replayed.WakeAt != 0 && (row.WakeAt == 0 || row.WakeAt > replayed.WakeAt) {
		return fmt.Errorf("nothing wakes the run by its deadline at %s", wire.Time(replayed.WakeAt).Format(time.RFC3339Nano))
	}
	return cmp.Or(
		agree("status", engine.StatusName(row.Status), engine.StatusName(replayed.Status)),
		agree("finish time", wire.Time(row.FinishedAt), wire.Time(replayed.FinishedAt)),
	)
}

func agree[T comparable](what string, stored, replayed T) error {
	if stored != replayed {
		return fmt.Errorf("the run is stored with the %s %v, but its history gives %v", what, stored, replayed)
	}
	return nil
}

func verifySnapshot(run *store.StoredRun, events []*wire.Event) error {
	if run.Snapshot.Data == nil {
		return nil
	}
	covered := run.Snapshot.Seq - run.History[0].Seq
	if covered < 0 || covered > int64(len(events)) {
		return fmt.Errorf("the snapshot is of %d events, where the history does not reach", run.Snapshot.Seq)
	}
	stored, err := run.Snapshot.Bytes()
	if err != nil {
		return fmt.Errorf("the snapshot is unreadable: %w", err)
	}
	machine := engine.New(run.ID, run.UID)
	for _, event := range events[:covered] {
		if err := machine.Apply(event); err != nil {
			return err
		}
	}
	if covered > 0 && !bytes.Equal(machine.Snapshot(), stored) {
		return fmt.Errorf("the snapshot differs from the state after %d events", run.Snapshot.Seq)
	}
	return nil
}
