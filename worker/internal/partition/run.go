package partition

import (
	"time"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// A run is snapshotted once its history since the last snapshot is this long, and also longer
	// than twice its state. So loading and snapshots both stay linear in the run's length.
	snapshotAfterBytes = 64 << 10
	// rowCost is what a history row counts for, beside its data.
	rowCost = 256
)

// A run is a state machine in memory, with what the database holds of it.
type run struct {
	// row is as it will be once every decided batch has committed.
	row store.Run
	// machine is nil if the run is removed or another partition's, or its state cannot be trusted.
	machine  engine.Machine
	workflow *definition.Workflow
	fault    *wire.Fault
	// wakeAt is the earliest deadline. The row's may be earlier.
	wakeAt int64
	// events counts the stored ones, and unsnapshotted is what loading those after the snapshot costs.
	events        int64
	unsnapshotted int
	// queued has the outbox row of each task that waits for an executor, where it is known.
	queued map[uint64]*outboxRow

	// batch is the last one that used the run.
	batch  uint64
	usedAt time.Time
	bytes  int
	seen   sighting
	unsaved
}

// unsaved is what the open batch has done to a run.
type unsaved struct {
	created, rowChanged, restarted bool
	// segment is encoded wire.Segments, which concatenate into one.
	segment   []byte
	newEvents int
}

// restore folds a run's snapshot and history into its state.
func (r *run) restore(loaded *store.LoadedRun) (err error) {
	defer catch(&err)
	machine, events, err := store.Fold(loaded, engine.New, engine.Restore)
	if err != nil {
		return err
	}
	for _, row := range loaded.History {
		r.unsnapshotted += rowCost + len(row.Data)
	}
	r.machine, r.events, r.wakeAt = machine, events, machine.Summary().WakeAt
	return nil
}

// refresh copies into the row what has changed in the state.
func (r *run) refresh(summary engine.Summary) {
	row := &r.row
	if row.Status != summary.Status || row.Version != summary.Version || row.FinishedAt != summary.FinishedAt {
		row.Status, row.Version, row.FinishedAt, r.rowChanged = summary.Status, summary.Version, summary.FinishedAt, true
	}
	r.wakeAt = summary.WakeAt
}

// cutSegment ends the history row that the open batch is writing.
func (r *run) cutSegment(commit *store.Commit) {
	if r.newEvents == 0 {
		return
	}
	row := store.Blob{UID: r.row.UID, Seq: r.events, Data: store.Compress(r.segment)}
	commit.History = append(commit.History, row)
	r.events += int64(r.newEvents)
	r.unsnapshotted += rowCost + len(row.Data)
	r.segment, r.newEvents = nil, 0
}

// save adds to a commit what the open batch has done. horizon is how far timers look ahead.
func (r *run) save(commit *store.Commit, horizon int64) {
	r.cutSegment(commit)
	if r.needsSnapshot() {
		commit.Snapshots = append(commit.Snapshots, store.Blob{UID: r.row.UID, Seq: r.events, Data: store.Compress(r.machine.Snapshot())})
		r.unsnapshotted = 0
	}

	// Waking early is harmless, so a stored wake_at changes only if it is too late, or about to fire.
	stored := r.row.WakeAt
	tooLate := r.wakeAt != 0 && (stored == 0 || r.wakeAt < stored)
	outdated := stored != 0 && stored != r.wakeAt && stored < horizon
	if r.created || r.rowChanged || tooLate || outdated {
		r.row.WakeAt, r.row.Fault = r.wakeAt, nil
		if r.fault != nil {
			r.row.Fault = wire.Marshal(r.fault)
		}
		if r.created {
			commit.NewRuns = append(commit.NewRuns, r.row)
		} else {
			commit.ChangedRuns = append(commit.ChangedRuns, r.row)
		}
	}
	r.unsaved = unsaved{}
}

func (r *run) needsSnapshot() bool {
	if r.machine == nil {
		return false
	}
	// After a restart the older history may go, and an older snapshot with it.
	return r.restarted || !r.dormant() && r.unsnapshotted > snapshotAfterBytes && r.unsnapshotted > 2*r.machine.Size()
}

// dormant reports whether no more commands are expected for the run.
func (r *run) dormant() bool {
	return r.row.Status.Finished() && !engine.Revives(r.row.ID) || r.fault != nil
}

// describe puts what a client wants to know of the run into an answer.
func (r *run) describe(answer *wire.Answer) {
	answer.Workflow, answer.Version, answer.Status = r.row.Workflow, r.row.Version, r.row.Status
	answer.StartedAt, answer.FinishedAt = r.row.StartedAt, r.row.FinishedAt
}

// outcome is how a finished run ended.
func (r *run) outcome() *wire.Outcome {
	if r.machine == nil {
		return &wire.Outcome{Status: r.row.Status, Failure: &wire.Failure{Type: wire.TypeSetAside, Message: r.fault.GetReason()}}
	}
	return r.machine.Outcome()
}
