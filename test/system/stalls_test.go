package system

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestStartsSentToANewStreamAreNotSkipped(t *testing.T) {
	t.Parallel()
	nats := testenv.OwnNATS(t)
	e := rig.Start(t, rig.Options{NATS: nats.URL(), Spec: "{slots: 1}"})
	e.Define("echo", `{steps: [{name: a, value: "${input}"}]}`)
	echo := millrace.NewWorkflow[int, int]("echo")
	startMany(t, e, echo, "old-", 1000)
	e.Resize(0)
	position := e.Query("SELECT stream_seq FROM slots")
	e.RecreateCommandStream()

	// The senders leave, so that no repeat can make up for a skipped command.
	client, err := millrace.Connect(t.Context(), e.NATS, millrace.Engine(e.Name))
	require.NoError(t, err)
	var senders sync.WaitGroup
	for i := range 1500 {
		senders.Go(func() { _, _ = echo.Start(t.Context(), client, i, millrace.ID(fmt.Sprint("new-", i))) })
	}
	rig.Until(t, "the new stream has passed the old position, and has every start", func() bool {
		return e.Stream("commands").State.LastSeq > uint64(position) && len(e.QueuedCommands("new-")) == 1500
	})
	client.Close()
	senders.Wait()

	e.AddWorker()
	rig.Until(t, "all have run", func() bool { return e.Query("SELECT count(*) FROM runs WHERE workflow = 'echo'") == 2500 })
	require.Equal(t, 2500, e.Verify())
}

func TestIdleEngineOutlivesAChangeOfNATSLeaders(t *testing.T) {
	t.Parallel()
	nats := testenv.NATSCluster(t, t.TempDir(), 3)
	e := rig.Start(t, rig.Options{NATS: nats[0].URL(), Spec: "{nats: {url: 'nats://unused', replicas: 3}}"})
	e.DefineSeq3()
	e.Serve(rig.ServeAdd)
	requireOutputs(t, startMany(t, e, rig.Seq3, "before-", 1), 3)
	rig.Until(t, "both streams and the queue change leaders", func() bool { return e.StepDown() >= 3 })
	requireOutputs(t, startMany(t, e, rig.Seq3, "after-", 100), 3)
	e.Verify()
}

func TestStatusShowsAWorkerThatIsCutOffFromNATS(t *testing.T) {
	t.Parallel()
	e := rig.Start(t, rig.Options{})
	link := relay.Start(t, e.NATS, nil)
	e.AddWorker("--nats", link.URL)
	e.Settle(2)
	link.Cut()
	awaitPartition(t, e, "status shows its problem and its lag", func(p view.Partition) bool {
		return !p.Serving && p.Problem != "" && p.LagMS > 0 && len(p.Slots) == 0
	})
}

func TestAClockFarFromTheDatabasesIsReported(t *testing.T) {
	t.Parallel()
	e := rig.Start(t, rig.Options{})
	e.Exec(`CREATE SCHEMA skewed;
		CREATE FUNCTION skewed.clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() - interval '10 minutes'`)
	ahead := e.AddWorker("--postgres", e.Postgres+"&search_path=skewed,pg_catalog")
	ahead.Await("clock is far from the database's")
	awaitPartition(t, e, "status shows the skew", func(p view.Partition) bool { return p.ClockSkewMS > 9*60e3 })
	e.Settle(2)
}

func awaitPartition(t *testing.T, e *rig.Engine, what string, wanted func(view.Partition) bool) {
	t.Helper()
	rig.Until(t, what, func() bool {
		status, err := e.API.Status(t.Context())
		return err == nil && slices.ContainsFunc(status.Partitions, wanted)
	})
}

func TestTimersAndLongPollsOutlastResizes(t *testing.T) {
	t.Parallel()
	const count = 100
	e := rig.Start(t, rig.Options{Workers: 3})
	e.Define("nap", `{steps: [{name: a, sleep: 1s}, {name: b, signal: go}], output: "${input}"}`)
	impatient, err := api.New(api.Config{URL: e.Gateway.URL})
	require.NoError(t, err)
	runs := startMany(t, e, millrace.NewWorkflow[int, int]("nap"), "run-", count)
	var waiters sync.WaitGroup
	defer waiters.Wait()
	for i, run := range runs {
		waiters.Go(func() {
			described, err := impatient.Wait(rig.Context(t), run.ID)
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), string(described.Output))
		})
	}
	e.Resize(8)
	e.Resize(1)
	for _, run := range runs {
		require.NoError(t, millrace.NewSignal[int]("go").Send(rig.Context(t), e.Client, run.ID, 0))
	}
	waiters.Wait()
	require.Equal(t, count, e.Verify())
}

func TestAnOpenSnapshotStopsNothing(t *testing.T) {
	t.Parallel()
	e := rig.Start(t, rig.Options{Postgres: testenv.OwnPostgres(t).URL(), Spec: "{slots: 4}", Workers: 2})
	load := e.MixedLoad(20)
	logRate := func(when string) {
		period, before := sized(time.Second/4, time.Minute), load.Finished()
		<-time.After(period)
		t.Logf("%s: %.0f runs/s, the slowest in %v", when, float64(load.Finished()-before)/period.Seconds(), load.Slowest())
		load.Progress()
	}
	logRate("before the snapshot")

	backup, err := pgx.Connect(t.Context(), e.Postgres)
	require.NoError(t, err)
	_, err = backup.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	require.NoError(t, err)
	for range sized(2, 30) {
		logRate("while it is open")
	}
	require.NoError(t, backup.Close(t.Context()))
	for range sized(1, 2) {
		logRate("after it")
	}

	load.Finish()
	for _, worker := range e.Live() {
		require.Zero(t, worker.Metric("millrace_worker_failures_total"))
	}
}
