package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

// unsettled says why the engine is not at rest, or is nil if it is.
func (w *world) unsettled() error {
	for _, r := range w.db.byUID {
		if !r.Status.Finished() {
			return fmt.Errorf("the run %q is still %v", r.ID, r.Status)
		}
	}
	var names []string
	for _, n := range w.nodes {
		names = append(names, n.name)
	}
	switch db := w.db; {
	case len(names) != w.workers || !slices.Equal(roster.Balance(db.owners, names), db.owners):
		return fmt.Errorf("the slots belong to %q, and are not shared evenly among %q", db.owners, names)
	case len(db.inbox)+len(db.outbox)+len(db.taskTags) > 0:
		return fmt.Errorf("%d inbox rows, %d outbox rows and %d task tags are left", len(db.inbox), len(db.outbox), len(db.taskTags))
	case len(w.broker.commands)+len(w.broker.tasks) > 0:
		return fmt.Errorf("NATS still has %d messages of commands and %d of tasks", len(w.broker.commands), len(w.broker.tasks))
	}
	return nil
}

// handoverTime is the longest that a slot may go unserved when nothing fails. It is below
// roster.Lease, so no handover may wait for a worker to be judged dead.
const handoverTime = 1500 * time.Millisecond

// watchHandovers runs while a calm seed's cluster is resized.
func (w *world) watchHandovers() {
	servedAt := make([]time.Duration, w.settings.Routing.Slots)
	for ; w.now < w.duration+2*handoverTime && len(w.ledger.victims) == 0; w.sleep(20 * time.Millisecond) {
		for _, n := range w.nodes {
			for _, slot := range n.slots {
				servedAt[slot] = w.now
			}
		}
		if oldest := slices.Min(servedAt); w.now-oldest > handoverTime {
			w.failf("promise 4: nobody has served slot %d since %v", slices.Index(servedAt, oldest), oldest)
		}
	}
}

// audit replays every run, and compares that with what a worker would load.
func (w *world) audit() {
	for _, r := range w.ledger.records {
		replayed, err := engine.Verify(r.ID, r.UID, r.events, catalog{})
		endedAside := r.Fault != nil && r.Status == wire.Status_TERMINATED
		if i, kept := w.db.find(r.UID); err == nil && kept && w.ledger.victims[r.ID] == unharmed && !endedAside {
			err = compare(w.db.byUID[i].load(), replayed)
		}
		if err != nil {
			w.failf("promise 6: the run %q does not replay: %w", r.ID, err)
		}
		w.auditSchedule(r)
	}
}

func compare(stored store.LoadedRun, replayed engine.Machine) error {
	loaded, _, err := store.Fold(&stored, engine.New, engine.Restore)
	if err != nil {
		return err
	}
	if summary := replayed.Summary(); summary.Status != stored.Status || summary.FinishedAt != stored.FinishedAt {
		return fmt.Errorf("its row is %+v, but replay gives %+v", stored.Run, summary)
	}
	if !bytes.Equal(loaded.Snapshot(), replayed.Snapshot()) {
		return errors.New("its stored state is not the one that replay gives")
	}
	return nil
}

// auditSchedule checks that each time that a schedule fired has one run, unless its start looked deadly.
func (w *world) auditSchedule(r *record) {
	var last *wire.Fired
	for _, e := range r.events {
		if fired := e.GetFired(); fired != nil {
			if fired.Time <= last.GetTime() || w.ledger.byID[fired.RunId] == nil && !w.ledger.unlucky(fired.RunId) {
				w.failf("promise 2: %q fired %v after %v, or that has no run", r.ID, fired, last)
			}
			w.counts["schedule fired"]++
			last = fired
		}
	}
}
