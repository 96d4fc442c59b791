package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// catalog holds each workflow's versions, from 1.
type catalog map[string][]*definition.Workflow

func (c catalog) Latest(name string) (*definition.Workflow, uint32, bool) {
	version := uint32(len(c[name]))
	workflow, ok := c.Version(name, version)
	return workflow, version, ok
}

func (c catalog) Version(name string, version uint32) (*definition.Workflow, bool) {
	if version == 0 || int(version) > len(c[name]) {
		return nil, false
	}
	return c[name][version-1], true
}

// world does for its machines what a worker does, in memory and under the test's clock.
type world struct {
	t        require.TestingT
	env      engine.Env
	catalog  catalog
	machines map[string]*subject
	lastUID  uint64
	// mail holds the sends that are not delivered yet.
	mail []*wire.Command
	// paranoid compares each command's effect with that on a restored and on a folded machine.
	paranoid bool
	// observe sees every handled command.
	observe func(s *subject, cmd *wire.Command, out *engine.Output, answer *wire.Answer)
}

// subject is a machine with what a worker stores of it.
type subject struct {
	engine.Machine
	id      string
	uid     uint64
	history []*wire.Event
	// restart is where the history last started afresh.
	restart int
	folded  engine.Machine
	// steps are the paths of the nodes, and queue the attempts that the task queue should hold.
	steps map[uint64]string
	queue map[uint64]*wire.Task
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, catalog: catalog{}, machines: map[string]*subject{}, paranoid: true}
	w.env = engine.Env{Now: epoch.UnixMicro(), Catalog: w.catalog, MaxMessageBytes: 8 << 20}
	w.observe = func(*subject, *wire.Command, *engine.Output, *wire.Answer) {}
	return w
}

func toJSON(t require.TestingT, source string) []byte {
	data, err := yaml.YAMLToJSON([]byte(source))
	require.NoError(t, err, source)
	return data
}

func (w *world) define(name, spec string) {
	workflow, err := definition.Compile(toJSON(w.t, spec))
	require.NoError(w.t, err, spec)
	w.catalog[name] = append(w.catalog[name], workflow)
}

// handle gives a command to its machine, and leaves what that sends in the mail.
func (w *world) handle(cmd *wire.Command) *wire.Answer {
	s := w.machines[cmd.RunId]
	if s == nil && engine.Creates(cmd) {
		w.lastUID++
		s = &subject{
			Machine: engine.New(cmd.RunId, w.lastUID), folded: engine.New(cmd.RunId, w.lastUID), id: cmd.RunId, uid: w.lastUID,
			steps: map[uint64]string{}, queue: map[uint64]*wire.Task{},
		}
	}
	if s == nil || cmd.Uid != 0 && cmd.Uid != s.uid {
		return &wire.Answer{Refusal: wire.Refuse(wire.Refusal_NOT_FOUND, "there is no run %q", cmd.RunId)}
	}
	var before []byte
	if w.paranoid && len(s.history) > 0 {
		before = s.Snapshot()
	}
	out, answer := &engine.Output{}, &wire.Answer{}
	s.Handle(cmd, &w.env, out, answer)
	w.store(s, out)
	if w.paranoid && len(s.history) > 0 {
		w.compare(s, before, cmd, out, answer)
	}
	w.mail = append(w.mail, out.Sends...)
	w.observe(s, cmd, out, answer)
	return answer
}

func (w *world) store(s *subject, out *engine.Output) {
	if len(out.Events) > 0 {
		w.machines[s.id] = s
	}
	if out.Restarted {
		s.restart = len(s.history)
	}
	var stored wire.Segment
	require.NoError(w.t, wire.Unmarshal(wire.Marshal(&wire.Segment{Format: wire.Format, Events: out.Events}), &stored))
	s.history = append(s.history, stored.Events...)
	for _, event := range stored.Events {
		if event.GetOpened() != nil {
			s.steps[event.Node] = event.Step
		}
	}
	for _, id := range out.Settled {
		delete(s.queue, id)
	}
	for _, task := range out.Tasks {
		require.Nil(w.t, s.queue[task.Id], "queued twice")
		s.queue[task.Id] = task
	}
}

