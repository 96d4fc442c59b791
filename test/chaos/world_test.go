package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/testenv/relay"
	"github.com/millrace-dev/millrace/test/rig"
)

const (
	engineName = "chaos"
	slots      = 8
	// The streams are as small as they may be, so that a fault can fill one.
	engineSpec = `{slots: %d, nats: {url: "nats://unused", replicas: %d, maxStreamBytes: 16Mi},
		services: {mail: {rate: 1000/s, maxInFlight: 200}}, http: {allowedHosts: [127.0.0.1]}}`
)

// A world is an engine, its servers and its executors. Every connection passes through a relay.
type world struct {
	*rig.Engine
	t      *testing.T
	random *rand.Rand
	load   *load

	database *rig.Database
	nats     testenv.Cluster
	natsDir  string
	// effects is the file in which executors note what they did.
	effects string

	workers, executors []*seat
	gateway            *seat
	// toDatabase are the relays that lead straight to the primary. toPooled is PgBouncer's own.
	toDatabase []*relay.Relay
	toPooled   *relay.Relay
}

// A seat is a process that can be replaced, and its links to the servers.
type seat struct {
	*testenv.Process
	launch func() *testenv.Process
	links  []*relay.Relay
}

func newSeat(launch func() *testenv.Process, links ...*relay.Relay) *seat {
	return &seat{Process: launch(), launch: launch, links: links}
}

func newWorld(t *testing.T, natsServers int) *world {
	w := &world{
		t: t, random: rand.New(rand.NewPCG(*seed, uint64(natsServers))),
		database: rig.StartDatabase(t), natsDir: t.TempDir(), effects: filepath.Join(t.TempDir(), "effects"),
	}
	w.nats = testenv.NATSCluster(t, w.natsDir, natsServers)
	w.startGateway()
	w.Resize(0)

	w.toPooled = w.databaseLink()
	pooled := relay.Start(t, rig.PgBouncer(t, w.toPooled.URL), nil)
	for _, database := range []*relay.Relay{pooled, w.databaseLink(), w.databaseLink()} {
		nats := w.natsLink()
		w.workers = append(w.workers, newSeat(func() *testenv.Process {
			return w.AddWorker("--postgres", database.URL, "--nats", nats.URL).Process
		}, database, nats))
	}
	for range 2 {
		nats := w.natsLink()
		w.executors = append(w.executors, newSeat(func() *testenv.Process {
			executor := exec.Command(os.Args[0], w.effects)
			executor.Env = append(os.Environ(), executorVariable+"="+nats.URL)
			return testenv.Launch(t, executor)
		}, nats))
	}
	w.Settle(len(w.workers))
	w.executors[0].Await(registered)
	return w
}

// startGateway starts the engine, whose clients share the gateway's link to NATS.
func (w *world) startGateway() {
	database, nats := w.databaseLink(), w.natsLink()
	w.Engine = rig.Start(w.t, rig.Options{
		Name: engineName, Postgres: database.URL, NATS: nats.URL, Spec: fmt.Sprintf(engineSpec, slots, len(w.nats)),
	})
	front := relay.Start(w.t, w.Gateway.URL, nil)
	var err error
	w.API, err = api.New(api.Config{URL: front.URL, Patience: patience})
	require.NoError(w.t, err)
	w.gateway = &seat{Process: w.Gateway.Process, links: []*relay.Relay{database, nats}, launch: func() *testenv.Process {
		w.Gateway = w.AddGateway()
		front.Retarget(strings.TrimPrefix(w.Gateway.URL, "http://"))
		return w.Gateway.Process
	}}
}

func (w *world) databaseLink() *relay.Relay {
	link := relay.Start(w.t, w.database.URL(), nil)
	w.toDatabase = append(w.toDatabase, link)
	return link
}

func (w *world) natsLink() *relay.Relay {
	link := relay.Start(w.t, w.nats[0].URL(), nil)
	link.Retarget(w.nats.Addrs()...)
	return link
}

// promote makes a standby the primary, and sends new connections to it.
func (w *world) promote(standby *rig.Database) {
	for _, link := range w.toDatabase {
		// For a moment the address leads to a server that cannot write.
		link.Retarget(standby.Addr())
	}
	standby.Promote()
	w.database = standby
}

func (w *world) seats() []*seat {
	return append(append([]*seat{w.gateway}, w.workers...), w.executors...)
}

// dropStalledConnections does what the servers' keepalives would do in the end.
func (w *world) dropStalledConnections() {
	for _, s := range w.seats() {
		for _, link := range s.links {
			link.DropStalled()
		}
	}
}
