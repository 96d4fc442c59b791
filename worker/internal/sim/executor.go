package sim

import (
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

const keepInterval = 3 * time.Second

var services = []string{"shop", "mail", wire.DecisionService(code.Name)}

// An executor runs tasks, each of which gives back its input. It acknowledges a message once every
// task in it has a confirmed result, lease or release.
type executor struct {
	*sender
	puller *thread
	pack   uint32
}

func (w *world) startExecutor() {
	x := &executor{sender: w.newSender("executor"), pack: pick[uint32](w, 1, 3, 100)}
	w.executors = append(w.executors, x)
	x.puller = w.spawn(x.process, func() {
		for {
			var message queued
			pulled := func() (ok bool) {
				for i := 0; i < len(services) && !ok && w.now >= w.busDownUntil; i++ {
					message, ok = w.broker.pull(services[i])
				}
				return ok
			}
			if w.await(time.Second, pulled) {
				x.take(message)
				w.sleep(w.hop())
			}
		}
	})
}

// kill ends the process. Another takes its place.
func (x *executor) kill() {
	x.dead = true
	x.senders = slices.DeleteFunc(x.senders, func(s *sender) bool { return s == x.sender })
	x.executors = slices.DeleteFunc(x.executors, func(other *executor) bool { return other == x })
	x.startExecutor()
}

func (x *executor) take(message queued) {
	var tasks wire.Tasks
	if err := wire.Unmarshal(message.data, &tasks); err != nil {
		x.failf("%s cannot read its tasks: %w", x.name, err)
	}
	open := len(tasks.Tasks)
	var keep func()
	keep = func() {
		if open == 0 || x.dead {
			return
		}
		if x.now >= x.frozenUntil {
			x.transmit(func() { x.broker.keep(message) })
		}
		x.after(keepInterval, keep)
	}
	x.after(keepInterval, keep)
	for _, task := range tasks.Tasks {
		x.spawn(x.process, func() {
			x.attempt(task, func() {
				if open--; open == 0 {
					x.transmit(func() { x.broker.acknowledge(message) })
				}
			})
		})
	}
}

// attempt runs a task, at times under a lease. It calls safe once the task needs its message no more.
func (x *executor) attempt(task *wire.Task, safe func()) {
	if !x.chance(0.15) {
		x.finish(task, 0)
		safe()
		return
	}
	holder := 1 + x.random.Uint64N(1<<62)
	leased := x.lease(task, holder)
	if safe(); leased {
		x.note("task leased", task.RunId)
		x.finish(task, holder)
	}
}

func (x *executor) lease(task *wire.Task, holder uint64) bool {
	lease := &wire.Lease{Task: task.Id, Attempt: task.Attempt, Holder: holder, Duration: (4 * time.Second).Microseconds()}
	return !x.call(task.Address(&wire.Command{Kind: &wire.Command_Lease{Lease: lease}})).Stale
}

// finish runs an attempt and reports its result, or hands it back.
func (x *executor) finish(task *wire.Task, holder uint64) {
	command := task.Address(&wire.Command{Pack: x.pack})
	if x.chance(0.05) {
		x.note("task handed back", task.RunId)
		x.ledger.handedBack[attemptOf(task)] = true
		command.Kind = &wire.Command_Release{Release: &wire.Release{Task: task.Id, Attempt: task.Attempt, Holder: holder, Dispatch: task.Dispatch}}
		x.call(command)
		return
	}
	command.Kind = &wire.Command_Result{Result: x.execute(task)}
	for x.sleep(x.upTo(20 * time.Millisecond)); holder != 0 && x.chance(0.5); {
		if x.sleep(time.Second); !x.lease(task, holder) {
			return
		}
	}
	x.call(command)
}

func (x *executor) execute(task *wire.Task) *wire.Result {
	if task.Service == wire.DecisionService(code.Name) {
		return x.decide(task)
	}
	x.ledger.executed(task)
	result := &wire.Result{Task: task.Id, Attempt: task.Attempt}
	switch {
	case task.Name == "broken" && !x.ledger.restored && !x.ledger.byUID[task.Uid].has(isRetry):
		result.Failure, result.Final = &wire.Failure{Type: "Broken"}, true
	case x.chance(0.15):
		x.note("attempt failed", task.RunId)
		result.Failure = &wire.Failure{Type: "Flaky"}
	default:
		result.Output = task.Input
	}
	return result
}

func isRetry(c *wire.Command) bool { return c.GetControl().GetAction() == wire.Control_RETRY }
