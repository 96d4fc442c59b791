package engine_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/flow"
	"github.com/millrace-dev/millrace/internal/wire"
	"github.com/millrace-dev/millrace/sdk/millrace"
)

var writeRelease = flag.String("write-release", "", "only write testdata/releases/`NAME`.json.gz with this build")

// A release has, by story, what a version had stored after each act.
type release map[string][]storedWorld

type storedWorld struct {
	Now  int64
	Runs []storedRun
}

type storedRun struct {
	ID                string
	UID               uint64
	History, Snapshot []byte
}

// Each story is played in three acts: a start while the task s.flaky fails, a retry, and the signal go.
const acts = 3

// A stage plays a story, and notes the tasks and children that it leads to.
type stage struct {
	*world
	story story
	host  *flow.Host
	notes []string
}

func newStage(t *testing.T, story story) *stage {
	s := &stage{world: newWorld(t), story: story}
	s.env.MaxMessageBytes = 8 << 10
	s.define("child", "steps: [{name: a, value: 1}]")
	s.observe = func(_ *subject, cmd *wire.Command, _ *engine.Output, answer *wire.Answer) {
		if answer.Created && cmd.RunId != "r" {
			s.notes = append(s.notes, "child")
		}
	}
	if story.code == nil {
		s.define("w", story.spec)
		return s
	}
	local := millrace.NewWorkflow[int, int]("w").Using(story.code, millrace.PauseOnFailure{})
	s.define("w", string(local.Spec))
	s.host = flow.NewHost(local.Code, func(_ context.Context, cmd *wire.Command) (*wire.Answer, error) { return s.handle(cmd), nil }, 0)
	t.Cleanup(s.host.Close)
	return s
}

func (s *stage) play(act int) {
	switch act {
	case 0:
		s.handle(start("r", "w", "0"))
		for n := range s.story.signals {
			cmd := signal("r", "msg", fmt.Sprint(n))
			cmd.RequestId = fmt.Append(nil, n)
			s.handle(cmd)
		}
	case 1:
		s.handle(control("r", wire.Control_RETRY))
	default:
		s.handle(signal("r", "go", "0"))
	}
	for range 3 {
		for s.runUntil(s.env.Now); len(s.machines["r"].queue) > 0; s.runUntil(s.env.Now) {
			queue := s.machines["r"].queue
			s.execute(queue[slices.Min(slices.Collect(maps.Keys(queue)))], act == 0)
		}
		s.env.Now += time.Minute.Microseconds()
	}
}

func (s *stage) execute(task *wire.Task, broken bool) {
	cmd := result(task, "0", nil)
	switch {
	case task.Name == wire.DecisionTask:
		cmd.Kind = &wire.Command_Result{Result: s.host.Decide(context.Background(), task).Result(task.Id, task.Attempt)}
		for _, move := range cmd.GetResult().Decision.GetMoves() {
			if move.Action.GetKind() == wire.Action_TIMER {
				require.NoError(s.t, move.Action.UnmarshalVT(s.story.timerFields))
			}
		}
	case task.Name == "flaky" && broken:
		cmd = result(task, "", &wire.Failure{Type: "Broken"})
		cmd.GetResult().Final = true
	case task.Name != "flaky":
		s.notes = append(s.notes, fmt.Sprintf("%s%.4s", task.Name, task.Input))
	}
	s.handle(cmd)
}

func (s *stage) save() storedWorld {
	stored := storedWorld{Now: s.env.Now}
	for _, m := range s.sorted() {
		stored.Runs = append(stored.Runs, storedRun{m.id, m.uid, wire.Marshal(&wire.Segment{Format: wire.Format, Events: m.history}), m.Snapshot()})
	}
	return stored
}

// load restores each run from its snapshot, which its history must lead to.
func (s *stage) load(stored storedWorld) {
	s.env.Now = stored.Now
	for _, run := range stored.Runs {
		var history wire.Segment
		require.NoError(s.t, wire.Unmarshal(run.History, &history))
		restored, err := engine.Restore(run.ID, run.UID, run.Snapshot)
		require.NoError(s.t, err)
		m := &subject{
			Machine: restored, folded: engine.New(run.ID, run.UID), id: run.ID, uid: run.UID, history: history.Events,
			steps: map[uint64]string{}, queue: map[uint64]*wire.Task{},
		}
		for seq, event := range m.history {
			if require.NoError(s.t, m.folded.Apply(event)); event.GetRestarted() != nil {
				m.restart = seq
			}
		}
		require.True(s.t, bytes.Equal(run.Snapshot, m.folded.Snapshot()), "the snapshot differs")
		s.machines[run.ID], s.lastUID = m, run.UID
	}
	s.verify()
}

func TestWhatAReleaseStoredFoldsVerifiesAndGoesOn(t *testing.T) {
	if *writeRelease != "" {
		writeStories(t, filepath.Join("testdata", "releases", *writeRelease+".json.gz"))
		return
	}
	files, err := filepath.Glob("testdata/releases/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for name, worlds := range readRelease(t, file) {
			for last, stored := range worlds {
				t.Run(fmt.Sprintf("%s/%s/after act %d", filepath.Base(file), name, last), func(t *testing.T) {
					s := newStage(t, stories[name])
					s.load(stored)
					for act := last + 1; act < acts; act++ {
						s.play(act)
					}
					s.verify()
					if last < acts-1 {
						status := engine.StatusName(s.machines["r"].Summary().Status)
						require.Equal(t, s.story.then[last], strings.Join(append(s.notes, status), " "))
					}
				})
			}
		}
	}
}

func readRelease(t *testing.T, file string) (stored release) {
	packed, err := os.ReadFile(file)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	require.NoError(t, json.UnmarshalRead(reader, &stored))
	return stored
}

func writeStories(t *testing.T, file string) {
	stored := release{}
	for name, story := range stories {
		s := newStage(t, story)
		for act := range acts {
			s.play(act)
			stored[name] = append(stored[name], s.save())
		}
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	require.NoError(t, json.MarshalWrite(writer, stored))
	require.NoError(t, writer.Close())
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o750))
	require.NoError(t, os.WriteFile(file, packed.Bytes(), 0o600))
}
