package engine

import (
	"maps"
	"slices"

	"github.com/millrace-dev/millrace/internal/wire"
)

// Will is what a run owes to others if it is terminated while its history cannot be read. It
// changes only with a start or a retry.
func Will(m Machine) (commands []*wire.Command) {
	r, ok := m.(*run)
	if !ok {
		return nil
	}
	if r.Parent != nil && !r.Parent.Detached {
		failure := failuref(wire.TypeTerminated, "the run %q was terminated while it was set aside", r.id)
		commands = append(commands, report(r.Parent, &wire.Outcome{Status: wire.Status_TERMINATED, Failure: failure}))
	}
	if r.Claim != nil {
		commands = append(commands, free(r.Claim.Key, r.uid))
	}
	return commands
}

// QueuedTasks returns the attempts that wait for an executor.
func QueuedTasks(m Machine) (tasks []*wire.Task) {
	if r, ok := m.(*run); ok {
		for _, n := range slices.SortedFunc(maps.Values(r.nodes), byNumber) {
			if task := r.Queued(n.Id, n.Attempt); task != nil {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

// Reprieve renews, until a later time, the leases that have run out by env.Now on attempts that began
// before the engine resumed: their executors may have had nobody to renew them with. It leases
// the attempts that a stopping run would give up uncompensated, whose executors were just as unheard.
//
// The renewals are dated at the run's last event, when no deadline had passed. Otherwise the first
// would let the other leases expire.
func Reprieve(m Machine, env Env, resumedAt, until int64, out *Output) {
	r, ok := m.(*run)
	if !ok {
		return
	}
	var lapsed []*node
	for _, n := range r.deadlines.due(env.Now) {
		since, end := n.Hold.GetStartedAt(), n.Hold.GetExpiresAt()
		if n.queued() && n.stopping() && n.Guarded {
			since, end = n.StoppedAt, r.taskDeadline(n)
		}
		if n.attempting() && since < resumedAt && 0 < end && end <= env.Now {
			lapsed = append(lapsed, n)
		}
	}
	slices.SortFunc(lapsed, byNumber)
	env.Now = r.Now
	for _, n := range lapsed {
		lease := &wire.Lease{Task: n.Id, Attempt: n.Attempt, Holder: n.Hold.GetHolder(), Duration: until - r.Now}
		if n.unheld() {
			lease.Elapsed = 1 // It may have started.
		}
		r.Handle(&wire.Command{Kind: &wire.Command_Lease{Lease: lease}}, &env, out, &wire.Answer{})
	}
}
