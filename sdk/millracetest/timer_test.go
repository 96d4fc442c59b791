package millracetest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
)

const month = 30 * 24 * time.Hour

func TestARetryTakesNoTimerForAnother(t *testing.T) {
	for name, sleep := range map[string]func(*millrace.Flow, time.Duration){
		"After": (*millrace.Flow).Sleep,
		"At":    func(w *millrace.Flow, d time.Duration) { _ = w.At(w.Now().Add(d)).Err() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
				if _, err := double.Call(w, 1); err != nil {
					sleep(w, time.Second)
					return 0, err
				}
				sleep(w, month)
				return add.Call(w, 1)
			})
			run := w.failAt("double1")
			retried := w.Now()
			run.Retry()
			requireOutput(t, run, 2)
			require.Equal(t, month, w.Now().Sub(retried))
		})
	}
}

func TestARetryKeepsASleepThatHasEnded(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		n, err := double.Call(w, 1)
		w.Sleep(month)
		return n, err
	})
	run := w.failAt("double1")
	retried := w.Now()
	run.Retry()
	requireOutput(t, run, 2)
	require.Equal(t, retried, w.Now())
}

func TestARetryTakesNoDetachedChildForACall(t *testing.T) {
	child := millrace.NewWorkflow[int, int]("child")
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		if _, err := double.Call(w, 1); err != nil {
			_, _ = child.Detach(w, 7)
			return 0, err
		}
		return child.Call(w, 7)
	})
	w.Use(child.Using(func(_ *millrace.Flow, n int) (int, error) { return n, nil }))
	run := w.failAt("double1")
	run.Retry()
	requireOutput(t, run, 7)
}
