package millracetest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/sdk/millracetest"
)

func TestWhatARetryNoLongerAsksForIsCompensated(t *testing.T) {
	detours := map[string]func(*millrace.Flow){
		"a step":  func(w *millrace.Flow) { _, _ = millrace.WithUndo(add, undo).Call(w, 1) },
		"an undo": func(w *millrace.Flow) { w.AddUndo(undo.Undo(2)) },
	}
	endings := map[string]code{
		"a return":      func(*millrace.Flow, int) (int, error) { return 1, nil },
		"a sleep":       func(w *millrace.Flow, _ int) (int, error) { w.Sleep(0); return 1, nil },
		"another undo":  func(w *millrace.Flow, _ int) (int, error) { w.AddUndo(undo.Undo(3)); return 1, nil },
		"a fresh start": func(w *millrace.Flow, _ int) (int, error) { return subject.ContinueAsNew(w, 1) },
	}
	for first, detour := range detours {
		for then, end := range endings {
			t.Run(first+" and then "+then, func(t *testing.T) {
				w := newWorld(t, func(w *millrace.Flow, round int) (int, error) {
					if round > 0 {
						return round, nil
					}
					if _, err := double.Call(w, 1); err != nil {
						detour(w)
						return 0, err
					}
					return end(w, 0)
				}, millrace.PauseOnFailure{})
				run := w.failAt("double1")
				run.Retry()
				requireOutput(t, run, 1)
				require.Equal(t, []string{"double1", "undo2"}, w.calls)
			})
		}
	}
}

func TestARetryThatTakesAnotherWayThroughARaceCompensatesTheFirst(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		n, err := double.Call(w, 1)
		if vote := number.Next(w); w.Race(vote, w.After(time.Second)) != vote {
			_, _ = millrace.WithUndo(add, undo).Call(w, 1)
		}
		return n, err
	}, millrace.PauseOnFailure{})
	run := w.failAt("double1")
	millracetest.Signal(w.Engine, run.ID, number, 0)
	run.Retry()
	requireOutput(t, run, 2)
	require.Equal(t, []string{"double1", "undo2"}, w.calls)
}

func TestLeftoversAreCompensatedOneAtATimeLastFirst(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		_, _ = add.Call(w, 0, undo.Undo(0))
		n, err := double.Call(w, 1)
		if err != nil {
			_, _ = add.Call(w, 1, undo.Undo(1))
			_, _ = add.Call(w, 2, undo.Undo(2))
		}
		return n, err
	}, millrace.PauseOnFailure{})
	run := w.failAt("double1")
	w.Use(undo.Using(func(ctx context.Context, n int) (int, error) {
		if n == 2 && millrace.Info(ctx).Attempt == 1 {
			return 0, errors.New("busy")
		}
		w.calls = append(w.calls, fmt.Sprint("undo", n))
		return 0, nil
	}))
	run.Retry()
	requireOutput(t, run, 2)
	require.Equal(t, []string{"double1", "undo2", "undo1"}, w.calls)
}

func TestAnUndoThatARetryAddsAgainIsKept(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		n, err := double.Call(w, 1)
		if err == nil {
			w.Sleep(0)
		}
		w.AddUndo(undo.Undo(2))
		return n, err
	}, millrace.PauseOnFailure{})
	run := w.failAt("double1")
	run.Retry()
	requireOutput(t, run, 2)
	require.Equal(t, []string{"double1"}, w.calls)
}

func TestAKeptStepHasTheCompensationThatIsNowAskedFor(t *testing.T) {
	for name, earlier := range map[string][]millrace.TaskOption{"none": nil, "another": {undo.Undo(8)}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
				if _, err := double.Call(w, 1); err != nil {
					_, _ = add.Call(w, 1, earlier...)
					return 0, err
				}
				_, _ = add.Call(w, 1, undo.Undo(9))
				return 0, errors.New("declined")
			}, millrace.PauseOnFailure{})
			run := w.failAt("double1")
			run.Retry()
			run.Resume()
			requireFailure(t, run, "declined")
			require.Equal(t, []string{"double1", "undo9"}, w.calls)
		})
	}
}

func TestAKeptStepLosesTheCompensationThatIsNoLongerAskedFor(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		if _, err := double.Call(w, 1); err != nil {
			_, _ = add.Call(w, 1, undo.Undo(8))
			return 0, err
		}
		_, _ = add.Call(w, 1)
		return 0, errors.New("declined")
	}, millrace.PauseOnFailure{})
	run := w.failAt("double1")
	run.Retry()
	run.Resume()
	requireFailure(t, run, "declined")
	require.Equal(t, []string{"double1"}, w.calls)
}

func TestAStepThatEndsWhileTheFunctionReturnsIsCompensated(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		// The first result asks for a decision, which queues behind the second task.
		first, booking := double.Go(w, 1), millrace.WithUndo(add, undo).Go(w, 1)
		if w.Any(first, booking); booking.Done() {
			return 0, errors.New("the function has seen it end")
		}
		return 1, nil
	})
	requireOutput(t, w.start(0), 1)
	require.Equal(t, []string{"double1", "add1", "undo2"}, w.calls)
}

func TestASignalThatARetryNoLongerAsksForOutlivesAFreshStart(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, round int) (int, error) {
		if round > 0 {
			return number.Receive(w, time.Hour)
		}
		if _, err := double.Call(w, 1); err != nil {
			_, _ = number.Next(w).Err(), number.Next(w).Err()
			return 0, err
		}
		return subject.ContinueAsNew(w, 1)
	})
	run := w.failAt("double1")
	millracetest.Signal(w.Engine, run.ID, number, 7)
	millracetest.Signal(w.Engine, run.ID, number, 8)
	run.Retry()
	requireOutput(t, run, 7)
}
