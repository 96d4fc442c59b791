package gateway

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/executor"
	"github.com/millrace-dev/millrace/internal/tracing"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	defaultLease = 30 * time.Second
	minLease     = time.Second
	maxLease     = 24 * time.Hour
	// A fetch takes no more tasks once their inputs have fetchBytes.
	fetchBytes = 8 << 20
	// staleGrace is for how long past its wait a fetch goes on clearing tasks that are over.
	staleGrace = 2 * time.Second
)

// A fetch is one request for tasks.
type fetch struct {
	*Gateway
	service     string
	max         int
	wait, lease time.Duration
	// holder tells this fetch's leases from any other's.
	holder uint64
	// state is the limiter's last answer. allowed is how many of the tasks in hand may start, under permits if need be.
	state   *wire.LimiterAnswer
	allowed int
	permits []uint64
	// leased are the tasks that the caller gets, and answer is how it sees them.
	leased []*wire.Task
	answer view.Fetched
}

func (g *Gateway) fetch(r *request) (view.Fetched, error) {
	f, err := g.newFetch(r)
	if err != nil {
		return view.Fetched{}, err
	}
	r.dropBody()
	if !g.bus.Connected() {
		return view.Fetched{}, errNoNATS
	}
	// Once tasks are in hand, what becomes of them must not depend on the caller staying.
	settling := context.WithoutCancel(r.Context())
	r.undelivered = func() { f.giveBack(settling, f.leased) }
	ctx, cancel := g.untilShutdown(r.Context())
	defer cancel()
	for deadline := time.Now().Add(f.wait); len(f.leased) == 0 && time.Since(deadline) < staleGrace; {
		again, err := f.try(ctx, settling, deadline)
		if err != nil && len(f.leased) == 0 && ctx.Err() == nil {
			return f.answer, err
		}
		if !again {
			break
		}
	}
	return f.answer, nil
}

// try takes tasks once. It reports whether another try could find more.
func (f *fetch) try(ctx, settling context.Context, deadline time.Time) (again bool, err error) {
	// Limits that are not known yet matter only once there are tasks.
	if f.state, _ = cachedLimits(f.limits.current(), f.service); f.state.GetPaused() {
		return f.rest(ctx, deadline), nil
	}
	deliveries, err := f.pull(ctx, time.Until(deadline))
	if len(deliveries) == 0 {
		return false, err
	}
	if deliveries, err = f.permit(settling, deliveries); len(deliveries) == 0 {
		return err == nil && f.rest(ctx, deadline), err
	}
	err = f.take(settling, deliveries)
	f.returnAllBut(f.leased)
	return err == nil, err
}

func (g *Gateway) newFetch(r *request) (*fetch, error) {
	service, serviceErr := r.service()
	body, bodyErr := decode[view.Fetch](r.json())
	wait, waitErr := parseWait(body.Wait)
	lease, leaseErr := parseDuration("lease", body.Lease)
	f := &fetch{
		Gateway: g, service: service, max: cmp.Or(body.Max, 1),
		wait: wait, lease: cmp.Or(lease, defaultLease), holder: rand.Uint64() | 1,
	}
	switch err := cmp.Or(serviceErr, bodyErr, waitErr, leaseErr); {
	case err != nil:
		return nil, err
	case f.max < 1 || f.max > maxItems:
		return nil, invalid("max must be from 1 to %d, not %d", maxItems, f.max)
	case f.lease < minLease || f.lease > maxLease:
		return nil, invalid("lease must be from %v to %v, not %v", minLease, maxLease, f.lease)
	}
	return f, nil
}

