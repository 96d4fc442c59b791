package millrace

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-dev/millrace/internal/codec"
	"github.com/millrace-dev/millrace/internal/executor"
	"github.com/millrace-dev/millrace/internal/wire"
)

// Progress records how far a handler has come, for a later attempt to read with [LastProgress]. It does
// not wait: the latest value is stored within a few seconds, and with the attempt's failure. So after a
// crash the next attempt may see an earlier one. A value may take 64 KiB as JSON.
//
// With a context that is not a handler's, as in a unit test, it only checks the value.
func Progress[T any](ctx context.Context, value T) error {
	encoded, err := codec.Encode(value)
	if err != nil {
		return errorf(ErrInvalid, "the progress cannot be encoded as JSON: %w", err)
	}
	if refusal := wire.CheckProgress(encoded); refusal != nil {
		return publicError(refusal)
	}
	if attempt := executor.AttemptOf(ctx); attempt != nil {
		attempt.SetProgress(encoded)
	}
	return nil
}

// LastProgress is what earlier attempts last stored with [Progress], or the zero value if none did.
func LastProgress[T any](ctx context.Context) (T, error) {
	value, err := codec.Decode[T](taskOf(ctx).GetProgress())
	if err != nil {
		return value, errorf(ErrInvalid, "the stored progress does not fit %T: %w", value, err)
	}
	return value, nil
}

// ErrDelegated is what a handler returns once it has given its [Token] to an outside system. The task
// stays open, with no executor, until that system ends it or the step's timeout does.
var ErrDelegated = errors.New("the task was delegated")

// Token names the handler's attempt to an outside system, which ends it with [Task.Complete] or
// [Task.Fail], over HTTP, or with `millrace services complete`. It may do so before the handler has
// returned [ErrDelegated]. Each attempt has a token of its own.
//
// It is empty for a context that is not a handler's.
func Token(ctx context.Context) string {
	if attempt := executor.AttemptOf(ctx); attempt != nil {
		return attempt.Token().Text()
	}
	return ""
}

// Complete completes the task whose attempt has this [Token], and returns once that is committed. It is
// safe to repeat: accepted is false if the attempt was over already, by this result or any other way.
func (t Task[In, Out]) Complete(ctx context.Context, c *Client, token string, output Out) (accepted bool, err error) {
	outcome := t.success(output)
	if outcome.Failure != nil {
		return false, errorf(ErrInvalid, "%s", outcome.Failure.Message)
	}
	return t.end(ctx, c, token, outcome)
}

// Fail is [Task.Complete] for an attempt that failed. cause counts as an error returned by the handler would.
func (t Task[In, Out]) Fail(ctx context.Context, c *Client, token string, cause error) (accepted bool, err error) {
	if cause == nil || errors.Is(cause, ErrDelegated) {
		return false, errorf(ErrInvalid, "failing %s needs the error that it failed with", t.name)
	}
	return t.end(ctx, c, token, outcomeOf(cause))
}

func (t Task[In, Out]) end(ctx context.Context, c *Client, text string, outcome executor.Outcome) (accepted bool, err error) {
	token, err := wire.ParseToken(text)
	if err != nil {
		return false, publicError(err)
	}
	result := &wire.Command_Result{Result: outcome.Result(token.Task, token.Attempt)}
	answer, err := c.send(ctx, token.Address(&wire.Command{Kind: result}))
	switch {
	case errors.Is(err, ErrNotFound):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("end %s: %w", t.name, err)
	}
	return !answer.Stale, nil
}

// PauseService stops a service's tasks from starting, in every executor, until [Client.ResumeService].
// Running tasks go on. Queued ones wait, and use no attempt and no timeout.
func (c *Client) PauseService(ctx context.Context, service string) error {
	_, err := c.gateway.PauseService(ctx, service, true)
	return publicError(err)
}

// ResumeService lets a paused service's tasks start.
func (c *Client) ResumeService(ctx context.Context, service string) error {
	_, err := c.gateway.PauseService(ctx, service, false)
	return publicError(err)
}
