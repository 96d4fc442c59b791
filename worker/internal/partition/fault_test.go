package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

func (f *fixture) exec(url, statement string) {
	config, err := pgx.ParseConfig(url)
	require.NoError(f.t, err)
	config.RuntimeParams["search_path"] = wire.EngineKey(f.db.Engine())
	conn, err := pgx.ConnectConfig(f.t.Context(), config)
	require.NoError(f.t, err)
	defer conn.Close(f.t.Context())
	_, err = conn.Exec(f.t.Context(), statement)
	require.NoError(f.t, err)
}

func TestTerminatedUnreadableChildTellsItsParent(t *testing.T) {
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	f.define("parent", `{steps: [{name: a, workflow: two, id: child}]}`)
	f.do(f.start("parent", "parent", "0"))
	f.quiesce()
	f.exec(url, `UPDATE history SET events = '\xff' WHERE uid = (SELECT uid FROM runs WHERE id = 'child')`)

	f = f.successor()
	f.do(control("child", wire.Control_TERMINATE))
	f.quiesce()
	require.Equal(t, wire.Status_FAILED, f.stored("parent").Status)

	f.do(control("parent", wire.Control_RETRY))
	f.quiesce()
	require.Contains(t, f.outcome("parent").GetFailure().GetMessage(), `"child" is set aside`)
}

func TestAFailedRunThatWasSetAsideCanBeResumedAndRetried(t *testing.T) {
	url := testenv.Postgres(t)
	f := newFixture(t, url, nil)
	tasks, _ := f.do(f.start("two", "run", "0"))
	failure := results(tasks)[0]
	result := failure.GetResult()
	result.Output, result.Failure, result.Final = nil, &wire.Failure{Type: "Broken"}, true
	f.do(failure)
	require.Equal(t, wire.Status_FAILED, f.stored("run").Status)

	fault := wire.Marshal(&wire.Fault{Format: wire.Format, Reason: errDeadly.Error()})
	f.exec(url, fmt.Sprintf(`UPDATE runs SET deadly = true, fault = '\x%x'`, fault))
	f = f.successor()
	_, answers := f.do(control("run", wire.Control_RETRY))
	require.Contains(t, answers[0].Refusal.GetMessage(), "set aside")

	_, answers = f.do(control("run", wire.Control_RESUME))
	require.Nil(t, answers[0].Refusal)
	tasks, _ = f.do(control("run", wire.Control_RETRY))
	require.Len(t, tasks, 1)
}

func TestRejectedStartsAreRefusedHoweverOftenTheyCome(t *testing.T) {
	url := testenv.Postgres(t)
	f := newFixture(t, url, func(c *Config) { c.Routing.Slots = 1 })
	f.exec(url, `ALTER TABLE runs ADD CHECK (1 / (id NOT IN ('run-1', 'run-3'))::int = 1)`)
	starts := f.starts("run-", 5)
	f.send(slices.Concat(starts, starts)...)
	for batches := 0; f.Ready(f.now); batches++ {
		require.Less(t, batches, 50)
		if err := f.commit(f.decide()); err != nil {
			require.ErrorIs(t, err, store.ErrRejected)
			f.Reset()
			f.claim(f.config.Worker)
			f.send(slices.Concat(starts, starts)...)
		}
	}
	tasks, answers := f.do()
	require.Len(t, tasks, 3)
	require.Contains(t, answers[len(answers)-2].Refusal.GetMessage(), "division by zero")
}

func TestARejectedCommandIsFoundDeepInItsMessage(t *testing.T) {
	url := testenv.Postgres(t)
	f := newFixture(t, url, func(c *Config) { c.Routing.Slots, c.MaxMessages = 1, 2 })
	f.exec(url, `ALTER TABLE runs ADD CHECK (1 / (id <> 'run-8')::int = 1)`)
	starts := f.starts("run-", 10)
	f.send(starts...)
	for batches := 0; f.Ready(f.now); batches++ {
		require.Less(t, batches, 50)
		if f.commit(f.decide()) != nil {
			f.Reset()
			f.claim(f.config.Worker)
			f.send(starts...)
		}
	}
	require.Len(t, f.tasks, 9)
}

func TestOutageDoesNotExpireLeases(t *testing.T) {
	for name, resume := range map[string]func(*fixture) *fixture{
		"a new owner":        (*fixture).successor,
		"the same, unfrozen": func(f *fixture) *fixture { return f },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, testenv.Postgres(t), nil)
			f.define("wide", `{steps: [{name: a, forEach: [1, 2, 3], task: s.a, retry: {backoff: 1s}}]}`)
			tasks, _ := f.do(f.start("wide", "run", "0"))
			f.do(lease(tasks[0]), lease(tasks[1]), lease(tasks[2]))

			f.now = f.now.Add(time.Minute)
			f = resume(f)
			f.pass(10 * time.Second)
			again, answers := f.do(lease(tasks[0]), lease(tasks[1]))
			require.Empty(t, again)
			require.False(t, answers[0].Stale || answers[1].Stale)

			f.pass(9 * time.Second)
			again, _ = f.do()
			require.Len(t, again, 1, "the lease that nobody renewed has expired")
			require.Equal(t, tasks[2].Id, again[0].Id)
		})
	}
}

