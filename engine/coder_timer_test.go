package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/flow"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
)

func TestAGoTimerCountsFromWhenItOpens(t *testing.T) {
	host := flow.NewHost(millrace.NewWorkflow[int, int]("w").Using(func(w *millrace.Flow, _ int) (int, error) {
		return 0, w.Race(millrace.NewTask[int, int]("billing.charge").Go(w, 1), w.After(30*time.Second)).Err()
	}).Code, nil, 0)
	defer host.Close()
	w := newWorld(t)
	w.define("w", "code: go")
	w.handle(start("r", "w", "0"))
	r := w.machines["r"]

	// No executor is up for a minute.
	w.runUntil(w.env.Now + time.Minute.Microseconds())
	decision := r.queue[2]
	w.handle(&wire.Command{RunId: "r", Kind: &wire.Command_Result{Result: host.Decide(t.Context(), decision).Result(decision.Id, decision.Attempt)}})
	require.Equal(t, 30*time.Second.Microseconds(), r.Summary().WakeAt-w.env.Now)
	w.verify()
}
