package engine

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// leaseGrace is how long a stopping run waits for word of a queued attempt. An executor that
	// is running it reports or leases it well within that.
	leaseGrace = 5 * time.Second
	// guardGrace is that for an attempt that would need compensating. An executor starts one without
	// asking only in its first 5 seconds in the queue, and then has as long as a lease to be heard.
	guardGrace = 20 * time.Second
	// delegateGrace is how long it waits for a delegated attempt that would need compensating.
	delegateGrace = time.Minute
	// keptReleases bounds the former holders that an attempt remembers.
	keptReleases = 16
)

// attempt returns the task whose attempt this is, or nil if the attempt is over.
func (r *run) attempt(task uint64, attempt uint32) *node {
	if n := r.nodes[task]; n.attempting() && n.Attempt == attempt {
		return n
	}
	return nil
}

// reported is attempt for the task that an executor's command is about.
func (r *run) reported(cmd *wire.Command, task uint64, attempt uint32) *node {
	if n := r.attempt(task, attempt); n != nil && (cmd.TaskOpenedAt == 0 || cmd.TaskOpenedAt == n.OpenedAt) {
		return n
	}
	return nil
}

func (n *node) attempting() bool { return n.open() && n.Attempt > 0 && n.ReadyAt == 0 }

func (n *node) queued() bool { return n.attempting() && n.Hold == nil }

func (r *run) Queued(task uint64, attempt uint32) *wire.Task {
	// Back in the queue, an attempt that was told to stop would be new enough to start without asking.
	if n := r.attempt(task, attempt); n.queued() && !n.stopping() {
		return r.task(n)
	}
	return nil
}

func (r *run) task(n *node) *wire.Task {
	task := &wire.Task{
		RunId: r.id, Uid: r.uid, Id: n.Id, Attempt: n.Attempt, Key: n.Key, OpenedAt: n.OpenedAt,
		Service: n.Action.Service, Name: n.Action.Name, Input: n.Action.Input, Timeout: n.Action.Timeout,
		BatchKey: n.Action.BatchKey, Tags: n.Action.Tags, Trace: r.Trace,
	}
	if n.decision() {
		task.Input = r.question(n)
	} else if n.Follows != 0 {
		task.Sequel = &wire.Sequel{Workflow: r.Workflow, Step: n.Slot, Follows: n.Follows}
	}
	if n.Progress != nil && r.fits(n.Action.SizeVT()+len(n.Progress)) {
		task.Progress = n.Progress
	}
	if n.LastFailure != nil && r.fits(n.Action.SizeVT()+len(task.Progress)+n.LastFailure.SizeVT()) {
		task.LastFailure = n.LastFailure
	}
	return task
}

// dispatch is the effect of an attempt entering the queue.
func (r *run) dispatch(n *node) {
	if r.out != nil {
		r.out.Tasks = append(r.out.Tasks, r.task(n))
	}
}

// settle is the effect of an attempt no longer needing its place in the queue.
func (r *run) settle(n *node) {
	if r.out != nil && n.queued() {
		r.out.Settled = append(r.out.Settled, n.Id)
	}
}

// tag is the effect of a task opening, and untag that of any node ending.
func (r *run) tag(n *node) {
	if r.out != nil && len(n.Action.Tags) > 0 {
		r.out.Tagged = append(r.out.Tagged, r.task(n))
	}
}

func (r *run) untag(n *node) {
	if r.out != nil && n.Attempt > 0 && len(n.Action.Tags) > 0 {
		r.out.Untagged = append(r.out.Untagged, n.Id)
	}
}

func (r *run) result(cmd *wire.Command, answer *wire.Answer) {
	result := cmd.GetResult()
	n := r.reported(cmd, result.Task, result.Attempt)
	if n == nil {
		answer.Stale = true
		return
	}
	if answer.Refusal = wire.CheckProgress(result.Progress); answer.Refusal != nil {
		return
	}
	if n.decision() || result.Decision != nil {
		cmd = r.screenDecision(n, cmd)
		result = cmd.GetResult()
	}
	r.receive(n, cmd)
	if result.Failure == nil {
		r.ended(n)
	} else {
		r.attemptFailed(n, result.Failure, result.Final, result.RetryAfter)
	}
}

func (r *run) applyResult(n *node, result *wire.Result) {
	n.noteProgress(result.Progress)
	r.applyOutcome(n, result.Failure == nil, result.Output)
	if result.Decision != nil && result.Failure == nil {
		r.applyDecided(n, result.Decision)
	}
}

func (n *node) noteProgress(progress []byte) {
	if len(progress) > 0 {
		n.Progress = progress
	}
}

func (r *run) attemptFailed(n *node, failure *wire.Failure, final bool, retryAfter int64) {
	if !n.stopping() {
		r.out.Failed = append(r.out.Failed, n.Action.Service)
	}
	switch {
	case n.stopping():
		r.closeNode(n, &wire.Closed{Status: wire.Node_CANCELLED, Failure: failure})
	case final || n.Attempt >= n.Action.MaxAttempts:
		r.closeNode(n, failed(failure))
	default:
		if retryAfter <= 0 {
			retryAfter = r.backoff(n)
		}
		delayed := &wire.Delayed{Until: max(r.now+min(retryAfter, longest), 1), Failure: failure, Attempt: n.Attempt}
		r.emit(n, &wire.Event{Kind: &wire.Event_Delayed{Delayed: delayed}})
	}
}

