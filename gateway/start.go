package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/sender"
	"github.com/millrace-dev/millrace/internal/tracing"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

func (g *Gateway) start(r *request) (view.Run, error) {
	wait, err := parseWait(r.query.Get("wait"))
	if err != nil {
		return view.Run{}, err
	}
	run, answer, err := g.sendStart(r)
	if err != nil {
		return view.Run{}, err
	}
	r.dropBody()
	if answer.Created {
		r.status = http.StatusCreated
	}
	finished := answer.Status.Finished()
	if answer.Created && !finished && wait == 0 {
		// The usual start costs no read.
		return run, nil
	}
	if !finished && wait > 0 {
		g.await(r.Context(), run.ID, wait)
	}
	described, err := g.describe(r.Context(), run.ID)
	if err != nil && answer.Created && !finished {
		// The caller must hear that the run exists, and under which id.
		return run, nil
	}
	return described, err
}

// sendStart returns the run as the worker's answer shows it, which is without its input.
func (g *Gateway) sendStart(r *request) (view.Run, *wire.Answer, error) {
	start, bodyErr := decode[view.Start](r.json())
	key, keyErr := r.idempotencyKey()
	if err := cmp.Or(bodyErr, keyErr); err != nil {
		return view.Run{}, nil, err
	}
	command := startCommand(start, key, tracing.FromHeader(r.Header))
	id := command.RunId
	answer, err := g.send(r.Context(), command)
	if errors.Is(err, sender.ErrUnconfirmed) {
		return view.Run{}, nil, fmt.Errorf("%w; it is safe to repeat with the id %q", err, id)
	}
	if err != nil {
		return view.Run{}, nil, err
	}
	return view.Run{
		ID: id, Workflow: answer.Workflow, Version: int(answer.Version), Status: engine.StatusName(answer.Status),
		Tags: start.Tags, Tenant: start.Tenant, StartedAt: wire.Time(answer.StartedAt),
	}, answer, nil
}

func (g *Gateway) startMany(r *request) (view.StartOutcomes, error) {
	batch, bodyErr := decode[struct {
		Runs []jsontext.Value `json:"runs"`
	}](r.json(), itemByItem)
	key, keyErr := r.idempotencyKey()
	if err := cmp.Or(bodyErr, keyErr, required("runs", batch.Runs)); err != nil {
		return view.StartOutcomes{}, err
	}
	items, outcomes := make([]prepared, len(batch.Runs)), make([]view.StartOutcome, len(batch.Runs))
	trace := tracing.FromHeader(r.Header)
	for i, data := range batch.Runs {
		start, err := decode[view.Start](data)
		if outcomes[i].ID, items[i].err = start.ID, err; err == nil {
			items[i].command = startCommand(start, itemKey(key, i), trace)
			outcomes[i].ID = items[i].command.RunId
		}
		if err == nil && len(start.Tags) > wire.MaxTags {
			// Refused now, as the tags of all items together could take many times the body's size.
			items[i] = prepared{err: items[i].command.Check().Err()}
		}
	}
	for i, reply := range g.sendAll(r.Context(), items) {
		outcome := &outcomes[i]
		if outcome.Error = problemOf(reply.Err); reply.Err == nil {
			outcome.Workflow, outcome.Status, outcome.Created = reply.Answer.Workflow, engine.StatusName(reply.Answer.Status), reply.Answer.Created
		}
	}
	settled := func(o view.StartOutcome) bool { return o.Error == nil || !o.Error.Code.Temporary() }
	if len(outcomes) > 0 && !slices.ContainsFunc(outcomes, settled) {
		return view.StartOutcomes{}, outcomes[0].Error
	}
	return view.StartOutcomes{Runs: outcomes}, nil
}

// startCommand gives a start that has an idempotency key, but no id, the same id each time.
func startCommand(start view.Start, key string, trace *wire.Trace) *wire.Command {
	kind := &wire.Start{Workflow: start.Workflow, Input: start.Input, Tags: start.Tags, Tenant: start.Tenant, Trace: trace}
	if start.ID == "" {
		start.ID = wire.NewRunID(kind, key)
	}
	if start.Signal != nil {
		kind.Signal = &wire.Signal{Name: start.Signal.Name, Value: start.Signal.Value}
	}
	return &wire.Command{RunId: start.ID, RequestId: []byte(key), Kind: &wire.Command_Start{Start: kind}}
}

func itemKey(key string, index int) string {
	if key == "" {
		return ""
	}
	return uuid.NewSHA1(uuid.Nil, []byte(key+"\x00"+strconv.Itoa(index))).String()
}
