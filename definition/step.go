package definition

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-dev/millrace/internal/expr"
	"github.com/millrace-dev/millrace/internal/wire"
)

var (
	allKinds          = []NodeKind{TaskNode, HTTPNode, SleepNode, SignalNode, SendNode, WorkflowNode, ValueNode, GroupNode, RaceNode, FailNode, ContinueAsNewNode}
	kindsWithResult   = allKinds[:9]
	kindsThatWait     = []NodeKind{TaskNode, HTTPNode, SleepNode, SignalNode, WorkflowNode, GroupNode, RaceNode}
	compensationKinds = []NodeKind{TaskNode, HTTPNode, WorkflowNode}
)

func (c *compiler) step(p place, node *Node, step *Step, s scope) {
	node.Kind = kindOf(p, step, allKinds)
	checkOptions(p, node.Kind, step)
	checkSurroundings(p, node, step, s)
	node.ContinueOnError = step.ContinueOnError

	node.ForEach = s.list(p.at("forEach"), step.ForEach)
	node.MaxParallel = count(p.at("maxParallel"), step.MaxParallel, 0)
	s.inForEach = s.inForEach || step.ForEach != nil
	node.If = s.condition(p.at("if"), step.If)
	s.inUntil = s.inUntil || step.Until != nil
	c.work(p, node, step, s)

	s.hasResult = true
	node.Until = s.condition(p.at("until"), step.Until)
	node.Interval = s.duration(p.at("interval"), step.Interval)
	node.MaxIterations = count(p.at("maxIterations"), step.MaxIterations, 0)
	if step.Compensate != nil {
		c.compensation(p.at("compensate"), node, step.Compensate, s)
	}
}

func (c *compiler) compensation(p place, owner *Node, undo *Compensation, s scope) {
	step := &Step{Task: undo.Task, HTTP: undo.HTTP, Workflow: undo.Workflow, Input: undo.Input, Retry: undo.Retry, Timeout: undo.Timeout}
	kind := kindOf(p, step, compensationKinds)
	checkOptions(p, kind, step)
	owner.Compensate = c.add(&Node{Kind: kind, Name: owner.Name, Path: owner.Path + "/compensate", Parent: owner})
	undoing := *s.frame
	undoing.undoing, s.frame = true, &undoing
	c.work(p, owner.Compensate, step, s)
}

// kindOf returns zero unless the step has exactly one of kinds.
func kindOf(p place, step *Step, kinds []NodeKind) NodeKind {
	has := [...]bool{
		TaskNode: step.Task != "", HTTPNode: step.HTTP != nil, SleepNode: step.Sleep != "", SignalNode: step.Signal != "",
		WorkflowNode: step.Workflow != "", ValueNode: step.Value != nil, GroupNode: step.Steps != nil, RaceNode: step.Race != nil,
		FailNode: step.Fail != nil, ContinueAsNewNode: step.ContinueAsNew != nil, SendNode: step.Send != nil,
	}
	found := slices.DeleteFunc(slices.Clone(kinds), func(kind NodeKind) bool { return !has[kind] })
	switch len(found) {
	case 1:
		return found[0]
	case 0:
		p.refuse("needs one of %s", listKinds(kinds))
	default:
		p.add("can be %s, but only one of them", listKinds(found))
	}
	return 0
}

func listKinds(kinds []NodeKind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.String()
	}
	return orList(names)
}

// checkOptions refuses options that would have no effect.
func checkOptions(p place, kind NodeKind, step *Step) {
	for _, option := range []struct {
		field string
		set   bool
		kinds []NodeKind
	}{
		{"input", step.Input != nil, []NodeKind{TaskNode, WorkflowNode}},
		{"batchKey", step.BatchKey != "", []NodeKind{TaskNode}},
		{"tags", step.Tags != nil, []NodeKind{TaskNode}},
		{"id", step.ID != "", []NodeKind{WorkflowNode}},
		{"detach", step.Detach, []NodeKind{WorkflowNode}},
		{"retry", step.Retry != nil, []NodeKind{TaskNode, HTTPNode}},
		{"timeout", step.Timeout != "", kindsThatWait},
		{"until", step.Until != nil, kindsWithResult},
		{"compensate", step.Compensate != nil, kindsWithResult},
	} {
		if option.set && kind != 0 && !slices.Contains(option.kinds, kind) {
			p.at(option.field).refuse("has no effect on %s; it goes with %s", kind, listKinds(option.kinds))
		}
	}
	if step.MaxParallel != nil && step.ForEach == nil {
		p.at("maxParallel").refuse("has no effect without forEach")
	}
	if step.Interval != "" && step.Until == nil {
		p.at("interval").refuse("has no effect without until")
	}
	if step.MaxIterations != nil && step.Until == nil {
		p.at("maxIterations").refuse("has no effect without until")
	}
}

