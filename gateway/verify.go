package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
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
	for {
		if page, err = g.verifyPage(ctx, string(after), limit); !errors.Is(err, store.ErrTrimmed) {
			return page, err
		}
	}
}

func (g *Gateway) verifyPage(ctx context.Context, after string, limit int) (page view.Verification, err error) {
	runs, more, err := g.store.Audit(ctx, after, limit)
	if err != nil {
		return page, err
	}
	catalog := g.newCatalog(ctx, nil)
	for i := range runs {
		run := &runs[i]
		audit := newAudit(run, catalog)
		finding, err := audit.read(g.store.HistoryOf(ctx, run))
		if err != nil {
			return page, err
		}
		page.Events += int(audit.seq - run.FirstSeq)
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

// An audit checks one run as its history goes by, and keeps none of that.
type audit struct {
	run      *store.StoredRun
	verifier *engine.Verifier
	// folded takes the events that the snapshot covers.
	folded engine.Machine
	seq    int64
}

func newAudit(run *store.StoredRun, catalog engine.Catalog) *audit {
	return &audit{run: run, verifier: engine.NewVerifier(run.ID, run.UID, catalog), folded: engine.New(run.ID, run.UID), seq: run.FirstSeq}
}

// read returns what is wrong with the run, or an error that says nothing about it.
func (a *audit) read(history iter.Seq2[[]store.Blob, error]) (finding, _ error) {
	for rows, err := range history {
		if err != nil {
			return nil, err
		}
		if finding := survive(func() error { return a.take(rows) }); finding != nil {
			return finding, nil
		}
	}
	return survive(a.end), nil
}

func (a *audit) take(rows []store.Blob) error {
	for event, err := range store.EventsOf(rows, a.seq) {
		if err != nil {
			return err
		}
		// Retention may have removed the events before a restart.
		if a.seq == a.run.FirstSeq && a.seq != 0 && event.GetRestarted() == nil {
			return fmt.Errorf("the history lacks its first %d events", a.seq)
		}
		if err := a.verifier.Next(event); err != nil {
			return err
		}
		if a.seq++; a.seq <= a.run.Snapshot.Seq {
			if err := a.folded.Apply(event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *audit) end() error {
	if a.seq == a.run.FirstSeq {
		return store.ErrNoHistory
	}
	machine, err := a.verifier.End()
	if err != nil {
		return err
	}
	return cmp.Or(verifyRow(&a.run.TaggedRun, machine.Summary()), a.verifySnapshot())
}

func (a *audit) verifySnapshot() error {
	snapshot := a.run.Snapshot
	if snapshot.Data == nil {
		return nil
	}
	if snapshot.Seq < a.run.FirstSeq || snapshot.Seq > a.seq {
		return fmt.Errorf("the snapshot is of %d events, where the history does not reach", snapshot.Seq)
	}
	stored, err := snapshot.Bytes()
	if err != nil {
		return fmt.Errorf("the snapshot is unreadable: %w", err)
	}
	if snapshot.Seq > a.run.FirstSeq && !bytes.Equal(a.folded.Snapshot(), stored) {
		return fmt.Errorf("the snapshot differs from the state after %d events", snapshot.Seq)
	}
	return nil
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
