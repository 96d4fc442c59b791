package millracetest_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/sdk/millrace"
	"github.com/millrace-dev/millrace/sdk/millracetest"
)

var (
	subject = millrace.NewWorkflow[int, int]("main")
	add     = millrace.NewTask[int, int]("math.add")
	double  = millrace.NewTask[int, int]("math.double")
	undo    = millrace.NewTask[int, int]("math.undo")
	number  = millrace.NewSignal[int]("number")
)

type code = func(*millrace.Flow, int) (int, error)

// A world has the tasks, notes their calls, and fails those that it is told to.
type world struct {
	*millracetest.Engine
	calls, keys []string
	broken      string
}

func newWorld(t *testing.T, run code, options ...millrace.WorkflowOption) *world {
	w := &world{}
	handler := func(f func(int) int) func(context.Context, int) (int, error) {
		return func(ctx context.Context, n int) (int, error) {
			call := fmt.Sprint(strings.TrimPrefix(millrace.Info(ctx).Task, "math."), n)
			if w.calls, w.keys = append(w.calls, call), append(w.keys, millrace.Info(ctx).IdempotencyKey); call == w.broken {
				return 0, millrace.Final(millrace.Fail("Broken", call))
			}
			return f(n), nil
		}
	}
	w.Engine = millracetest.New(t, subject.Using(run, options...), add.Using(handler(func(n int) int { return n + 1 })),
		double.Using(handler(func(n int) int { return 2 * n })), undo.Using(handler(func(int) int { return 0 })))
	return w
}

func (w *world) start(input int, tags ...string) millracetest.Run[int] {
	return millracetest.Start(w.Engine, subject, input, tags...)
}

// failAt starts a run, lets it fail or pause at a call, and then mends that call and forgets all so far.
func (w *world) failAt(call string) millracetest.Run[int] {
	w.broken = call
	run := w.start(0)
	w.Advance(2 * month)
	w.broken, w.calls = "", nil
	return run
}

func requireOutput(t *testing.T, run millracetest.Run[int], want int) {
	t.Helper()
	got, err := run.Wait()
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func requireFailure(t *testing.T, run millracetest.Run[int], want string) {
	t.Helper()
	_, err := run.Wait()
	require.ErrorContains(t, err, want)
}

func TestThirtyDaysPassAtOnce(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, n int) (_ int, err error) {
		for end := w.Now().AddDate(0, 0, 30); err == nil && w.Now().Before(end); n, err = add.Call(w, n) {
			w.Sleep(24 * time.Hour)
		}
		return n, err
	})
	began := w.Now()
	requireOutput(t, w.start(0), 30)
	require.Equal(t, began.AddDate(0, 0, 30), w.Now())
}

func TestARaceLosesNoSignal(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		timer, next := w.After(time.Hour), number.Next(w)
		w.Sleep(2 * time.Hour)
		if w.Race(next, timer) != timer {
			return 0, errors.New("the later one won")
		}
		return number.Receive(w, time.Minute)
	})
	run := w.start(0)
	w.Advance(90 * time.Minute)
	millracetest.Signal(w.Engine, run.ID, number, 7)
	millracetest.Signal(w.Engine, run.ID, number, 8)
	requireOutput(t, run, 7)
	requireFailure(t, w.start(0), "Timeout")
}

func TestMapKeepsOrderAndItsLimitAcrossDecisions(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, limit int) (int, error) {
		items, open, most := make([]int, 2500), 0, 0
		for i := range items {
			items[i] = i
		}
		results, err := millrace.Map(w, items, limit, func(n int) *millrace.Future[int] {
			return millrace.Go(w, func() (int, error) {
				open++
				most = max(most, open)
				defer func() { open-- }()
				return add.Call(w, n)
			})
		})
		for i, result := range results {
			if result != i+1 {
				return 0, errors.New("out of order")
			}
		}
		return most, err
	})
	requireOutput(t, w.start(500), 500)
	require.Len(t, w.calls, 2500)
	run := w.start(0)
	_, err := run.Wait()
	require.NoError(t, err)
	require.Len(t, w.calls, 5000)
}

func TestACancelledBranchTakesItsStepsWithIt(t *testing.T) {
	w := newWorld(t, func(w *millrace.Flow, n int) (int, error) {
		slow := millrace.Go(w, func() (int, error) {
			defer func() { n += 100 }()
			w.Sleep(time.Hour)
			return add.Call(w, n)
		})
		w.Race(slow, w.After(time.Minute))
		w.Sleep(2 * time.Hour)
		return n, w.All(double.Go(w, 1), w.After(time.Second))
	})
	run := w.start(1)
	w.Advance(2 * time.Minute)
	require.Len(t, w.Get(run.ID).Pending, 1)
	requireOutput(t, run, 101)
	require.Equal(t, []string{"double1"}, w.calls)
}

