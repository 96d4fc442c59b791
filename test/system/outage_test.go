package system

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/dev/natsd"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestPostgresOutageMovesNoSlot(t *testing.T) {
	// The outage must outlast the lease after which a silent worker loses its slots.
	rig.PostgresOutage(t, 6*time.Second)
}

func TestSilentlyDeadPostgresConnections(t *testing.T) {
	link := relay.Start(t, testenv.Postgres(t), nil)
	e := rig.Start(t, rig.Options{})
	e.AddWorker("--postgres", link.URL)
	e.Workers[0].Stop()
	load := e.MixedLoad(100)
	link.Stall()
	load.Progress()
	load.Finish()
}

func TestNATSRestartedAndWipedUnderLoad(t *testing.T) {
	nats := testenv.OwnNATS(t)
	e := rig.Start(t, rig.Options{NATS: nats.URL(), Workers: 2})
	load := e.MixedLoad(100)
	require.NoError(t, nats.Restart())
	load.Progress()
	require.NoError(t, nats.Wipe())
	require.NoError(t, nats.Restart())
	load.Progress()
	load.Finish()
}

func TestOpenTasksSurviveAWipedNATS(t *testing.T) {
	const count = 100
	nats := testenv.OwnNATS(t)
	e := rig.Start(t, rig.Options{NATS: nats.URL()})
	e.Define("charge", `{steps: [{name: a, task: math.add, input: "${input}"}]}`)
	runs := startMany(t, e, millrace.NewWorkflow[int, int]("charge"), "run-", count)
	keys := e.QueuedKeys(count)
	require.NoError(t, nats.Wipe())
	require.NoError(t, nats.Restart())

	e.Serve(func(x *millrace.Executor) {
		rig.Add.Handle(x, func(ctx context.Context, n int) (int, error) {
			assert.Equal(t, keys[millrace.Info(ctx).RunID], millrace.Info(ctx).IdempotencyKey)
			return n + 1, nil
		})
	})
	requireOutputs(t, runs, 1)
	e.Verify()
}

func TestEveryProcessResumesAfterALongOutageOfNATS(t *testing.T) {
	t.Parallel()
	nats := testenv.OwnNATS(t)
	e := rig.Start(t, rig.Options{NATS: nats.URL(), Workers: 2})
	e.DefineSeq3()
	e.Serve(rig.ServeAdd)
	requireOutputs(t, startMany(t, e, rig.Seq3, "before-", 100), 3)

	nats.Stop()
	<-time.After(sized(3*time.Second, 5*time.Minute))
	require.NoError(t, nats.Restart())
	back := time.Now()
	requireOutputs(t, startMany(t, e, rig.Seq3, "after-", 100), 3)
	t.Logf("runs finished %v after its return", time.Since(back))
	_, _, err := e.API.Start(rig.Context(t), view.Start{Workflow: rig.Seq3.Name(), ID: "http", Input: []byte("1")}, api.StartOptions{})
	require.NoError(t, err)
	run, err := e.API.Wait(rig.Context(t), "http")
	require.NoError(t, err)
	require.JSONEq(t, "4", string(run.Output))
	e.Verify()
}

func TestNATSRolledBackToAnOlderCopy(t *testing.T) {
	dir, backup := filepath.Join(t.TempDir(), "nats"), filepath.Join(t.TempDir(), "backup")
	nats, err := natsd.Start(dir, "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(nats.Stop)
	e := rig.Start(t, rig.Options{NATS: nats.URL()})
	e.DefineSeq3()
	slow, err := rig.Seq3.Start(rig.Context(t), e.Client, -1)
	require.NoError(t, err)
	rig.Until(t, "its task is queued", func() bool { return e.Stream("tasks").State.Msgs > 0 })
	nats.Stop()
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	require.NoError(t, nats.Restart())

	lost := startMany(t, e, rig.Seq3, "lost-", 200)
	require.NoError(t, nats.Wipe())
	require.NoError(t, os.CopyFS(dir, os.DirFS(backup)))
	require.NoError(t, nats.Restart())

	// The task that the copy has is held at the head of the queue, and must not hide the lost ones.
	held, finish := context.WithCancel(t.Context())
	defer finish()
	e.Serve(func(x *millrace.Executor) {
		rig.Add.Handle(x, func(_ context.Context, n int) (int, error) {
			if n == -1 {
				<-held.Done()
			}
			return n + 1, nil
		})
	})
	// These reuse the sequences that the workers' positions name.
	requireOutputs(t, startMany(t, e, rig.Seq3, "new-", 500), 3)
	requireOutputs(t, lost, 3)
	finish()
	output, err := slow.Wait(rig.Context(t))
	require.NoError(t, err)
	require.Equal(t, 2, output)
	e.Verify()
}
