package gateway

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// No request here gets as far as PostgreSQL or NATS. With no socket between, each write is known to have been read.
func TestAFullGatewayKeepsRoomForServices(t *testing.T) {
	g := &Gateway{metrics: newMetrics(nil)}
	api := g.apiHandler()
	call := func(method, path string, body io.Reader) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		api.ServeHTTP(answer, httptest.NewRequest(method, path, body))
		return answer
	}
	var uploads sync.WaitGroup
	var writers []*io.PipeWriter
	largest := make([]byte, maxBodyBytes)
	upload := func(path string) {
		body, writer := io.Pipe()
		writers = append(writers, writer)
		uploads.Go(func() {
			defer body.Close()
			call("POST", path, body)
		})
		for _, data := range [][]byte{largest, nil} {
			_, err := writer.Write(data)
			require.NoError(t, err)
		}
	}
	const start, complete = "/v1/runs:batch", "/v1/services/shop/complete"
	post := func(path string) *httptest.ResponseRecorder { return call("POST", path, strings.NewReader("{}")) }

	for range 3 {
		upload(start)
	}
	refused := post(start)
	assert.Equal(t, http.StatusTooManyRequests, refused.Code)
	assert.Contains(t, refused.Body.String(), "96 MiB")
	assert.Equal(t, "1", refused.Header().Get("Retry-After"))
	assert.Contains(t, post(complete).Body.String(), "is missing")

	upload(complete)
	assert.Contains(t, post(complete).Body.String(), "128 MiB")
	assert.Equal(t, http.StatusOK, call("GET", "/v1/openapi.json", nil).Code)

	for _, writer := range writers {
		writer.Close()
	}
	uploads.Wait()
	assert.Zero(t, g.bodies.Load())
}