func saga(w *millrace.Flow, n int) (int, error) {
	first, _ := millrace.WithUndo(add, undo).Call(w, n)
	kept, _ := double.Call(w, 50)
	if _, err := add.Call(w, 10, undo.Undo(-1)); err != nil {
		return 0, err
	}
	w.Sleep(time.Hour)
	last, err := double.Call(w, first)
	return kept + last, err
}

func TestFailureCompensatesAndRetryRepeatsOnlyWhatItMust(t *testing.T) {
	w := newWorld(t, saga)
	w.broken = "double2"
	run := w.start(1)
	requireFailure(t, run, "Broken: double2")
	require.Equal(t, "math.double#5", w.Get(run.ID).FailedStep)
	require.Equal(t, []string{"add1", "double50", "add10", "double2", "undo-1", "undo2"}, w.calls)

	w.broken = ""
	run.Retry()
	requireOutput(t, run, 104)
	require.Equal(t, []string{"add1", "add10", "double2"}, w.calls[6:])
	require.NotEqual(t, w.keys[0], w.keys[6], "a compensated step gets a new key")
	require.Equal(t, w.keys[3], w.keys[8], "a failed step keeps its key")
}

func TestCancelCompensates(t *testing.T) {
	w := newWorld(t, saga)
	run := w.start(1)
	run.Cancel()
	requireFailure(t, run, "Cancelled")
	require.Equal(t, []string{"undo-1", "undo2"}, w.calls[3:])
}

func TestRetryOfAMapAndOfAnInlineStep(t *testing.T) {
	inlined, broken := 0, true
	w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
		results, err := add.Map(w, []int{1, 2, 3, 4}, 3)
		if err != nil {
			return 0, err
		}
		_, _ = millrace.Inline(w, "count", func(context.Context) (int, error) { inlined++; return 0, nil })
		return millrace.Inline(w, "last", func(context.Context) (int, error) {
			if broken {
				return 0, errors.New("not yet")
			}
			return results[1] + results[3], nil
		})
	}, millrace.PauseOnFailure{})
	w.broken = "add2"
	run := w.start(0)
	require.Equal(t, millrace.Paused, w.Get(run.ID).Status)
	w.broken = ""
	run.Retry()
	require.Equal(t, "not yet", w.Get(run.ID).Error.Message)
	broken = false
	run.Retry()
	requireOutput(t, run, 8)
	require.ElementsMatch(t, []string{"add1", "add2", "add3", "add2", "add4"}, w.calls)
	require.Equal(t, 1, inlined)
}

func TestABadDeployPausesAndAMarkerMendsIt(t *testing.T) {
	version := func(useDouble func(*millrace.Flow) bool) code {
		return func(w *millrace.Flow, n int) (int, error) {
			task := add
			if useDouble(w) {
				task = double
			}
			n, err := task.Call(w, n)
			w.Sleep(time.Hour)
			return n, err
		}
	}
	bad := subject.Using(version(func(*millrace.Flow) bool { return true }))
	good := subject.Using(version(func(w *millrace.Flow) bool { return w.Changed("double") }))
	w := newWorld(t, version(func(*millrace.Flow) bool { return false }))
	old := w.start(5)
	const message = "at step 1 the history has the task math.add, but the code now has the task math.double"
	require.ErrorContains(t, millracetest.Replay(bad, old.Export()), message)
	require.NoError(t, millracetest.Replay(good, old.Export()))

	w.Use(bad)
	w.Advance(time.Hour)
	require.Equal(t, millrace.Paused, w.Get(old.ID).Status)
	require.Contains(t, w.Get(old.ID).Fault, message)
	w.Use(good)
	old.Resume()
	requireOutput(t, old, 6)
	require.Empty(t, w.Get(old.ID).Fault)
	requireOutput(t, w.start(5), 10)
}

func TestMistakesPauseTheRunAndLeakNothing(t *testing.T) {
	before := runtime.NumGoroutine()
	for want, mistake := range map[string]func(*millrace.Flow){
		"the workflow panicked: oops": func(*millrace.Flow) { panic("oops") },
		"SERVICE.TASK":                func(w *millrace.Flow) { millrace.NewTask[int, int]("nodot").Go(w, 0) },
		"cannot be encoded":           func(w *millrace.Flow) { millrace.NewState[func()]("f").Set(w, func() {}) },
		"control character":           func(w *millrace.Flow) { number.Notify(w, "\x1ftag:everyone", 1) },
		"it may only compute": func(w *millrace.Flow) {
			_, _ = millrace.Inline(w, "id", func(context.Context) (string, error) { return w.NewID(), nil })
		},
		"an inline step used its Flow": func(w *millrace.Flow) {
			_, _ = millrace.Inline(w, "nested", func(context.Context) (int, error) { return add.Call(w, 1) })
		},
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, func(w *millrace.Flow, _ int) (int, error) {
				millrace.Go(w, func() (int, error) { return number.Receive(w, 0) })
				w.Sleep(0)
				mistake(w)
				return 0, nil
			})
			run := w.start(0)
			require.Contains(t, w.Get(run.ID).Fault, want)
			run.Cancel()
			requireFailure(t, run, "Cancelled")
		})
	}
	// The goroutine of the last subtest may still be ending.
	require.LessOrEqual(t, runtime.NumGoroutine(), before+1)
}

