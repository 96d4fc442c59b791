package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// An endpoint answers one method of one path with an encoded document.
type endpoint struct {
	answer     func(*request) ([]byte, error)
	parameters []string

	// The rest is for the OpenAPI document.
	requestType, responseType reflect.Type
	statuses                  []int
	honoursKey                bool
}

// taking gives an endpoint the type of its body.
func taking[Body any](e endpoint) endpoint {
	e.requestType = reflect.TypeFor[Body]()
	return e
}

// keyed marks an endpoint that honours Idempotency-Key.
func (e endpoint) keyed() endpoint {
	e.honoursKey = true
	return e
}

// answering gives an endpoint its statuses of success, in place of 200.
func (e endpoint) answering(statuses ...int) endpoint {
	e.statuses = statuses
	return e
}

func handle[Document any](handler func(*request) (Document, error), parameters ...string) endpoint {
	answer := func(r *request) ([]byte, error) {
		document, err := handler(r)
		if err != nil {
			return nil, err
		}
		return encode(document)
	}
	return endpoint{answer: answer, parameters: parameters, responseType: reflect.TypeFor[Document](), statuses: []int{http.StatusOK}}
}

func encode[Document any](document Document) ([]byte, error) {
	// Values were checked on their way in, and a message may quote bad input.
	data, err := json.Marshal(document, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		return nil, problem(view.CodeInternal, "cannot encode the answer: %v", err)
	}
	return append(data, '\n'), nil
}

func (g *Gateway) serve(e endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, incoming *http.Request) {
		began, r := time.Now(), &request{Request: incoming, share: g.newShare(incoming), status: http.StatusOK}
		body, err := g.answer(r, e)
		if err != nil {
			r.status = g.refuse(w, err)
		} else {
			err = cmp.Or(r.Context().Err(), g.write(w, r.status, body))
		}
		if err != nil && r.undelivered != nil {
			r.undelivered()
		}
		g.metrics.observe(r.Pattern, r.status, time.Since(began))
	})
}

func (g *Gateway) answer(r *request, e endpoint) (body []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = problem(view.CodeInternal, "the gateway failed on this request: %v", cause)
			g.config.Log.Error(err, "A request panicked", "route", r.Pattern, "stack", string(debug.Stack()))
		}
	}()
	defer r.dropBody()
	if err := cmp.Or(r.readQuery(e.parameters), r.readBody()); err != nil {
		return nil, err
	}
	if e.requestType == nil {
		r.dropBody()
	}
	return e.answer(r)
}

func (g *Gateway) write(w http.ResponseWriter, status int, body []byte) error {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set(view.EngineHeader, g.engineKey)
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}

var statuses = map[view.Code]int{
	view.CodeInvalid:          http.StatusBadRequest,
	view.CodeUnauthorized:     http.StatusUnauthorized,
	view.CodeForbidden:        http.StatusForbidden,
	view.CodeNotFound:         http.StatusNotFound,
	view.CodeMethodNotAllowed: http.StatusMethodNotAllowed,
	view.CodeConflict:         http.StatusConflict,
	view.CodeTooLarge:         http.StatusRequestEntityTooLarge,
	view.CodeOverloaded:       http.StatusTooManyRequests,
	view.CodeUnavailable:      http.StatusServiceUnavailable,
}

// refuse answers with an error, and returns the status that it sent.
func (g *Gateway) refuse(w http.ResponseWriter, err error) int {
	p := problemOf(err)
	switch {
	case p.Code.Temporary():
		w.Header().Set("Retry-After", "1")
	case p.Code == view.CodeUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	status := cmp.Or(statuses[p.Code], http.StatusInternalServerError)
	body, _ := encode(view.Refused{Error: p}) // Two strings always encode.
	_ = g.write(w, status, body)              // There is nobody else to tell.
	return status
}

// problemOf takes any error but a refusal for a fault of PostgreSQL, NATS or the workers, which will pass.
func problemOf(err error) *view.Problem {
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*view.Problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return view.ProblemOf(refusal)
	}
	return &view.Problem{Code: view.CodeUnavailable, Message: err.Error()}
}

func problem(code view.Code, format string, args ...any) error {
	return &view.Problem{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return problem(view.CodeInvalid, format, args...) }

func notFound(what, name string) error {
	return problem(view.CodeNotFound, "there is no %s %q", what, name)
}
