package gateway_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/serve"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/view"
)

const ofRun = ` uid = (SELECT uid FROM runs WHERE id = $1)`

func TestVerifyFindsEachKindOfTampering(t *testing.T) {
	e := newEngine(t)
	e.apply("w", `{steps: [{name: a, signal: s}, {name: b, signal: s}, {name: c, signal: s, timeout: 1h}]}`)
	cases := map[string]struct{ statement, finding string }{
		"garbled":    {`UPDATE history SET events = 'junk' WHERE seq = 0 AND` + ofRun, "unreadable"},
		"no history": {`DELETE FROM history WHERE` + ofRun, "missing"},
		"no head":    {`DELETE FROM history WHERE seq = 0 AND` + ofRun, "lacks its first"},
		"no middle":  {`DELETE FROM history WHERE seq = (SELECT min(seq) FROM history WHERE seq > 0) AND` + ofRun, "jumps"},
		"other's": {`UPDATE history h SET events = (SELECT events FROM history JOIN runs USING (uid) WHERE id = 'intact' AND seq = h.seq)
			WHERE seq = 0 AND` + ofRun, "event"},
		"status":   {`UPDATE runs SET status = 4 WHERE id = $1`, "status Completed"},
		"version":  {`UPDATE runs SET version = 9 WHERE id = $1`, "version 9"},
		"wake":     {`UPDATE runs SET wake_at = NULL WHERE id = $1`, "nothing wakes"},
		"tags":     {`DELETE FROM tags WHERE run_id = $1`, "tags"},
		"snapshot": {`INSERT INTO snapshots SELECT uid, 1, '\x00' FROM runs WHERE id = $1`, "snapshot differs"},
	}
	start := func(id string) {
		_, _, err := e.API.Start(e.ctx, view.Start{Workflow: "w", ID: id, Tags: []string{"t"}}, api.StartOptions{})
		require.NoError(t, err)
		e.signal(id, "s", "1")
		e.signal(id, "s", "2")
	}
	start("intact")
	for id := range cases {
		start(id)
	}
	e.verified()
	for id, c := range cases {
		e.sql(c.statement, id)
	}

	findings, runs := map[string]string{}, 0
	for page := (view.Verification{}); runs == 0 || page.Next != ""; runs += page.Runs {
		var err error
		page, err = e.API.Verify(e.ctx, api.Page{Cursor: page.Next, Limit: 3})
		require.NoError(t, err)
		for _, finding := range page.Findings {
			findings[finding.ID] = finding.Problem
		}
	}
	assert.Equal(t, len(cases)+1, runs)
	assert.Len(t, findings, len(cases))
	for id, c := range cases {
		assert.Contains(t, findings[id], c.finding, id)
	}
}

func TestVerifyIsCleanBesideRunsThatMoveSnapshotAndRestart(t *testing.T) {
	e := newEngine(t)
	e.apply("loop", `{steps: [
		{name: count, sleep: 1ms, until: "${iteration >= 150}"},
		{name: again, if: "${input < 2}", continueAsNew: "${input + 1}"}]}`)
	for i := range 3 {
		e.start("loop", fmt.Sprint(i), "0")
	}
	eventually(t, "the runs finish", func() bool {
		e.verified()
		return len(e.list(api.Filter{Status: "Completed"}, 10)) == 3
	})
	e.sql(`DELETE FROM history h USING restarts r WHERE h.uid = r.uid AND h.seq < r.seq`)
	e.verified()
	history, err := e.API.History(e.ctx, "0", api.Page{})
	require.NoError(t, err)
	assert.Equal(t, "Restarted", history.Events[0].Type)
	assert.Equal(t, 2, e.get("0").Restarts)
}

func TestVerifyReadsALongHistoryInPages(t *testing.T) {
	e := newEngine(t)
	e.apply("loop", `{steps: [{name: take, signal: s, until: "${false}"}]}`)
	e.start("loop", "long", "")
	noise, random := make([]byte, 768<<10), rand.NewChaCha8([32]byte{})
	grow := func() {
		_, _ = random.Read(noise)
		e.signal("long", "s", `"`+base64.StdEncoding.EncodeToString(noise)+`"`)
	}
	const signals = 12
	for range signals {
		grow()
	}
	e.verified()

	database, err := store.Open(serve.Fixed(e.PostgresURL), e.Engine)
	require.NoError(t, err)
	defer database.Close()
	runs, _, err := database.Audit(e.ctx, "l", 1)
	require.NoError(t, err)
	grow()
	total := 0
	for rows, err := range database.HistoryOf(e.ctx, &runs[0]) {
		require.NoError(t, err)
		assert.Less(t, len(rows), signals/2)
		total += len(rows)
	}
	assert.Equal(t, 1+signals, total, "the history is as it was at the audit")

	e.sql(`UPDATE history SET events = 'junk' WHERE seq = (SELECT max(seq) FROM history) AND`+ofRun, "long")
	verification, err := e.API.VerifyAll(e.ctx)
	require.NoError(t, err)
	require.Len(t, verification.Findings, 1)
	assert.Contains(t, verification.Findings[0].Problem, "unreadable")

	var errs []error
	for _, err := range database.HistoryOf(e.ctx, &runs[0]) {
		if errs = append(errs, err); err == nil {
			e.sql(`DELETE FROM history WHERE`+ofRun, "long")
		}
	}
	assert.Equal(t, []error{nil, store.ErrTrimmed}, errs, "what retention removes meanwhile is no finding")
}

func TestARunWithAnUnreadableHistoryStillAnswers(t *testing.T) {
	e := newEngine(t)
	e.apply("approval", approval)
	e.start("approval", "a", "")
	e.Resize(0)
	e.sql(`UPDATE history SET events = 'junk' WHERE`+ofRun, "a")

	run := e.get("a")
	assert.Equal(t, []string{"approval", "Paused"}, []string{run.Workflow, run.Status})
	assert.Contains(t, run.Fault, "unreadable")
	requireRefused(t, e.curl("GET", "/v1/runs/a/history", ""), 500, "unreadable")

	e.Resize(1)
	e.control("a", api.Terminate, "")
	assert.Equal(t, "Terminated", e.wait("a").Status)
}
