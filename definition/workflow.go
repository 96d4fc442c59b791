package definition

import (
	"time"

	"github.com/millrace-dev/millrace/internal/expr"
)

// Workflow is a compiled Spec. It never changes, so goroutines may share it.
// A template that the spec left out is nil, and a nil template evaluates to null.
type Workflow struct {
	// Code is set if executors decide the runs. There are then no nodes.
	Code bool
	// Nodes holds every node at its Index. The same source always gives the same indices.
	Nodes []*Node
	// Root is the group of spec.steps, with Index 0.
	Root *Node
	// Finally is the group of spec.finally, or nil. Its steps may refer to all of Root's children,
	// whether or not those ran.
	Finally *Node
	// Output may refer to all of Root's children. Nil stands for Root's result.
	Output *expr.Template
	// Timeout is a duration. It refers to no step.
	Timeout        *expr.Template
	PauseOnFailure bool
	// Concurrency is nil if runs do not wait for each other.
	Concurrency *ConcurrencyLimit
}

// ConcurrencyLimit is a Concurrency with its defaults applied.
type ConcurrencyLimit struct {
	// Key is text, or nil. It refers to no step.
	Key        *expr.Template
	Limit      int
	OnConflict ConflictPolicy
}

// NodeKind is what a node does.
type NodeKind uint8

// The kinds of node.
const (
	TaskNode NodeKind = iota + 1
	HTTPNode
	SleepNode
	SignalNode
	WorkflowNode
	ValueNode
	GroupNode
	RaceNode
	FailNode
	ContinueAsNewNode
	SendNode
)

var kindFields = [...]string{
	TaskNode: "task", HTTPNode: "http", SleepNode: "sleep", SignalNode: "signal", WorkflowNode: "workflow",
	ValueNode: "value", GroupNode: "steps", RaceNode: "race", FailNode: "fail", ContinueAsNewNode: "continueAsNew", SendNode: "send",
}

// String is the field that makes a step of this kind.
func (k NodeKind) String() string { return kindFields[k] }

// Node is a compiled step or compensation.
//
// Its options nest in this order, outermost first: ForEach, If, Until, and then the work itself.
// So If sees item but not iteration, and only Until and Interval see result. The variables of a loop
// reach nested steps too, where the innermost loop of each kind wins.
//
// In its templates, expr.Ref.Step is the Index of a finished sibling of the node or of one of its
// ancestors. A compensation may also refer to the step that it undoes, by name or as result: both
// mean the one item or iteration that is being undone.
type Node struct {
	Index int
	Kind  NodeKind
	// Name is empty for Root and Finally. A compensation has the name of its step.
	Name string
	// Path is unique in the workflow: the names from the top down, joined by dots, as in "ship.pack".
	// A compensation's is that of its step, followed by "/compensate".
	Path string
	// Parent is the group or race that holds the node, or the step that a compensation undoes.
	// It is nil for Root and Finally.
	Parent *Node
	// Position is the node's place in Parent.Children.
	Position int
	// Children are the steps of a group or race. There is at least one.
	Children []*Node
	// Needs are the siblings that must have finished first, be it by `needs` or by order, which is
	// reduced to the steps that imply the rest. Dependents is the reverse. Both are in step order.
	Needs, Dependents []*Node

	// ForEach is a list, If and Until are conditions, and Interval is a duration.
	ForEach, If, Until, Interval *expr.Template
	// MaxParallel and MaxIterations are zero when the step sets none.
	MaxParallel, MaxIterations int
	// Timeout is a duration.
	Timeout         *expr.Template
	ContinueOnError bool
	// Compensate is a task, HTTP or workflow node, without loops or conditions.
	Compensate *Node

	// Input is the input of a task, a child or continueAsNew, or the result of a value step. For an
	// HTTP node it is the request, which is the input of a task of wire.HTTPService.
	Input *expr.Template
	// Service, Task and Retry are set for task and HTTP nodes.
	Service, Task string
	Retry         RetryPolicy
	// BatchKey and Tags are text, for a task.
	BatchKey *expr.Template
	Tags     []*expr.Template
	// Tag is text. A send node has it or ID, with Signal, and with its value as Input.
	Tag *expr.Template
	// Sleep is a duration or a time: see expr.Template.Deadline.
	Sleep *expr.Template
	// Signal, Workflow and ID are text. ID may be nil.
	Signal, Workflow, ID *expr.Template
	Detach               bool
	// FailType and FailMessage are text, and never nil in a fail node. FailDetails is any value.
	FailType, FailMessage, FailDetails *expr.Template
}

// RetryPolicy is a Retry with its constant defaults applied.
type RetryPolicy struct {
	MaxAttempts int
	// Backoff and MaxBackoff are durations. MaxBackoff is nil for its default, which depends on Backoff's value.
	Backoff, MaxBackoff *expr.Template
	// ConstantBackoff is the backoff as it was written, or zero if it is left out or computed.
	ConstantBackoff time.Duration
}
