package engine

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/expr"
	"github.com/millrace-dev/millrace/internal/wire"
)

// interpreter is the decider of a declarative workflow.
//
// A step becomes up to three nested nodes: one for its forEach, one per item for its until, and one
// per iteration for its work. In a group or race, a step's slot is its position.
type interpreter struct {
	run *run
	// frame is that of the evaluation under way.
	frame frame
	// Decoded values, kept so that a loop does not decode them again.
	input, about *expr.Value
	// compiled is the definition with that version.
	compiled *definition.Workflow
	version  uint32
}

// memo is what a decider has worked out about a node, and could work out again.
type memo struct {
	output, item, previous *expr.Value
	// next is a slot before which none is vacant.
	next int
	// For a group: how many needs each step still has, and the steps that have none and are vacant.
	needs []int32
	ready []int
	// For the body of a Go workflow: the steps that a retry left over, by fingerprint.
	leftovers map[uint64][]*node
}

// A forEach without maxParallel keeps at most maxWindow items open, so that a run stays small and
// stops promptly. Nested ones share maxNestedWindow.
const (
	maxWindow       = 10_000
	maxNestedWindow = 100_000
)

func (i *interpreter) workflow() *definition.Workflow {
	if r := i.run; i.compiled == nil || i.version != r.Version {
		compiled, ok := r.env.Catalog.Version(r.Workflow, r.Version)
		if !ok {
			panic(fmt.Errorf("version %d of the workflow %q is missing", r.Version, r.Workflow))
		}
		i.compiled, i.version = compiled, r.Version
	}
	return i.compiled
}

// lists reports whether the children of a node are different steps.
func (n *node) lists() bool { return n.Kind == wire.Action_GROUP || n.Kind == wire.Action_RACE }

// stepAt returns the step that a slot of a scope stands for.
func (i *interpreter) stepAt(scope *node, slot int) *definition.Node {
	switch {
	case scope == i.run.root && slot == bodySlot:
		return i.workflow().Root
	case scope == i.run.root:
		return i.workflow().Finally
	case scope.lists():
		return i.step(scope).Children[slot]
	}
	return i.step(scope)
}

func (i *interpreter) step(n *node) *definition.Node { return i.stepAt(n.parent, int(n.Slot)) }

func (i *interpreter) begin() {
	i.about = nil
	if !i.workflow().Code {
		i.open(i.run.root, bodySlot)
		return
	}
	f := i.frameAt(i.run.root, bodySlot, "")
	opened := &wire.Opened{Action: &wire.Action{Kind: wire.Action_CODE, Timeout: f.timeout(i.workflow().Timeout)}}
	if f.failure != nil {
		opened.Closed = failed(f.failure)
	}
	i.run.openNode(i.run.root, "", opened)
}

var conflictPolicies = map[definition.ConflictPolicy]wire.Claim_Policy{
	definition.OnConflictReject: wire.Claim_REJECT, definition.OnConflictReplace: wire.Claim_REPLACE,
}

// claim returns what the run needs before it may begin, if anything, or why that cannot be known.
func (i *interpreter) claim() (*wire.Claim, *wire.Failure) {
	limit := i.workflow().Concurrency
	if limit == nil {
		return nil, nil
	}
	f, key := i.frameAt(i.run.root, bodySlot, ""), i.run.Workflow
	if limit.Key != nil {
		key += "/" + f.key("concurrency.key", "concurrency key", limit.Key)
	}
	return &wire.Claim{Key: key, Limit: uint32(limit.Limit), Policy: conflictPolicies[limit.OnConflict]}, f.failure
}

func (i *interpreter) pausesOnFailure() bool { return i.workflow().PauseOnFailure }

// finally opens what runs after any outcome, and reports whether there is such a thing.
func (i *interpreter) finally() bool {
	if i.workflow().Finally == nil {
		return false
	}
	i.open(i.run.root, finallySlot)
	return true
}

func (i *interpreter) advance(scope *node) {
	step := i.step(scope)
	switch scope.Kind {
	case wire.Action_GROUP:
		if slot, ok := takeReady(scope, step); ok {
			i.open(scope, slot)
		}
	case wire.Action_RACE:
		if slot := scope.firstVacant(); slot < len(step.Children) {
			i.open(scope, slot)
		}
	case wire.Action_EACH:
		if slot := scope.firstVacant(); slot < len(scope.Action.Items) && scope.running < i.window(scope) {
			i.open(scope, slot)
		}
	case wire.Action_LOOP:
		if slot := int(scope.Current); scope.ReadyAt == 0 && scope.child(slot).vacant() {
			i.open(scope, slot)
		}
	}
}

func (n *node) firstVacant() int {
	for !n.child(n.memo.next).vacant() {
		n.memo.next++
	}
	return n.memo.next
}

// window is how many items of a forEach may be open at once.
func (i *interpreter) window(each *node) int {
	if limit := i.step(each).MaxParallel; limit > 0 {
		return limit
	}
	share := maxNestedWindow
	for outer := each.parent; outer != nil; outer = outer.parent {
		if outer.Kind == wire.Action_EACH {
			share /= min(len(outer.Action.Items), i.window(outer))
		}
	}
	return min(max(share, 1), maxWindow)
}

