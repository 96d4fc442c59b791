// Package sim tests Millrace's promises by deterministic simulation. The real engine, partition,
// loop and roster run in several workers, over a PostgreSQL, a NATS, a network and clocks that exist
// only in memory. Clients and executors are scripts that speak the wire protocol and keep a ledger.
//
// One seed picks the cluster, the workload and the faults, and gives the same run every time. Safety
// is checked at each commit and each answer. Then the faults heal, and everything must finish and replay.
package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

// A Report is how one seed went.
type Report struct {
	// Digest is a hash of all that was stored and sent, and when.
	Digest uint64
	// Counts has how often each fault and each other notable thing happened.
	Counts map[string]int
}

// Run simulates one seed, and returns the first violation, if any. It describes the run to a trace that is not nil.
func Run(seed uint64, trace io.Writer) (Report, error) { return newWorld(seed, trace).run() }

// A world is one simulation.
type world struct {
	scheduler
	random *rand.Rand
	seed   uint64
	shape
	weather weather
	seams   seams

	db *database
	// storage is db, as workers reach it.
	storage storage
	broker  *broker
	// backup is an older copy of the broker's streams.
	backup streams
	// Until these times, nobody reaches PostgreSQL or NATS.
	storeDownUntil, busDownUntil time.Duration

	// nodes are the workers that live.
	nodes     []*node
	executors []*executor
	// senders include the clients.
	senders, clients []*sender
	processes        int
	ledger           *ledger
	// telling counts the stories that have not ended.
	telling int

	trace  io.Writer
	digest *xxhash.Digest
	counts map[string]int
}

// seams are where a test can put a defect between the workers and their world.
type seams struct {
	connection func(*node, partition.Store) partition.Store
	delivery   func(*bus.Message)
}

// A shape is the settings of a cluster.
type shape struct {
	settings partition.Config
	workers  int
	// latency is the typical time of one hop.
	latency time.Duration
	// retention is zero if finished runs are kept.
	retention time.Duration
	// Stories begin until lastStory, and faults happen for the duration.
	lastStory, duration time.Duration
}

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), seed: seed, trace: trace, digest: xxhash.New(), counts: map[string]int{}}
	w.shape = shape{
		settings: partition.Config{
			Routing:     wire.Routing{Slots: pick(w, 1, 2, 4, 7, 16), ByTenant: w.chance(0.25)},
			MaxMessages: pick(w, 1, 2, 5, 20, 1000),
			MaxBytes:    pick(w, 200, 4<<20, 4<<20),
			MaxWait:     pick(w, 0, 0, 5*time.Millisecond, 100*time.Millisecond),
			MaxLag:      pick(w, 50*time.Millisecond, 2*time.Second, 10*time.Second),
			CacheBytes:  pick(w, 1, 16<<10, 48<<20),
			NewFence:    w.random.Int64,
		},
		workers:   1 + w.random.IntN(4),
		latency:   pick(w, 200*time.Microsecond, 2*time.Millisecond, 10*time.Millisecond),
		retention: pick(w, 0, 0, time.Second),
		lastStory: pick(w, 3*time.Second, 10*time.Second, 20*time.Second),
	}
	w.weather, w.duration = w.pickWeather(), w.lastStory
	// The broker counts messages, of which few have over 256 bytes.
	w.settings.StreamBytes = 256 * int64(w.weather.taskCapacity)
	if w.weather.blackout {
		w.duration = 20 * time.Minute
	}
	w.db = newDatabase(w.settings.Routing.Slots, w.clock)
	w.db.loadBudget = pick(w, 1, 2000, loadBudget)
	w.storage = w.db
	w.broker = &broker{now: w.clock, taskCapacity: w.weather.taskCapacity}
	w.ledger = newLedger(w)
	return w
}

func (w *world) run() (Report, error) {
	defer w.close()
	w.tracef("%+v\n%+v", w.shape, w.weather)
	for name, workflow := range workflows() {
		if _, _, err := w.storage.PutWorkflow(context.Background(), name, workflow.source, ""); err != nil {
			w.failf("store the workflow %s: %w", name, err)
		}
	}
	w.resize(w.workers)
	w.startExecutor()
	w.startExecutor()
	w.planStories()
	w.planFaults()
	if w.ledger.calm {
		w.spawn(w.newProcess("watcher"), w.watchHandovers)
	}
	w.runFor(w.duration)

	patience := w.heal()
	if !w.runUntil(w.now+patience, func() bool { return w.telling == 0 }) {
		w.failf("promise 3: %d clients still wait, %v after the last fault: %v", w.telling, patience, w.unsettled())
	}
	for deadline := w.now + patience; w.failure == nil && w.unsettled() != nil; w.runFor(time.Second) {
		if w.now > deadline {
			w.failf("promise 3: the engine does not come to rest: %v", w.unsettled())
		}
	}
	if w.failure == nil {
		w.audit()
	}

	report := Report{Digest: w.digest.Sum64(), Counts: w.counts}
	if w.failure != nil {
		return report, fmt.Errorf("seed %d: %w", w.seed, w.failure)
	}
	return report, nil
}

// clock is the true time, which PostgreSQL and NATS keep.
func (w *world) clock() time.Time { return epoch.Add(w.now) }

func (w *world) newProcess(kind string) *process {
	w.processes++
	return &process{name: fmt.Sprint(kind, w.processes)}
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%12.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// note counts something that a good set of seeds should make happen.
func (w *world) note(what, subject string) {
	w.counts[what]++
	w.tracef("%s %s", what, subject)
}

// witness adds to the digest.
func (w *world) witness(data []byte) {
	_, _ = w.digest.Write(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(w.now)))
	_, _ = w.digest.Write(data)
}

func (w *world) chance(p float64) bool { return p > 0 && w.random.Float64() < p }

// upTo is a duration from zero to the limit.
func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }
