package partition

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

// damageLargeValues makes PostgreSQL raise an error for every value that a table keeps out of line.
func damageLargeValues(table string) string {
	return fmt.Sprintf(`DO $$ DECLARE toast regclass := (SELECT reltoastrelid FROM pg_class WHERE oid = '%s'::regclass); BEGIN
		UPDATE pg_class SET relkind = 'r' WHERE oid = toast;
		EXECUTE format('INSERT INTO %%1$s SELECT DISTINCT chunk_id, -1, ''x''::bytea FROM %%1$s', toast);
		UPDATE pg_class SET relkind = 't' WHERE oid = toast;
	END $$`, table)
}

func TestAnUnreadableInboxRowIsKeptAndStopsNoOtherRun(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]struct {
		statement string
		// blocks is set if the slot's later rows must wait.
		blocks bool
	}{
		"garbled":           {statement: `UPDATE inbox SET commands = '\xff'`},
		"damaged on disk":   {statement: damageLargeValues("inbox")},
		"of a newer format": {statement: `UPDATE inbox SET commands = set_byte(commands, 1, 2)`, blocks: true},
	} {
		t.Run(name, func(t *testing.T) {
			url := testenv.Postgres(t)
			f := newFixture(t, url, func(c *Config) { c.Routing.Slots = 1 })
			f.define("parent", `{steps: [{name: a, workflow: two, id: "${run.id}-child", input: "${input}"}]}`)
			f.do(f.start("parent", "first", `"`+noise(20<<10)+`"`))
			f.exec(url, `CREATE TABLE copy AS SELECT id, commands || '' AS commands FROM inbox`)
			f.exec(url, harm.statement)
			f.do(f.start("parent", "second", "0"), f.start("two", "plain", "0"))
			f.pass(3 * time.Second)
			require.Equal(t, 1, f.UnreadableRows())
			started := func(id string) bool {
				_, answers := f.do(control(id, wire.Control_RESUME))
				return answers[0].Refusal == nil
			}
			require.True(t, started("plain"))
			require.Equal(t, !harm.blocks, started("second-child"))

			f.exec(url, `UPDATE inbox SET commands = copy.commands FROM copy WHERE inbox.id = copy.id`)
			f.pass(retryDelay)
			require.True(t, started("first-child") && started("second-child"))
		})
	}
}

func TestAnUnreadableOutboxRowIsKeptAndStopsNoOtherRun(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, func(c *Config) { c.Routing.Slots = 1 })
	f.do(f.start("two", "first", "0"))
	f.exec(url, `UPDATE outbox SET attempts = '\xff'::bytea || attempts`)
	f.do(f.start("two", "second", "0"))
	f.pass(5 * time.Second)
	lost, _ := f.do()
	require.Len(t, lost, 1)
	require.Equal(t, "second", lost[0].RunId)
	require.Equal(t, 1, f.UnreadableRows())
	f.do(control("second", wire.Control_TERMINATE))

	f.exec(url, `UPDATE outbox SET attempts = substr(attempts, 2) WHERE get_byte(attempts, 0) = 255`)
	f.pass(retryDelay)
	require.Equal(t, "first", f.tasks[0].RunId)
}

func TestAHistoryThatPostgresCannotReadSetsOnlyItsRunAside(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	tasks, _ := f.do(append(f.starts("run-", 6), f.start("two", "large", `"`+noise(20<<10)+`"`))...)
	f.exec(url, damageLargeValues("history"))
	f = f.successor()
	next, _ := f.do(append(results(tasks), f.start("two", "new", "0"))...)
	require.Len(t, next, 7)
	require.Contains(t, string(f.stored("large").Fault), "XX001")

	f.do(control("large", wire.Control_TERMINATE))
	require.Equal(t, wire.Status_TERMINATED, f.stored("large").Status)
}

func TestADefinitionThatPostgresCannotReadRefusesOnlyItsStarts(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, func(c *Config) { c.Routing.Slots = 1 })
	f.define("large", `{steps: [{name: a, value: `+noise(20<<10)+`}]}`)
	f.exec(url, damageLargeValues("workflow_versions"))
	tasks, answers := f.do(f.start("two", "sound", "0"), f.start("large", "damaged", "0"))
	require.Len(t, tasks, 1)
	require.Contains(t, answers[1].Refusal.GetMessage(), "XX001")
}

func TestHeldCommandsThatPostgresCannotReadStopNoOtherRun(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	tasks, _ := f.do(f.start("two", "run", `"`+noise(20<<10)+`"`))
	f = f.withRunAside(url)
	f.do(results(tasks)...)
	f.exec(url, damageLargeValues("runs"))
	tasks, _ = f.do(await("run"), f.start("two", "other", "0"))
	require.Len(t, tasks, 1)
	require.Regexp(t, "that it held are lost.*XX001", string(f.stored("run").Fault))

	f = f.successor()
	tasks, _ = f.do(control("run", wire.Control_RESUME))
	require.Len(t, tasks, 1, "the task whose result was lost runs again")
}
