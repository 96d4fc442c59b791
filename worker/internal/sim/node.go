package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr/funcr"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/loop"
	"github.com/millrace-dev/millrace/worker/internal/partition"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

// retryDelay is a worker's pause after a failure.
const retryDelay = 250 * time.Millisecond

// A node is a worker's process: the host of a real loop. Around that it does what package worker
// does with goroutines: it starts the loop again after a failure, beats, and keeps house.
type node struct {
	*world
	*process
	skew                       time.Duration
	storeCutUntil, busCutUntil time.Duration
	disconnects                int

	stopping    context.Context
	stop        context.CancelFunc
	main, heart *thread
	// problem is why the loop cannot run.
	problem error
	slots   []int
	// rosterChanged asks for a heartbeat at once.
	rosterChanged bool
	left          bool

	// These wait for the loop.
	assignment *roster.Assignment
	nudges     [][]uint32
	committed  *loop.Event
	reader     *reader
}

func (w *world) startNode() {
	n := &node{world: w, process: w.newProcess("worker"), problem: errors.New("starting")}
	n.stopping, n.stop = context.WithCancel(context.Background())
	n.setClock()
	w.nodes = append(w.nodes, n)
	n.main = w.spawn(n.process, n.serve)
}

func (n *node) newPartition() *partition.Partition {
	config := n.settings
	config.Worker = n.name
	if n.trace != nil {
		config.Log = funcr.New(func(_, text string) { n.tracef("%s logs %s", n.name, text) }, funcr.Options{})
	}
	var connected partition.Store = connection{n}
	if n.seams.connection != nil {
		connected = n.seams.connection(n, connected)
	}
	return partition.New(config, connected, connection{n})
}

func (n *node) serve() {
	n.prepare()
	n.setProblem(nil)
	beating := true
	n.heart = n.spawn(n.process, func() { n.beat(); beating = false; n.main.wake() })
	n.spawn(n.process, n.keepHouse)

	for l := loop.New(n.newPartition(), n); ; n.askForHeartbeat() {
		err := l.Run(n.stopping)
		if n.slots = nil; n.leaving() {
			break
		}
		n.ledger.failed(n, err)
		n.setProblem(err)
		n.sleep(retryDelay)
		n.prepare()
		n.assignment = nil
	}

	n.problem, n.left = errors.New("leaving"), true
	n.heart.wake()
	n.await(forever, func() bool { return !beating })
	if n.query(func() error { return n.storage.Leave(context.Background(), n.name) }) == nil {
		connection{n}.Nudge(nil)
	}
	n.note("worker left", n.name)
	n.exit()
}

func (n *node) prepare() {
	for !n.leaving() {
		err := n.query(func() error { return nil })
		if err == nil {
			err = n.request(func() error { n.broker.ensureStreams(); return nil })
		}
		if err == nil {
			return
		}
		n.setProblem(err)
		n.sleep(retryDelay)
	}
}

func (n *node) setProblem(err error) {
	if err == nil && n.problem != nil {
		n.askForHeartbeat()
	}
	n.problem = err
}

func (n *node) askForHeartbeat() {
	if n.rosterChanged = true; n.heart != nil {
		n.heart.wake()
	}
}

func (n *node) beat() {
	observer, announced := roster.NewObserver(n.name), false
	for beat := int64(1); !n.left; beat++ {
		me := store.Member{ID: n.name, Beat: beat, Serving: n.problem == nil && n.connected(), Report: []byte{}}
		if seen, err := ask(n, n.storage.Heartbeat, me); err != nil {
			observer.Miss(n.Now())
		} else {
			n.assignment = new(observer.Observe(n.Now(), seen, me.Serving))
			n.main.wake()
			if me.Serving && !announced {
				connection{n}.Nudge(nil)
			}
			announced = me.Serving
		}
		n.await(roster.Interval, func() bool { return n.rosterChanged || n.left })
		n.rosterChanged = false
	}
}

// keepHouse trims the command stream and removes expired runs. What fails is left for the next time.
func (n *node) keepHouse() {
	for {
		if n.sleep(time.Second); !slices.Contains(n.slots, 0) {
			continue
		}
		var positions []wire.Position
		if n.query(func() (err error) { positions, err = n.storage.Positions(context.Background()); return err }) == nil {
			_ = n.request(func() error { n.broker.trim(positions); return nil })
		}
		if now := n.clock().UnixMicro(); n.retention != 0 {
			_ = n.query(func() error { return n.expire(now) })
		}
	}
}

