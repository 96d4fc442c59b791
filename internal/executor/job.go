package executor

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/sender"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// leaseAfter is well within bus.AckWait, and long enough to spare most tasks a lease.
	leaseAfter    = 2 * time.Second
	leaseDuration = 15 * time.Second
	// renewInterval is also how soon a handler hears that its run was cancelled.
	renewInterval = 2 * time.Second
)

// A message is a delivery whose tasks are in hand.
type message struct {
	delivery *bus.Delivery
	// unsecured counts the tasks that would be lost without the message.
	unsecured int
	// doubtful is set if its tasks may be over, or with someone else.
	doubtful bool
	// touched is set once it can no longer go back whole, and returned once it has.
	touched, returned bool
	// From staleAt on it is doubtful for its age. keptAt is when its bus.AckWait last began.
	staleAt, keptAt time.Time
}

func (m *message) doubtfulAt(now time.Time) bool { return m.doubtful || now.After(m.staleAt) }

// keep stops a message whose tasks wait here by design from going to another executor.
func (m *message) keep(now time.Time) {
	if now.Sub(m.keptAt) >= keepInterval {
		m.keptAt = now
		m.delivery.Keep()
	}
}

// A job is one attempt of a task, from its delivery to the confirmation of what became of it.
type job struct {
	task    *wire.Task
	message *message
	next    *job
	// since is when the job began to wait, or to run.
	since time.Time
	// These are set once it runs.
	attempt      Attempt
	cancel       context.CancelCauseFunc
	stopDeadline context.CancelFunc
	// permit is zero for a job that needed none.
	permit uint64
	// progress is the handler's last, and progressed is set until a lease has carried it.
	progress   []byte
	progressed bool

	// holder is set once a lease or a token has been asked for. leasing lasts from leasedAt to the answer.
	holder   uint64
	leasedAt time.Time
	leasing  bool
	// secured is set once the engine knows enough of the job, and closed once there is no more to tell.
	secured, closed bool
}

func (j *job) timedOut(now time.Time) bool {
	return j.task.Timeout > 0 && now.Sub(j.since) >= timeout(j.task)
}

func (j *job) secure() {
	if j.secured {
		return
	}
	j.secured = true
	if j.message.unsecured--; j.message.unsecured == 0 {
		j.message.delivery.Ack()
	}
}

// send sends a command about a job. If the engine takes it, the job is secured. If not, the message
// stays unacknowledged and comes again. then, if set, is called with mu held.
func (s *service) send(j *job, command *wire.Command, bytes int, then func(sender.Reply)) {
	j.task.Address(command).Pack = uint32(s.pack())
	j.message.touched = true
	s.unconfirmed++
	s.unconfirmedBytes += bytes
	s.sender.Go(s.sending, command, func(reply sender.Reply) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unconfirmed--
		s.unconfirmedBytes -= bytes
		if wire.RefusalCode(reply.Err) == wire.Refusal_NOT_FOUND {
			reply = sender.Reply{Answer: &wire.Answer{Stale: true}}
		}
		if reply.Err == nil {
			j.secure()
		} else if s.sending.Err() == nil {
			s.log.Error(reply.Err, "The engine did not take a report on a task", "task", j.task.Name, "run", j.task.RunId)
		}
		if then != nil {
			then(reply)
		}
		s.changed.Signal()
	})
}

// report sends a job's result, unless it has one.
func (s *service) report(j *job, outcome Outcome) {
	if j.closed {
		return
	}
	j.closed = true
	if outcome.Delegated {
		lease := j.nextLease(max(time.Since(j.since), time.Microsecond))
		lease.Delegate = true
		s.send(j, &wire.Command{Kind: &wire.Command_Lease{Lease: lease}}, len(lease.Progress), nil)
		return
	}
	result := outcome.Result(j.task.Id, j.task.Attempt)
	if result.Failure != nil {
		result.Progress = j.progress
	}
	bytes := len(result.Output) + len(result.Failure.GetDetails())
	s.send(j, &wire.Command{Kind: &wire.Command_Result{Result: result}}, bytes, func(reply sender.Reply) {
		if code := wire.RefusalCode(reply.Err); code == wire.Refusal_TOO_LARGE || code == wire.Refusal_INVALID {
			failure := FailFinally(wire.TypeInvalidOutput, "the result of %s.%s was refused: %v", s.name, j.task.Name, reply.Err)
			s.send(j, &wire.Command{Kind: &wire.Command_Result{Result: failure.Result(j.task.Id, j.task.Attempt)}}, 0, nil)
		}
	})
}

// handBack gives up an unstarted job. A Nak costs no commit, but puts the message back as it is, at the
// head of the queue. That suits handBackAll. At other times it would come straight back here.
func (s *service) handBack(j *job) {
	switch m := j.message; {
	case m.returned:
	case s.returning && !m.touched:
		m.returned = true
		m.delivery.Nak()
	default:
		s.release(j)
	}
}

func (s *service) release(j *job) {
	release := &wire.Release{Task: j.task.Id, Attempt: j.task.Attempt, Holder: j.holder, Dispatch: j.task.Dispatch}
	s.send(j, &wire.Command{Kind: &wire.Command_Release{Release: release}}, 0, nil)
}

// A verdict is the answer to a lease.
type verdict int

const (
	granted verdict = iota
	// unwanted: the attempt is ours, but should stop and report.
	unwanted
	// stale: the attempt is over, or is another holder's.
	stale
	// unknown: the engine did not take the command.
	unknown
)

func (j *job) ensureHolder() uint64 {
	if j.holder == 0 {
		j.holder = rand.Uint64() | 1
	}
	return j.holder
}

func (j *job) nextLease(elapsed time.Duration) *wire.Lease {
	lease := &wire.Lease{
		Task: j.task.Id, Attempt: j.task.Attempt, Holder: j.ensureHolder(),
		Duration: leaseDuration.Microseconds(), Elapsed: elapsed.Microseconds(),
	}
	if j.progressed {
		lease.Progress, j.progressed = j.progress, false
	}
	return lease
}

// lease takes or renews the lease of a job that has run for elapsed.
func (s *service) lease(j *job, elapsed time.Duration, then func(verdict)) {
	j.leasing, j.leasedAt = true, time.Now()
	lease := j.nextLease(elapsed)
	s.send(j, &wire.Command{Kind: &wire.Command_Lease{Lease: lease}}, len(lease.Progress), func(reply sender.Reply) {
		j.leasing = false
		switch {
		case reply.Err != nil:
			then(unknown)
		case reply.Answer.Stale:
			then(stale)
		case reply.Answer.Cancelled:
			then(unwanted)
		default:
			then(granted)
		}
	})
}

// supervise keeps a running job leased, and reports its timeout even if the handler ignores it.
func (s *service) supervise(j *job, now time.Time) {
	switch elapsed := now.Sub(j.since); {
	case j.timedOut(now):
		s.report(j, timedOut(j.task))
	case !j.closed && !j.leasing && elapsed >= leaseAfter && now.Sub(j.leasedAt) >= renewInterval:
		s.lease(j, elapsed, func(verdict verdict) {
			if verdict == stale || verdict == unwanted {
				j.cancel(ErrCancelled)
			}
			// A result names no holder, so a late one could end the attempt that another is running.
			j.closed = j.closed || verdict == stale
		})
	}
}
