package sim

import (
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// weather is the faults of one seed. Each is absent from many seeds, so that none hides another.
type weather struct {
	// These are chances for each message, each query, and each point in a worker's work.
	loss, duplication, delay float64
	queryFailure             float64
	crash, freeze            float64
	// skew bounds how far a worker's clock is from the true time.
	skew         time.Duration
	taskCapacity int
	// blackout is an outage that outlasts commands, in a run so long that removed runs are forgotten.
	blackout bool
	// restore puts PostgreSQL back to a backup.
	restore bool
	// ailment strikes one of the engine's own machines, for a while.
	ailment harm
	// blows are the faults that strike at random times.
	blows []int
}

const roomyTaskStream = 1 << 20

// blows are the faults that do not wait for a message or a query.
var blows = []struct {
	name   string
	strike func(*world)
}{
	{"resize", func(w *world) { w.resize(1 + w.random.IntN(5)) }},
	{"worker killed", onWorker((*node).kill)},
	{"worker frozen", onWorker((*node).freeze)},
	{"worker cut off from PostgreSQL", onWorker(func(n *node) { n.storeCutUntil = n.now + n.upTo(8*time.Second) })},
	{"worker cut off from NATS", onWorker(func(n *node) { n.disconnect(n.upTo(8 * time.Second)) })},
	{"clock set", onWorker((*node).setClock)},
	{"PostgreSQL down", func(w *world) { w.storeDownUntil = max(w.storeDownUntil, w.now+w.upTo(6*time.Second)) }},
	{"NATS restarted", func(w *world) { w.restartBroker() }},
	{"NATS tail lost", func(w *world) { w.restartBroker(); w.broker.loseTail(1 + w.random.Uint64N(20)) }},
	{"NATS wiped", func(w *world) { w.restartBroker(); w.broker.streams = streams{} }},
	{"NATS rolled back", func(w *world) { w.restartBroker(); w.broker.streams = w.backup.clone() }},
	{"executor killed", func(w *world) { pick(w, w.executors...).kill() }},
	{"executor frozen", func(w *world) { pick(w, w.executors...).frozenUntil = w.now + w.upTo(20*time.Second) }},
}

func onWorker(strike func(*node)) func(*world) {
	return func(w *world) {
		if len(w.nodes) > 0 {
			strike(pick(w, w.nodes...))
		}
	}
}

func (w *world) pickWeather() weather {
	if w.chance(0.1) {
		// Nothing fails, and the cluster is only resized.
		return weather{taskCapacity: roomyTaskStream, blows: []int{0}}
	}
	rate := func(most float64) float64 { return pick(w, 0, 0, most/10, most) }
	picked := weather{
		loss: rate(0.1), duplication: rate(0.2), delay: rate(0.1), queryFailure: rate(0.03), crash: rate(0.004), freeze: rate(0.004),
		skew:         pick(w, 0, 0, 0, 0, 50*time.Millisecond, 50*time.Millisecond, 3*time.Second, 3*time.Second, 20*time.Second),
		taskCapacity: pick(w, 8, roomyTaskStream, roomyTaskStream, roomyTaskStream),
	}
	picked.blackout, picked.restore = w.chance(0.02), w.chance(0.06)
	if w.chance(0.1) {
		picked.ailment = pick(w, unreadable, deadly)
	}
	if w.chance(0.02) {
		picked.skew = 10 * time.Minute
	}
	for i := range blows {
		if w.chance(0.3) {
			picked.blows = append(picked.blows, i)
		}
	}
	return picked
}

// calm reports whether nothing fails.
func (w weather) calm() bool {
	return w.loss+w.duplication+w.delay+w.queryFailure+w.crash+w.freeze == 0 && w.skew == 0 &&
		!w.blackout && !w.restore && w.ailment == unharmed && w.taskCapacity == roomyTaskStream && slices.Equal(w.blows, []int{0})
}

func (w *world) planFaults() {
	for _, i := range w.weather.blows {
		for range 1 + w.random.IntN(3) {
			w.after(w.upTo(w.duration), func() {
				w.note(blows[i].name, "")
				blows[i].strike(w)
				w.ledger.forgetLost()
			})
		}
	}
	w.after(w.upTo(w.lastStory), func() { w.backup = w.broker.clone() })
	if w.weather.blackout {
		w.after(w.upTo(w.lastStory), func() {
			w.note("blackout", "")
			if outage := wire.CommandLifetime + w.upTo(time.Minute); w.chance(0.5) {
				w.storeDownUntil = w.now + outage
			} else {
				w.stopBroker(outage)
			}
		})
	}
	if w.weather.restore {
		w.planRestore()
	}
}

// heal begins no new fault, and returns how long the engine may take to finish its work. Outages
// end by themselves. Clocks stay wrong, and a deadline set by a fast one is late on a slow one.
func (w *world) heal() (patience time.Duration) {
	w.tracef("healing")
	w.weather = weather{skew: w.weather.skew}
	w.broker.taskCapacity = roomyTaskStream
	patience = 6*time.Minute + 4*w.weather.skew
	if w.ledger.convictedTwice() {
		patience += time.Hour
	}
	return patience
}

// resize starts workers, or asks some to leave.
func (w *world) resize(workers int) {
	staying := slices.DeleteFunc(slices.Clone(w.nodes), (*node).leaving)
	w.workers = workers
	for range workers - len(staying) {
		w.startNode()
	}
	for _, n := range staying[min(workers, len(staying)):] {
		n.terminate()
	}
}

func (w *world) restartBroker() { w.stopBroker(w.upTo(3 * time.Second)) }

func (w *world) stopBroker(outage time.Duration) {
	w.busDownUntil = max(w.busDownUntil, w.now+outage)
	for _, n := range w.nodes {
		n.disconnect(outage)
	}
	for _, s := range w.senders {
		w.after(outage, func() { s.repeat(nil) })
	}
}

// hop is the time that a packet takes.
func (w *world) hop() time.Duration { return w.latency/2 + w.upTo(w.latency) }

// lateHop is a hop, or under that fault a long delay, in which later packets pass this one.
func (w *world) lateHop() time.Duration {
	if w.chance(w.weather.delay) {
		w.note("message delayed", "")
		return w.hop() + w.upTo(pick(w, 50*time.Millisecond, time.Second, 6*time.Second))
	}
	return w.hop()
}

// transmit carries a message over NATS. It may arrive late, twice or never.
func (w *world) transmit(arrive func()) {
	deliver := func() {
		if w.now >= w.busDownUntil {
			arrive()
		}
	}
	if w.chance(w.weather.duplication) {
		w.note("message duplicated", "")
		w.after(w.upTo(pick(w, w.latency, 5*time.Second)), deliver)
	}
	if w.chance(w.weather.loss) {
		w.note("message lost", "")
		return
	}
	w.after(w.lateHop(), deliver)
}
