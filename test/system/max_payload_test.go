package system

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

// The server tells no client of a lower max_payload. It answers the first larger message with an error, at which
// nats.go closes the connection for good.
func TestEveryPartOutlivesALoweredMaxPayload(t *testing.T) {
	t.Parallel()
	options := &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 50,
	}
	var broker *server.Server
	start := func() {
		var err error
		broker, err = server.NewServer(options)
		require.NoError(t, err)
		broker.Start()
		t.Cleanup(broker.Shutdown)
		require.True(t, broker.ReadyForConnections(testenv.Patience))
	}
	start()
	e, ctx := rig.Start(t, rig.Options{NATS: broker.ClientURL()}), rig.Context(t)
	e.DefineSeq3()
	e.Define("later", `{steps: [{name: gate, signal: go}, {name: work, task: idle.work, input: "${input}"}]}`)
	e.Define("grow", `{steps: [{name: work, task: idle.work, input: "${[input, input]}"}]}`)
	e.Define("fetch", `{steps: [{name: work, task: text.make, input: "${input}", retry: {maxAttempts: 1}}]}`)
	const limit = 64 << 10
	large, later := strings.Repeat("x", limit), millrace.NewWorkflow[string, any]("later")
	e.Serve(func(x *millrace.Executor) {
		rig.ServeAdd(x)
		millrace.NewTask[int, string]("text.make").Handle(x, func(context.Context, int) (string, error) { return large, nil })
	})
	_, err := later.Start(ctx, e.Client, large, millrace.ID("early"))
	require.NoError(t, err)

	options = options.Clone()
	options.MaxPayload = limit
	require.NoError(t, broker.ReloadOptions(options))

	_, err = later.Start(ctx, e.Client, large)
	require.ErrorIs(t, err, millrace.ErrTooLarge)
	require.ErrorContains(t, err, "max_payload of 65536")
	_, _, err = e.API.Start(ctx, view.Start{Workflow: "later", Input: fmt.Appendf(nil, "%q", large)}, api.StartOptions{})
	require.Equal(t, view.CodeTooLarge, api.CodeOf(err), err)
	require.NoError(t, millrace.NewSignal[int]("go").Send(ctx, e.Client, "early", 0))
	for _, process := range []*rig.Process{e.Gateway, e.Workers[0]} {
		process.Await("Maximum Payload Violation")
		rig.Until(t, "it is ready again", process.Ready)
	}

	output, err := rig.Seq3.Run(ctx, e.Client, 1)
	require.NoError(t, err)
	require.Equal(t, 4, output)
	_, err = e.Client.Get(ctx, "early")
	require.NoError(t, err, "the gateway takes queries again")
	_, err = millrace.NewWorkflow[string, any]("grow").Run(ctx, e.Client, large[:limit/2])
	requireFailure(t, err, wire.TypeLimitExceeded, "max_payload")
	_, err = millrace.NewWorkflow[int, any]("fetch").Run(ctx, e.Client, 0)
	require.ErrorContains(t, err, "max_payload")

	// The task that no longer fitted has waited.
	options = options.Clone()
	options.MaxPayload = 2 * limit
	broker.Shutdown()
	broker.WaitForShutdown()
	start()
	e.Serve(func(x *millrace.Executor) {
		millrace.NewTask[string, int]("idle.work").Handle(x, func(_ context.Context, text string) (int, error) { return len(text), nil })
	})
	run, err := e.API.Wait(ctx, "early")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(limit), string(run.Output))
	e.Verify()
}

func requireFailure(t *testing.T, err error, failureType, message string) {
	t.Helper()
	var failure *millrace.Failure
	require.ErrorAs(t, err, &failure)
	require.Equal(t, failureType, failure.Type, failure.Message)
	require.Contains(t, failure.Message, message)
}
