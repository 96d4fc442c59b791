package partition

import (
	"math"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// Observed is what a batch has for metrics and traces. It counts only once the batch has committed.
type Observed struct {
	Workflows map[string]*WorkflowCounts
	// Attempts and Failures are by service.
	Attempts, Failures map[string]int
	Refusals           map[wire.Refusal_Code]int
	// Spans are the ends of the runs that have a span of their own.
	Spans []*wire.Transition
}

// WorkflowCounts is what became of one workflow's runs.
type WorkflowCounts struct {
	Started  int
	Finished [wire.Status_TERMINATED + 1]int
	// Durations are those of the finished runs, in microseconds.
	Durations []int64
}

// A sighting is a run as it was last observed.
type sighting struct {
	status     wire.Status
	finishedAt int64
}

func (r *run) sighting() sighting { return sighting{r.row.Status, r.row.FinishedAt} }

func count[K comparable](counts *map[K]int, key K, n int) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	(*counts)[key] += n
}

// beginTrace gives a start the trace that its run is to keep.
func (d *decision) beginTrace(command *wire.Command) {
	if start := command.GetStart(); start != nil && d.config.BeginTrace != nil {
		start.Trace = d.config.BeginTrace(start.Trace)
	}
}

// observe notes how a run's row has changed since it was last observed.
func (d *decision) observe(r *run) {
	was, is := r.seen.status, r.row.Status
	if r.seen == r.sighting() {
		return
	}
	r.seen = r.sighting()
	if kind, _ := wire.SplitID(r.row.ID); kind != "" {
		return
	}
	// One command may both start or retry a run, and finish it.
	if is.Finished() && (was == wire.Status_REMOVED || was.Finished()) {
		d.transition(r, was, wire.Status_RUNNING)
		was = wire.Status_RUNNING
	}
	d.transition(r, was, is)
}

func (d *decision) transition(r *run, was, is wire.Status) {
	observed := &d.batch.Observed
	counts := observed.of(r.row.Workflow)
	if was == wire.Status_REMOVED {
		counts.Started++
	}
	if is.Finished() {
		counts.Finished[is]++
		counts.Durations = append(counts.Durations, r.row.FinishedAt-r.row.StartedAt)
	}

	var summary engine.Summary
	if r.machine != nil {
		summary = r.machine.Summary()
	}
	endsSpan := is.Finished() && summary.Trace.GetOwn()
	if !endsSpan && !d.config.Events {
		return
	}
	slot := r.row.Slot()
	t := &wire.Transition{
		Id: wire.UID(slot, d.slots[slot].tick(d.now)), At: max(d.now.UnixMicro(), r.row.StartedAt), Previous: was, Status: is,
		RunId: r.row.ID, Workflow: r.row.Workflow, Version: r.row.Version, StartedAt: r.row.StartedAt, Tenant: r.row.Tenant,
		Tags: summary.Tags, Trace: summary.Trace,
	}
	if is.Finished() {
		t.At = r.row.FinishedAt
		if failure := r.outcome().GetFailure(); failure != nil {
			t.Failure = &wire.Failure{Type: failure.Type, Message: failure.Message}
		}
	}
	if endsSpan {
		observed.Spans = append(observed.Spans, t)
	}
	if d.config.Events {
		transitions := d.transitions.at(slot)
		*transitions = append(*transitions, t)
	}
}

func (o *Observed) of(workflow string) *WorkflowCounts {
	counts := o.Workflows[workflow]
	if counts == nil {
		if o.Workflows == nil {
			o.Workflows = map[string]*WorkflowCounts{}
		}
		counts = &WorkflowCounts{}
		o.Workflows[workflow] = counts
	}
	return counts
}

// sealObserved catches the changes that the engine did not decide, and puts lifecycle events in the outbox.
func (d *decision) sealObserved() {
	for _, r := range d.batch.runs {
		d.observe(r)
	}
	for service, tasks := range d.tasks.all() {
		count(&d.batch.Attempts, service, len(tasks))
	}
	for _, service := range d.output.Failed {
		count(&d.batch.Failures, service, 1)
	}
	for slot, transitions := range d.transitions.all() {
		for chunk := range pack(transitions, math.MaxInt, packBytes) {
			d.batch.commit.Queued = append(d.batch.commit.Queued, store.OutboxRow{
				OutboxKey: store.OutboxKey{Service: store.EventsService, Slot: slot, ID: d.slots[slot].tick(d.now)},
				Attempts:  wire.Marshal(&wire.Transitions{Format: wire.Format, Transitions: chunk}),
			})
		}
	}
}
