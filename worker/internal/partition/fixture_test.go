package partition

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/roster"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A fixture drives a partition by hand, over a real database. It is the partition's bus and clock.
type fixture struct {
	*Partition
	t   *testing.T
	db  *store.Store
	now time.Time
	seq uint64

	tasks   []*wire.Task
	answers []*wire.Answer
	probe   bus.Probe
	probes  int
	// busOffset is how far the bus's clock is ahead of now.
	busOffset time.Duration
	// maxPayload is zero for 8 MiB.
	maxPayload int
}

func newFixture(t *testing.T, url string, adjust func(*Config)) *fixture {
	t.Helper()
	db, err := store.Open(func() (string, error) { return url, nil }, testenv.EngineName(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	config := Config{
		Worker: "first", Routing: wire.Routing{Slots: 8}, NewFence: rand.Int64,
		MaxMessages: 1000, MaxBytes: 4 << 20, MaxLag: 10 * time.Second, CacheBytes: 16 << 20, StreamBytes: 1 << 30,
	}
	if adjust != nil {
		adjust(&config)
	}
	require.NoError(t, db.Migrate(t.Context(), config.Routing))
	f := &fixture{t: t, db: db, now: time.Now()}
	f.Partition = New(config, db, f)
	f.claim("")
	f.define("two", `{steps: [{name: a, task: s.a, input: "${input}"}, {name: b, task: s.b, input: "${steps.a}"}]}`)
	return f
}

// successor is another worker, which has taken every slot.
func (f *fixture) successor() *fixture { return f.heir(f.config.Worker) }

// heir is a successor that claims the slots from an owner, or from none.
func (f *fixture) heir(owner string) *fixture {
	config := f.config
	config.Worker += "'s successor"
	next := &fixture{t: f.t, db: f.db, now: f.now, seq: f.seq}
	next.Partition = New(config, f.db, next)
	next.claim(owner)
	return next
}

func (f *fixture) claim(from string) {
	var all roster.Assignment
	for slot := range f.config.Routing.Slots {
		all.Slots, all.Owners = append(all.Slots, slot), append(all.Owners, from)
	}
	require.NoError(f.t, f.Assign(f.t.Context(), all))
	f.Resume(f.now, 0)
}

func (f *fixture) define(name, spec string) {
	documents, err := definition.Parse(fmt.Appendf(nil, "{apiVersion: millrace.dev/v1alpha1, kind: Workflow, metadata: {name: %s}, spec: %s}", name, spec))
	require.NoError(f.t, err)
	_, _, err = f.db.PutWorkflow(f.t.Context(), name, documents[0].Source, "")
	require.NoError(f.t, err)
}

func (f *fixture) PublishTasks(_ string, data []byte) {
	require.LessOrEqual(f.t, len(data), f.MaxMessageBytes())
	var tasks wire.Tasks
	require.NoError(f.t, wire.Unmarshal(data, &tasks))
	f.tasks = append(f.tasks, tasks.Tasks...)
}

func (f *fixture) PublishAnswers(_ string, data []byte) {
	require.LessOrEqual(f.t, len(data), f.MaxMessageBytes())
	var answers wire.Answers
	require.NoError(f.t, wire.Unmarshal(data, &answers))
	f.answers = append(f.answers, answers.Answers...)
}

func (f *fixture) PublishResumed([]int) {}
func (f *fixture) Nudge([]int)          {}
func (f *fixture) Probe(context.Context, []string) (bus.Probe, error) {
	f.probes++
	return f.probe, nil
}

func (f *fixture) MaxMessageBytes() int { return cmp.Or(f.maxPayload, 8<<20) }

func (f *fixture) Discover(context.Context) (bus.Discovery, error) {
	return bus.Discovery{ClockOffset: f.busOffset}, nil
}

// send delivers commands in one message per slot.
func (f *fixture) send(commands ...*wire.Command) {
	var bySlot groups[int, []*wire.Command]
	for _, command := range commands {
		list := bySlot.at(f.config.Routing.Slot(command))
		*list = append(*list, command)
	}
	for slot, list := range bySlot.all() {
		f.seq++
		f.Receive(f.now, []bus.Message{{
			Slot:     slot,
			Position: wire.Position{Stream: 1, Seq: f.seq, Time: f.now.Add(f.busOffset).UnixNano()},
			Data:     wire.Marshal(&wire.Envelope{Format: wire.Format, Reply: "reply", Commands: list}),
		}})
	}
}

func (f *fixture) decide() *Batch {
	batch, err := f.Decide(f.t.Context(), f.now)
	require.NoError(f.t, err)
	return batch
}

func (f *fixture) commit(batch *Batch) error {
	return f.Finish(f.now, batch, batch.Commit(f.t.Context()))
}

// drain commits batches while any is ready, and returns their sizes.
func (f *fixture) drain() (sizes []int) {
	for f.Ready(f.now) {
		batch := f.decide()
		require.NoError(f.t, f.commit(batch))
		sizes = append(sizes, batch.Commands)
	}
	return sizes
}

// pass lets time go by, with its polls.
func (f *fixture) pass(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); f.now = f.now.Add(pollInterval) {
		for f.PollDue(f.now) {
			require.NoError(f.t, f.Poll(f.t.Context(), f.now))
			f.drain()
		}
	}
}

// do commits commands, and returns the tasks and answers that were published since the last call.
func (f *fixture) do(commands ...*wire.Command) ([]*wire.Task, []*wire.Answer) {
	f.send(commands...)
	f.drain()
	tasks, answers := f.tasks, f.answers
	f.tasks, f.answers = nil, nil
	return tasks, answers
}

func (f *fixture) start(workflow, id, input string) *wire.Command {
	return &wire.Command{
		RunId: id, RequestId: []byte(id), IssuedAt: f.now.Add(f.busOffset).UnixMicro(),
		Kind: &wire.Command_Start{Start: &wire.Start{Workflow: workflow, Input: []byte(input)}},
	}
}

func (f *fixture) starts(prefix string, count int) (commands []*wire.Command) {
	for i := range count {
		commands = append(commands, f.start("two", fmt.Sprint(prefix, i), fmt.Sprint(i)))
	}
	return commands
}

// results completes tasks with their inputs.
func results(tasks []*wire.Task) (commands []*wire.Command) {
	for _, task := range tasks {
		result := &wire.Result{Task: task.Id, Attempt: task.Attempt, Output: task.Input}
		commands = append(commands, &wire.Command{RunId: task.RunId, Uid: task.Uid, Kind: &wire.Command_Result{Result: result}})
	}
	return commands
}

// noise is text that does not compress.
func noise(bytes int) string {
	text := make([]byte, bytes)
	for i := range text {
		text[i] = 'a' + byte(rand.IntN(26))
	}
	return string(text)
}

// outcome is how a run has ended.
func (f *fixture) outcome(id string) *wire.Outcome {
	require.True(f.t, f.stored(id).Status.Finished(), "%s is %v", id, f.stored(id).Status)
	f.answers = nil
	_, answers := f.do(await(id))
	return answers[0].Outcome
}

func await(id string) *wire.Command {
	return &wire.Command{RunId: id, Kind: &wire.Command_Await{Await: &wire.Await{}}}
}