func (w *world) expire(now int64) error {
	var expiries []store.Expiry
	for _, r := range w.db.runs {
		kept := w.retention
		if r.Status == wire.Status_REMOVED {
			kept = 2 * wire.CommandLifetime
		}
		expiry := store.Expiry{Workflow: r.Workflow, Status: r.Status, Before: now - kept.Microseconds()}
		if r.FinishedAt != 0 && r.FinishedAt < expiry.Before && !slices.Contains(expiries, expiry) {
			expiries = append(expiries, expiry)
		}
	}
	for _, expiry := range expiries {
		if _, err := w.storage.Expire(context.Background(), expiry, 0, now); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) leaving() bool { return n.stopping.Err() != nil }

func (n *node) terminate() {
	n.stop()
	n.main.wake()
}

func (n *node) exit() {
	n.dead = true
	n.nodes = slices.DeleteFunc(n.nodes, func(other *node) bool { return other == n })
}

// kill ends the process, which is replaced after a while.
func (n *node) kill() {
	n.tracef("%s dies", n.name)
	n.exit()
	n.after(n.upTo(3*time.Second), func() { n.resize(n.workers) })
}

func (n *node) freeze() {
	n.frozenUntil = n.now + n.upTo(pick(n.world, 100*time.Millisecond, 8*time.Second, 8*time.Second))
	n.tracef("%s is frozen until %v", n.name, n.frozenUntil)
}

func (n *node) setClock() {
	n.skew = n.upTo(2*n.weather.skew) - n.weather.skew
	n.tracef("%s has a clock %v ahead", n.name, n.skew)
}

func (n *node) Now() time.Time { return reading(n.now, n.skew) }

func (n *node) Within(ctx context.Context, step func(context.Context) error) error { return step(ctx) }

// Stepping takes time, so that a loop that spins is not the only thing that runs.
func (n *node) Stepping() { n.sleep(n.latency / 20) }

func (n *node) Serving(slots []int, problem error) {
	if !slices.Equal(slots, n.slots) {
		n.tracef("%s serves %v", n.name, slots)
	}
	n.slots = slots
	n.setProblem(problem)
}

func (n *node) Commit(ctx context.Context, batch *partition.Batch) {
	n.spawn(n.process, func() {
		n.committed = &loop.Event{Committed: true, Err: batch.Commit(ctx)}
		n.counts["task dispatched again"] += batch.Requeued
		n.main.wake()
	})
}

func (n *node) Committed() error {
	n.await(forever, func() bool { return n.committed != nil })
	return take(&n.committed).Err
}

func (n *node) Take() []bus.Message { return take(&n.reader.messages) }

func (n *node) StopReading() { n.reader = nil }

// Wait picks at random among what is ready, as a select does.
func (n *node) Wait(ctx context.Context, interest loop.Interest) loop.Event {
	timeout := forever
	if !interest.Deadline.IsZero() {
		timeout = interest.Deadline.Sub(n.Now())
	}
	ready := func() [5]bool {
		woken := ctx.Err() != nil || interest.Messages && len(n.reader.messages) > 0
		return [...]bool{n.committed != nil, n.assignment != nil, len(n.nudges) > 0, n.reader != nil && n.reader.broken != nil, woken}
	}
	if !n.await(timeout, func() bool { return ready() != [5]bool{} }) {
		return loop.Event{}
	}
	cases, choice := ready(), n.random.IntN(5)
	for !cases[choice] {
		choice = n.random.IntN(5)
	}
	switch choice {
	case 0:
		return *take(&n.committed)
	case 1:
		return loop.Event{Assignment: take(&n.assignment)}
	case 2:
		nudged := n.nudges[0]
		n.nudges = n.nudges[1:]
		return loop.Event{Nudged: nudged}
	case 3:
		return loop.Event{Err: n.reader.broken}
	}
	return loop.Event{}
}

// take empties a variable, and returns what it held.
func take[T any](from *T) (held T) {
	held, *from = *from, held
	return held
}
