package millracetest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
)

func TestATimeoutThatHasPassedIsStillATimeout(t *testing.T) {
	waits := func(timeout time.Duration) code {
		return func(w *millrace.Flow, _ int) (int, error) { return number.Receive(w, timeout) }
	}
	for _, timeout := range []time.Duration{-time.Hour, time.Nanosecond} {
		requireFailure(t, newWorld(t, waits(timeout)).start(0), "Timeout")
		requireFailure(t, newWorld(t, waits(0), millrace.Timeout(timeout)).start(0), "Timeout")
	}
}

func TestAClientSeesThatARunTimedOut(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) { return number.Receive(w, time.Hour) })
	_, err := w.start(0).Wait()
	require.ErrorIs(t, err, millrace.ErrTimeout)
}
