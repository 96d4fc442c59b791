package store

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Queues are all but empty whenever PostgreSQL looks at them, and then fill with a burst, or with
// dead rows under a long snapshot.
func TestABatchReadsOnlyItsOwnRowsWhateverTheStatisticsSay(t *testing.T) {
	ctx := t.Context()
	s, err := Open(func() (string, error) { return testenv.Postgres(t) + "&pool_max_conns=1", nil }, testenv.EngineName(t))
	require.NoError(t, err)
	defer s.Close()
	require.NoError(t, s.Migrate(ctx, wire.Routing{Slots: 1}))
	exec := func(statements string) {
		_, err := s.pool.Exec(ctx, s.sql(statements))
		require.NoError(t, err)
	}
	fill := func(from, to int) {
		series := fmt.Sprintf(" FROM generate_series(%d, %d) n;", from, to)
		exec(`INSERT INTO {{schema}}.runs (id, uid, started_at, version, status, workflow) SELECT n, n, 0, 1, 2, 'w'` + series +
			`INSERT INTO {{schema}}.snapshots (uid, seq, state) SELECT n, 0, ''` + series +
			`INSERT INTO {{schema}}.task_tags SELECT n, 1, 's', 't', n` + series +
			`INSERT INTO {{schema}}.outbox SELECT n, 0, 's', ''` + series +
			`INSERT INTO {{schema}}.inbox (slot, commands) SELECT 0, ''` + series)
	}
	batch := func(n int) {
		_, err := s.Load(ctx, Wanted{Runs: []string{fmt.Sprint(n)}})
		require.NoError(t, err)
		require.NoError(t, s.Commit(ctx, &Commit{
			ChangedRuns: []Run{{ID: fmt.Sprint(n), UID: uint64(n), Status: wire.Status_PAUSED}},
			Untagged:    []TaskKey{{UID: uint64(n), Task: 1}},
			Settled:     []OutboxKey{{Service: "s", ID: int64(n)}},
			Received:    []InboxRow{{ID: int64(n)}},
		}))
	}

	fill(1, 2)
	exec(`ANALYZE {{schema}}.runs, {{schema}}.snapshots, {{schema}}.task_tags, {{schema}}.outbox, {{schema}}.inbox`)
	batch(1)
	fill(3, 1000)
	batch(1000)

	// The one connection's counts are either reported by now, or still its own.
	rows, _ := s.pool.Query(ctx, `SELECT relname, sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM (
		SELECT schemaname, relname, seq_tup_read, idx_tup_fetch FROM pg_stat_user_tables UNION ALL
		SELECT schemaname, relname, seq_tup_read, idx_tup_fetch FROM pg_stat_xact_user_tables
	) counts WHERE schemaname::regnamespace = $1::regnamespace GROUP BY relname`, s.schema)
	var table string
	var read int
	_, err = pgx.ForEachRow(rows, []any{&table, &read}, func() error {
		assert.Less(t, read, 100, table)
		return nil
	})
	require.NoError(t, err)
	var left int
	require.NoError(t, s.pool.QueryRow(ctx, s.sql(`SELECT (SELECT count(*) FROM {{schema}}.outbox) + (SELECT count(*) FROM {{schema}}.inbox) +
		(SELECT count(*) FROM {{schema}}.task_tags)`)).Scan(&left))
	require.Equal(t, 3*998, left)
}
