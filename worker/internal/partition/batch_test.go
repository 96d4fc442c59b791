package partition

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/wire"
)

// countSyncs counts round trips on the wire: a client ends each with a Sync, and then waits.
func countSyncs(count *atomic.Int32) func(io.Reader) {
	return func(from io.Reader) {
		defer io.Copy(io.Discard, from) //nolint:errcheck // The relay needs it read.
		backend := pgproto3.NewBackend(from, io.Discard)
		message, err := backend.ReceiveStartupMessage()
		// Of the kinds of password message, this is the one that takes any bytes.
		_ = backend.SetAuthType(pgproto3.AuthTypeSASLContinue)
		for ; err == nil; message, err = backend.Receive() {
			if _, ok := message.(*pgproto3.Sync); ok {
				count.Add(1)
			}
		}
	}
}

func TestBatchCostsOneReadAndOneWrite(t *testing.T) {
	var syncs atomic.Int32
	f := newFixture(t, relay.Start(t, testenv.Postgres(t), countSyncs(&syncs)).URL, nil)
	round := func(prefix string) (reads, writes int32) {
		// Half of the batch is for runs that this worker has never seen, and half is starts.
		tasks, _ := f.do(f.starts(prefix+"old-", 500)...)
		f = f.successor()
		f.send(slices.Concat(results(tasks), f.starts(prefix+"new-", 500))...)

		syncs.Store(0)
		batch := f.decide()
		reads = syncs.Swap(0)
		require.NoError(t, f.commit(batch))
		require.Equal(t, 1000, batch.Commands)
		return reads, syncs.Load()
	}
	// The first use of a statement on a connection also prepares it.
	round("warm-")
	tasks, _ := f.do()
	require.Len(t, tasks, 1000)
	reads, writes := round("")
	require.EqualValues(t, 1, reads)
	require.EqualValues(t, 1, writes)

	tasks, _ = f.do()
	f.send(results(tasks)...)
	syncs.Store(0)
	require.Equal(t, 1000, f.decide().Commands)
	require.Zero(t, syncs.Load(), "cached runs need no read")
}

func TestBatchSettings(t *testing.T) {
	t.Run("maxMessages splits messages", func(t *testing.T) {
		f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.MaxMessages, c.Routing.Slots = 4, 1 })
		f.send(f.starts("run-", 10)...)
		require.NoError(t, f.commit(f.decide()))
		require.Zero(t, f.Positions()[0].Seq, "the position passes only whole messages")
		require.Equal(t, []int{4, 2}, f.drain())
		require.EqualValues(t, 1, f.successor().Positions()[0].Seq)
	})
	t.Run("a command over maxBytes is a batch of one", func(t *testing.T) {
		f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.MaxBytes, c.Routing.Slots = 64<<10, 1 })
		for i, kib := range []int{20, 20, 20, 20, 1024, 1, 1} {
			f.send(f.start("two", strconv.Itoa(i), strconv.Quote(strings.Repeat("x", kib<<10))))
		}
		require.Equal(t, []int{3, 1, 1, 2}, f.drain())
	})
	t.Run("maxWait holds a batch until it is full", func(t *testing.T) {
		f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.MaxMessages, c.MaxWait = 10, 300*time.Millisecond })
		require.NoError(t, f.Poll(t.Context(), f.now))
		f.send(f.starts("early-", 3)...)
		require.Empty(t, f.drain())
		require.Equal(t, f.now.Add(300*time.Millisecond), f.Deadline())
		f.now = f.Deadline()
		require.Equal(t, []int{3}, f.drain())
		f.send(f.starts("full-", 10)...)
		require.Equal(t, []int{10}, f.drain())
	})
}

func TestFloodedSlotDelaysOnlyItself(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.MaxMessages, c.Routing.ByTenant = 10, true })
	startFor := func(tenant string, i int) {
		command := f.start("two", tenant+strconv.Itoa(i), "0")
		command.GetStart().Tenant = tenant
		f.send(command)
	}
	for i := range 100 {
		startFor("loud", i)
	}
	startFor("quiet", 0)
	for range 2 {
		require.NoError(t, f.commit(f.decide()))
	}
	require.True(t, slices.ContainsFunc(f.tasks, func(task *wire.Task) bool { return task.RunId == "quiet0" }))
	tasks, _ := f.do()
	require.Len(t, tasks, 101)
}

