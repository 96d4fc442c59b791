package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	e := newEngine(t)
	e.apply("echo", echo)
	workflow := func(name, spec string) string { return string(document("Workflow", name, spec)) }
	for _, c := range []struct {
		call, body string
		status     int
		message    string
	}{
		{"POST /v1/runs", ``, 400, "workflow name is empty"},
		{"POST /v1/runs", `{"workflow": "echo",`, 400, "not valid JSON"},
		{"POST /v1/runs", `{"workflow": "echo"} {}`, 400, "not valid JSON"},
		{"POST /v1/runs", `workflow=echo`, 400, "not valid JSON"},
		{"POST /v1/runs", `[]`, 400, "expected a JSON object"},
		{"POST /v1/runs", `{"workflow": "echo", "inptu": 1}`, 400, `unknown field "inptu"`},
		{"POST /v1/runs", `{"workflow": "echo", "signal": {"nme": 1}}`, 400, `unknown field "signal.nme"`},
		{"POST /v1/runs", `{"workflow": "echo", "id": 7}`, 400, `"id" must be a string`},
		{"POST /v1/runs", `{"workflow": "echo", "tags": "a"}`, 400, `"tags" must be a list`},
		{"POST /v1/runs", `{"workflow": "echo", "input": {"a": 1, "a": 2}}`, 400, "duplicate"},
		{"POST /v1/runs", `{"workflow": "echo", "input": "` + "\xff" + `"}`, 400, "invalid UTF-8"},
		{"POST /v1/runs", `{"workflow": "echo", "input": ` + strings.Repeat("[", 100_000), 400, "depth"},
		{"POST /v1/runs", `{"workflow": "echo", "id": "` + strings.Repeat("x", 513) + `"}`, 400, "limit of 512"},
		{"POST /v1/runs", `{"workflow": "echo", "id": "\u001fschedule:a"}`, 400, "control character"},
		{"POST /v1/runs", `{"workflow": "echo", "tenant": "a\u0000"}`, 400, "control character"},
		{"POST /v1/runs", `{"workflow": "nope"}`, 404, "nope"},
		{"POST /v1/runs?wait=soon", `{"workflow": "echo"}`, 400, "wait must be a duration"},
		{"POST /v1/operations", `{"rate": "100/s"}`, 400, `"rate" must be a number`},
		{"POST /v1/operations", `{"runs": {"since": "2h"}}`, 400, `"runs.since" must be a time`},
		{"POST /v1/runs:batch", `{}`, 400, `"runs" is missing`},
		{"POST /v1/runs:batch", `{"runs": [` + strings.Repeat("{},", 10_000) + `{}]}`, 413, "limit of 10000"},
		{"GET /v1/runs/nope", ``, 404, `no run "nope"`},
		{"GET /v1/runs/nope/history", ``, 404, `no run "nope"`},
		{"GET /v1/runs/%00", ``, 400, "control character"},
		{"GET /v1/runs/%ff", ``, 400, "not valid UTF-8"},
		{"GET /v1/runs?status=done", ``, 400, `unknown status "done"`},
		{"GET /v1/runs?status=removed", ``, 400, `unknown status "removed"`},
		{"GET /v1/runs?workflw=echo", ``, 400, `unknown query parameter "workflw"`},
		{"GET /v1/runs?tag=a&tag=b", ``, 400, "more than once"},
		{"GET /v1/runs?tag=%00", ``, 400, "control character"},
		{"GET /v1/runs?since=yesterday", ``, 400, "since must be a time"},
		{"GET /v1/runs?limit=-1", ``, 400, "limit must be"},
		{"GET /v1/runs?cursor=x", ``, 400, "cursor must be"},
		{"GET /v1/verify?cursor=AA", ``, 400, "cursor"},
		{"POST /v1/runs/nope/cancel", ``, 404, "nope"},
		{"POST /v1/runs/nope/cancel", `{"latest": true}`, 400, "only retry"},
		{"POST /v1/runs/nope/signals/s", `yes`, 400, "signal value is not valid JSON"},
		{"POST /v1/services/_http/fetch", ``, 400, "reserved"},
		{"POST /v1/services/a.%3E/fetch", ``, 400, "service name"},
		{"POST /v1/services/shop/fetch", `{"max": -1}`, 400, "max must be"},
		{"POST /v1/services/shop/fetch", `{"wait": 10}`, 400, `"wait" must be a string`},
		{"POST /v1/services/shop/fetch", `{"lease": "1ms"}`, 400, "lease must be"},
		{"POST /v1/services/shop/heartbeat", `{}`, 400, `"tokens" is missing`},
		{"PUT /v1/workflows/a", workflow("a", `{steps: [{name: s, taks: a.b}]}`), 400, "taks"},
		{"PUT /v1/workflows/a", workflow("b", echo), 400, `the body is the Workflow "b"`},
		{"PUT /v1/workflows/a", workflow("a", echo) + "---\n" + workflow("b", echo), 400, "one document"},
		{"PUT /v1/schedules/a", workflow("a", echo), 400, "the path names the WorkflowSchedule"},
		{"PUT /v1/schedules/a", string(document("WorkflowSchedule", "a", `{workflow: echo, cron: "0 0 30 2 *"}`)), 400, "cron"},
		{"GET /v1/workflows/a", ``, 404, `no workflow "a"`},
		{"DELETE /v1/schedules/a", ``, 404, `no schedule "a"`},
		{"DELETE /v1/runs/a", ``, 405, "takes GET"},
		{"GET /v2/runs", ``, 404, "no path /v2/runs"},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		r := e.curl(method, path, c.body)
		assert.Equal(t, c.status, r.status, "%s: %s", c.call, r.body)
		assert.Contains(t, parse[view.Refused](t, r).Error.Message, c.message, c.call)
	}
	assert.Empty(t, e.list(api.Filter{}, 10))
}

