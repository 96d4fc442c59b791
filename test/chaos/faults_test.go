package chaos

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
)

// A fault's strike breaks something, and returns what an operator or Kubernetes would do about it.
type fault struct {
	name   string
	strike func(*world) (heal func())
}

var processFaults = []fault{
	{"worker killed", end(aWorker, syscall.SIGKILL)},
	{"worker frozen", freeze(aWorker)},
	{"worker scaled away", end(aWorker, syscall.SIGTERM)},
	{"gateway killed", end(theGateway, syscall.SIGKILL)},
	{"gateway frozen", freeze(theGateway)},
	{"executor killed", end(anExecutor, syscall.SIGKILL)},
	{"executor frozen", freeze(anExecutor)},
	{"connections dropped", disturb((*relay.Relay).Drop)},
	{"connections stalled", disturb((*relay.Relay).Stall)},
	{"network cut", disturb((*relay.Relay).Cut)},
}

var databaseFaults = []fault{
	{"PostgreSQL crashed", crashPostgres},
	{"PostgreSQL failed over", failOver},
	{"PostgreSQL switched over", switchOver},
}

var natsFaults = []fault{
	{"NATS restarted", restartNATS},
	{"NATS killed", killNATS},
	{"NATS wiped", wipeNATS},
	{"NATS rolled back", rollBackNATS},
}

var fullTaskStream = fault{"task stream full", func(w *world) func() { return w.load.fillTaskStream() }}

var leaderFaults = []fault{
	{"NATS leader of commands killed", killLeader("commands")},
	{"NATS leader of tasks killed", killLeader("tasks")},
	{"NATS leader frozen", freezeLeader},
	{"NATS leaders stepped down", func(w *world) func() { w.StepDown(); return func() {} }},
}

func aWorker(w *world) *seat    { return pick(w.random, w.workers) }
func anExecutor(w *world) *seat { return pick(w.random, w.executors) }
func theGateway(w *world) *seat { return w.gateway }

func end(victim func(*world) *seat, signal syscall.Signal) func(*world) func() {
	return func(w *world) func() {
		s := victim(w)
		s.Signal(signal)
		return func() {
			if code := s.Exit(); signal != syscall.SIGKILL {
				require.Zero(w.t, code)
			}
			s.Process = s.launch()
		}
	}
}

func freeze(victim func(*world) *seat) func(*world) func() {
	return func(w *world) func() {
		s := victim(w)
		s.Signal(syscall.SIGSTOP)
		return func() { s.Signal(syscall.SIGCONT) }
	}
}

func disturb(how func(*relay.Relay)) func(*world) func() {
	return func(w *world) func() {
		link := pick(w.random, pick(w.random, w.seats()).links)
		how(link)
		return link.Heal
	}
}

func crashPostgres(w *world) func() {
	w.database.Crash()
	return func() { require.NoError(w.t, w.database.Restart(w.t.Context())) }
}

// failOver loses the primary while commits wait for the standby, so that those are lost with it.
func failOver(w *world) func() {
	standby := w.database.Standby()
	w.load.awaitWave()
	standby.Replication.Cut()
	time.Sleep(w.upTo(time.Second))
	w.database.Destroy()
	return func() { w.promote(standby) }
}

// switchOver leaves the old primary up and read-only, with its connections open.
func switchOver(w *world) func() {
	old, standby := w.database, w.database.Standby()
	old.Set("default_transaction_read_only", "on")
	w.promote(standby)
	w.toPooled.Drop() // PgBouncer must be told to reconnect.
	w.load.probe()
	return old.Destroy
}

func restartNATS(w *world) func() {
	w.nats.Stop()
	return w.nats.Start
}

func killNATS(w *world) func() {
	w.nats.Kill()
	return w.nats.Start
}

func wipeNATS(w *world) func() {
	w.nats.Kill()
	require.NoError(w.t, os.RemoveAll(w.natsDir))
	return w.nats.Start
}

// rollBackNATS lets NATS go on from a copy, and later puts the copy back.
func rollBackNATS(w *world) func() {
	saved := w.t.TempDir()
	w.nats.Kill()
	require.NoError(w.t, os.CopyFS(saved, os.DirFS(w.natsDir)))
	w.nats.Start()
	w.load.probe()
	return func() {
		start := wipeNATS(w)
		require.NoError(w.t, os.CopyFS(w.natsDir, os.DirFS(saved)))
		require.NoError(w.t, os.RemoveAll(saved))
		start()
	}
}

func (w *world) leaderOf(stream string) *testenv.NATSServer {
	name := w.Stream(stream).Cluster.Leader
	return w.nats[slices.IndexFunc(w.nats, func(s *testenv.NATSServer) bool { return s.Name == name })]
}

func killLeader(stream string) func(*world) func() {
	return func(w *world) func() {
		leader := w.leaderOf(stream)
		leader.Kill()
		w.load.probe() // The two that are left must be enough.
		return leader.Start
	}
}

// freezeLeader leaves the server's connections open, as a node does that has lost its power.
func freezeLeader(w *world) func() {
	leader := w.leaderOf(pick(w.random, []string{"commands", "tasks"}))
	leader.Signal(syscall.SIGSTOP)
	w.load.probe()
	return func() { leader.Signal(syscall.SIGCONT) }
}

// A deck deals each of its faults once, in a random order, before it deals any again.
type deck struct {
	random       *rand.Rand
	faults, left []fault
	deals        int
}

func newDeck(random *rand.Rand, faults []fault) *deck {
	wanted := regexp.MustCompile(*only)
	return &deck{random: random, faults: slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) })}
}

func (d *deck) spent() bool { return len(d.left) == 0 }

func (d *deck) dealtAll() bool { return d.deals > 1 || d.deals == 1 && d.spent() }

// draw returns the next fault, or none if the deck has none.
func (d *deck) draw() (drawn []fault) {
	if d.spent() {
		d.left, d.deals = slices.Clone(d.faults), d.deals+1
		d.random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	count := min(len(d.left), 1)
	drawn, d.left = d.left[:count:count], d.left[count:]
	return drawn
}
