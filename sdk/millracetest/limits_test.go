package millracetest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/sdk/millracetest"
)

var (
	// With its quotes, tooLarge is a byte over the limit.
	tooLarge = strings.Repeat("x", 4<<20-1)
	store    = millrace.NewTask[any, int]("files.store")
)

func TestAValueOverALimitFailsTheRun(t *testing.T) {
	const payload, nesting = "payload limit of 4 MiB", "nesting limit of 5000"
	sized := millrace.NewWorkflow[string, string]("sized")
	for name, c := range map[string]struct {
		limit string
		use   func(*millrace.Flow) (string, error)
	}{
		"a task's input":  {payload, func(w *millrace.Flow) (string, error) { return "", store.Go(w, tooLarge).Err() }},
		"a child's input": {payload, func(w *millrace.Flow) (string, error) { return sized.Call(w, tooLarge) }},
		"an undo's input": {payload, func(w *millrace.Flow) (string, error) { w.AddUndo(store.Undo(tooLarge)); return "", nil }},
		"the output":      {payload, func(*millrace.Flow) (string, error) { return tooLarge, nil }},
		"the next input":  {payload, func(w *millrace.Flow) (string, error) { return sized.ContinueAsNew(w, tooLarge) }},
		"a signal": {payload, func(w *millrace.Flow) (string, error) {
			millrace.NewSignal[string]("s").Notify(w, "other", tooLarge)
			return "", nil
		}},
		"state, in a branch": {payload, func(w *millrace.Flow) (string, error) {
			return millrace.Go(w, func() (string, error) { millrace.NewState[string]("s").Set(w, tooLarge); return "", nil }).Get()
		}},
		"an inline result": {payload, func(w *millrace.Flow) (string, error) {
			return millrace.Inline(w, "read", func(context.Context) (string, error) { return tooLarge, nil })
		}},
		"a deep input": {nesting, func(w *millrace.Flow) (string, error) {
			return "", store.Go(w, jsontext.Value(strings.Repeat("[", 5001)+strings.Repeat("]", 5001))).Err()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			using := func(use func(*millrace.Flow) (string, error)) millrace.Implementation {
				return sized.Using(func(w *millrace.Flow, _ string) (string, error) {
					_, _ = add.Call(w, 1)
					_, _ = millrace.WithUndo(add, undo).Call(w, 2)
					return use(w)
				})
			}
			w := newWorld(t, nil)
			w.Use(using(c.use))
			run := millracetest.Start(w.Engine, sized, "")
			_, err := run.Wait()
			require.ErrorContains(t, err, "LimitExceeded")
			require.ErrorContains(t, err, c.limit)
			require.Equal(t, []string{"add1", "add2", "undo3"}, w.calls)
			require.NoError(t, millracetest.Replay(using(c.use), run.Export()))

			w.Use(using(func(*millrace.Flow) (string, error) { return "mended", nil }))
			run.Retry()
			output, err := run.Wait()
			require.NoError(t, err)
			require.Equal(t, "mended", output)
		})
	}
}

func TestAReplyOverTheLimitFailsOnlyTheCall(t *testing.T) {
	read := millrace.NewMethod[int, string]("read")
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		read.Handle(w, func(n int) (string, error) { return tooLarge[:n], nil })
		return number.Receive(w, 0)
	})
	run := w.start(0)
	_, err := millracetest.Call(w.Engine, run.ID, read, len(tooLarge))
	require.ErrorContains(t, err, "LimitExceeded")
	largest, err := millracetest.Call(w.Engine, run.ID, read, len(tooLarge)-1)
	require.NoError(t, err)
	require.Len(t, largest, len(tooLarge)-1)
}