// checkSurroundings refuses what has no meaning where the step stands.
func checkSurroundings(p place, node *Node, step *Step, s scope) {
	if len(step.Needs) > 0 && node.Parent.Kind == RaceNode {
		p.at("needs").refuse("the steps of a race start together: put those that follow each other in a group")
	}
	if step.Compensate != nil && s.inFinally {
		p.at("compensate").refuse("has no effect in finally, which runs after compensation")
	}
	if node.Kind == ContinueAsNewNode && s.inFinally {
		p.at("continueAsNew").refuse("cannot be in finally, where the run's outcome is settled")
	}
	if node.Kind == ContinueAsNewNode && (s.inForEach || step.ForEach != nil) {
		p.at("continueAsNew").refuse("cannot be in a forEach, since a run starts afresh only once")
	}
}

// work compiles what a step does, within its loops and its condition.
func (c *compiler) work(p place, node *Node, step *Step, s scope) {
	node.Timeout = s.timeout(p.at("timeout"), step.Timeout)
	switch node.Kind {
	case TaskNode:
		node.Service, node.Task = splitTask(p.at("task"), step.Task)
		node.Input, node.Retry = s.value(p.at("input"), step.Input), s.retry(p.at("retry"), step.Retry)
		node.BatchKey, node.Tags = s.key(p.at("batchKey"), step.BatchKey, "batch key"), s.tags(p.at("tags"), step.Tags)
	case SendNode:
		s.send(p.at("send"), node, step.Send)
	case HTTPNode:
		node.Service, node.Task = wire.HTTPService, wire.HTTPTask
		node.Input, node.Retry = s.request(p.at("http"), step.HTTP), s.retry(p.at("retry"), step.Retry)
	case SleepNode:
		node.Sleep = s.deadline(p.at("sleep"), step.Sleep)
	case SignalNode:
		node.Signal = s.key(p.at("signal"), step.Signal, "signal name")
	case WorkflowNode:
		node.Workflow, node.ID = s.key(p.at("workflow"), step.Workflow, "workflow name"), s.key(p.at("id"), step.ID, "run id")
		node.Input, node.Detach = s.value(p.at("input"), step.Input), step.Detach
	case ValueNode:
		node.Input = s.value(p.at("value"), step.Value)
	case GroupNode:
		c.group(p.at("steps"), node, step.Steps, s)
	case RaceNode:
		c.group(p.at("race"), node, step.Race, s)
	case FailNode:
		p = p.at("fail")
		node.FailType = s.text(p.at("type"), cmp.Or(step.Fail.Type, wire.TypeFailed), expr.AsText)
		node.FailMessage = cmp.Or(s.text(p.at("message"), step.Fail.Message, expr.AsText), constant(""))
		node.FailDetails = s.value(p.at("details"), step.Fail.Details)
	case ContinueAsNewNode:
		node.Input = s.value(p.at("continueAsNew"), step.ContinueAsNew)
	}
}

func (s scope) tags(p place, tags []string) (compiled []*expr.Template) {
	if len(tags) > wire.MaxTags {
		p.refuse("is over the limit of %d tags", wire.MaxTags)
		return nil
	}
	for i, tag := range tags {
		if required(p.item(i), tag) {
			compiled = append(compiled, s.key(p.item(i), tag, "tag"))
		}
	}
	return compiled
}

func (s scope) send(p place, node *Node, send *Send) {
	if required(p.at("signal"), send.Signal) {
		node.Signal = s.key(p.at("signal"), send.Signal, "signal name")
	}
	if (send.ID == "") == (send.Tag == "") {
		p.add("needs exactly one of id and tag")
	}
	node.ID, node.Tag = s.key(p.at("id"), send.ID, "run id"), s.key(p.at("tag"), send.Tag, "tag")
	node.Input = s.value(p.at("value"), send.Value)
}

func splitTask(p place, text string) (service, task string) {
	service, task, found := strings.Cut(text, ".")
	switch refusal := cmp.Or(wire.CheckService(service), wire.CheckKey("task name", task)); {
	case strings.Contains(text, "${"):
		p.refuse("cannot hold an expression: choose between steps with if")
	case !found:
		p.refuse("expected SERVICE.TASK, such as billing.charge, found %.100q", text)
	case refusal != nil:
		p.refuse("%.300s", refusal.Message)
	case strings.HasPrefix(service, "_"):
		p.refuse("the service name %q is reserved, as are all that begin with _", service)
	}
	return service, task
}

func (s scope) retry(p place, retry *Retry) RetryPolicy {
	retry = cmp.Or(retry, &Retry{})
	policy := RetryPolicy{
		MaxAttempts: count(p.at("maxAttempts"), retry.MaxAttempts, wire.DefaultMaxAttempts),
		Backoff:     s.duration(p.at("backoff"), cmp.Or(retry.Backoff, wire.DefaultBackoff.String())),
	}
	// Both are zero for an expression.
	first, _ := ParseDuration(retry.Backoff)
	longest, err := ParseDuration(retry.MaxBackoff)
	if err == nil && longest < first {
		p.at("maxBackoff").refuse("is shorter than backoff")
	}
	policy.MaxBackoff, policy.ConstantBackoff = s.duration(p.at("maxBackoff"), retry.MaxBackoff), first
	return policy
}