func TestADeferredStepOfAPanicIsNotRecorded(t *testing.T) {
	for name, step := range map[string]func(*millrace.Flow){
		"task": func(w *millrace.Flow) { _, _ = add.Call(w, 100) },
		"inline": func(w *millrace.Flow) {
			_, _ = millrace.Inline(w, "tidy", func(context.Context) (int, error) { return 0, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			broken := true
			w := newWorld(t, func(w *millrace.Flow, n int) (int, error) {
				defer step(w)
				if broken {
					panic("oops")
				}
				w.Sleep(time.Hour)
				return n, nil
			})
			run := w.start(7)
			require.Contains(t, w.Get(run.ID).Fault, "the workflow panicked, and a deferred call")
			broken = false
			run.Resume()
			requireOutput(t, run, 7)
		})
	}
}

func TestInlineStepsAndRandomNumbersRepeatOnReplay(t *testing.T) {
	calls, ids := 0, map[string]bool{}
	w := newWorld(t, func(w *millrace.Flow, n int) (int, error) {
		ids[w.NewID()] = true
		for range 2500 {
			n, _ = millrace.Inline(w, "count", func(context.Context) (int, error) { calls++; return calls, nil })
		}
		w.Sleep(time.Second)
		return n, nil
	})
	requireOutput(t, w.start(0), 2500)
	requireOutput(t, w.start(0), 5000)
	require.Len(t, ids, 2)
}

func TestMethodsStateAndAFreshStart(t *testing.T) {
	deposit, total := millrace.NewMethod[int, int]("deposit"), millrace.NewState[int]("total")
	w := newWorld(t, func(w *millrace.Flow, sum int) (int, error) {
		began := sum
		deposit.Handle(w, func(n int) (int, error) {
			if n < 0 {
				return 0, millrace.Fail("Negative", "no")
			}
			sum += n
			total.Set(w, sum)
			return sum, nil
		})
		unread := number.Next(w)
		if w.Await(func() bool { return sum > began }); sum < 10 {
			return subject.ContinueAsNew(w, sum)
		}
		return unread.Get()
	})
	run := w.start(0)
	millracetest.Signal(w.Engine, run.ID, number, 42)
	_, err := millracetest.Call(w.Engine, run.ID, deposit, -1)
	require.ErrorContains(t, err, "Negative")
	for _, want := range []int{4, 8, 12} {
		got, err := millracetest.Call(w.Engine, run.ID, deposit, 4)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	requireOutput(t, run, 42)
	require.Equal(t, 2, w.Get(run.ID).Restarts)
	published, err := total.Of(w.Get(run.ID))
	require.NoError(t, err)
	require.Equal(t, 12, published)
}

func TestGoAndYAMLStartAndSignalEachOther(t *testing.T) {
	declared := millrace.NewWorkflow[int, int]("declared")
	w := newWorld(t, func(w *millrace.Flow, n int) (int, error) {
		switch n {
		case 0:
			return number.Receive(w, 0)
		case 1:
			return declared.Call(w, 2)
		}
		number.NotifyTag(w, "listeners", 9)
		return double.Call(w, n)
	}, millrace.ConcurrencyKey{Key: "${input}"}, millrace.Timeout(time.Hour))
	w.Apply([]byte(`{apiVersion: millrace.dev/v1alpha1, kind: Workflow, metadata: {name: declared},
  spec: {steps: [{name: child, workflow: main, input: "${input + 1}"}]}}`))
	listener, queued := w.start(0, "listeners"), w.start(0)
	require.Equal(t, millrace.Pending, w.Get(queued.ID).Status)
	requireOutput(t, w.start(1), 6)
	requireOutput(t, listener, 9)
	requireFailure(t, queued, "Timeout")
	queued.Retry()
	millracetest.Signal(w.Engine, queued.ID, number, 3)
	requireOutput(t, queued, 3)
}

func TestTheSDKLinksNoServerPackage(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../millrace").Output()
	require.NoError(t, err)
	require.Contains(t, string(listed), "internal/flow")
	require.NotRegexp(t, `k8s\.io|jackc|cel-go|cel\.dev|nats-server`, string(listed))
}
