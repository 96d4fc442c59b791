package rig

import (
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-dev/millrace/internal/testenv"
)

// A Process is a running worker or gateway.
type Process struct {
	*testenv.Process
	// URL is where it serves HTTP.
	URL string

	t testing.TB
}

func spawn(t testing.TB, args ...string) *Process {
	t.Helper()
	process := testenv.Launch(t, exec.Command(testenv.Binary(t, "cmd/millrace"), args...))
	return &Process{Process: process, URL: "http://" + process.Await(`listen=(\S+)`), t: t}
}

// Stop asks the process to end, and requires that it does so cleanly.
func (p *Process) Stop() {
	p.Signal(syscall.SIGTERM)
	require.Zero(p.t, p.Exit())
}

// Get returns the status and body of a path, or zero if the process does not answer.
func (p *Process) Get(path string) (int, string) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.URL+path, nil)
	require.NoError(p.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// Ready reports whether /readyz succeeds.
func (p *Process) Ready() bool {
	status, _ := p.Get("/readyz")
	return status == http.StatusOK
}

// Metric reads one series of /metrics.
func (p *Process) Metric(series string) float64 {
	_, text := p.Get("/metrics")
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(text)
	require.NotNil(p.t, found, "%s has no metric %s", p.URL, series)
	value, err := strconv.ParseFloat(found[1], 64)
	require.NoError(p.t, err)
	return value
}
