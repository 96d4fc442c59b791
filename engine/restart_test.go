package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/wire"
)

const oneSignalARound = `steps: [{name: m, signal: msg}, {name: again, continueAsNew: 0}]`

func keyedSignal(n int, value string) *wire.Command {
	cmd := signal("r", "msg", value)
	cmd.RequestId = fmt.Append(nil, n)
	return cmd
}

func historyBytes(events []*wire.Event) int { return (&wire.Segment{Events: events}).SizeVT() }

func TestFreshStartsWriteLinearHistory(t *testing.T) {
	for name, queued := range map[string]bool{"one signal at a time": false, "a queue of signals": true} {
		t.Run(name, func(t *testing.T) {
			written := func(signals int) int {
				w := largeWorld(t)
				w.define("w", oneSignalARound)
				w.handle(start("r", "w", "0"))
				for n := range signals {
					if w.handle(keyedSignal(n, text(100))); !queued {
						w.runUntil(w.env.Now)
					}
				}
				w.runUntil(w.env.Now)
				s := w.machines["r"]
				require.Equal(t, signals, engine.Describe(s.Machine, w.catalog).Restarts)
				require.Less(t, len(s.history)-s.restart, len(s.history)/3, "retention can remove the older rounds")
				w.verify()
				t.Logf("%d signals wrote %d bytes", signals, historyBytes(s.history))
				return historyBytes(s.history)
			}
			require.Less(t, written(2000), 5*written(500))
		})
	}
}

func TestEveryFreshStartKeepsSignalsAndKeys(t *testing.T) {
	const signals = 40
	w := newWorld(t)
	w.define("w", fmt.Sprintf(`steps:
  - {name: m, signal: msg}
  - {name: disorder, if: "${steps.m[0] != input}", fail: {type: Disorder}}
  - {name: again, if: "${input < %d}", continueAsNew: "${input + 1}"}
output: ${input}`, signals-1))
	w.handle(start("r", "w", "0"))
	s := w.machines["r"]
	for n := range signals {
		w.handle(keyedSignal(n, fmt.Sprintf("[%d,%s]", n, text(100))))
	}
	for s.Outcome() == nil {
		w.wake(s)
		events := len(s.history)
		w.handle(keyedSignal(0, "[0]"))
		require.Len(t, s.history, events, "a repeat has no effect")

		var state wire.State
		require.NoError(t, wire.Unmarshal(s.Snapshot(), &state))
		require.Less(t, int(state.Journal.Events), 12, "the event limit counts from the last fresh start")
	}
	require.Equal(t, fmt.Sprint(signals-1), string(s.Outcome().Output))
	w.verify()
}

func TestOldKeysDoNotPileUpAcrossFreshStarts(t *testing.T) {
	w := largeWorld(t)
	w.define("w", oneSignalARound)
	w.handle(start("r", "w", "0"))
	const signals = 15_000
	for n := range signals {
		w.handle(keyedSignal(n, "0"))
		w.runUntil(w.env.Now + time.Second.Microseconds())
	}
	s := w.machines["r"]
	events := len(s.history)
	w.handle(keyedSignal(signals-10_000, "0"))
	require.Len(t, s.history, events, "the last 10,000 keys are kept")
	w.handle(keyedSignal(0, "0"))
	require.Greater(t, len(s.history), events)
}
