package millrace

import "github.com/millrace-dev/millrace/internal/wire"

// A StartOption adjusts a start: [ID], [Tags], [Tenant], [IdempotencyKey] or [Signal.With].
type StartOption interface {
	applyToStart(*wire.Command) error
}

// A SignalOption adjusts a signal: [IdempotencyKey].
type SignalOption interface {
	applyToSignal(*wire.Command) error
}

// A ControlOption adjusts a cancel, terminate, pause, resume or retry: [Reason] or [IdempotencyKey].
type ControlOption interface {
	applyToControl(*wire.Command) error
}

// ID is the id of the run: up to 512 bytes of printable Unicode. If a run of the workflow has it
// already, a start returns that run. Without this option the id is made up.
type ID string

func (id ID) applyToStart(command *wire.Command) error {
	command.RunId = string(id)
	return checkKey("run id", string(id))
}

// Tenant is who the run belongs to. Lists can filter by it, and an engine can partition by it.
type Tenant string

func (t Tenant) applyToStart(command *wire.Command) error {
	command.GetStart().Tenant = string(t)
	return nil
}

// Tags label the run, so that lists can find it.
func Tags(tags ...string) StartOption {
	return startOption(func(command *wire.Command) error {
		command.GetStart().Tags = append(command.GetStart().Tags, tags...)
		return nil
	})
}

type startOption func(*wire.Command) error

func (o startOption) applyToStart(command *wire.Command) error { return o(command) }

// IdempotencyKey makes a call take effect once, however often it is made with this key, for as long
// as the run is kept. One that starts afresh keeps its last 10,000 keys, and all of the last 10 minutes.
// A client's own repeats need no key; this is for repeats by your program.
type IdempotencyKey string

func (k IdempotencyKey) applyToStart(command *wire.Command) error {
	command.RequestId = []byte(k)
	return checkKey("idempotency key", string(k))
}

func (k IdempotencyKey) applyToSignal(command *wire.Command) error  { return k.applyToStart(command) }
func (k IdempotencyKey) applyToControl(command *wire.Command) error { return k.applyToStart(command) }

// Reason goes into the run's history.
type Reason string

func (r Reason) applyToControl(command *wire.Command) error {
	command.GetControl().Reason = string(r)
	return nil
}

func checkKey(what, key string) error { return publicError(wire.CheckKey(what, key).Err()) }
