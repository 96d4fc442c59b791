package engine

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/wire"
)

// Verify is a Verifier for a history that is in memory. It returns the machine that the history leads to.
func Verify(id string, uid uint64, events []*wire.Event, catalog Catalog) (Machine, error) {
	v := NewVerifier(id, uid, catalog)
	for _, event := range events {
		if err := v.Next(event); err != nil {
			return nil, err
		}
	}
	return v.End()
}

// A Verifier decides the inputs of a history again, and fails unless that gives exactly its events.
// The history may begin at a restart. It holds the run's state, and the events of one input.
type Verifier struct {
	machine machine
	catalog Catalog
	out     Output
	// expected are the events of the last input that are yet to come.
	expected []*wire.Event
	seq      int
}

// NewVerifier awaits a history's first event.
func NewVerifier(id string, uid uint64, catalog Catalog) *Verifier {
	return &Verifier{machine: New(id, uid).(machine), catalog: catalog}
}

// Next takes the history's next event. After an error, the verifier is of no more use.
func (v *Verifier) Next(event *wire.Event) (err error) {
	defer func() {
		// A changed restart can hold a state that no machine ever reaches.
		if problem := recover(); problem != nil {
			err = fmt.Errorf("event %d cannot be decided again: %v", v.seq, problem)
		}
	}()
	if err := checkRules(rulesOf(event)); err != nil {
		return err
	}
	if len(v.expected) == 0 {
		v.out = Output{Events: v.out.Events[:0], scratch: v.out.scratch}
		replay(v.machine, event, v.seq == 0, v.catalog, &v.out)
		if v.expected = v.out.Events; len(v.expected) == 0 {
			return fmt.Errorf("event %d is %s, which replay does not give", v.seq, outline(event))
		}
	}
	if err := compare(v.seq, event, v.expected[0]); err != nil {
		return err
	}
	v.expected, v.seq = v.expected[1:], v.seq+1
	return nil
}

// End returns the machine that the history leads to.
func (v *Verifier) End() (Machine, error) {
	switch {
	case v.seq == 0:
		return nil, errors.New("the history is empty")
	case len(v.expected) > 0:
		return nil, fmt.Errorf("the history ends at event %d, where replay gives %s", v.seq, outline(v.expected[0]))
	}
	return v.machine, nil
}

// replay handles the command that an input event records.
func replay(m machine, input *wire.Event, first bool, catalog Catalog, out *Output) {
	received := input.GetReceived()
	env := &Env{
		Now: input.At, Catalog: pinned{catalog, received.GetVersion()}, MaxMessageBytes: int(received.GetMaxMessageBytes()),
		rulesBehind: latestRules - rulesOf(input),
	}
	switch restarted := input.GetRestarted(); {
	case restarted != nil && first:
		m.restart(restarted, env, out)
	case restarted != nil:
		m.Handle(&wire.Command{Kind: &wire.Command_Wake{Wake: &wire.Wake{}}}, env, out, &wire.Answer{})
	case received.GetCommand() != nil:
		m.Handle(received.Command, env, out, &wire.Answer{})
	}
}

func compare(seq int, recorded, decided *wire.Event) error {
	if bytes.Equal(wire.Marshal(recorded), wire.Marshal(decided)) {
		return nil
	}
	stored, replayed := outline(recorded), outline(decided)
	if stored == replayed {
		return fmt.Errorf("event %d, %s, is not as it was recorded: it or an earlier input has changed", seq, stored)
	}
	return fmt.Errorf("event %d is %s, but replay gives %s", seq, stored, replayed)
}

func outline(e *wire.Event) string {
	described := DescribeEvent(0, e)
	if described.Step == "" {
		return described.Type
	}
	return described.Type + " of " + described.Step
}

// pinned is a catalog whose latest version is the one that an input recorded, or none for zero.
type pinned struct {
	Catalog
	version uint32
}

func (p pinned) Latest(name string) (*definition.Workflow, uint32, bool) {
	if p.version == 0 {
		return nil, 0, false
	}
	workflow, _ := p.Version(name, p.version)
	return workflow, p.version, true
}