func (w *world) compare(s *subject, before []byte, cmd *wire.Command, out *engine.Output, answer *wire.Answer) {
	for _, event := range s.history[len(s.history)-len(out.Events):] {
		require.NoError(w.t, s.folded.Apply(event))
	}
	w.same(s, s.folded, "folded")
	for id, task := range s.queue {
		if queued := s.folded.Queued(id, task.Attempt); queued != nil {
			require.Equal(w.t, wire.Marshal(task), wire.Marshal(queued))
			continue
		}
		stopping := func(p view.Pending) bool { return p.Task == id && p.Stopping }
		require.True(w.t, slices.ContainsFunc(engine.Describe(s.folded, w.env.Catalog).Pending, stopping), "a queued attempt is not open")
	}
	if before == nil {
		return
	}
	restored, err := engine.Restore(s.id, s.uid, before)
	require.NoError(w.t, err)
	again, sameAnswer := &engine.Output{}, &wire.Answer{}
	restored.Handle(cmd, &w.env, again, sameAnswer)
	require.Equal(w.t, encodeOutput(out, answer), encodeOutput(again, sameAnswer), "a restored machine decides otherwise")
	w.same(s, restored, "restored")
}

func encodeOutput(out *engine.Output, answer *wire.Answer) []any {
	return []any{
		wire.Marshal(&wire.Segment{Events: out.Events}), wire.Marshal(&wire.Tasks{Tasks: out.Tasks}),
		wire.Marshal(&wire.Envelope{Commands: out.Sends}), out.Settled, out.Restarted, wire.Marshal(answer),
	}
}

func (w *world) same(s *subject, other engine.Machine, how string) {
	require.True(w.t, slices.Equal(s.Snapshot(), other.Snapshot()), "the %s state of %s differs", how, s.id)
	require.Equal(w.t, s.Summary(), other.Summary(), how)
	require.Equal(w.t, s.Size(), other.Size(), how)
}

// deliver hands over the oldest send.
func (w *world) deliver() {
	cmd := w.mail[0]
	w.mail = w.mail[1:]
	if refusal := w.handle(cmd).Refusal; refusal != nil {
		if instead := engine.Undeliverable(cmd, refusal); instead != nil {
			w.mail = append(w.mail, instead)
		}
	}
}

func (w *world) sorted() []*subject {
	return slices.SortedFunc(maps.Values(w.machines), func(a, b *subject) int { return int(a.uid) - int(b.uid) })
}

// firstToWake returns the machine with the earliest deadline, or nil.
func (w *world) firstToWake() (first *subject) {
	for _, s := range w.sorted() {
		if at := s.Summary().WakeAt; at != 0 && (first == nil || at < first.Summary().WakeAt) {
			first = s
		}
	}
	return first
}

// wake moves the clock to a machine's deadline, if that is still ahead, and wakes the machine.
func (w *world) wake(s *subject) {
	w.env.Now = max(w.env.Now, s.Summary().WakeAt)
	events := len(s.history)
	w.handle(&wire.Command{RunId: s.id, Kind: &wire.Command_Wake{Wake: &wire.Wake{}}})
	require.Greater(w.t, len(s.history), events, "%s asked to be woken for nothing", s.id)
}

// runUntil delivers mail and wakes machines until nothing is left to do by a time.
func (w *world) runUntil(at int64) {
	for {
		if len(w.mail) > 0 {
			w.deliver()
		} else if s := w.firstToWake(); s != nil && s.Summary().WakeAt <= at {
			w.wake(s)
		} else {
			w.env.Now = at
			return
		}
	}
}

// verify replays every history, whole and from its last restart.
func (w *world) verify() {
	for _, s := range w.sorted() {
		for _, from := range slices.Compact([]int{0, s.restart}) {
			replayed, err := engine.Verify(s.id, s.uid, s.history[from:], w.catalog)
			require.NoError(w.t, err, s.id)
			w.same(s, replayed, "replayed")
		}
	}
}

func start(id, workflow, input string) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_Start{Start: &wire.Start{Workflow: workflow, Input: []byte(input)}}}
}

func result(task *wire.Task, output string, failure *wire.Failure) *wire.Command {
	result := &wire.Result{Task: task.Id, Attempt: task.Attempt, Output: []byte(output), Failure: failure}
	return task.Address(&wire.Command{Kind: &wire.Command_Result{Result: result}})
}

func signal(id, name, value string) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_Signal{Signal: &wire.Signal{Name: name, Value: []byte(value)}}}
}

func control(id string, action wire.Control_Action) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_Control{Control: &wire.Control{Action: action}}}
}

// numbers is the JSON list of the first n integers.
func numbers(n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprint(i)
	}
	return "[" + strings.Join(items, ",") + "]"
}
