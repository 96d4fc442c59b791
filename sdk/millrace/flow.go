package millrace

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/uuid"

	"github.com/millrace-dev/millrace/internal/codec"
	"github.com/millrace-dev/millrace/internal/executor"
	"github.com/millrace-dev/millrace/internal/flow"
	"github.com/millrace-dev/millrace/internal/wire"
)

// A Flow is a workflow function's only way to the world. It is for that function and for the
// branches that [Go] starts, never for a goroutine.
//
// The function is run again from its start whenever an executor has to rebuild the run, and must
// then take the same steps in the same order: see the package's rules for workflows.
type Flow struct {
	run     *flow.Run
	log     logr.Logger
	random  *rand.Rand
	changes map[string]bool
	// calls are the ids of the calls whose handlers are under way.
	calls []string
}

// ID is the run's id.
func (w *Flow) ID() string { return w.run.ID }

// Now is the engine's time when the run last woke. It stands still until the function waits.
func (w *Flow) Now() time.Time { return time.UnixMicro(w.run.Now()).UTC() }

// Rand gives numbers that differ between runs and repeat on replay. They are not fit for secrets.
// Draw them before an [Inline] step, not within it.
func (w *Flow) Rand() *rand.Rand {
	if w.random == nil {
		var seed [32]byte
		binary.LittleEndian.PutUint64(seed[:], w.run.Seed)
		w.random = rand.New(flowSource{rand.NewChaCha8(seed), w.run})
	}
	return w.random
}

// A flowSource gives an inline step no number, as a replay would then draw that one for something else.
type flowSource struct {
	source rand.Source
	run    *flow.Run
}

func (s flowSource) Uint64() uint64 {
	s.run.RefuseInline()
	return s.source.Uint64()
}

// NewID makes a UUID that repeats on replay.
func (w *Flow) NewID() string {
	return uuid.NewSHA1(uuid.Nil, binary.LittleEndian.AppendUint64([]byte(w.run.ID), w.Rand().Uint64())).String()
}

// Log is the client's [Logger], with the run's id. It is silent during a replay.
func (w *Flow) Log() logr.Logger {
	if w.log.GetSink() == nil {
		return w.log
	}
	return w.log.WithSink(replaySink{w.log.GetSink(), w.run}).WithValues("run", w.run.ID)
}

type replaySink struct {
	logr.LogSink
	run *flow.Run
}

func (s replaySink) Enabled(level int) bool { return !s.run.Replaying() && s.LogSink.Enabled(level) }

func (s replaySink) Error(err error, message string, pairs ...any) {
	if !s.run.Replaying() {
		s.LogSink.Error(err, message, pairs...)
	}
}

func (s replaySink) WithName(name string) logr.LogSink {
	return replaySink{s.LogSink.WithName(name), s.run}
}

func (s replaySink) WithValues(pairs ...any) logr.LogSink {
	return replaySink{s.LogSink.WithValues(pairs...), s.run}
}

// Sleep waits. A sleeping run needs no executor.
func (w *Flow) Sleep(d time.Duration) { w.run.Wait(w.After(d).future) }

// After starts a timer. It counts from when the engine opens it, which may be later than [Flow.Now].
func (w *Flow) After(d time.Duration) *Future[struct{}] {
	// A worker of the first release knows only Until.
	delay := d.Microseconds()
	return open[struct{}](w, "timer", &wire.Action{Kind: wire.Action_TIMER, Delay: &delay, Until: w.run.EstimateNow() + delay})
}

// At starts a timer that ends at a time.
func (w *Flow) At(t time.Time) *Future[struct{}] {
	return open[struct{}](w, "timer", &wire.Action{Kind: wire.Action_TIMER, Until: t.UnixMicro()})
}

// Await waits until another branch, or the handler of a [Method], has made a condition true.
func (w *Flow) Await(condition func() bool) { w.run.Await(condition) }

// Changed guards a change to the function, so that old and new runs share one build. It is false in a
// run that passed this point before the call was added, and true in all others. The first answer for a
// name holds for the whole run.
func (w *Flow) Changed(name string) bool {
	changed, known := w.changes[name]
	if !known {
		if w.changes == nil {
			w.changes = map[string]bool{}
		}
		changed = w.run.Mark("changed:" + name)
		w.changes[name] = changed
	}
	return changed
}

// Inline calls a function here in the executor and records its result, with no trip through a queue.
// It may do what a workflow may not: read a clock or a file, or call a service. It is not retried.
//
// Inline steps that follow each other are recorded together, when the run next waits or after 100
// milliseconds. If the executor is lost before that, they run again.
func Inline[T any](w *Flow, name string, call func(context.Context) (T, error)) (T, error) {
	move := w.run.Inline(name, func() ([]byte, *wire.Failure) {
		result, err := call(w.run.Context)
		if err != nil {
			return nil, recordable(err)
		}
		return mustEncode(w, name, result), nil
	})
	return resultOf[T](name, move.Number, move.Value, move.Failure)
}

func recordable(err error) *wire.Failure {
	outcome := outcomeOf(err)
	if outcome.Failure == nil {
		outcome = executor.Fail(wire.TypeError, "%v", err)
	}
	return outcome.Result(0, 0).Failure
}

// mustEncode pauses the run if the value cannot be JSON, as only a new build can mend that.
func mustEncode[T any](w *Flow, name string, value T) []byte {
	encoded, err := codec.Encode(value)
	if err != nil {
		w.run.Abort("the value for %s cannot be encoded as JSON: %v", name, err)
	}
	return encoded
}

// A State refers to a value that runs publish under a name. `millrace get` shows it too.
type State[T any] struct{ name string }

// NewState refers to the published value with this name.
func NewState[T any](name string) State[T] { return State[T]{name} }

// Set publishes the value. Reading it needs no executor, and works after the run has ended.
func (s State[T]) Set(w *Flow, value T) {
	w.run.Do(&wire.Move{Op: wire.Move_PUBLISH, Name: s.name, Value: mustEncode(w, s.name, value)})
}

// Get reads what a run last published, or fails with [ErrNotFound].
func (s State[T]) Get(ctx context.Context, c *Client, id string) (value T, err error) {
	run, err := c.Get(ctx, id)
	if err != nil {
		return value, err
	}
	return s.Of(run)
}

// Of is what a description of a run shows of the value.
func (s State[T]) Of(run RunInfo) (value T, err error) {
	encoded, ok := run.State[s.name]
	if !ok {
		return value, errorf(ErrNotFound, "the run %q has published no %s, or over 2 MiB in all", run.ID, s.name)
	}
	return codec.Decode[T](encoded)
}
