package gateway_test

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/api"
	"github.com/millrace-dev/millrace/internal/testenv/stack"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// FuzzPathsAndCursors checks that any text is refused or understood, as a path or a cursor, and that an id leads to its own run.
func FuzzPathsAndCursors(f *testing.F) {
	for _, seed := range []string{
		"a", ".", "..", "/", "a/../b", "a/history", "%", "%2F", "%2e%2e", "?#", "\x00", "\xff", "é ", "AA", "_w",
		"-1", "1.1", "1.-1", "9223372036854775807", "9223372036854775807.9223372036854775807", "18446744073709551615",
	} {
		f.Add(seed)
	}
	// Inside a fuzz target, nothing may log to f.
	s := stack.Start(quiet{f})
	_, err := s.API.Apply(f.Context(), document("Workflow", "echo", echo))
	require.NoError(f, err)
	_, _, err = s.API.Start(f.Context(), view.Start{Workflow: "echo", ID: "a"}, api.StartOptions{})
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, text string) {
		get := func(path, query string) {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.GatewayURL, nil)
			require.NoError(t, err)
			request.URL.Path, request.URL.RawPath, request.URL.RawQuery = path, path, query
			answer, err := http.DefaultTransport.RoundTrip(request)
			require.NoError(t, err)
			defer answer.Body.Close()
			body, err := io.ReadAll(answer.Body)
			require.NoError(t, err)
			require.Contains(t, []int{200, 400, 404, 405, 431}, answer.StatusCode, "%s: %s", request.URL, body)
		}
		get("/v1/runs/"+text, "")
		cursor := "cursor=" + url.QueryEscape(text)
		for _, path := range []string{"/v1/runs", "/v1/runs/a/history", "/v1/operations", "/v1/verify"} {
			get(path, "limit=1&"+cursor)
		}
		get("/v1/services/shop/tasks", "tag=t&"+cursor)

		if wire.CheckKey("run id", text) == nil {
			_, _, err := s.API.Start(t.Context(), view.Start{Workflow: "echo", ID: text}, api.StartOptions{})
			require.NoError(t, err)
			run, err := s.API.Get(t.Context(), text, 0)
			require.NoError(t, err)
			require.Equal(t, text, run.ID)
		}
	})
}

type quiet struct{ testing.TB }

func (quiet) Helper()    {}
func (quiet) Log(...any) {}
