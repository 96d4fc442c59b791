package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// DescribeEvent returns the document of an event that has seq events before it.
func DescribeEvent(seq int64, e *wire.Event) view.Event {
	described := describeKind(e)
	described.Seq, described.Time, described.Step = seq, wire.Time(e.At), e.Step
	described.Value = value(described.Value)
	if e.Step == "" {
		// The body of a run has no name.
		described.Type = strings.Replace(described.Type, "Step", "Body", 1)
	}
	return described
}

func describeKind(e *wire.Event) view.Event {
	switch kind := e.Kind.(type) {
	case *wire.Event_Received:
		return describeReceived(kind.Received)
	case *wire.Event_Restarted:
		return view.Event{Type: "Restarted", Value: kind.Restarted.GetRun().GetInput()}
	case *wire.Event_Continued:
		return view.Event{Type: "Restarted", Value: kind.Continued.Input}
	case *wire.Event_Opened:
		return describeOpened(kind.Opened)
	case *wire.Event_Closed:
		return describeClosed(kind.Closed)
	case *wire.Event_Stopped:
		if kind.Stopped.Lost {
			return view.Event{Type: "RaceLost"}
		}
		return view.Event{Type: "StepStopping", Error: DescribeFailure(kind.Stopped.Failure)}
	case *wire.Event_Delayed:
		delayed := kind.Delayed
		return view.Event{Type: "RetryPlanned", Detail: "at " + stamp(delayed.Until), Attempt: int(delayed.Attempt), Error: DescribeFailure(delayed.Failure)}
	case *wire.Event_Readied:
		if kind.Readied.Attempt == 0 {
			return view.Event{Type: "IntervalEnded"}
		}
		return view.Event{Type: "TaskQueued", Attempt: int(kind.Readied.Attempt)}
	case *wire.Event_Repeated:
		if kind.Repeated.Until == 0 {
			return view.Event{Type: "LoopRepeats"}
		}
		return view.Event{Type: "LoopRepeats", Detail: "at " + stamp(kind.Repeated.Until)}
	case *wire.Event_Taken:
		return view.Event{Type: "SignalTaken"}
	case *wire.Event_UndoPlanned:
		undo := kind.UndoPlanned
		if undo.Action == nil {
			return view.Event{Type: "CompensationPlanned", Error: DescribeFailure(undo.Failure)}
		}
		return view.Event{Type: "CompensationPlanned", Detail: target(undo.Action), Value: undo.Action.Input}
	case *wire.Event_Finished:
		return describeOutcome("Run", kind.Finished)
	case *wire.Event_Moved:
		return view.Event{Type: movedTypes[kind.Moved.Op], Detail: kind.Moved.Name}
	case *wire.Event_Claimed:
		return view.Event{Type: "KeyClaimed", Detail: kind.Claimed.Key}
	case *wire.Event_Held:
		return view.Event{Type: "RunPaused", Detail: "on its failure: retry it, or resume it to compensate"}
	case *wire.Event_Yielded:
		return view.Event{Type: "Yielded"}
	case *wire.Event_Continuing:
		return view.Event{Type: "ContinuingAsNew", Value: kind.Continuing.Input}
	case *wire.Event_Tag:
		return view.Event{Type: "Broadcast"}
	case *wire.Event_Planned:
		return view.Event{Type: "TimePlanned", Detail: stamp(kind.Planned.Time)}
	case *wire.Event_Fired:
		return view.Event{Type: "Fired", Detail: kind.Fired.RunId}
	case *wire.Event_Deferred:
		return view.Event{Type: "TimeQueued", Detail: stamp(kind.Deferred.Time)}
	case *wire.Event_Missed:
		missed := kind.Missed
		return view.Event{Type: "TimesMissed", Detail: fmt.Sprintf("%d from %s to %s: %s",
			missed.Count, stamp(missed.First), stamp(missed.Last), title(missed.Reason.String()))}
	}
	return view.Event{Type: "Unknown"}
}

var movedTypes = map[wire.Move_Op]string{
	wire.Move_OPEN: "ResultKept", wire.Move_CANCEL: "Abandoned", wire.Move_PUBLISH: "Published", wire.Move_REPLY: "Replied",
}

func stamp(at int64) string { return wire.Time(at).Format(time.RFC3339Nano) }

func describeReceived(received *wire.Received) view.Event {
	if received.Refusal != nil {
		return view.Event{Type: "RequestRefused", Detail: received.Refusal.Message}
	}
	return describeCommand(received.Command, received.Version)
}

