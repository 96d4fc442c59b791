package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// stories are what clients do. Each knows how its runs must end, whatever fails meanwhile.
var stories = []struct {
	name string
	tell func(*client)
}{
	{"chain", echo("chain", (*client).value)},
	{"nap", echo("nap", (*client).value)},
	{"fan", echo("fan", func(c *client) string { return list(c.values(1 + c.random.IntN(10))...) })},
	{"family", echo("family", func(c *client) string { return list(c.values(1 + c.random.IntN(3))...) })},
	{"countdown", (*client).countDown},
	{"race", (*client).startTwice},
	{"impatient", (*client).startAnew},
	{"clear", (*client).clearAndStart},
	{"count", echo("count", func(c *client) string { return pick(c.world, "3", "3", "10", "10", "10", "300") })},
	{"signals", func(c *client) { c.signalInOrder("collect") }},
	{"code", func(c *client) { c.signalInOrder(code.Name) }},
	{"hurry", (*client).hurryTasks},
	{"meddle", (*client).meddle},
	{"relay", (*client).relay},
	{"saga", (*client).saga},
	{"orphans", (*client).stopParent},
	{"retry", (*client).retry},
	{"keyed", (*client).shareKey},
	{"broadcast", (*client).broadcast},
	{"bulk", (*client).cancelInBulk},
	{"schedule", (*client).schedule},
	{"victim", (*client).harm},
}

// planStories tells a few kinds of story, often in bursts, so that batches fill.
func (w *world) planStories() {
	w.clients = []*sender{w.newSender("client"), w.newSender("client")}
	kinds := w.random.Perm(len(stories))[:1+w.random.IntN(6)]
	var at time.Duration
	for number := range 4 + w.random.IntN(12) {
		if w.chance(0.5) {
			at = w.upTo(w.lastStory)
		}
		story := stories[pick(w, kinds...)]
		c := &client{sender: pick(w, w.clients...), id: fmt.Sprint(story.name, number)}
		w.telling++
		w.after(at, func() {
			w.spawn(c.process, func() {
				story.tell(c)
				w.note("story "+story.name, c.id)
				w.telling--
			})
		})
	}
}

// echo starts a workflow that gives back its input, at times with a pause on the way.
func echo(workflow string, input func(*client) string) func(*client) {
	return func(c *client) {
		value := input(c)
		c.start(workflow, c.id, value)
		if c.chance(0.2) {
			for _, action := range []wire.Control_Action{wire.Control_PAUSE, wire.Control_RESUME} {
				c.think()
				c.call(c.control(c.id, action))
			}
		}
		c.expect(c.id, value)
	}
}

func (c *client) countDown() {
	c.start("countdown", c.id, "3")
	c.expect(c.id, "0")
}

// startTwice races for one id, perhaps from the slots of two tenants.
func (c *client) startTwice() {
	value := c.value()
	c.together(2, func(int) { c.start("chain", c.id, value) })
	c.expect(c.id, value)
}

// startAnew repeats a start that is refused for overload under another id, as a caller does that gives none.
func (c *client) startAnew() {
	c.sender = c.newSender("client")
	c.impatient, c.clients = true, append(c.clients, c.sender)
	c.together(8, func(i int) {
		for try := 0; c.start("chain", fmt.Sprint(c.id, "-", i, "-", try), "1").Refusal.GetCode() == wire.Refusal_OVERLOADED; try++ {
			c.note("start given up for overload", c.id)
			if !c.ledger.calm && c.now < c.duration && c.chance(0.2) {
				// The worker may be halfway through the message.
				onWorker(func(n *node) { n.disconnect(0) })(c.world)
			}
			c.sleep(time.Second)
		}
	})
}

const clearingReason = "its id is needed"

// clearAndStart terminates a run that does not exist, and then starts it. Only another copy of the
// refused command may end it.
func (c *client) clearAndStart() {
	terminate := c.control(c.id, wire.Control_TERMINATE)
	terminate.GetControl().Reason = clearingReason
	c.call(terminate)
	c.start("nap", c.id, c.value())
	c.outcome(c.id)
}

func (c *client) signalInOrder(workflow string) {
	values := c.values(2 + c.random.IntN(6))
	c.start(workflow, c.id, list(values...))
	for _, value := range values {
		c.think()
		c.call(signal(c.id, value))
	}
	c.expect(c.id, list(values...))
}

func (c *client) relay() {
	values := list(c.values(2 + c.random.IntN(6))...)
	c.start("collect", c.id, values)
	c.start("relay", c.id+"-sender", fmt.Sprintf(`{"to":%q,"items":%s}`, c.id, values))
	c.expect(c.id, values)
}

// saga races an approval with a cancel.
func (c *client) saga() {
	value := c.value()
	c.start("saga", c.id, value)
	commands := []*wire.Command{c.control(c.id, wire.Control_CANCEL), signal(c.id, value)}
	c.together(1+c.random.IntN(2), func(i int) {
		c.think()
		c.call(commands[i])
	})
	c.checkCompensation(c.id, c.outcome(c.id).Status)
}

func (c *client) checkCompensation(id string, status wire.Status) {
	r := c.ledger.byID[id]
	reserved := r.has(func(command *wire.Command) bool {
		return command.GetResult() != nil && command.GetResult().Failure == nil
	})
	released := slices.Contains(r.ran, "release")
	if released {
		c.note("step compensated", id)
	}
	if status == wire.Status_COMPLETED && released || status != wire.Status_COMPLETED && (status != wire.Status_CANCELLED || reserved != released) {
		c.failf("promise 2: %q ended as %v, having run %v", id, status, r.ran)
	}
}

