package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// decode reads a document strictly. No data is the empty document.
func decode[Document any](data []byte, options ...json.Options) (document Document, err error) {
	if len(data) == 0 {
		return document, nil
	}
	err = json.Unmarshal(data, &document, append(options, json.RejectUnknownMembers(true))...)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		field := strings.ReplaceAll(strings.TrimPrefix(string(semantic.JSONPointer), "/"), "/", ".")
		switch {
		case errors.Is(err, json.ErrUnknownName):
			return document, invalid("unknown field %q", field)
		case field == "":
			return document, invalid("expected a JSON object")
		}
		return document, invalid("the field %q must be %s", field, jsonKind(semantic.GoType))
	}
	if err != nil {
		return document, invalid("not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return document, nil
}

// jsonKind says what a field of a type takes.
func jsonKind(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "a time such as 2027-01-31T12:00:00Z"
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "a string", reflect.Int: "a whole number", reflect.Float64: "a number", reflect.Bool: "true or false", reflect.Slice: "a list",
	}[t.Kind()], "an object")
}

// itemByItem leaves the faults within an item to be found when that item is decoded.
var itemByItem = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func checkItems[Item any](field string, items []Item) error {
	switch {
	case items == nil:
		return invalid("the field %q is missing", field)
	case len(items) > maxItems:
		return problem(view.CodeTooLarge, "the field %q has %d items, over the limit of %d", field, len(items), maxItems)
	}
	return nil
}
