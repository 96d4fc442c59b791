package bus

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/dev/natsd"
	"github.com/millrace-dev/millrace/internal/testenv"
	"github.com/millrace-dev/millrace/internal/wire"
)

const pullPatience = time.Minute

// A taskQueue is the queue of the service "mail", on a NATS of its own.
type taskQueue struct {
	t      *testing.T
	nats   *natsd.Server
	bus    *Bus
	puller *Puller
}

func newTaskQueue(t *testing.T) *taskQueue {
	t.Helper()
	t.Parallel()
	q := &taskQueue{t: t, nats: testenv.OwnNATS(t)}
	var err error
	q.bus, err = Connect(q.nats.URL(), "shop")
	require.NoError(t, err)
	t.Cleanup(q.bus.Close)
	q.puller = q.bus.Puller()
	q.create()
	return q
}

func (q *taskQueue) create() {
	require.NoError(q.t, q.bus.EnsureStreams(q.t.Context(), Streams{Routing: wire.Routing{Slots: 1}, Replicas: 1, MaxBytes: 64 << 20}))
}

func (q *taskQueue) add(format uint32, id uint64, input []byte) {
	tasks := &wire.Tasks{Format: format, Tasks: []*wire.Task{{Id: id, Input: input}}}
	_, err := q.bus.js().Publish(q.t.Context(), q.bus.taskSubject("mail"), wire.Marshal(tasks))
	require.NoError(q.t, err)
}

func (q *taskQueue) pull(limit int, wait time.Duration) []*Delivery {
	q.t.Helper()
	deliveries, err := q.puller.Pull(q.t.Context(), "mail", limit, wait)
	require.NoError(q.t, err)
	return deliveries
}

func TestPullTakesWhatIsThereUpToItsLimit(t *testing.T) {
	q := newTaskQueue(t)
	require.Empty(t, q.pull(10, 0))
	require.Empty(t, q.pull(1, 10*time.Millisecond))
	for id := range uint64(3) {
		q.add(wire.Format, id, nil)
	}
	first := q.pull(2, pullPatience)
	require.Len(t, first, 2)
	require.False(t, first[0].Redelivered)
	require.WithinDuration(t, time.Now(), first[0].QueuedAt, pullPatience)
	require.Len(t, q.pull(10, pullPatience), 1)

	first[0].Ack()
	first[1].Nak()
	again := q.pull(10, pullPatience)
	require.Len(t, again, 1)
	require.EqualValues(t, 1, again[0].Tasks[0].Id)
	require.True(t, again[0].Redelivered)
}

func TestPullIsBoundedInBytes(t *testing.T) {
	q := newTaskQueue(t)
	const messages, each = 10, 4 << 20
	for id := range uint64(messages) {
		q.add(wire.Format, id, make([]byte, each))
	}
	for taken := 0; taken < messages; {
		deliveries := q.pull(100, pullPatience)
		require.NotEmpty(t, deliveries)
		require.LessOrEqual(t, len(deliveries)*each, maxPullBytes)
		taken += len(deliveries)
	}
}

func TestPullOutlivesItsConsumerAndItsStream(t *testing.T) {
	q := newTaskQueue(t)
	require.Empty(t, q.pull(10, 0))
	require.NoError(t, q.bus.js().DeleteConsumer(t.Context(), q.bus.taskStream(), "mail"))
	q.add(wire.Format, 1, nil)
	require.Len(t, q.pull(10, pullPatience), 1)

	pulled := make(chan []*Delivery)
	go func() {
		deliveries, _ := q.puller.Pull(t.Context(), "mail", 10, pullPatience)
		pulled <- deliveries
	}()
	reconnected := q.bus.Reconnected()
	require.NoError(t, q.nats.Wipe())
	require.NoError(t, q.nats.Restart())
	<-reconnected
	q.create()
	q.add(wire.Format, 2, nil)
	require.Len(t, <-pulled, 1)
}

func TestABusyQueueGetsBackAMessageThatItsConsumerPassed(t *testing.T) {
	q := newTaskQueue(t)
	// This stream keeps what is acknowledged, which then looks as if it had been skipped.
	require.NoError(t, q.bus.js().DeleteStream(t.Context(), q.bus.taskStream()))
	_, err := q.bus.js().CreateStream(t.Context(), jetstream.StreamConfig{Name: q.bus.taskStream(), Subjects: []string{q.bus.taskSubject("*")}})
	require.NoError(t, err)
	q.add(wire.Format, 1, nil)
	passed := q.pull(1, pullPatience)[0]
	_, err = q.bus.conn().Request(passed.reply, nil, pullPatience)
	require.NoError(t, err)

	q.add(wire.Format, 2, nil)
	q.pull(1, pullPatience)[0].Nak()
	q.puller = q.bus.Puller()
	began := time.Now()
	require.Eventually(t, func() bool {
		delivery := q.pull(1, pullPatience)[0]
		delivery.Nak()
		return delivery.Tasks[0].Id == 1
	}, pullPatience, 50*time.Millisecond)
	require.GreaterOrEqual(t, time.Since(began), removalTime, "it might only just have been acknowledged")
}

func TestPullNamesWhatIsWrong(t *testing.T) {
	q := newTaskQueue(t)
	_, err := q.puller.Pull(t.Context(), "mail.>", 1, 0)
	require.ErrorContains(t, err, "service name")

	q.add(wire.Format+1, 1, nil)
	_, err = q.puller.Pull(t.Context(), "mail", 1, pullPatience)
	require.ErrorContains(t, err, "upgrade")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = q.puller.Pull(ended, "mail", 1, pullPatience)
	require.ErrorIs(t, err, context.Canceled)

	require.NoError(t, q.bus.js().DeleteStream(t.Context(), q.bus.taskStream()))
	_, err = q.puller.Pull(t.Context(), "mail", 1, 0)
	require.ErrorIs(t, err, ErrNoEngine)
}

func TestAReplicatedQueueDeliversWholePulls(t *testing.T) {
	t.Parallel()
	q := &taskQueue{t: t}
	var err error
	q.bus, err = Connect(testenv.NATSCluster(t, t.TempDir(), 3)[0].URL(), "shop")
	require.NoError(t, err)
	defer q.bus.Close()
	q.puller = q.bus.Puller()
	require.Eventually(t, func() bool {
		return q.bus.EnsureStreams(t.Context(), Streams{Routing: wire.Routing{Slots: 1}, Replicas: 3, MaxBytes: 64 << 20}) == nil
	}, pullPatience, 100*time.Millisecond)

	// The first pull ends at its count, and the second at its bytes.
	for id := range uint64(14) {
		q.add(wire.Format, id, make([]byte, (id/8)*(6<<20)))
	}
	for _, want := range []int{8, 5, 1} {
		deliveries := q.pull(8, pullPatience)
		require.Len(t, deliveries, want)
		for _, delivery := range deliveries {
			require.False(t, delivery.Redelivered)
			delivery.Ack()
		}
	}
}
