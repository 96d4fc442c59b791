package flow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/millrace-dev/millrace/internal/executor"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// DefaultCachedRuns is how many live runs of one workflow an executor keeps.
	DefaultCachedRuns = 10_000
	// maxCachedBytes bounds their logs, which stand for what their code holds. One run may be over it.
	maxCachedBytes = 256 << 20
)

// Send gives the engine a command, and returns its answer.
type Send func(context.Context, *wire.Command) (*wire.Answer, error)

// A Host decides the runs of one workflow. It is safe for concurrent use.
type Host struct {
	code Code
	send Send
	pool pool

	mu sync.Mutex
	// runs are by uid. One that is being decided is not among them.
	runs        *simplelru.LRU[uint64, *Run]
	room, bytes int
}

// NewHost makes a host that keeps so many runs between their decisions.
func NewHost(code Code, send Send, cachedRuns int) *Host {
	// The only error is for a size below one.
	runs, _ := simplelru.NewLRU[uint64, *Run](math.MaxInt, nil)
	return &Host{code: code, send: send, runs: runs, room: cachedRuns}
}

// Close ends every goroutine that the host keeps.
func (h *Host) Close() {
	h.mu.Lock()
	h.room = 0
	evicted := h.evict(nil)
	h.mu.Unlock()
	h.pool.close()
	closeAll(evicted)
}

func closeAll(runs []*Run) {
	for _, r := range runs {
		r.close()
	}
}

// take takes a run out of the cache. With a sequel, it leaves one that waits for more than that.
func (h *Host) take(uid uint64, sequel *wire.Sequel) *Run {
	h.mu.Lock()
	defer h.mu.Unlock()
	r, ok := h.runs.Peek(uid)
	if !ok || sequel != nil && !r.waitsOnlyFor(sequel) {
		return nil
	}
	h.runs.Remove(uid)
	h.bytes -= r.bytes
	return r
}

func (h *Host) keep(uid uint64, r *Run) {
	var evicted []*Run
	h.mu.Lock()
	if twin, ok := h.runs.Peek(uid); ok {
		evicted, h.bytes = append(evicted, twin), h.bytes-twin.bytes
	}
	h.runs.Add(uid, r)
	h.bytes += r.bytes
	evicted = h.evict(evicted)
	h.mu.Unlock()
	closeAll(evicted)
}

func (h *Host) evict(evicted []*Run) []*Run {
	for h.runs.Len() > h.room || h.runs.Len() > 1 && h.bytes > maxCachedBytes {
		_, r, _ := h.runs.RemoveOldest()
		evicted, h.bytes = append(evicted, r), h.bytes-r.bytes
	}
	return evicted
}

func (h *Host) newRun(id string, page *wire.Page) *Run {
	return &Run{ID: id, Seed: page.Seed, code: h.code, edition: page.Edition, open: map[uint32]*Future{}, scheduler: scheduler{pool: &h.pool}}
}

// Decide is the handler of the workflow's decision tasks.
func (h *Host) Decide(ctx context.Context, task *wire.Task) executor.Outcome {
	var question wire.Page
	if err := question.UnmarshalVT(task.Input); err != nil {
		return executor.FailFinally(wire.TypeInvalidInput, "the request for a decision is unreadable: %v", err)
	}
	log := reader{ctx: ctx, send: h.send, task: task, question: &question}
	r := h.take(task.Uid, nil)
	if r != nil && !log.confirms(r) {
		r.close()
		r = nil
	}
	if r == nil {
		r = h.newRun(task.RunId, &question)
	}
	r.Context, r.room = ctx, int(question.Room)
	decision, err := log.decide(r)
	if err == nil && r.fault == nil && !r.finished {
		r.Context = nil
		h.keep(task.Uid, r)
		return executor.Outcome{Decision: decision}
	}
	r.close()
	switch {
	case err != nil:
		return executor.Fail(wire.TypeInterrupted, "the decision was not made: %v", err)
	case r.fault != nil:
		return executor.Outcome{Failure: r.fault, Final: true}
	}
	return executor.Outcome{Decision: decision}
}

// DecideEarly returns the decision that follows from a task's output, if the run is in the cache and
// waits for nothing else. Should the engine pass it over, the run is rebuilt like any that is stale.
func (h *Host) DecideEarly(task *wire.Task, output []byte) *wire.Decision {
	if task.Sequel == nil || len(output) > maxEarlyBytes {
		return nil
	}
	r := h.take(task.Uid, task.Sequel)
	if r == nil {
		return nil
	}
	decision := r.decideEarly(task.Sequel, output)
	if r.fault != nil {
		// The decision that the engine asks for next will report it.
		decision = nil
	}
	if r.fault != nil || r.finished {
		r.close()
	} else {
		h.keep(task.Uid, r)
	}
	return decision
}

// Replay runs the code along a whole log, and fails if it strays. It calls no inline step.
func (h *Host) Replay(id string, log *wire.Page) error {
	r := h.newRun(id, log)
	defer r.close()
	for _, entry := range log.Entries {
		if r.feed(entry); r.fault != nil {
			return errors.New(r.fault.Message)
		}
	}
	return nil
}

// A reader gets the entries of a log from the question, or else from the engine, a page at a time.
type reader struct {
	ctx            context.Context
	send           Send
	task           *wire.Task
	question, page *wire.Page
}

func (l *reader) entry(position int) ([]byte, error) {
	for _, page := range [...]*wire.Page{l.question, l.page} {
		if at := position - int(page.GetFrom()); at >= 0 && at < len(page.GetEntries()) {
			return page.Entries[at], nil
		}
	}
	read := &wire.Command_Read{Read: &wire.Read{From: uint32(position)}}
	answer, err := l.send(l.ctx, &wire.Command{RunId: l.task.RunId, Uid: l.task.Uid, Kind: read})
	if err != nil {
		return nil, fmt.Errorf("read the run's log: %w", err)
	}
	if l.page = answer.Page; l.page.GetEdition() != l.question.Edition || len(l.page.GetEntries()) == 0 {
		return nil, errors.New("the run has moved on")
	}
	return l.page.Entries[0], nil
}

// confirms reports whether the last decision of a cached run is the one that the engine took.
func (l *reader) confirms(r *Run) bool {
	if r.edition != l.question.Edition || r.position > int(l.question.Length) {
		return false
	}
	var entry wire.Entry
	encoded, err := l.entry(r.position - 1)
	return err == nil && entry.UnmarshalVT(encoded) == nil && entry.Decision.GetNonce() == r.nonce
}

func (l *reader) decide(r *Run) (*wire.Decision, error) {
	for r.position < int(l.question.Length) && r.fault == nil {
		entry, err := l.entry(r.position)
		if err != nil {
			return nil, err
		}
		r.feed(entry)
	}
	decision := r.decide(l.question.At, 0)
	// An inline step that was cut short has not failed for good, so its error must not be recorded.
	return decision, context.Cause(l.ctx)
}
