package system

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/test/rig"
)

func TestARunOverALimitFailsAlone(t *testing.T) {
	t.Parallel()
	e, ctx := rig.Start(t, rig.Options{}), rig.Context(t)
	run := func(workflow string, input int) error {
		_, err := millrace.NewWorkflow[int, any](workflow).Run(ctx, e.Client, input)
		return err
	}

	e.Define("deep", `{steps: [{name: child, if: "${input > 0}", workflow: deep, input: "${input - 1}"}]}`)
	require.NoError(t, run("deep", 64))
	require.ErrorContains(t, run("deep", 65), "child depth limit of 64")

	e.Define("costly", `{steps: [{name: all, value: "${lists.range(input).all(a, lists.range(input).all(b, true))}"}]}`)
	requireFailure(t, run("costly", 10_000), wire.TypeExpressionError, "limit")

	e.Define("wide", `{steps: [{name: each, forEach: "${lists.range(input)}", task: idle.work}]}`)
	_, err := millrace.NewWorkflow[int, any]("wide").Start(ctx, e.Client, 10_001, millrace.ID("wide"))
	require.NoError(t, err)
	queued := func() (tasks int) {
		for page := (view.HistoryPage{Next: "0"}); page.Next != ""; {
			page, err = e.API.History(ctx, "wide", api.Page{Cursor: page.Next, Limit: 10_000})
			require.NoError(t, err)
			for _, event := range page.Events {
				if event.Type == "TaskQueued" {
					tasks++
				}
			}
		}
		return tasks
	}
	rig.Until(t, "the loop has opened all that it may", func() bool { return queued() >= 10_000 })

	e.Define("heavy", `{steps: [{name: each, forEach: "${lists.range(100)}", value: "${input}"}]}`)
	_, err = millrace.NewWorkflow[string, any]("heavy").Run(ctx, e.Client, strings.Repeat("x", 3<<20))
	requireFailure(t, err, wire.TypeLimitExceeded, "state is over the limit of 256 MiB")

	require.Equal(t, 10_000, queued())
	require.NoError(t, run("deep", 1))
}
