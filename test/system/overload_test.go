package system

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/test/rig"
)

// A commit of at most 200 commands takes 50 ms, so the engine can do 1,000 runs of Seq3 a second on any machine.
const slowCommits = `
	CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END $$;
	CREATE TRIGGER dawdle AFTER INSERT ON history EXECUTE FUNCTION dawdle()`

func TestOverloadRefusesStartsAndFinishesTheRest(t *testing.T) {
	t.Parallel()
	e := rig.Start(t, rig.Options{Spec: "{slots: 4, batch: {maxMessages: 200}}"})
	e.DefineSeq3()
	e.Exec(slowCommits)
	e.Serve(rig.ServeAdd)

	flood := e.Flood(3000)
	rig.Until(t, "starts are refused", func() bool { return flood.Refused.Load() > 0 })
	var accepted []string
	rig.Until(t, "a single start is refused", func() bool {
		id := fmt.Sprint("single-", len(accepted))
		answer, err := http.Post(e.Gateway.URL+"/v1/runs", "", strings.NewReader(`{"workflow": "seq3", "input": 0, "id": "`+id+`"}`))
		require.NoError(t, err)
		defer answer.Body.Close()
		if answer.StatusCode == http.StatusCreated {
			accepted = append(accepted, id)
			return false
		}
		require.Equal(t, http.StatusTooManyRequests, answer.StatusCode)
		require.Equal(t, "1", answer.Header.Get("Retry-After"))
		return true
	})
	// Overload must not stop the engine from finishing what it has, nor from taking more.
	confirmed, refused := flood.Confirmed.Load(), flood.Refused.Load()
	rig.Until(t, "more runs have completed than had been confirmed, and starts are still refused", func() bool {
		return e.Completed() > confirmed+int64(len(accepted)) && flood.Refused.Load() > refused
	})
	accepted = append(accepted, flood.Stop()...)
	require.Zero(t, flood.Unconfirmed.Load(), "starts timed out")

	e.AwaitAll()
	var id string
	var stored []string
	e.Each("SELECT id FROM runs WHERE workflow = 'seq3'", []any{&id}, func() { stored = append(stored, id) })
	slices.Sort(accepted)
	slices.Sort(stored)
	require.True(t, slices.Equal(accepted, stored), "a refused start took effect, or a confirmed one did not")
	require.EqualValues(t, len(accepted), e.Completed())
	output, err := rig.Seq3.Run(rig.Context(t), e.Client, 1)
	require.NoError(t, err)
	require.Equal(t, 4, output)
}