// pull waits for one message, and then takes more until they hold enough tasks. Nobody knows how many
// a message holds before it comes, so each request is sized by the messages so far.
func (f *fetch) pull(ctx context.Context, wait time.Duration) (kept []*bus.Delivery, err error) {
	tasks, bytes, largest := 0, 0, 1
	most := min(f.max, f.state.GetLimits().Burst())
	enough := func() bool { return tasks >= most || bytes >= fetchBytes }
	for limit := 1; ; wait = 0 {
		deliveries, err := f.puller.Pull(ctx, f.service, limit, wait)
		for _, delivery := range deliveries {
			if enough() {
				delivery.Nak()
				continue
			}
			kept, tasks, largest = append(kept, delivery), tasks+len(delivery.Tasks), max(largest, len(delivery.Tasks))
			for _, task := range delivery.Tasks {
				bytes += len(task.Input)
			}
		}
		if len(deliveries) == 0 || enough() {
			return kept, err
		}
		limit = min(max((most-tasks)/largest, 1), 16*len(kept))
	}
}

// take leases the first allowed tasks and releases the rest. A message whose tasks are not all confirmed
// stays unacknowledged, and comes again.
func (f *fetch) take(ctx context.Context, deliveries []*bus.Delivery) (failure error) {
	var items []prepared
	for _, delivery := range deliveries {
		for _, task := range delivery.Tasks {
			if len(items) < f.allowed {
				items = append(items, prepared{command: f.packed(leaseCommand(f.token(task)))})
			} else {
				items = append(items, prepared{command: f.release(task, 0)})
			}
		}
	}
	replies, index := f.sendAll(ctx, items), 0
	for _, delivery := range deliveries {
		confirmed := true
		for _, task := range delivery.Tasks {
			switch reply := replies[index]; {
			case isNotFound(reply.Err):
			case reply.Err != nil:
				confirmed, failure = false, reply.Err
				if index < f.allowed {
					// The lease may yet arrive, and would run out with nobody working on it.
					f.sendLater(f.release(task, f.holder))
				}
			case index >= f.allowed || reply.Answer.Stale:
			case reply.Answer.Cancelled:
				unwanted := &wire.Failure{Type: wire.TypeCancelled, Message: executor.ErrCancelled.Error()}
				f.sendLater(resultCommand(f.token(task), &wire.Result{Failure: unwanted}))
			default:
				f.hand(task, reply.Answer)
			}
			index++
		}
		if confirmed {
			delivery.Ack()
		}
	}
	return failure
}

func (f *fetch) hand(task *wire.Task, lease *wire.Answer) {
	handed := view.Task{
		Token: f.token(task).Text(), Task: task.Name, Input: task.Input, Attempt: int(task.Attempt),
		RunID: task.RunId, IdempotencyKey: task.IdempotencyKey(), LeaseExpiresAt: wire.Time(lease.LeaseExpiresAt),
		BatchKey: task.BatchKey, Tags: task.Tags, Progress: task.Progress,
	}
	handed.TraceParent, handed.TraceState = tracing.Text(task.Trace)
	if last := task.LastFailure; last != nil {
		handed.LastError = &view.TaskError{Type: last.Type, Message: last.Message, Details: last.Details}
	}
	f.leased, f.answer.Tasks = append(f.leased, task), append(f.answer.Tasks, handed)
}

// giveBack releases tasks that the caller never got, so that they use no attempt.
func (f *fetch) giveBack(ctx context.Context, tasks []*wire.Task) {
	items := make([]prepared, len(tasks))
	for i, task := range tasks {
		items[i].command = f.release(task, f.holder)
	}
	f.sendAll(ctx, items) // If one is lost, its lease runs out.
	f.returnAllBut(nil)
}

func (f *fetch) token(task *wire.Task) *wire.Token {
	token := task.Token(f.holder)
	token.Lease = f.lease.Microseconds()
	return token
}

func (f *fetch) release(task *wire.Task, holder uint64) *wire.Command {
	release := &wire.Release{Task: task.Id, Attempt: task.Attempt, Holder: holder, Dispatch: task.Dispatch}
	return f.packed(task.Address(&wire.Command{Kind: &wire.Command_Release{Release: release}}))
}

// packed asks the worker for messages that suit this caller.
func (f *fetch) packed(command *wire.Command) *wire.Command {
	command.Pack = uint32(f.max)
	if f.state.GetLimits().Any() {
		// The rest of a message that gets only some permits would lose its place in the queue.
		command.Pack = 1
	}
	return command
}