func TestAnOversizedBodyIsRefused(t *testing.T) {
	e := newEngine(t)
	body := strings.Repeat(" ", 32<<20+1)
	requireRefused(t, e.curl("POST", "/v1/runs", body, "Expect", "100-continue"), http.StatusRequestEntityTooLarge, "32 MiB")
	_, err := e.API.Signal(e.ctx, "a", "s", value(body), "")
	assert.Equal(t, view.CodeTooLarge, api.CodeOf(err), err)
}

func TestAWaitingRequestHoldsNoRoom(t *testing.T) {
	e := newEngine(t)
	e.apply("approval", approval)
	e.start("approval", "a", "")
	ctx, leave := context.WithCancel(e.ctx)
	var waiters sync.WaitGroup
	defer waiters.Wait()
	defer leave()
	padded := func(body string) string { return body + strings.Repeat(" ", 32<<20-len(body)) }
	wait := func(path, body string) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.GatewayURL+path, strings.NewReader(padded(body)))
		require.NoError(t, err)
		waiters.Go(func() {
			if answer, err := http.DefaultClient.Do(request); err == nil {
				answer.Body.Close()
				t.Error(path, "ended with", answer.Status)
				leave()
			}
		})
	}
	// Either kind of request would fill the gateway, if it kept its body.
	for waiting := 1; waiting <= 4; waiting++ {
		wait("/v1/runs?wait=1h", `{"workflow": "approval"}`)
		wait("/v1/services/shop/fetch", `{"wait": "1h"}`)
		eventually(t, "both wait", func() bool {
			require.NoError(t, ctx.Err())
			return len(e.list(api.Filter{}, 10)) == 1+waiting && e.queue().Executors == waiting
		})
	}
	assert.Equal(t, http.StatusOK, e.curl("POST", "/v1/runs/a/signals/approved", padded("1")).status)
}

func TestDecodingStopsAtTheLimitOfItems(t *testing.T) {
	e := newEngine(t)
	var members strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&members, `"%d":0,`, i)
	}
	zeros, texts := strings.Repeat("0,", 10_000), strings.Repeat(`"",`, 10_000)
	for _, c := range []struct{ path, field, full, extra, end string }{
		{"/v1/runs", "tags", `{"tags": [` + texts, `""`, "]}"},
		{"/v1/runs:batch", "runs", `{"runs": [` + zeros, "0", "]}"},
		{"/v1/services/shop/complete", "results", `{"results": [` + zeros, "0", "]}"},
		{"/v1/services/shop/heartbeat", "tokens", `{"tokens": [` + texts, `""`, "]}"},
		{"/v1/services/shop/heartbeat", "progress", `{"progress": {` + members.String(), `"":0`, "}}"},
	} {
		// A decoder that went on would find that the rest is not JSON.
		requireRefused(t, e.curl("POST", c.path, c.full+c.extra+", ???"), 413, `"`+c.field+`" is over the limit of 10000 items`)
		assert.NotContains(t, e.curl("POST", c.path, strings.TrimSuffix(c.full, ",")+c.end).body, "10000 items", c.field)
	}
	requireRefused(t, e.curl("PUT", "/v1/workflows/a?manager="+wire.CodeManager, `{"code":[`+strings.Repeat("0,", 2<<20)), 413, "4 MiB")

	e.apply("echo", echo)
	e.start("echo", "a value has no such limit", `[`+zeros+`{`+members.String()+`"":0}]`)
}

func TestALargeBodyIsAsStrictAsASmallOne(t *testing.T) {
	e := newEngine(t)
	text := `"` + strings.Repeat("x", 3<<20) + `"`
	for _, members := range []string{`"input": {"a": 1, "a": ` + text + `}`, `"id": "a", "id": "b", "input": ` + text} {
		body := `{"workflow": "echo", "signal": {"name": "go", "value": ` + text + `}, ` + members + `}`
		requireRefused(t, e.curl("POST", "/v1/runs", body), 400, "duplicate")
	}
}

func TestAWrongURLIsNamed(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
	client, err := api.New(api.Config{URL: other.URL, Patience: 1 << 62})
	require.NoError(t, err)
	_, err = client.Status(t.Context())
	assert.ErrorContains(t, err, "is not Millrace's; check the URL")

	other.Close()
	_, err = client.Status(t.Context())
	assert.ErrorContains(t, err, "cannot reach the gateway at "+other.URL)

	_, err = api.New(api.Config{URL: "localhost:8480"})
	assert.ErrorContains(t, err, "expected http://HOST:PORT")
}
