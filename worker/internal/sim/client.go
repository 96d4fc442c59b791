package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace-dev/millrace/internal/wire"
)

// awkward are the values that engines tend to change, written as the engine writes them.
var awkward = []string{
	`9007199254740993`, `-9223372036854775808`, `0.1`, `null`, `""`, `"a\u0000b"`, `"żółć 𝄞 😀"`, `{"a":null}`, `{}`, `[null,[],false]`,
}

// A client tells one story. Its methods block, as the SDK's do.
type client struct {
	*sender
	// id is the story's, and begins the ids of its runs.
	id    string
	marks int
}

// value is awkward JSON that the story has not used before.
func (c *client) value() string {
	c.marks++
	return list(fmt.Sprint(c.marks), pick(c.world, awkward...))
}

func (c *client) values(count int) (values []string) {
	for range count {
		values = append(values, c.value())
	}
	return values
}

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

// think lets a random time pass, which is often none.
func (c *client) think() {
	c.sleep(c.upTo(pick(c.world, 0, 20*time.Millisecond, time.Second)))
}

// together runs a function several times at once, and waits for all.
func (c *client) together(count int, each func(i int)) {
	parent, left := c.current, count
	for i := range count {
		c.spawn(c.process, func() {
			each(i)
			left--
			parent.wake()
		})
	}
	c.await(forever, func() bool { return left == 0 })
}

func (c *client) start(workflow, id, input string, tags ...string) *wire.Answer {
	start := &wire.Start{Workflow: workflow, Input: []byte(input), Tags: tags, Tenant: pick(c.world, "", "acme", "zeta")}
	return c.call(&wire.Command{RunId: id, Kind: &wire.Command_Start{Start: start}})
}

func signal(id, value string) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_Signal{Signal: &wire.Signal{Name: "item", Value: []byte(value)}}}
}

func (c *client) control(id string, action wire.Control_Action) *wire.Command {
	c.marks++
	return &wire.Command{RunId: id, Kind: &wire.Command_Control{Control: &wire.Control{Action: action, Reason: fmt.Sprint(c.id, action, c.marks)}}}
}

// outcome waits for a run to end.
func (c *client) outcome(id string) *wire.Outcome {
	if answer := c.call(&wire.Command{RunId: id, Kind: &wire.Command_Await{Await: &wire.Await{}}}); answer.Refusal == nil {
		if c.ledger.unlucky(id) {
			return c.ledger.byID[id].outcome()
		}

		return answer.Outcome
	}
	c.note("run removed before it was read", id)
	if r := c.ledger.byID[id]; r.outcome() == nil || r.Fault != nil {
		return &wire.Outcome{Status: r.Status}
	}
	return c.ledger.byID[id].outcome()
}

// expect waits for a run to complete with exactly this output.
func (c *client) expect(id, output string) {
	if got := c.outcome(id); (got.Status != wire.Status_COMPLETED || string(got.Output) != output) && !c.ledger.lostToBadLuck(got) {
		c.failf("promise 2 or 7: %q should complete with %s, but ended as %v", id, output, got)
	}
}

func (c *client) expectStatus(id string, status wire.Status) {
	if got := c.outcome(id); got.Status != status && !c.ledger.lostToBadLuck(got) {
		c.failf("promise 2: %q should end as %v, but ended as %v", id, status, got)
	}
}