func describeCommand(cmd *wire.Command, version uint32) view.Event {
	switch kind := cmd.GetKind().(type) {
	case *wire.Command_Start:
		if version == 0 {
			return view.Event{Type: "RetryRequested", Detail: "by the parent"}
		}
		detail := fmt.Sprintf("%s, version %d", kind.Start.Workflow, version)
		if signal := kind.Start.Signal; signal != nil {
			detail += ", with the signal " + signal.Name
		}
		return view.Event{Type: "RunStarted", Detail: detail, Value: orNull(kind.Start.Input)}
	case *wire.Command_Result:
		result := kind.Result
		if result.Decision != nil && result.Decision.Follows == 0 {
			return view.Event{Type: "Decided", Detail: fmt.Sprintf("moves: %d", len(result.Decision.Moves)), Attempt: int(result.Attempt)}
		}
		if result.Failure != nil {
			return view.Event{Type: "TaskFailed", Attempt: int(result.Attempt), Error: DescribeFailure(result.Failure)}
		}
		return view.Event{Type: "TaskCompleted", Attempt: int(result.Attempt), Value: orNull(result.Output)}
	case *wire.Command_Lease:
		lease := kind.Lease
		if lease.Delegate {
			return view.Event{Type: "TaskDelegated", Attempt: int(lease.Attempt), Value: lease.Progress}
		}
		return view.Event{Type: "TaskLeased", Attempt: int(lease.Attempt), Detail: "for " + span(lease.Duration).String(), Value: lease.Progress}
	case *wire.Command_TaskControl:
		control := kind.TaskControl
		return view.Event{Type: "Task" + title(control.Action.String()) + "Requested", Value: control.Output, Error: DescribeFailure(control.Failure)}
	case *wire.Command_Ruling:
		return view.Event{Type: "Claim" + title(kind.Ruling.Kind.String()), Detail: kind.Ruling.Key}
	case *wire.Command_Release:
		return view.Event{Type: "TaskReleased", Attempt: int(kind.Release.Attempt)}
	case *wire.Command_Signal:
		return view.Event{Type: "SignalReceived", Detail: kind.Signal.Name, Value: orNull(kind.Signal.Value)}
	case *wire.Command_Control:
		described := view.Event{Type: title(kind.Control.Action.String()) + "Requested", Detail: kind.Control.Reason}
		if version != 0 {
			described.Detail = strings.TrimSpace(fmt.Sprintf("%s (version %d)", described.Detail, version))
		}
		return described
	case *wire.Command_ChildEnded:
		return describeOutcome("Child", kind.ChildEnded.Outcome)
	case *wire.Command_Wake:
		return view.Event{Type: "Woken"}
	case *wire.Command_PutSchedule:
		return view.Event{Type: "ScheduleApplied", Value: kind.PutSchedule.Spec}
	case *wire.Command_DeleteSchedule:
		return view.Event{Type: "ScheduleDeleted"}
	}
	return view.Event{Type: "Unknown"}
}

func span(microseconds int64) time.Duration { return time.Duration(microseconds) * time.Microsecond }

func describeOutcome(of string, outcome *wire.Outcome) view.Event {
	described := view.Event{Type: of + StatusName(outcome.GetStatus()), Error: DescribeFailure(outcome.GetFailure())}
	if outcome.GetStatus() == wire.Status_COMPLETED {
		described.Value = orNull(outcome.Output)
	}
	return described
}

func describeOpened(opened *wire.Opened) view.Event {
	if action := opened.Action; action.GetKind() == wire.Action_SEND && action.RunId != "" {
		to := strings.Replace(action.RunId, wire.TagID(""), "the tag ", 1)
		return view.Event{Type: "SignalSent", Detail: action.Name + " to " + to, Value: orNull(action.Input)}
	}
	if opened.Closed != nil {
		return describeClosed(opened.Closed)
	}
	switch action := opened.Action; action.GetKind() {
	case wire.Action_TASK:
		return view.Event{Type: "TaskQueued", Detail: target(action), Attempt: 1, Value: orNull(action.Input)}
	case wire.Action_TIMER:
		return view.Event{Type: "SleepStarted", Detail: "until " + stamp(action.Until)}
	case wire.Action_SIGNAL:
		return view.Event{Type: "SignalAwaited", Detail: action.Name}
	case wire.Action_CHILD:
		return view.Event{Type: "ChildStarted", Detail: action.Name, Value: orNull(action.Input)}
	case wire.Action_EACH:
		return view.Event{Type: "StepStarted", Detail: fmt.Sprintf("%d items", len(action.Items))}
	case wire.Action_UNWIND:
		return view.Event{Type: "CompensationStarted"}
	}
	return view.Event{Type: "StepStarted"}
}

func describeClosed(closed *wire.Closed) view.Event {
	return view.Event{Type: "Step" + title(closed.Status.String()), Value: closed.GetOutput(), Error: DescribeFailure(closed.Failure)}
}
