package partition

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// read brings into memory, in at most one round trip, all that the inputs need.
func (d *decision) read(ctx context.Context, inputs [sources][]input) error {
	var wanted store.Wanted
	// The read may stop short of its last runs, so the sources take turns to go first.
	for offset := range sources {
		for _, in := range inputs[(offset+source(d.batches%uint64(sources)))%sources] {
			if in.command != nil && in.refusal == nil {
				d.want(in.command, &wanted)
			}
		}
	}
	if wanted.Empty() {
		return nil
	}
	loaded, err := d.store.Load(ctx, wanted)
	if err != nil {
		return err
	}
	d.pages.read = loaded.Pages
	for _, stored := range loaded.Latest {
		workflow, err := d.definitions.compile(stored)
		d.catalog.latest[stored.Name] = latest{workflow, stored.Version, err}
	}
	type version struct {
		name   string
		number uint32
	}
	pinned := map[version]latest{}
	for _, stored := range loaded.Pinned {
		workflow, err := d.definitions.compile(stored)
		pinned[version{stored.Name, stored.Version}] = latest{workflow, stored.Version, err}
	}
	for i := range loaded.Runs {
		run := &loaded.Runs[i]
		d.admit(run, pinned[version{run.Workflow, run.Version}])
	}
	return nil
}

func (d *decision) want(command *wire.Command, wanted *store.Wanted) {
	id := command.RunId
	if _, seen := d.runs[id]; !seen {
		r, cached := d.cache.runs.Get(id)
		if d.runs[id] = r; cached {
			d.use(r)
		} else {
			wanted.Runs = append(wanted.Runs, id)
			if errors.Is(d.suspicion.verdict(id), errDeadly) {
				wanted.Deadly = append(wanted.Deadly, id)
			}
		}
	}
	if command.GetControl().GetAction() == wire.Control_RESUME || command.GetWake() != nil && retriesItself(id) {
		wanted.Resumed = append(wanted.Resumed, id)
	}
	d.pages.want(command, wanted)
	if start := command.GetStart(); start != nil && !slices.Contains(wanted.Workflows, start.Workflow) {
		wanted.Workflows = append(wanted.Workflows, start.Workflow)
	}
	if command.GetControl().GetLatest() {
		if r := d.runs[id]; r != nil {
			wanted.Workflows = append(wanted.Workflows, r.row.Workflow)
		} else {
			wanted.WorkflowsOf = append(wanted.WorkflowsOf, id)
		}
	}
}

// admit makes a run of what was read. Only the partition's own runs are restored and cached.
func (d *decision) admit(loaded *store.LoadedRun, pinned latest) {
	r := &run{row: loaded.Run, workflow: pinned.workflow}
	d.runs[loaded.ID] = r
	if loaded.Status == wire.Status_REMOVED || !d.owns(loaded.Slot()) {
		return
	}
	if loaded.Deferred {
		d.deferred[loaded.ID] = true
		return
	}
	d.cache.runs.Add(loaded.ID, r)
	d.use(r)
	d.recallFault(r, loaded)
	err := cmp.Or(loaded.Damage, pinned.err)
	if loaded.Withheld {
		err = errDeadly
	}
	// The history of a run that was terminated while set aside does not have its end.
	if err == nil && (r.fault == nil || loaded.Status != wire.Status_TERMINATED) {
		err = r.restore(loaded)
	}
	switch {
	case r.fault != nil:
		r.wakeAt = r.row.WakeAt
	case err != nil:
		d.setAside(r, err)
	}
}
