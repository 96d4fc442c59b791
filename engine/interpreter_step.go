package engine

import (
	"slices"
	"time"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/expr"
	"github.com/millrace-dev/millrace/internal/wire"
)

var workKinds = [...]wire.Action_Kind{
	definition.TaskNode:          wire.Action_TASK,
	definition.HTTPNode:          wire.Action_TASK,
	definition.SleepNode:         wire.Action_TIMER,
	definition.SignalNode:        wire.Action_SIGNAL,
	definition.WorkflowNode:      wire.Action_CHILD,
	definition.SendNode:          wire.Action_SEND,
	definition.GroupNode:         wire.Action_GROUP,
	definition.RaceNode:          wire.Action_RACE,
	definition.ValueNode:         wire.Action_VALUE,
	definition.FailNode:          wire.Action_VALUE,
	definition.ContinueAsNewNode: wire.Action_VALUE,
}

// layer is the kind of node that a step is within a scope.
func layer(step *definition.Node, scope *node) wire.Action_Kind {
	switch {
	case step.ForEach != nil && scope.lists():
		return wire.Action_EACH
	case step.Until != nil && scope.Kind != wire.Action_LOOP:
		return wire.Action_LOOP
	}
	return workKinds[step.Kind]
}

// open evaluates the step in a slot, and opens its node.
func (i *interpreter) open(scope *node, slot int) {
	r, step := i.run, i.stepAt(scope, slot)
	f, kind := i.frameAt(scope, slot, path(scope, slot, step)), layer(step, scope)
	opened := &wire.Opened{Slot: uint32(slot)}
	if scope.lists() {
		opened.Name, opened.Tolerated = step.Name, step.ContinueOnError || scope.Kind == wire.Action_RACE
	}
	switch {
	case kind == wire.Action_EACH:
		opened.Action = &wire.Action{Kind: kind, Items: f.items(step)}
	case step.If != nil && scope.Kind != wire.Action_LOOP && !evaluate(f, "if", step.If.Bool):
		opened.Closed = &wire.Closed{Status: wire.Node_SKIPPED}
	case kind == wire.Action_LOOP:
	case step.Kind == definition.ContinueAsNewNode:
		if input := evaluate(f, "continueAsNew", step.Input.Eval); f.failure == nil {
			r.continueAsNew(f.path, input)
			return
		}
	case kind == wire.Action_VALUE:
		opened.Closed, opened.Compensable = f.outcome(step), step.Compensate != nil
	case kind == wire.Action_SEND:
		opened.Action, opened.Closed, opened.Compensable = f.action(step), completed(nil), step.Compensate != nil
	default:
		opened.Action, opened.Compensable = f.action(step), step.Compensate != nil
		if scope.child(slot).is(wire.Node_RESET) {
			for _, child := range step.Children {
				opened.Action.Names = append(opened.Action.Names, child.Name)
			}
		}
	}
	if f.failure != nil {
		opened.Action, opened.Closed = nil, failed(f.failure)
	}
	if opened.Action == nil {
		opened.Action = &wire.Action{Kind: kind}
	}
	r.openNode(scope, f.path, opened)
}

// action evaluates the work of a step or of a compensation.
func (f *frame) action(step *definition.Node) *wire.Action {
	action := &wire.Action{Kind: workKinds[step.Kind]}
	timeout := step.Timeout
	if step == f.workflow().Root {
		timeout = f.workflow().Timeout
	}
	action.Timeout = f.timeout(timeout)
	switch action.Kind {
	case wire.Action_TASK:
		field := "input"
		if step.Kind == definition.HTTPNode {
			field = "http"
		}
		action.Service, action.Name = step.Service, step.Task
		action.Input = evaluate(f, field, step.Input.Eval)
		action.MaxAttempts = uint32(step.Retry.MaxAttempts)
		action.Backoff = f.duration("retry.backoff", step.Retry.Backoff)
		action.MaxBackoff = f.maxBackoff(step.Retry, action.Backoff)
		if step.BatchKey != nil {
			action.BatchKey = evaluate(f, "batchKey", func(scope expr.Scope) (string, error) {
				return step.BatchKey.OptionalKey(scope, "batch key")
			})
		}
		for _, template := range step.Tags {
			if tag := f.key("tags", "tag", template); !slices.Contains(action.Tags, tag) {
				action.Tags = append(action.Tags, tag)
			}
		}
	case wire.Action_SEND:
		action.Name, action.Input = f.key("send.signal", "signal name", step.Signal), evaluate(f, "send.value", step.Input.Eval)
		if step.Tag != nil {
			action.RunId = wire.TagID(f.key("send.tag", "tag", step.Tag))
		} else {
			action.RunId = f.key("send.id", "run id", step.ID)
		}
	case wire.Action_TIMER:
		action.Until = evaluate(f, "sleep", func(scope expr.Scope) (time.Time, error) {
			return step.Sleep.Deadline(scope, time.UnixMicro(f.run.now))
		}).UnixMicro()
	case wire.Action_SIGNAL:
		action.Name = f.key("signal", "signal name", step.Signal)
	case wire.Action_CHILD:
		action.Name, action.Detached = f.key("workflow", "workflow name", step.Workflow), step.Detach
		action.Input = evaluate(f, "input", step.Input.Eval)
		if step.ID != nil {
			action.RunId = f.key("id", "run id", step.ID)
		}
	}
	return action
}

// outcome evaluates a value or fail step.
func (f *frame) outcome(step *definition.Node) *wire.Closed {
	if step.Kind == definition.ValueNode {
		return completed(evaluate(f, "value", step.Input.Eval))
	}
	failure := &wire.Failure{
		Type:    clip(evaluate(f, "fail.type", step.FailType.Text), wire.MaxKeyBytes),
		Message: clip(evaluate(f, "fail.message", step.FailMessage.Text), wire.MaxMessageBytes),
	}
	if step.FailDetails != nil {
		failure.Details = evaluate(f, "fail.details", step.FailDetails.Eval)
	}
	return failed(failure)
}

func (f *frame) items(step *definition.Node) [][]byte {
	values := evaluate(f, "forEach", step.ForEach.List)
	items := make([][]byte, len(values))
	for index, value := range values {
		items[index] = value.JSON()
	}
	return items
}

func (f *frame) duration(field string, template *expr.Template) int64 {
	return evaluate(f, field, template.Duration).Microseconds()
}

// timeout is zero, for no limit, only if there is no template.
func (f *frame) timeout(template *expr.Template) int64 {
	if template == nil || f.run.before(rules1) {
		return f.duration("timeout", template)
	}
	return max(f.duration("timeout", template), 1)
}

func (f *frame) maxBackoff(retry definition.RetryPolicy, backoff int64) int64 {
	switch {
	case retry.MaxBackoff != nil:
		return f.duration("retry.maxBackoff", retry.MaxBackoff)
	case f.run.before(rules1):
		backoff = retry.ConstantBackoff.Microseconds()
	}
	return max(wire.DefaultMaxBackoff.Microseconds(), backoff)
}

func (f *frame) key(field, what string, template *expr.Template) string {
	return evaluate(f, field, func(scope expr.Scope) (string, error) { return template.Key(scope, what) })
}
