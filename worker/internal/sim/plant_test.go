package sim

import (
	"context"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/bus"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/worker/internal/partition"
)

// Each defect must be caught, as the violation that it causes, within the seeds that CI runs.
func TestPlantedDefectsAreCaught(t *testing.T) {
	for _, defect := range []struct {
		name, violation string
		plant           func(*world)
	}{
		{"no fence", "promise 2: .* wrote to slot", func(w *world) { w.storage = unfenced{w.db} }},
		{"answering before the commit", "promise 1: .* was confirmed", func(w *world) {
			w.seams.connection = func(n *node, s partition.Store) partition.Store { return &hasty{Store: s, node: n} }
		}},
		{"no request-id check", "promise 2: .* took .* twice", func(w *world) {
			w.seams.delivery = alter(func(c *wire.Command) { c.RequestId = nil })
		}},
		{"a result taken for stale", "promise 1: .* was answered as stale", func(w *world) {
			w.seams.delivery = alter(func(c *wire.Command) {
				if result := c.GetResult(); result != nil {
					result.Attempt++
				}
			})
		}},
		{"a lease stored for another", "promise 1: the lease .* is not committed", func(w *world) {
			w.seams.delivery = alter(func(c *wire.Command) {
				if lease := c.GetLease(); lease != nil {
					lease.Holder++
				}
			})
		}},
		{"a skipped message", "promise 2: a stored position has passed", func(w *world) {
			w.seams.delivery = func(m *bus.Message) {
				if m.Position.Seq%5 == 0 {
					m.Data, m.Position = nil, w.db.slots[m.Slot].Position
				}
			}
		}},
		{"no redispatch", "promise 3: .* clients still wait", func(w *world) { w.storage = noOutbox{w.db} }},
		{"a position stored apart from its batch", "promise 2: a stored position has passed", func(w *world) {
			w.seams.connection = func(_ *node, s partition.Store) partition.Store { return positionFirst{s} }
		}},
	} {
		t.Run(defect.name, func(t *testing.T) {
			violation := regexp.MustCompile(defect.violation)
			for seed := uint64(1); seed <= defaultSeeds; seed++ {
				w := newWorld(seed, nil)
				defect.plant(w)
				if _, err := w.run(); err != nil && violation.MatchString(err.Error()) {
					t.Log(err)
					_, err = Run(seed, nil)
					require.NoError(t, err, "the seed fails without the defect too")
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}

// unfenced takes any fence for the right one.
type unfenced struct{ *database }

func (db unfenced) Commit(ctx context.Context, c *store.Commit) error {
	forged := *c
	forged.Slots = slices.Clone(c.Slots)
	for i, slot := range forged.Slots {
		forged.Slots[i].Fence = db.slots[slot.Number].Fence
	}
	return db.database.Commit(ctx, &forged)
}

func (db unfenced) Poll(ctx context.Context, poll store.Poll) (*store.Polled, error) {
	poll.Slots = slices.Clone(poll.Slots)
	for i, slot := range poll.Slots {
		poll.Slots[i].Fence = db.slots[slot.Number].Fence
	}
	return db.database.Poll(ctx, poll)
}

// hasty returns from a commit as soon as it is sent, and reports its error with the next.
type hasty struct {
	partition.Store
	node *node
	busy bool
	err  error
}

func (h *hasty) Commit(ctx context.Context, c *store.Commit) error {
	for h.busy {
		h.node.sleep(h.node.latency)
	}
	if h.err != nil {
		return take(&h.err)
	}
	h.busy = true
	h.node.spawn(h.node.process, func() { h.err, h.busy = h.Store.Commit(ctx, c), false })
	return nil
}

// alter changes each command on its way to a worker.
func alter(change func(*wire.Command)) func(*bus.Message) {
	return func(message *bus.Message) {
		var envelope wire.Envelope
		if wire.Unmarshal(message.Data, &envelope) == nil {
			for _, command := range envelope.Commands {
				change(command)
			}
			message.Data = wire.Marshal(&envelope)
		}
	}
}

// noOutbox never finds a task that was lost.
type noOutbox struct{ *database }

func (db noOutbox) Poll(ctx context.Context, poll store.Poll) (*store.Polled, error) {
	poll.Outbox = nil
	return db.database.Poll(ctx, poll)
}

// positionFirst commits the slots' rows, and then the rest of the batch.
type positionFirst struct{ partition.Store }

func (s positionFirst) Commit(ctx context.Context, c *store.Commit) error {
	if err := s.Store.Commit(ctx, &store.Commit{Slots: c.Slots, Fence: c.Fence}); err != nil {
		return err
	}
	rest := *c
	rest.Slots = slices.Clone(c.Slots)
	for i := range rest.Slots {
		rest.Slots[i].Fence = c.Fence
	}
	return s.Store.Commit(ctx, &rest)
}
