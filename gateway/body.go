package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	maxBodyBytes = 32 << 20
	// maxBodiesBytes bounds the bodies of all requests in hand.
	maxBodiesBytes = 4 * maxBodyBytes
	// servicesReserve is the part of that which only services may use, as it is their results that let runs finish.
	servicesReserve = maxBodyBytes
)

var errBodyTooLarge = problem(view.CodeTooLarge,
	"the request's body is over the limit of %d MiB; the payload limit for each value in it is %d MiB", maxBodyBytes>>20, wire.MaxPayloadBytes>>20)

// A share is the bytes that one request has added to those in hand.
type share struct {
	inHand       *atomic.Int64
	limit, taken int64
}

func (g *Gateway) newShare(r *http.Request) share {
	if strings.HasPrefix(r.URL.Path, "/v1/services/") {
		return share{inHand: &g.bodies, limit: maxBodiesBytes}
	}
	return share{inHand: &g.bodies, limit: maxBodiesBytes - servicesReserve}
}

// A budgetedReader adds each byte that it reads to a share.
type budgetedReader struct {
	source io.Reader
	*share
}

func (b budgetedReader) Read(buffer []byte) (int, error) {
	n, err := b.source.Read(buffer)
	b.taken += int64(n)
	if n > 0 && b.inHand.Add(int64(n)) > b.limit {
		return 0, problem(view.CodeOverloaded, "the gateway holds its limit of %d MiB of requests: try again", b.limit>>20)
	}
	return n, err
}

// dropBody gives the body's room to other requests. A handler calls it before it waits, and keeps nothing large.
func (r *request) dropBody() {
	r.share.inHand.Add(-r.share.taken)
	r.body, r.share.taken = nil, 0
}

// readBody ignores the content type, so that curl's default works.
func (r *request) readBody() (err error) {
	if r.ContentLength > maxBodyBytes {
		return errBodyTooLarge
	}
	r.body, err = io.ReadAll(io.LimitReader(budgetedReader{r.Body, &r.share}, maxBodyBytes+1))
	_, refused := errors.AsType[*view.Problem](err)
	switch {
	case len(r.body) > maxBodyBytes:
		return errBodyTooLarge
	case err == nil, refused:
		return err
	}
	return invalid("the request's body broke off: %v", err)
}

// json is the body without a byte-order mark or the space around it.
func (r *request) json() []byte {
	return bytes.Trim(bytes.TrimPrefix(r.body, []byte("\uFEFF")), " \t\r\n")
}