var errOutOfMemory = errors.New("the worker was killed")

// fatalStore ends the worker that reads the history of one run.
type fatalStore struct {
	Store
	id string
}

func (s fatalStore) Load(ctx context.Context, wanted store.Wanted) (*store.Loaded, error) {
	loaded, err := s.Store.Load(ctx, wanted)
	if err == nil && slices.ContainsFunc(loaded.Runs, func(r store.LoadedRun) bool { return r.ID == s.id && len(r.History) > 0 }) {
		return nil, errOutOfMemory
	}
	return loaded, err
}

func TestSlotWhoseOwnersKeepDyingSetsTheCauseAside(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.Routing.Slots = 1 })
	tasks, _ := f.do(f.starts("run-", 10)...)
	survives := func() bool {
		f = f.successor()
		f.store = fatalStore{f.db, "run-6"}
		f.send(results(tasks)...)
		for f.Ready(f.now) {
			batch, err := f.Decide(t.Context(), f.now)
			if errors.Is(err, errOutOfMemory) {
				return false
			}
			require.NoError(t, err)
			require.NoError(t, f.commit(batch))
		}
		return true
	}
	for deaths := 0; !survives(); deaths++ {
		require.Less(t, deaths, deathsToSuspect+strikesToConvict)
	}
	for _, task := range tasks {
		require.Equal(t, task.RunId == "run-6", f.stored(task.RunId).Fault != nil, task.RunId)
	}

	f.pass(probationTime + 2*pollInterval)
	f.send(f.starts("new-", 10)...)
	require.Equal(t, []int{10}, f.drain(), "batches are whole again")
	require.True(t, survives(), "a later owner does not read the run either")

	f = f.successor()
	next, _ := f.do(control("run-6", wire.Control_RESUME))
	require.Len(t, next, 1, "with enough memory it goes on, from the result that was kept")
}

func TestDeadlyScheduleIsTriedAgainByItself(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), func(c *Config) { c.Routing.Slots = 1 })
	id, spec := wire.ScheduleID("often"), []byte(`{"cron":"@every 1s","workflow":"two"}`)
	f.do(&wire.Command{RunId: id, Kind: &wire.Command_PutSchedule{PutSchedule: &wire.PutSchedule{Spec: spec}}})
	survives := func() bool {
		f = f.successor()
		f.store = fatalStore{f.db, id}
		require.NoError(t, f.Poll(t.Context(), f.now))
		for f.Ready(f.now) {
			batch, err := f.Decide(t.Context(), f.now)
			if errors.Is(err, errOutOfMemory) {
				return false
			}
			require.NoError(t, err)
			require.NoError(t, f.commit(batch))
		}
		return true
	}
	f.now = f.now.Add(time.Second)
	for _, delay := range []time.Duration{retryDelay, deadlyRetryDelay} {
		for deaths := 0; !survives(); deaths++ {
			require.Less(t, deaths, deathsToSuspect+strikesToConvict)
		}
		require.Equal(t, wire.Status_PAUSED, f.stored(id).Status)
		f.now = f.now.Add(delay)
		require.Equal(t, f.now.UnixMicro(), f.stored(id).WakeAt)
	}

	f = f.successor()
	f.pass(2 * pollInterval)
	require.Equal(t, wire.Status_RUNNING, f.stored(id).Status)
	require.NotEmpty(t, f.tasks, "with enough memory it starts runs again")
}

func TestNoHistoryIsWrittenForARunThatRetentionHasRemoved(t *testing.T) {
	f := newFixture(t, testenv.Postgres(t), nil)
	f.do(f.start("two", "run", "0"), control("run", wire.Control_TERMINATE))
	late := control("run", wire.Control_PAUSE)
	late.RequestId = []byte("late")
	f.send(late)
	batch := f.decide()

	later := f.now.Add(time.Hour).UnixMicro()
	_, err := f.db.Expire(t.Context(), store.Expiry{Workflow: "two", Status: wire.Status_TERMINATED, Before: later}, 0, later)
	require.NoError(t, err)
	require.ErrorIs(t, f.commit(batch), store.ErrFenced)
}

func TestAConvictionLastsUntilTheSlotHasHadAnotherOwner(t *testing.T) {
	url := testenv.Postgres(t)
	for name, between := range map[string]func(*fixture) (owner string){
		"nobody": func(f *fixture) string { return f.config.Worker },
		"a peer": func(f *fixture) string {
			peer := f.successor()
			peer.do(await("run"))
			require.NotNil(t, peer.stored("run").Fault)
			peer.do(control("run", wire.Control_RESUME))
			return peer.config.Worker
		},
	} {
		f := newFixture(t, url, func(c *Config) { c.Routing.Slots = 1 })
		tasks, _ := f.do(f.start("two", "run", "0"))
		f.exec(url, fmt.Sprintf(`UPDATE slots SET suspect = 'run', strikes = %d`, strikesToConvict))
		f = f.successor()
		f.Reset()
		f.claim(between(f))
		f.do(results(tasks)...)
		require.Equal(t, name == "nobody", f.stored("run").Fault != nil, name)
	}
}
