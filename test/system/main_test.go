// Package system tests whole engines, as real processes, through faults.
package system

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

var fullSize = flag.Bool("full-size", false, "play the scenarios that are otherwise scaled down at their real size and length")

// sized picks the size of a scenario.
func sized[T any](quick, full T) T {
	if *fullSize {
		return full
	}
	return quick
}

func TestMain(m *testing.M) { testenv.Main(m) }

// startMany starts runs whose inputs count from zero, and whose ids are a prefix and that number.
func startMany[Out any](t testing.TB, e *rig.Engine, workflow millrace.Workflow[int, Out], prefix string, count int) []millrace.Started[Out] {
	t.Helper()
	requests := make([]millrace.Request[int], count)
	for i := range requests {
		requests[i] = millrace.Request[int]{Input: i, Options: []millrace.StartOption{millrace.ID(fmt.Sprint(prefix, i))}}
	}
	started, err := workflow.StartAll(rig.Context(t), e.Client, requests)
	require.NoError(t, err)
	return started
}

// requireOutputs awaits the runs of startMany, each of which must add so much to its input.
func requireOutputs(t testing.TB, runs []millrace.Started[int], added int) {
	t.Helper()
	ctx := rig.Context(t)
	for i, run := range runs {
		output, err := run.Wait(ctx)
		require.NoError(t, err)
		require.Equal(t, i+added, output)
	}
}
