package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// One value that PostgreSQL cannot read fails the whole of a read. What is here then reads the rest around it.

// SQLSTATE codes.
const (
	dataCorrupted  = "XX001"
	indexCorrupted = "XX002"
)

// IsDamage reports whether PostgreSQL could not read what it had stored.
func IsDamage(err error) bool {
	code := sqlState(err)
	return code == dataCorrupted || code == indexCorrupted
}

// loadAround reads the runs in halves, until each that is damaged is alone.
func (s *Store) loadAround(ctx context.Context, wanted Wanted) (*Loaded, error) {
	loaded, err := s.load(ctx, Wanted{Pages: wanted.Pages})
	if err == nil {
		loaded.Latest, err = s.loadEachLatest(ctx, wanted)
	}
	if err != nil {
		return nil, err
	}
	for parts := [][]string{wanted.Runs}; len(parts) > 0; parts = parts[1:] {
		ids := parts[0]
		part, err := s.load(ctx, Wanted{Runs: ids, Deadly: wanted.Deadly, Resumed: wanted.Resumed})
		if IsDamage(err) && len(ids) > 1 {
			parts = append(parts, ids[:len(ids)/2], ids[len(ids)/2:])
			continue
		}
		if IsDamage(err) {
			part, err = s.loadRow(ctx, ids[0], LoadedRun{Damage: err})
		}
		// The fault is the one column that can be large enough to be stored apart from its row.
		if IsDamage(err) {
			part, err = s.loadRow(ctx, ids[0], LoadedRun{Damage: err, FaultDamaged: true})
		}
		if err != nil {
			return nil, err
		}
		loaded.Runs, loaded.Pinned = slices.Concat(loaded.Runs, part.Runs), slices.Concat(loaded.Pinned, part.Pinned)
	}
	return loaded, nil
}

func (s *Store) loadEachLatest(ctx context.Context, wanted Wanted) (latest []Definition, _ error) {
	for _, name := range wanted.Workflows {
		switch part, err := s.load(ctx, Wanted{Workflows: []string{name}}); {
		case IsDamage(err):
			latest = append(latest, Definition{Name: name, Damage: err})
		case err != nil:
			return nil, err
		default:
			latest = append(latest, part.Latest...)
		}
	}
	for _, id := range wanted.WorkflowsOf {
		// A retry that finds no latest version is refused.
		if part, err := s.load(ctx, Wanted{WorkflowsOf: []string{id}}); err == nil {
			latest = append(latest, part.Latest...)
		} else if !IsDamage(err) {
			return nil, err
		}
	}
	return latest, nil
}

// loadRow reads a damaged run without its state.
func (s *Store) loadRow(ctx context.Context, id string, run LoadedRun) (*Loaded, error) {
	loaded, columns, batch := &Loaded{}, runColumns, newBatch()
	if run.FaultDamaged {
		columns = strings.Replace(columns, "r.fault", "NULL::bytea", 1)
	}
	batch.Queue(s.sql(`SELECT `+columns+` FROM {{schema}}.runs r WHERE id = $1`), id).Query(forRows(run.fields(), func() error {
		loaded.Runs = append(loaded.Runs, run)
		return nil
	}))
	if err := s.send(ctx, batch); err != nil {
		return nil, fmt.Errorf("load the row of the run %q: %w", id, err)
	}
	return loaded, nil
}

// pollAround polls for rows without their data, and reads that of each by itself. What is damaged stays nil.
func (s *Store) pollAround(ctx context.Context, poll Poll) (*Polled, error) {
	polled, err := s.poll(ctx, poll, false)
	if err != nil {
		return nil, err
	}
	fetch := func(into *[]byte, query string, key ...any) {
		if err != nil {
			return
		}
		batch := newBatch()
		batch.Queue(s.sql(query), key...).QueryRow(func(row pgx.Row) error { return row.Scan(into) })
		if err = s.send(ctx, batch); IsDamage(err) {
			err = nil
		}
	}
	for i, row := range polled.Inbox {
		fetch(&polled.Inbox[i].Commands, `SELECT commands FROM {{schema}}.inbox WHERE (slot, id) = ($1, $2)`, row.Slot, row.ID)
	}
	for i, row := range polled.Outbox {
		fetch(&polled.Outbox[i].Attempts, `SELECT attempts FROM {{schema}}.outbox WHERE (service, slot, id) = ($1, $2, $3)`, row.Service, row.Slot, row.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("poll: %w", err)
	}
	return polled, nil
}