func TestDeposedWorkerCommitsAndPublishesNothing(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.do(f.starts("old-", 1)...)
	next := f.successor()
	// Even a duplicate or a refusal is answered only behind the fence.
	for _, command := range []*wire.Command{f.start("two", "new", "1"), f.start("two", "old-0", "0"), f.start("unknown", "x", "1")} {
		f.send(command)
		require.ErrorIs(t, f.commit(f.decide()), store.ErrFenced)
	}
	require.ErrorIs(t, f.Poll(t.Context(), f.now), store.ErrFenced)
	require.Empty(t, f.tasks)
	require.Empty(t, f.answers)

	tasks, _ := next.do(next.start("two", "new", "1"))
	require.Len(t, tasks, 1)
}

func TestNextBatchIsDecidedOnUncommittedState(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.CacheBytes = 1 })
	f.send(f.starts("run-", 5)...)
	first := f.decide()
	f.send(f.starts("run-", 10)...)
	second := f.decide()
	require.Empty(t, f.answers)
	require.NoError(t, f.commit(first))
	require.Equal(t, 10, f.CachedRuns(), "runs of an open batch are not evicted")
	require.NoError(t, f.commit(second))
	require.Len(t, f.tasks, 10)
	require.Zero(t, f.CachedRuns())
}

func TestRepeatedCommandsTakeEffectOnce(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	start, rival := f.start("two", "run", "1"), f.start("two", "run", "2")
	start.GetStart().Tags, rival.RequestId = []string{"a", "a"}, []byte("another request")
	tasks, answers := f.do(start, rival, start)
	require.Len(t, tasks, 1)
	require.Equal(t, []bool{true, false, true}, []bool{answers[0].Created, answers[1].Created, answers[2].Created})

	result := results(tasks)[0]
	tasks, _ = f.do(result, result)
	require.Len(t, tasks, 1)
	tasks, answers = f.successor().do(start, result)
	require.Empty(t, tasks)
	require.True(t, answers[0].Created)
	require.True(t, answers[1].Stale)
}

func TestRemovedRunIsNotStartedAgainByARepeat(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	start := f.start("two", "run", "1")
	tasks, _ := f.do(start)
	tasks, _ = f.do(results(tasks)...)
	old := results(tasks)
	f.do(old...)
	f.now = f.now.Add(time.Minute)
	_, err := f.db.Expire(t.Context(), store.Expiry{Workflow: "two", Status: wire.Status_COMPLETED, Before: f.now.UnixMicro()}, 0, f.now.UnixMicro())
	require.NoError(t, err)

	tasks, answers := f.do(start)
	require.Empty(t, tasks)
	require.Contains(t, answers[0].Refusal.Message, "retention removed")

	tasks, _ = f.do(f.start("two", "run", "2"))
	require.Len(t, tasks, 1)
	_, answers = f.do(old...)
	require.True(t, answers[0].Stale, "a token of the removed run is not one of the new run")

	f.now = f.now.Add(wire.CommandLifetime)
	_, answers = f.do(start)
	require.Equal(t, wire.Refusal_EXPIRED, answers[0].Refusal.Code)
}

func TestOverloadRefusesStartsButTakesResults(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.Routing.Slots = 1 })
	tasks, _ := f.do(f.starts("old-", 1)...)
	f.send(append(f.starts("new-", 1), results(tasks)...)...)
	f.now = f.now.Add(11 * time.Second)
	tasks, answers := f.do()
	require.Equal(t, wire.Refusal_OVERLOADED, answers[1].Refusal.Code)
	require.Len(t, tasks, 1)

	f.send(f.starts("waited-out-an-outage-", 1)...)
	f.now = f.now.Add(time.Minute)
	f.Resume(f.now, 0)
	_, answers = f.do()
	require.True(t, answers[0].Created)
}

func TestLargeRunsAreReadAFewAtATime(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.Routing.Slots = 1 })
	var commands []*wire.Command
	for i := range 12 {
		tasks, _ := f.do(f.start("two", strconv.Itoa(i), strconv.Quote(noise(3<<20))))
		command := results(tasks)[0]
		command.GetResult().Output = nil
		commands = append(commands, command)
	}
	f = f.successor()
	f.send(commands...)
	require.Greater(t, len(f.drain()), 1)
	require.Len(t, f.tasks, 12)
}

func TestLongRunIsLoadedFromItsSnapshot(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.define("long", `{steps: [{name: a, task: s.a, input: "${iteration}", until: "${result == 999}"}]}`)
	tasks, _ := f.do(f.start("long", "run", "0"))
	for range 900 {
		tasks, _ = f.do(results(tasks)...)
	}
	loaded, err := f.db.Load(t.Context(), store.Wanted{Runs: []string{"run"}})
	require.NoError(t, err)
	require.Less(t, len(loaded.Runs[0].History), 300)

	tasks, _ = f.successor().do(results(tasks)...)
	require.Equal(t, "901", string(tasks[0].Input))
}
