package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

// A testBus is either bus, with two slots. Each call returns once it has taken effect.
type testBus interface {
	// send stores an envelope with one command, for the run with this id.
	send(slot int, id string)
	// read returns the first count messages after the positions.
	read(positions map[int]wire.Position, count int) []bus.Message
	trim(positions []wire.Position)
	publish(service, id string)
	// pull takes a service's next message, and returns the run of its task.
	pull(service string) (id string, acknowledge func())
	probe(services ...string) bus.Probe
	wipe()
}

var fromTheStart = map[int]wire.Position{0: {}, 1: {}}

func sendFour(b testBus) []bus.Message {
	for i, id := range []string{"a", "b", "c", "d"} {
		b.send(i%2, id)
	}
	return b.read(fromTheStart, 4)
}

var busContract = map[string]func(*testing.T, testBus){
	"each slot is read in order, after its own position": func(t *testing.T, b testBus) {
		sent := sendFour(b)
		assert.Equal(t, "abcd", runsOf(t, sent))
		assert.Equal(t, "bcd", runsOf(t, b.read(map[int]wire.Position{0: sent[0].Position, 1: {}}, 3)))
		assert.Equal(t, "d", runsOf(t, b.read(map[int]wire.Position{1: sent[1].Position}, 1)))
	},
	"a position in a lost tail goes by its time": func(t *testing.T, b testBus) {
		sent := sendFour(b)
		for i, unread := range []string{"abcd", "bcd", "cd", "d"} {
			for _, seq := range []uint64{3, 9} {
				lost := wire.Position{Stream: sent[i].Position.Stream, Seq: seq, Time: sent[i].Position.Time - 1}
				assert.Equal(t, unread, runsOf(t, b.read(map[int]wire.Position{0: lost, 1: lost}, len(unread))))
			}
		}
	},
	"a wiped server numbers afresh, and old positions neither skip nor trim": func(t *testing.T, b testBus) {
		old := sendFour(b)
		b.wipe()
		assert.Equal(t, old[3].Position.Seq, sendFour(b)[3].Position.Seq)
		b.trim([]wire.Position{old[2].Position, old[3].Position})
		assert.Equal(t, "abcd", runsOf(t, b.read(map[int]wire.Position{0: old[2].Position, 1: old[3].Position}, 4)))
	},
	"a position in a lost tail trims only what is older": func(t *testing.T, b testBus) {
		sent := sendFour(b)
		last := sent[3].Position
		for _, lost := range []wire.Position{{Stream: last.Stream, Seq: 3, Time: last.Time - int64(time.Minute)}, {Stream: last.Stream, Seq: 9, Time: sent[1].Position.Time}} {
			b.trim([]wire.Position{lost, last})
		}
		assert.Equal(t, "cd", runsOf(t, b.read(fromTheStart, 2)))
	},
	"a position whose sequence is trimmed still goes by its time": func(t *testing.T, b testBus) {
		sent := sendFour(b)
		b.trim([]wire.Position{sent[0].Position, sent[1].Position})
		// An older copy of the stream has come back, whose sequences had gone further.
		later := wire.Position{Stream: sent[3].Position.Stream, Seq: 1, Time: sent[3].Position.Time}
		b.send(0, "e")
		// The real bus takes a position on trust while it is recent.
		require.Eventually(t, func() bool {
			b.trim([]wire.Position{later, later})
			return runsOf(t, b.read(fromTheStart, 1)) == "e"
		}, patience, 200*time.Millisecond)
	},
	"trimming stops at the oldest command that is not applied": func(t *testing.T, b testBus) {
		sent := sendFour(b)
		b.trim([]wire.Position{sent[0].Position, sent[3].Position})
		assert.Equal(t, "cd", runsOf(t, b.read(fromTheStart, 2)))
	},
	"a task stays at the head of its queue until it is acknowledged": func(t *testing.T, b testBus) {
		b.publish("mail", "a")
		b.publish("shop", "b")
		b.publish("shop", "c")
		first, acknowledgeFirst := b.pull("shop")
		second, acknowledgeSecond := b.pull("shop")
		assert.Equal(t, "bc", first+second)
		assert.EqualValues(t, 2, b.probe("shop").Heads["shop"].Seq)
		acknowledgeFirst()
		assert.EqualValues(t, 3, b.probe("shop").Heads["shop"].Seq)
		acknowledgeSecond()
		probe := b.probe("shop", "mail")
		assert.NotContains(t, probe.Heads, "shop")
		assert.EqualValues(t, 1, probe.Heads["mail"].Seq)
		assert.EqualValues(t, 3, probe.LastSeq)
	},
}

func TestBusContract(t *testing.T) {
	t.Parallel()
	for kind, open := range map[string]func(*testing.T) testBus{"simulated": newSimulatedBus, "real": newRealBus} {
		for name, check := range busContract {
			t.Run(kind+"/"+name, func(t *testing.T) { check(t, open(t)) })
		}
	}
}

