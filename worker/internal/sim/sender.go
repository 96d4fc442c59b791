package sim

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A sender is a process's end of the protocol: it packs commands into envelopes, and repeats each
// until a worker answers.
type sender struct {
	*world
	*process
	lastCall uint64
	// impatient returns a refusal for overload, as a gateway does.
	impatient bool
	// calls wait for answers, and unsent for the next envelopes.
	calls, unsent []*call
}

type call struct {
	command *wire.Command
	slot    int
	caller  *thread
	answer  *wire.Answer
	// promptRepeats counts those of repeat.
	promptRepeats int
}

func (w *world) newSender(kind string) *sender {
	s := &sender{world: w, process: w.newProcess(kind)}
	w.senders = append(w.senders, s)
	return s
}

// call blocks until a command is answered. If it has expired without effect, it is issued anew under its request id.
func (s *sender) call(command *wire.Command) *wire.Answer {
	s.lastCall++
	command.RequestId = fmt.Append(nil, s.name, "-", s.lastCall)
	for {
		answer := s.issue(proto.CloneOf(command))
		if s.ledger.recovering(command.RunId, answer.Refusal) {
			s.sleep(5 * time.Second)
			continue
		}
		if answer.Refusal.GetCode() != wire.Refusal_EXPIRED {
			return answer
		}
		if s.note("command expired", command.RunId); s.ledger.tookEffect(command) {
			return &wire.Answer{}
		}
	}
}

func (s *sender) issue(command *wire.Command) *wire.Answer {
	s.lastCall++
	command.Call, command.IssuedAt = s.lastCall, s.clock().UnixMicro()
	c := &call{command: command, slot: s.settings.Routing.Slot(command), caller: s.current}
	s.calls = append(s.calls, c)
	for patience := time.Second; ; patience = min(2*patience, 16*time.Second) {
		s.post(c)
		if !s.await(patience+s.upTo(patience), func() bool { return c.answer != nil }) {
			continue
		}
		if c.answer.Refusal.GetCode() != wire.Refusal_OVERLOADED || s.impatient {
			s.calls = slices.DeleteFunc(s.calls, func(other *call) bool { return other == c })
			return c.answer
		}
		s.note("start refused for overload", command.RunId)
		s.sleep(patience)
		c.answer = nil
	}
}

func (s *sender) post(c *call) {
	if s.unsent = append(s.unsent, c); len(s.unsent) == 1 {
		s.after(s.upTo(s.latency), s.flush)
	}
}

func (s *sender) flush() {
	envelopes := make([][]*wire.Command, s.settings.Routing.Slots)
	for _, c := range take(&s.unsent) {
		envelopes[c.slot] = append(envelopes[c.slot], c.command)
	}
	for slot, commands := range envelopes {
		if len(commands) == 0 {
			continue
		}
		data := wire.Marshal(&wire.Envelope{Format: wire.Format, Reply: s.name, Commands: commands})
		s.transmit(func() {
			if position, err := s.broker.appendCommands(slot, data); err == nil {
				s.ledger.sent(storedMessage{slot, position, commands})
			}
			for _, n := range s.nodes {
				n.fetch()
			}
		})
	}
}

// repeat sends the unanswered commands of some slots again, or with nil those of all.
func (s *sender) repeat(slots []int) {
	for _, c := range s.calls {
		if !s.dead && c.answer == nil && (slots == nil || slices.Contains(slots, c.slot)) && (c.promptRepeats < wire.MaxPromptRepeats || c.command.GetAwait() != nil) {
			c.promptRepeats++
			s.post(c)
		}
	}
}

func (s *sender) receive(data []byte) {
	var answers wire.Answers
	if err := wire.Unmarshal(data, &answers); err != nil {
		s.failf("%s cannot read its answers: %w", s.name, err)
	}
	for _, answer := range answers.Answers {
		i := slices.IndexFunc(s.calls, func(c *call) bool { return c.command.Call == answer.Call && c.answer == nil })
		if i < 0 || s.dead {
			continue
		}
		c := s.calls[i]
		if answer.Redirect != nil {
			s.note("command redirected", c.command.RunId)
			c.slot = int(*answer.Redirect)
			s.post(c)
			continue
		}
		s.ledger.answered(c.command, answer)
		c.answer = answer
		c.caller.wake()
	}
}