// takeReady returns the first step of a group that waits for nothing.
func takeReady(group *node, step *definition.Node) (slot int, ok bool) {
	m := &group.memo
	if m.needs == nil {
		m.needs = make([]int32, len(step.Children))
		for _, child := range step.Children {
			m.needs[child.Position] = int32(len(child.Needs))
		}
		for _, child := range step.Children {
			if len(child.Needs) == 0 {
				unblock(group, child)
			}
		}
	}
	if len(m.ready) == 0 {
		return 0, false
	}
	slot = m.ready[0]
	m.ready = slices.Delete(m.ready, 0, 1)
	return slot, true
}

// unblock notes that a step needs nothing more. After a retry it may have passed already, and only
// now lets on the steps that need it, as they may refer to all that it needed.
func unblock(group *node, step *definition.Node) {
	m := &group.memo
	switch n := group.child(step.Position); {
	case n.vacant():
		at, _ := slices.BinarySearch(m.ready, step.Position)
		m.ready = slices.Insert(m.ready, at, step.Position)
	case n.passed():
		for _, dependent := range step.Dependents {
			if m.needs[dependent.Position]--; m.needs[dependent.Position] == 0 {
				unblock(group, dependent)
			}
		}
	}
}

func (i *interpreter) ended(n *node) {
	step := i.step(n)
	if step.Compensate != nil && n.Status == wire.Node_COMPLETED && !n.loops() {
		f := i.frameOf(n)
		action := f.action(step.Compensate)
		if f.failure != nil {
			action = nil
		}
		i.run.planUndo(n, action, f.failure)
	}
	if n.parent.memo.needs != nil {
		unblock(n.parent, step)
	}
}

func (i *interpreter) conclude(scope *node) {
	r, step := i.run, i.step(scope)
	switch scope.Kind {
	case wire.Action_GROUP:
		if scope.done == len(step.Children) {
			r.closeNode(scope, i.groupResult(scope, step))
		}
	case wire.Action_EACH:
		if scope.done == len(scope.Action.Items) {
			r.closeNode(scope, &wire.Closed{Status: wire.Node_COMPLETED, Result: &wire.Closed_Gathered{Gathered: true}})
		}
	case wire.Action_RACE:
		i.concludeRace(scope, step)
	case wire.Action_LOOP:
		if last := scope.child(int(scope.Current)); last.is(wire.Node_COMPLETED) {
			i.concludeIteration(scope, last, step)
		}
	}
}

func (i *interpreter) groupResult(group *node, step *definition.Node) *wire.Closed {
	last := group.child(len(step.Children) - 1)
	if step != i.workflow().Root {
		return completedAs(last)
	}
	closed, output := completedAs(last), last.Output
	what := "run's output, which without `output` is the last step's result,"
	if template := i.workflow().Output; template != nil {
		f := i.frameAt(group, len(step.Children), "")
		if output = evaluate(f, "output", template.Eval); f.failure != nil {
			return failed(f.failure)
		}
		closed, what = completed(output), "run's output"
	}
	if failure := i.run.checkFits(what, output); failure != nil {
		return failed(failure)
	}
	return closed
}

// concludeRace ends a race when a step has succeeded or none can. A skipped step does not take part.
func (i *interpreter) concludeRace(race *node, step *definition.Node) {
	closed := completed(nil)
	for child := range race.each() {
		switch child.Status {
		case wire.Node_COMPLETED:
			result := append(quote([]byte(`{"winner":`), child.Name), `,"value":`...)
			i.run.win(child, append(append(result, orNull(child.Output)...), '}'))
			return
		case wire.Node_FAILED:
			closed = failed(child.Failure)
		}
	}
	if race.done == len(step.Children) {
		i.run.closeNode(race, closed)
	}
}

func (i *interpreter) concludeIteration(loop, last *node, step *definition.Node) {
	r, f := i.run, i.frameOf(last)
	if evaluate(f, "until", step.Until.Bool) {
		r.closeNode(loop, completedAs(last))
		return
	}
	interval := evaluate(f, "interval", step.Interval.Duration)
	if f.failure != nil {
		r.closeNode(loop, failed(f.failure))
		return
	}
	r.repeat(loop, interval)
	// A retry of the run goes on from here, with as many iterations again.
	if limit := step.MaxIterations; limit > 0 && int(loop.Iteration)%limit == 0 {
		r.closeNode(loop, failed(failuref(wire.TypeMaxIterations, "%s: until is still false after maxIterations of %d", subject(loop.Step), limit)))
	}
}

// path is how people know the node in a slot.
func path(scope *node, slot int, step *definition.Node) string {
	switch {
	case scope.parent == nil && slot == finallySlot:
		return "finally"
	case scope.Kind == wire.Action_EACH:
		return scope.Step + "[" + strconv.Itoa(slot) + "]"
	case scope.Kind == wire.Action_LOOP:
		return scope.Step + "#" + strconv.Itoa(int(scope.Iteration))
	case scope.Step == "":
		return step.Name
	}
	return scope.Step + "." + step.Name
}
