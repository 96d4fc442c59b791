package partition

import (
	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// maxPack bounds the tasks in one message, whatever an executor asks for.
const maxPack = 1000

// An outboxRow is the attempts that one batch queued for one slot and service. It is deleted once
// each is leased or over. If that goes unseen, as when a run leaves the cache, the sweep deletes it.
type outboxRow struct {
	key  store.OutboxKey
	open int
	// attempts is nil once the row is in a commit.
	attempts []*wire.Token
}

type rowKey struct {
	service string
	slot    int
}

// queue puts an attempt into the outbox, and among the tasks to publish.
func (d *decision) queue(r *run, task *wire.Task) {
	d.settle(r, task.Id)
	slot := r.row.Slot()
	row := d.rows.at(rowKey{task.Service, slot})
	if *row == nil {
		*row = &outboxRow{key: store.OutboxKey{Service: task.Service, Slot: slot, ID: d.slots[slot].tick(d.now)}}
	}
	(*row).open++
	(*row).attempts = append((*row).attempts, &wire.Token{RunId: task.RunId, Uid: task.Uid, Task: task.Id, Attempt: task.Attempt})
	if r.queued == nil {
		r.queued = map[uint64]*outboxRow{}
	}
	r.queued[task.Id] = *row

	task.Dispatch = uint64((*row).key.ID)
	tasks := d.tasks.at(task.Service)
	*tasks = append(*tasks, task)
	d.bytes += len(task.Input)
}

// settle notes that a task's attempt no longer needs its place in the queue.
func (d *decision) settle(r *run, task uint64) {
	row := r.queued[task]
	if row == nil {
		return
	}
	delete(r.queued, task)
	if row.open--; row.open == 0 && row.attempts == nil {
		d.batch.commit.Settled = append(d.batch.commit.Settled, row.key)
	}
}

// queueAgain dispatches an attempt that was handed back or lost, if it is still waiting for an
// executor and has not been dispatched since.
func (d *decision) queueAgain(r *run, release *wire.Release) bool {
	if row := r.queued[release.Task]; row != nil && uint64(row.key.ID) != release.Dispatch {
		return false
	}
	task := r.machine.Queued(release.Task, release.Attempt)
	if task != nil {
		d.queue(r, task)
		d.batch.Requeued++
	}
	return task != nil
}

// notePack records how many tasks per message the executors of a command's service want.
func (d *decision) notePack(r *run, command *wire.Command) {
	// At most one of these is not zero.
	task := command.GetResult().GetTask() | command.GetLease().GetTask() | command.GetRelease().GetTask()
	if row := r.queued[task]; row != nil {
		d.outbox.service(row.key.Service).pack = min(int(command.Pack), maxPack)
	}
}

func (d *decision) sealOutbox() {
	commit := &d.batch.commit
	for _, row := range d.rows.all() {
		if row.open > 0 {
			attempts := wire.Marshal(&wire.Dispatches{Format: wire.Format, Attempts: row.attempts})
			commit.Queued = append(commit.Queued, store.OutboxRow{OutboxKey: row.key, Attempts: attempts})
			d.outbox.service(row.key.Service).wrote(row.key.Slot, row.key.ID)
		}
		row.attempts = nil
	}
	for name, tasks := range d.tasks.all() {
		service := d.outbox.service(name)
		for chunk := range pack(tasks, service.pack, d.packBytes()) {
			if d.hasNoRoom(service) {
				break
			}
			data := wire.Marshal(&wire.Tasks{Format: wire.Format, Tasks: chunk})
			if len(data) > d.env.MaxMessageBytes {
				d.failOversized(chunk[0], len(data))
				continue
			}
			d.outbox.notePublished(service, len(data))
			d.batch.tasks = append(d.batch.tasks, message{name, data})
		}
	}
}

// failOversized ends an attempt that NATS would drop, as after its max_payload was lowered. So large a task is alone in its message.
func (d *decision) failOversized(task *wire.Task, size int) {
	result := &wire.Result{Task: task.Id, Attempt: task.Attempt, Failure: engine.Oversized(size, d.env.MaxMessageBytes)}
	d.send(&wire.Command{RunId: task.RunId, Uid: task.Uid, Kind: &wire.Command_Result{Result: result}})
}
