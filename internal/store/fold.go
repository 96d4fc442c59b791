package store

import (
	"errors"
	"fmt"
	"iter"

	"github.com/millrace-dev/millrace/internal/wire"
)

// ErrNoHistory means that a run has a row, but no events.
var ErrNoHistory = errors.New("the history is missing")

// Fold rebuilds a run's machine from its snapshot and the events after that. It also returns how many
// events the run has in all. fresh and restore are engine.New and engine.Restore.
func Fold[Machine interface{ Apply(*wire.Event) error }](
	run *LoadedRun, fresh func(id string, uid uint64) Machine, restore func(id string, uid uint64, state []byte) (Machine, error),
) (none Machine, _ int64, _ error) {
	machine, seq := fresh(run.ID, run.UID), run.Snapshot.Seq
	if run.Snapshot.Data != nil {
		state, err := run.Snapshot.Bytes()
		if err == nil {
			machine, err = restore(run.ID, run.UID, state)
		}
		if err != nil {
			return none, 0, fmt.Errorf("the snapshot is unreadable: %w", err)
		}
	}
	for event, err := range EventsOf(run.History, seq) {
		if err != nil {
			return none, 0, err
		}
		seq++
		if err := machine.Apply(event); err != nil {
			return none, 0, fmt.Errorf("event %d does not fit the history: %w", seq, err)
		}
	}
	if seq == 0 {
		return none, 0, ErrNoHistory
	}
	return machine, seq, nil
}

// EventsOf decodes, one row at a time, the history that follows the first seq events. It ends with an
// error at a row that is missing or unreadable.
func EventsOf(rows []Blob, seq int64) iter.Seq2[*wire.Event, error] {
	return func(yield func(*wire.Event, error) bool) {
		next := seq
		for _, row := range rows {
			events, err := row.Events()
			if row.Seq != next {
				err = fmt.Errorf("the history jumps from event %d to event %d", next, row.Seq)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
			next += int64(len(events))
		}
	}
}
