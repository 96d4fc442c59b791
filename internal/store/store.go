// Package store is an engine's PostgreSQL schema and every statement that touches it. It keeps no
// session state, so it works behind a transaction pooler.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A Store is a pool of connections to one engine's schema.
type Store struct {
	pool   *pgxpool.Pool
	engine string
	schema string
}

// Open prepares a pool without connecting. It calls url again for each new connection, so that a
// rotated password takes effect.
func Open(url func() (string, error), engine string) (*Store, error) {
	config, err := parseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = max(config.MaxConns, 8)
	config.PingTimeout = time.Second
	config.BeforeConnect = func(_ context.Context, conn *pgx.ConnConfig) error {
		fresh, err := parseConfig(url)
		if err == nil {
			*conn = *fresh.ConnConfig
		}
		return err
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL: %w", err)
	}
	return &Store{pool: pool, engine: engine, schema: wire.EngineKey(engine)}, nil
}

func parseConfig(url func() (string, error)) (*pgxpool.Config, error) {
	text, err := url()
	if err != nil {
		return nil, err
	}
	config, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = 3 * time.Second
	}
	if conn.ValidateConnect == nil {
		// After a failover, the primary's address can briefly reach a standby.
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	conn.OnNotice = noteUnreplicated
	if _, named := conn.RuntimeParams["application_name"]; !named {
		conn.RuntimeParams["application_name"] = "millrace"
	}
	return config, nil
}

// Close ends every connection.
func (s *Store) Close() { s.pool.Close() }

// Engine is the engine's name, as given to Open.
func (s *Store) Engine() string { return s.engine }

// sql puts the engine's schema into a statement. wire.EngineKey makes a name that needs no quoting.
func (s *Store) sql(statement string) string {
	return strings.ReplaceAll(statement, "{{schema}}", s.schema)
}

// A statement that is planned while its table is tiny would keep scanning it as it grows.
const indexPlans = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
	set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`

// An answer promises durability, so a database's synchronous_commit = off is overridden.
const durableCommit = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

// newBatch begins one round trip and durable transaction, whose statements are planned to use indexes.
func newBatch() *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(indexPlans + ", " + durableCommit)
	return batch
}

var (
	errDemoted      = errors.New("the PostgreSQL server has become read-only")
	errUnreplicated = errors.New("the commit's wait for a synchronous standby was cancelled")
)

const unreplicatedKey = "unreplicated"

// noteUnreplicated marks a connection whose wait for a standby was cancelled. PostgreSQL reports
// success then, with only a warning, although a failover would lose the commit.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.File == "syncrep.c" && notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[unreplicatedKey] = true
	}
}

// distrust says why a connection's success does not count, if it does not.
func distrust(conn *pgconn.PgConn) error {
	switch {
	case conn.CustomData()[unreplicatedKey] != nil:
		return errUnreplicated
	case conn.ParameterStatus("default_transaction_read_only") == "on":
		// A demoted primary still answers reads, with what it had when it was demoted.
		return errDemoted
	}
	return nil
}

// send runs a batch. Only a nil error means that it committed.
func (s *Store) send(ctx context.Context, batch *pgx.Batch) error {
	err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if err := conn.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
		return distrust(conn.Conn().PgConn())
	})
	if code := sqlState(err); code == readOnlyTransaction || err != nil && code == "" && !errors.Is(err, context.Canceled) {
		// The other connections lead to the same demoted or silent server.
		s.pool.Reset()
	}
	return err
}

// forRows makes a batch callback that scans each row into fields and then calls each.
func forRows(fields []any, each func() error) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, fields, each)
		return err
	}
}

// collect makes a batch callback that appends every row to a slice.
func collect[T any](into *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.AppendRows(*into, rows, scan)
		return err
	}
}

// distinct selects the values of an index's first column. It skips from each to the next, so it
// costs the same however many rows there are.
func distinct(table, column string) string {
	return fmt.Sprintf(`
		WITH RECURSIVE found(value) AS (
			SELECT min(%[2]s) FROM {{schema}}.%[1]s
			UNION ALL
			SELECT (SELECT min(%[2]s) FROM {{schema}}.%[1]s WHERE %[2]s > value) FROM found WHERE value IS NOT NULL
		)
		SELECT value FROM found WHERE value IS NOT NULL`, table, column)
}

// deleteEach deletes the rows that match each of some keys, which nobody else may be updating. A join
// would scan the whole of a queue that was nearly empty when PostgreSQL last counted it.
func deleteEach(table, keys, match string) string {
	return fmt.Sprintf(`DELETE FROM {{schema}}.%[1]s WHERE ctid = ANY(ARRAY(
		SELECT found.ctid FROM %[2]s CROSS JOIN LATERAL (SELECT ctid FROM {{schema}}.%[1]s WHERE %[3]s OFFSET 0) found
	))`, table, keys, match)
}
