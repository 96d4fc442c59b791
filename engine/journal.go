package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-dev/millrace/internal/wire"
)

// machine is what Restore and Verify need beyond Machine.
type machine interface {
	Machine
	// restore replaces the state, and takes ownership of its argument.
	restore(state *wire.State) error
	// restart records a fresh start from a state, and does the work that follows.
	restart(state *wire.State, env *Env, out *Output)
}

var errUnknownEvent = errors.New("the event is of a kind that this build does not know: upgrade it")

// journal is what every machine does with its history: it stamps events, chains the digests of
// inputs, and remembers requests.
type journal struct {
	id  string
	uid uint64
	*wire.Journal
	requests     []*wire.Request
	requestByKey map[string]*wire.Request
	turn
}

func newJournal(id string, uid uint64) journal {
	return journal{id: id, uid: uid, Journal: &wire.Journal{}}
}

// turn is set while a command is handled. Without it, applying an event has no effect.
type turn struct {
	env *Env
	out *Output
	now int64
}

func (j *journal) begin(env *Env, out *Output) {
	j.turn = turn{env: env, out: out, now: max(j.Now, env.Now)}
}

func (j *journal) end() { j.turn = turn{} }

// record adds an event to the output and applies it.
func (j *journal) record(m Machine, e *wire.Event) {
	e.At = j.now
	j.out.Events = append(j.out.Events, e)
	if err := m.Apply(e); err != nil {
		panic(fmt.Errorf("a decided event does not apply: %w", err))
	}
}

// recordCommand records an input. Of the command it keeps what decisions depend on.
func (j *journal) recordCommand(m Machine, e *wire.Event, cmd *wire.Command, received *wire.Received) {
	received.Command = &wire.Command{RequestId: cmd.RequestId, Kind: cmd.Kind}
	received.MaxMessageBytes, received.Rules = uint32(j.env.MaxMessageBytes), j.rules()
	e.Kind = &wire.Event_Received{Received: received}
	j.seal(e, j.Digest)
	j.record(m, e)
}

func (j *journal) recordRestart(m Machine, state *wire.State) {
	e := &wire.Event{Kind: &wire.Event_Restarted{Restarted: state}}
	j.seal(e, 0)
	j.record(m, e)
	j.out.Restarted = true
}

// seal lets Verify notice a change to an input that no later event depends on.
func (j *journal) seal(e *wire.Event, previous uint64) {
	e.At = j.now
	size := 8 + e.SizeVT()
	data := slices.Grow(j.out.scratch[:0], size)[:size]
	binary.LittleEndian.PutUint64(data, previous^j.uid)
	if _, err := e.MarshalToSizedBufferVT(data[8:]); err != nil {
		panic(err)
	}
	j.out.scratch, e.Digest = data, xxhash.Sum64(data)
}

// fold applies what all events have in common.
func (j *journal) fold(m machine, e *wire.Event) error {
	if err := checkRules(rulesOf(e)); err != nil {
		return err
	}
	switch kind := e.Kind.(type) {
	case *wire.Event_Restarted:
		// The machine changes its state, and the event must stay as it is.
		var state wire.State
		if err := wire.Unmarshal(wire.Marshal(kind.Restarted), &state); err != nil {
			return err
		}
		if err := m.restore(&state); err != nil {
			return err
		}
		j.Digest = e.Digest
	case *wire.Event_Received:
		j.Digest, j.MaxMessageBytes, j.Rules = e.Digest, kind.Received.MaxMessageBytes, kind.Received.Rules
	}
	j.Now = e.At
	if e.GetReceived().GetCommand().GetLease() == nil {
		j.Events++
	}
	return nil
}

func (j *journal) send(cmd *wire.Command) {
	if j.out != nil {
		j.out.Sends = append(j.out.Sends, cmd)
	}
}

// requestKey tells requests apart by their id and by what they ask, so that a client may use one
// idempotency key for a pause and for its resume.
func requestKey(cmd *wire.Command) []byte {
	what := fmt.Appendf(nil, "%t %d %q ", cmd.GetDeleteSchedule() != nil, cmd.GetControl().GetAction(), cmd.GetSignal().GetName())
	if control := cmd.GetTaskControl(); control != nil {
		what = fmt.Appendf(nil, "task %d %d ", control.Task, control.Action)
	}
	sum := sha256.Sum256(append(what, cmd.RequestId...))
	return sum[:16]
}

// repeats reports whether the command was handled before, and if so gives the same answer.
func (j *journal) repeats(cmd *wire.Command, answer *wire.Answer) bool {
	request := j.requestByKey[string(requestKey(cmd))]
	answer.Refusal = request.GetRefusal()
	return request != nil
}

func (j *journal) remember(received *wire.Received, at int64) {
	if len(received.Command.GetRequestId()) > 0 {
		j.addRequest(&wire.Request{Key: requestKey(received.Command), At: at, Refusal: received.Refusal})
	}
}

func (j *journal) addRequest(request *wire.Request) {
	if j.requestByKey == nil {
		j.requestByKey = map[string]*wire.Request{}
	}
	j.requests = append(j.requests, request)
	j.requestByKey[string(request.Key)] = request
}

const (
	// keptRequests is how many requests outlive a restart, besides all that a sender may still repeat.
	keptRequests = 10_000
	// requestBytes is what remembering a request costs.
	requestBytes = 192
)

// freshState is what a restart keeps of the journal.
func (j *journal) freshState() *wire.State {
	requests := j.requests
	for len(requests) > keptRequests && requests[0].At < j.now-2*wire.CommandLifetime.Microseconds() {
		requests = requests[1:]
	}
	return &wire.State{Format: wire.Format, Journal: &wire.Journal{MaxMessageBytes: j.MaxMessageBytes, Rules: j.rules()}, Requests: requests}
}

func (j *journal) state() *wire.State {
	return &wire.State{Format: wire.Format, Journal: j.Journal, Requests: j.requests}
}

func (j *journal) restored(state *wire.State) journal {
	restored := journal{id: j.id, uid: j.uid, Journal: state.Journal, turn: j.turn}
	for _, request := range state.Requests {
		restored.addRequest(request)
	}
	return restored
}