// backoff doubles with each attempt. Jitter takes up to a fifth off it.
func (r *run) backoff(n *node) int64 {
	delay := n.Action.Backoff
	for attempt := uint32(1); attempt < n.Attempt && 0 < delay && delay < n.Action.MaxBackoff; attempt++ {
		delay *= 2
	}
	delay = min(delay, n.Action.MaxBackoff)
	var seed [24]byte
	binary.LittleEndian.PutUint64(seed[0:], r.uid)
	binary.LittleEndian.PutUint64(seed[8:], n.Id)
	binary.LittleEndian.PutUint64(seed[16:], uint64(n.Attempt))
	return delay - int64(xxhash.Sum64(seed[:])%uint64(delay/5+1))
}

func (r *run) applyDelayed(n *node, delayed *wire.Delayed) {
	r.settle(n)
	n.ReadyAt, n.LastFailure, n.Hold, n.Released = delayed.Until, delayed.Failure, nil, nil
	r.changed(n)
}

// unheld reports whether no executor has leased the attempt. Reprieve may have, in nobody's name.
func (n *node) unheld() bool { return n.Hold.GetHolder() == 0 }

// available reports whether a holder has the attempt, or may take it.
func (n *node) available(holder uint64) bool {
	return n != nil && (n.unheld() || n.Hold.Holder == holder) && !slices.Contains(n.Released, holder)
}

func (r *run) lease(cmd *wire.Command, answer *wire.Answer) {
	lease := cmd.GetLease()
	n := r.reported(cmd, lease.Task, lease.Attempt)
	if !n.available(lease.Holder) {
		answer.Stale = true
		return
	}
	if answer.Refusal = wire.CheckProgress(lease.Progress); answer.Refusal != nil {
		return
	}
	if len(lease.Progress) > 0 && bytes.Equal(lease.Progress, n.Progress) {
		// History gets each progress once, however many renewals repeat it.
		cmd = &wire.Command{RequestId: cmd.RequestId, Kind: &wire.Command_Lease{Lease: &wire.Lease{
			Task: lease.Task, Attempt: lease.Attempt, Holder: lease.Holder, Duration: lease.Duration, Elapsed: lease.Elapsed, Delegate: lease.Delegate,
		}}}
	}
	unstarted := n.unheld() && lease.Elapsed <= 0 && !lease.Delegate
	r.receive(n, cmd)
	if n.stopping() && unstarted {
		answer.Stale, answer.Cancelled = true, true
		r.closeStopped(n)
		return
	}
	answer.LeaseExpiresAt, answer.Cancelled = n.Hold.ExpiresAt, n.stopping()
}

func (r *run) applyLease(n *node, lease *wire.Lease) {
	r.settle(n)
	if n.unheld() {
		n.Hold = &wire.Hold{Holder: lease.Holder, StartedAt: r.Now - min(max(lease.Elapsed, 0), r.Now)}
	}
	n.noteProgress(lease.Progress)
	n.Hold.Delegated = n.Hold.Delegated || lease.Delegate
	n.Hold.ExpiresAt = max(n.Hold.ExpiresAt, r.Now+min(max(lease.Duration, 1), longest))
	if n.Hold.Delegated {
		n.Hold.ExpiresAt = 0
	}
	r.changed(n)
}

func (r *run) release(cmd *wire.Command, answer *wire.Answer) {
	release := cmd.GetRelease()
	n := r.reported(cmd, release.Task, release.Attempt)
	if release.Holder == 0 || !n.available(release.Holder) || n.Hold.GetDelegated() {
		answer.Stale = true
		return
	}
	r.receive(n, cmd)
	if n.stopping() {
		r.closeStopped(n)
	}
}

func (r *run) applyRelease(n *node, release *wire.Release) {
	r.settle(n)
	n.Hold = nil
	n.Released = append(n.Released[max(len(n.Released)+1-keptReleases, 0):], release.Holder)
	if !n.stopping() {
		r.dispatch(n)
	}
	r.changed(n)
}

func (r *run) taskDeadline(n *node) int64 {
	switch delegated := n.Hold.GetDelegated(); {
	case delegated && !n.stopping():
		return n.timeoutAt()
	case delegated && n.Guarded:
		return sooner(n.StoppedAt+delegateGrace.Microseconds(), n.timeoutAt())
	case delegated:
		return sooner(n.StoppedAt+leaseGrace.Microseconds(), n.timeoutAt())
	case n.Hold != nil:
		return sooner(n.Hold.ExpiresAt, n.timeoutAt())
	case n.ReadyAt != 0 && !r.Paused && !n.stopping():
		return n.ReadyAt
	case n.queued() && n.stopping() && n.Guarded:
		return n.StoppedAt + guardGrace.Microseconds()
	case n.queued() && n.stopping():
		return n.StoppedAt + leaseGrace.Microseconds()
	}
	return 0
}

func (r *run) expireTask(n *node) {
	switch {
	case n.Hold != nil && n.due.at == n.timeoutAt():
		r.attemptFailed(n, n.timeout(), false, 0)
	case n.Hold != nil && !n.Hold.Delegated:
		r.attemptFailed(n, failuref(wire.TypeLeaseExpired, "the executor of %s stopped renewing its lease", subject(n.Step)), false, 0)
	case n.stopping():
		r.closeStopped(n)
	default:
		r.emit(n, &wire.Event{Kind: &wire.Event_Readied{Readied: &wire.Readied{Attempt: n.Attempt + 1}}})
	}
}
