package engine

import (
	"fmt"
	"math"

	"github.com/millrace-dev/millrace/internal/wire"
)

// A history must fold and replay as it was decided, so each input records the number of the rules that
// decided it. New inputs get the latest. Zero stands for the first release, and each call of before is a
// place where rules differ.
const (
	// rules1 brought light restarts, timers that count from when they open, the compensation of steps
	// that a Go workflow does not know of, a retry that tells timers, compensations and detached children
	// apart, the limit on a whole task, and one meaning for computed and constant durations.
	rules1 = 1

	latestRules = rules1
)

// rules are those of the command in hand, or else of the last input.
func (j *journal) rules() uint32 {
	if j.env != nil {
		return latestRules - j.env.rulesBehind
	}
	return j.Rules
}

func (j *journal) before(rules uint32) bool { return j.rules() < rules }

// rulesOf is zero for an event that is no input.
func rulesOf(e *wire.Event) uint32 {
	return max(e.GetReceived().GetRules(), e.GetRestarted().GetJournal().GetRules())
}

func checkRules(rules uint32) error {
	if rules > latestRules {
		return fmt.Errorf("a later version wrote this, by the engine's rules %d, but this build knows them only up to %d: upgrade it", rules, latestRules)
	}
	return nil
}

// applyRulesChanged readies what a retry left over under other rules.
func (r *run) applyRulesChanged(from uint32) {
	if body := r.root.child(bodySlot); body != nil && body.Kind == wire.Action_CODE {
		if body.memo.leftovers = nil; from < rules1 {
			r.removeRepeatedUndos(body)
		}
	}
}

// removeRepeatedUndos removes the leftover of each AddUndo that the first release added anew because a
// retry had moved it. That would pass for one that the code no longer wants, and be run.
func (r *run) removeRepeatedUndos(body *node) {
	// added has, by compensation, the number of the last node that added it.
	added := map[uint64]uint64{}
	for _, move := range r.Code.Moves {
		if action := move.Action; action.GetKind() == wire.Action_TIMER && action.Undo != nil {
			added[fingerprint(action.Undo)] = math.MaxUint64
		}
	}
	for n := range body.each() {
		if n.Kind != wire.Action_TIMER || !n.compensable() {
			continue
		}
		if undo := fingerprint(n.Action.Undo); n.Slot <= r.Code.LastMove {
			added[undo] = max(added[undo], n.Id)
		} else if n.Id < added[undo] {
			r.remove(n)
		}
	}
}
