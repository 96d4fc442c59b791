package sim

import (
	"context"
	"flag"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

const defaultSeeds = 400

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to simulate")
	seedCount = flag.Uint64("seeds", defaultSeeds, "how many seeds to simulate")
	twinSeeds = flag.Uint64("twin-seeds", 6, "how many seeds to check against PostgreSQL")
	tracing   = flag.Bool("trace-sim", false, "print all that happens")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The heap is tiny, and the default would spend a third of the time on it.
	testenv.Main(m)
}

func TestPromises(t *testing.T) {
	var trace io.Writer
	if *tracing {
		trace = os.Stdout
	}
	var (
		next   atomic.Uint64
		mu     sync.Mutex
		counts = map[string]int{}
		all    sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		all.Go(func() {
			for i := next.Add(1) - 1; i < *seedCount; i = next.Add(1) - 1 {
				report, err := Run(*firstSeed+i, trace)
				if err != nil {
					t.Errorf("%v\n\tgo test ./worker/internal/sim -run Promises -seed %d -seeds 1 -trace-sim", err, *firstSeed+i)
				}
				mu.Lock()
				for what, count := range report.Counts {
					counts[what] += count
				}
				mu.Unlock()
			}
		})
	}
	all.Wait()
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d %s", counts[what], what)
	}
	if *seedCount >= defaultSeeds {
		for _, what := range expectedCounts() {
			assert.Positive(t, counts[what], "no seed had this: %s", what)
		}
	}
}

// expectedCounts keeps the simulation from passing because it has stopped reaching something.
func expectedCounts() []string {
	expected := []string{
		"message lost", "message duplicated", "message delayed", "outcome unknown", "worker crashed in a step", "worker froze in a step",
		"worker fenced off", "worker left", "worker died over a run", "commit rejected", "run set aside", "run removed before it was read",
		"task leased", "task handed back", "task dispatched again", "attempt failed", "step compensated", "schedule fired",
		"machine of the engine set aside",
		"snapshot", "blackout", "command expired", "PostgreSQL restored", "command redirected", "start refused for overload",
		"start given up for overload",
	}
	for _, blow := range blows {
		expected = append(expected, blow.name)
	}
	for _, story := range stories {
		expected = append(expected, "story "+story.name)
	}
	return expected
}

func TestASeedReproducesExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := range uint64(20) {
		var first, second strings.Builder
		report, _ := Run(seed, &first)
		_, _ = Run(seed, &second)
		untraced, _ := Run(seed, nil)
		require.Equal(t, first.String(), second.String(), "seed %d", seed)
		require.Equal(t, report, untraced, "seed %d", seed)
		digests[report.Digest] = true
	}
	require.Len(t, digests, 20)
}

func TestSettingAClockLeavesItsMonotonicReadingAlone(t *testing.T) {
	before, after := reading(time.Second, 0), reading(3*time.Second, -time.Hour)
	require.Equal(t, 2*time.Second, after.Sub(before))
	require.Equal(t, epoch.Add(3*time.Second-time.Hour).UnixNano(), after.UnixNano())
}

// stalled is a connection on which every commit times out.
type stalled struct {
	partition.Store
	node *node
}

func (s stalled) Commit(context.Context, *store.Commit) error {
	s.node.sleep(15 * time.Second)
	return context.DeadlineExceeded
}

func TestPeersAdoptTheSlotsOfAWorkerThatCannotCommit(t *testing.T) {
	for seed := range uint64(5) {
		w := newWorld(seed, nil)
		w.workers, w.settings.Routing.Slots, w.weather, w.ledger.calm = 2, 4, weather{}, false
		w.db, w.broker.taskCapacity = newDatabase(4, w.clock), roomyTaskStream
		w.storage = w.db
		w.seams.connection = func(n *node, s partition.Store) partition.Store {
			if n.name == "worker1" {
				return stalled{s, n}
			}
			return s
		}
		_, err := w.run()
		require.NoError(t, err)
	}
}