// stopParent leaves it to the end of the simulation to find a child that never ends.
func (c *client) stopParent() {
	c.start("guard", c.id, fmt.Sprintf("%q", c.id+"-ward"))
	c.think()
	if c.chance(0.5) {
		c.call(c.control(c.id, wire.Control_CANCEL))
		c.expectStatus(c.id, wire.Status_CANCELLED)
	} else {
		c.call(c.control(c.id, wire.Control_TERMINATE))
		c.expectStatus(c.id, wire.Status_TERMINATED)
	}
}

func (c *client) retry() {
	value := c.value()
	c.start("broken", c.id, value)
	c.expectStatus(c.id, wire.Status_FAILED)
	c.think()
	if c.call(c.control(c.id, wire.Control_RETRY)).Refusal == nil {
		c.expect(c.id, value)
	}
}

// hurryTasks retries open tasks by their tag, those of other stories too.
func (c *client) hurryTasks() {
	values := list(c.values(6)...)
	c.start("fan", c.id, values)
	c.think()
	retry := &wire.Command{Kind: &wire.Command_TaskControl{TaskControl: &wire.TaskControl{Action: wire.TaskControl_RETRY}}}
	c.call(retry.BroadcastBy(wire.TaskTagID("mail", "fan")))
	c.expect(c.id, values)
}

// meddle gives random orders to a run with much going on. It may end in any way, but it and its children must end.
func (c *client) meddle() {
	c.start("tangle", c.id, fmt.Sprintf(`{"key":%q,"fails":%v}`, pick(c.world, "up", "down"), c.chance(0.5)))
	for range c.random.IntN(6) {
		c.think()
		action := pick(c.world, wire.Control_CANCEL, wire.Control_TERMINATE, wire.Control_PAUSE, wire.Control_RESUME, wire.Control_RETRY)
		c.call(pick(c.world, c.control(c.id, action), c.control(c.id, wire.Control_RETRY), signal(c.id, c.value())))
	}
	c.call(c.control(c.id, wire.Control_RESUME))
	c.outcome(c.id)
}

func (c *client) shareKey() {
	c.together(1+c.random.IntN(3), func(i int) {
		id, key := fmt.Sprint(c.id, "-", i), pick(c.world, `"left"`, `"right"`)
		c.think()
		c.start("keyed", id, key)
		if c.chance(0.2) {
			c.call(c.control(id, wire.Control_CANCEL))
			c.outcome(id)
		} else {
			c.expect(id, key)
		}
	})
}

// startGroup starts runs with the story's id as their tag, at times more than a broadcast's first page.
func (c *client) startGroup(workflow, input string) (ids []string) {
	for i := range pick(c.world, 1, 2, 2, 3, 3, 3, 4, 18) {
		ids = append(ids, fmt.Sprint(c.id, "-", i))
	}
	c.together(len(ids), func(i int) { c.start(workflow, ids[i], input, c.id) })
	return ids
}

func (c *client) broadcast() {
	values := c.values(1 + c.random.IntN(3))
	ids := c.startGroup("collect", list(values...))
	for _, value := range values {
		c.think()
		c.call(signal("", value).BroadcastBy(wire.TagID(c.id)))
	}
	c.together(len(ids), func(i int) { c.expect(ids[i], list(values...)) })
}

func (c *client) cancelInBulk() {
	ids := c.startGroup("saga", c.value())
	c.think()
	command := c.control("", wire.Control_CANCEL).BroadcastBy(wire.OperationID(c.id))
	broadcast := command.GetTag().GetBroadcast()
	broadcast.Selection, broadcast.Rate = &wire.Selection{Tag: c.id}, pick(c.world, 0.0, 10)
	c.call(command)
	c.together(len(ids), func(i int) { c.checkCompensation(ids[i], c.outcome(ids[i]).Status) })
}

func (c *client) schedule() {
	spec := fmt.Sprintf(`{"cron":"@every 2s","input":1,"overlap":%q,"workflow":"chain"}`, pick(c.world, "Skip", "Queue", "Replace", "Allow"))
	id := wire.ScheduleID(c.id)
	c.call(&wire.Command{RunId: id, Kind: &wire.Command_PutSchedule{PutSchedule: &wire.PutSchedule{Spec: []byte(spec)}}})
	c.sleep(c.upTo(8 * time.Second))
	c.call(deleteSchedule(id))
}

func deleteSchedule(id string) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_DeleteSchedule{DeleteSchedule: &wire.DeleteSchedule{}}}
}

// harm makes a child run bad, and terminates it. Its parent must hear of that, and all else go on.
func (c *client) harm() {
	id := c.id + "-ward"
	c.start("guard", c.id, fmt.Sprintf("%q", id))
	for c.ledger.byID[id] == nil {
		if c.sleep(200 * time.Millisecond); c.ledger.byID[c.id].Status.Finished() {
			c.expectStatus(c.id, wire.Status_RUNNING)
			return
		}
	}
	harm, value := pick(c.world, unreadable, rejected, deadly), c.value()
	if harm == deadly && len(c.ledger.victims) > 0 {
		// Each costs the whole engine several deaths in a row.
		harm = unreadable
	}
	if c.ledger.victims[id] = harm; harm == rejected {
		value = poison
	}
	c.think()
	c.call(signal(id, value))
	for c.call(c.control(id, wire.Control_TERMINATE)).Refusal.GetCode() == wire.Refusal_CONFLICT {
		c.sleep(time.Second)
	}
	c.expectStatus(id, wire.Status_TERMINATED)
	c.expectStatus(c.id, wire.Status_FAILED)
}