func runsOf(t *testing.T, messages []bus.Message) (ids string) {
	for _, message := range messages {
		var envelope wire.Envelope
		require.NoError(t, wire.Unmarshal(message.Data, &envelope))
		ids += envelope.Commands[0].RunId
	}
	return ids
}

func oneTask(id string) []byte {
	return wire.Marshal(&wire.Tasks{Format: wire.Format, Tasks: []*wire.Task{{RunId: id}}})
}

type simulatedBus struct {
	t      *testing.T
	broker *broker
}

func newSimulatedBus(t *testing.T) testBus {
	b := simulatedBus{t, &broker{now: time.Now, taskCapacity: roomyTaskStream}}
	b.wipe()
	return b
}

func (b simulatedBus) wipe() {
	b.broker.streams = streams{}
	b.broker.ensureStreams()
}

func (b simulatedBus) send(slot int, id string) {
	_, err := b.broker.appendCommands(slot, wire.Marshal(&wire.Envelope{Format: wire.Format, Commands: []*wire.Command{{RunId: id}}}))
	require.NoError(b.t, err)
}

func (b simulatedBus) read(positions map[int]wire.Position, _ int) []bus.Message {
	c, err := b.broker.open(positions)
	require.NoError(b.t, err)
	return b.broker.read(c)
}

func (b simulatedBus) trim(positions []wire.Position) { b.broker.trim(positions) }

func (b simulatedBus) publish(service, id string) { b.broker.appendTasks(service, oneTask(id)) }

func (b simulatedBus) pull(service string) (string, func()) {
	message, _ := b.broker.pull(service)
	var tasks wire.Tasks
	require.NoError(b.t, wire.Unmarshal(message.data, &tasks))
	return tasks.Tasks[0].RunId, func() { b.broker.acknowledge(message) }
}

func (b simulatedBus) probe(services ...string) bus.Probe {
	probe, err := b.broker.probe(services)
	require.NoError(b.t, err)
	return probe
}

const patience = time.Minute

type realBus struct {
	t   *testing.T
	bus *bus.Bus
}

func newRealBus(t *testing.T) testBus {
	b := &realBus{t: t}
	b.wipe()
	return b
}

// wipe moves to an empty server.
func (b *realBus) wipe() {
	var err error
	b.bus, err = bus.Connect(testenv.OwnNATS(b.t).URL(), "contract")
	require.NoError(b.t, err)
	b.t.Cleanup(b.bus.Close)
	require.NoError(b.t, b.bus.EnsureStreams(b.t.Context(), bus.Streams{Routing: wire.Routing{Slots: 2}, Replicas: 1, MaxBytes: 1 << 20}))
}

func (b *realBus) send(slot int, id string) {
	mailbox, err := b.bus.OpenMailbox()
	require.NoError(b.t, err)
	defer mailbox.Close()
	require.NoError(b.t, mailbox.Send(1, slot, []*wire.Command{{RunId: id}}))
	mail, err := mailbox.Open(receive(b.t, mailbox.Incoming()))
	require.NoError(b.t, err)
	require.NoError(b.t, mail.Receipt.Err)
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("NATS delivered nothing")
	}
	return value
}

func (b *realBus) read(positions map[int]wire.Position, count int) (messages []bus.Message) {
	reader, err := b.bus.Read(b.t.Context(), positions)
	require.NoError(b.t, err)
	defer reader.Close()
	for len(messages) < count {
		receive(b.t, reader.Ready())
		messages = append(messages, reader.Take()...)
	}
	return messages
}

func (b *realBus) trim(positions []wire.Position) {
	require.NoError(b.t, b.bus.Trim(b.t.Context(), positions))
}

// change waits for a probe to show the effect of something that NATS does not confirm.
func (b *realBus) change(service string, act func()) {
	before := b.probe(service)
	act()
	for deadline := time.Now().Add(patience); ; {
		if after := b.probe(service); after.LastSeq != before.LastSeq || after.Heads[service].Seq != before.Heads[service].Seq {
			return
		}
		require.True(b.t, time.Now().Before(deadline), "the task stream did not change")
	}
}

func (b *realBus) publish(service, id string) {
	b.change(service, func() { b.bus.PublishTasks(service, oneTask(id)) })
}

func (b *realBus) pull(service string) (string, func()) {
	deliveries, err := b.bus.Puller().Pull(b.t.Context(), service, 1, patience)
	require.NoError(b.t, err)
	return deliveries[0].Tasks[0].RunId, func() { b.change(service, deliveries[0].Ack) }
}

func (b *realBus) probe(services ...string) bus.Probe {
	probe, err := b.bus.Probe(b.t.Context(), services)
	require.NoError(b.t, err)
	return probe
}
