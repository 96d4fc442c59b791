package engine_test

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/millrace-dev/millrace/sdk/millrace"
)

// A story is a run that the engine's rules have not always decided alike.
type story struct {
	spec string
	code func(*millrace.Flow, int) (int, error)
	// signals is how many of the signal msg follow the start.
	signals int
	// timerFields are added to each timer that the code asks for.
	timerFields []byte
	// then is what follows an upgrade after the first act, and after the second.
	then [acts - 1]string
}

var (
	flakyTask = millrace.NewTask[int, int]("s.flaky")
	bookTask  = millrace.NewTask[int, int]("s.book")
	undoTask  = millrace.NewTask[int, int]("s.undo")
	textTask  = millrace.NewTask[string, int]("s.text")
	childFlow = millrace.NewWorkflow[int, int]("child")
	goSignal  = millrace.NewSignal[int]("go")
	msgSignal = millrace.NewSignal[int]("msg")
)

// twoWays is code that takes one way while its first task fails, and then another. It ends after the signal go.
func twoWays(way func(w *millrace.Flow, failed bool), end error) func(*millrace.Flow, int) (int, error) {
	return func(w *millrace.Flow, _ int) (int, error) {
		_, err := flakyTask.Call(w, 0)
		if way(w, err != nil); err != nil {
			return 0, err
		}
		return 0, errors.Join(goSignal.Next(w).Err(), end)
	}
}

func either[T any](failed bool, first, then T) T {
	if failed {
		return first
	}
	return then
}

var stories = map[string]story{
	"a sleep": {
		code: twoWays(func(w *millrace.Flow, _ bool) { w.Sleep(time.Second) }, nil),
		then: [2]string{"Completed", "Completed"},
	},
	"the same undo": {
		code: twoWays(func(w *millrace.Flow, _ bool) { w.AddUndo(undoTask.Undo(1)) }, nil),
		then: [2]string{"Completed", "Completed"},
	},
	"another undo": {
		code: twoWays(func(w *millrace.Flow, failed bool) { w.AddUndo(undoTask.Undo(either(failed, 1, 2))) }, nil),
		then: [2]string{"undo1 Completed", "Completed"},
	},
	"a moved undo": {
		code: twoWays(func(w *millrace.Flow, failed bool) {
			for range either(failed, 3, 0) {
				w.Sleep(0)
			}
			w.AddUndo(undoTask.Undo(1))
		}, nil),
		then: [2]string{"Completed", "Completed"},
	},
	"an undo left over": {
		code: twoWays(func(w *millrace.Flow, failed bool) {
			if failed {
				w.AddUndo(undoTask.Undo(1))
			}
		}, nil),
		then: [2]string{"undo1 Completed", "Completed"},
	},
	"a sleep of a later SDK": {
		code: twoWays(func(w *millrace.Flow, _ bool) { w.Sleep(time.Second) }, nil),
		// Action.delay, which the first release carries without knowing it.
		timerFields: protowire.AppendVarint(protowire.AppendTag(nil, 18, protowire.VarintType), 2_000_000),
		then:        [2]string{"Completed", "Completed"},
	},
	"a step with another undo": {
		code: twoWays(func(w *millrace.Flow, failed bool) {
			_, _ = bookTask.Call(w, 0, undoTask.Undo(either(failed, 1, 2)))
		}, errors.New("declined")),
		then: [2]string{"Paused", "Paused"},
	},
	"a step left over": {
		code: twoWays(func(w *millrace.Flow, failed bool) {
			if failed {
				_, _ = bookTask.Call(w, 0, undoTask.Undo(1))
			}
		}, nil),
		then: [2]string{"undo1 Completed", "undo1 Completed"},
	},
	"a detached child": {
		code: twoWays(func(w *millrace.Flow, _ bool) { _, _ = childFlow.Detach(w, 0) }, nil),
		then: [2]string{"Completed", "Completed"},
	},
	"a child that is no longer detached": {
		code: twoWays(func(w *millrace.Flow, failed bool) {
			if failed {
				_, _ = childFlow.Detach(w, 0)
			} else {
				_, _ = childFlow.Call(w, 0)
			}
		}, nil),
		then: [2]string{"child Completed", "Completed"},
	},
	"an unseen step": {
		code: func(w *millrace.Flow, _ int) (int, error) {
			err := goSignal.Next(w).Err()
			w.Any(bookTask.Go(w, 1), bookTask.Go(w, 2, undoTask.Undo(2)))
			return 0, err
		},
		then: [2]string{"book1 book2 undo2 Completed", "book1 book2 undo2 Completed"},
	},
	"a fresh start with leftovers": {
		code: func(w *millrace.Flow, round int) (int, error) {
			if round > 0 {
				return msgSignal.Receive(w, time.Second)
			}
			if _, err := flakyTask.Call(w, 0); err != nil {
				_, _ = bookTask.Call(w, 0, undoTask.Undo(1))
				return 0, errors.Join(err, msgSignal.Next(w).Err())
			}
			_ = goSignal.Next(w).Err()
			return millrace.NewWorkflow[int, int]("w").ContinueAsNew(w, 1)
		},
		signals: 1,
		then:    [2]string{"undo1 Completed", "undo1 Completed"},
	},
	"an oversized move": {
		code: func(w *millrace.Flow, _ int) (int, error) {
			_, _ = textTask.Call(w, strings.Repeat("x", 7<<10))
			return 0, goSignal.Next(w).Err()
		},
		then: [2]string{"Completed", "Completed"},
	},
	"a value that is nested too deeply": {
		code: func(w *millrace.Flow, _ int) (int, error) {
			var nested any
			for range 6000 {
				nested = []any{nested}
			}
			return millrace.NewTask[any, int]("s.deep").Call(w, nested)
		},
		then: [2]string{"Paused", "Paused"},
	},
	"a fresh start that keeps much": {
		spec: `steps: [{name: a, signal: go, if: "${input == 2}"}, {name: b, signal: msg}, {name: c, if: "${input < 4}", continueAsNew: "${input + 1}"}]`,

		signals: 40,
		then:    [2]string{"Completed", "Completed"},
	},
	"computed durations": {
		spec: `{timeout: "${input}s", steps: [
			{name: a, task: s.book, input: 1, retry: {backoff: "${input + 5}m"}}, {name: b, task: s.book, input: 2, retry: {backoff: 5m}},
			{name: c, signal: go, timeout: "${input}s"}]}`,
		then: [2]string{"Completed", "Completed"},
	},
	"a task that is too large with its tags": {
		spec: `steps: [{name: a, task: s.text, input: ` + strings.Repeat("x", 6000) + `, tags: [` + longTags() + `]}, {name: b, signal: go}]`,
		then: [2]string{"Completed", "Completed"},
	},
}

func longTags() string {
	var tags []string
	for _, letter := range "abcdefghijklmnop" {
		tags = append(tags, strings.Repeat(string(letter), 200))
	}
	return strings.Join(tags, ", ")
}
