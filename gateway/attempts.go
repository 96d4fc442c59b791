package gateway

import (
	"cmp"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-dev/millrace/internal/sender"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

func (r *request) service() (string, error) {
	name, err := r.segment("service", "service name")
	if strings.HasPrefix(name, "_") {
		return "", invalid("the service name %q is reserved for http steps and Go workflows, like all that begin with _", name)
	}
	return name, cmp.Or(err, wire.CheckService(name).Err())
}

func (g *Gateway) heartbeat(r *request) (view.Leases, error) {
	service, serviceErr := r.service()
	body, bodyErr := decode[view.Heartbeat](r.json())
	if err := cmp.Or(serviceErr, bodyErr, required("tokens", body.Tokens), checkProgress(body)); err != nil {
		return view.Leases{}, err
	}
	items, tokens := make([]prepared, len(body.Tokens)), make([]*wire.Token, len(body.Tokens))
	for i, text := range body.Tokens {
		tokens[i], items[i].err = wire.ParseToken(text)
		if items[i].err = cmp.Or(items[i].err, wire.CheckProgress(body.Progress[text]).Err()); items[i].err == nil {
			items[i].command = leaseCommand(tokens[i])
			lease := items[i].command.GetLease()
			lease.Progress, lease.Delegate = body.Progress[text], body.Delegate
		}
	}
	replies, err := g.report(r, items)
	if err != nil {
		return view.Leases{}, err
	}
	leases := make([]view.Lease, len(replies))
	var running, over []*wire.Token
	for i, reply := range replies {
		if reply.Answer.GetLeaseExpiresAt() != 0 && !body.Delegate {
			running = append(running, tokens[i])
		} else if reply.Err == nil {
			over = append(over, tokens[i])
		}
		leases[i] = view.Lease{
			Token: body.Tokens[i], LeaseExpiresAt: wire.Time(reply.Answer.GetLeaseExpiresAt()),
			Cancelled: reply.Answer.GetCancelled() || reply.Answer.GetStale(), Error: problemOf(reply.Err),
		}
	}
	g.settlePermits(r.Context(), service, running, over)
	return view.Leases{Tasks: leases}, nil
}

func checkProgress(heartbeat view.Heartbeat) error {
	strays := maps.Clone(heartbeat.Progress)
	for _, token := range heartbeat.Tokens {
		delete(strays, token)
	}
	if len(strays) > 0 {
		return invalid("each key of progress must be one of tokens, but %d are not", len(strays))
	}
	return nil
}

func (g *Gateway) complete(r *request) (view.Receipts, error) {
	service, serviceErr := r.service()
	body, bodyErr := decode[struct {
		Results []jsontext.Value `json:"results"`
	}](r.json(), itemByItem)
	if err := cmp.Or(serviceErr, bodyErr, required("results", body.Results)); err != nil {
		return view.Receipts{}, err
	}
	items, receipts := make([]prepared, len(body.Results)), make([]view.Receipt, len(body.Results))
	tokens := make([]*wire.Token, len(body.Results))
	for i, data := range body.Results {
		result, decodeErr := decode[view.Result](data)
		token, tokenErr := wire.ParseToken(result.Token)
		if receipts[i].Token, items[i].err = result.Token, cmp.Or(decodeErr, tokenErr); items[i].err == nil {
			tokens[i] = token
			items[i].command, items[i].err = parseResult(token, result)
		}
	}
	replies, err := g.report(r, items)
	if err != nil {
		return view.Receipts{}, err
	}
	var over []*wire.Token
	for i, reply := range replies {
		if reply.Err == nil {
			over = append(over, tokens[i])
		}
		switch {
		case reply.Err != nil:
			receipts[i].Status, receipts[i].Error = view.ResultRefused, problemOf(reply.Err)
		case reply.Answer.Stale:
			receipts[i].Status = view.ResultIgnored
		default:
			receipts[i].Status = view.ResultAccepted
		}
	}
	g.settlePermits(r.Context(), service, nil, over)
	return view.Receipts{Results: receipts}, nil
}

// report sends commands about attempts. Each is safe to repeat, so the request fails as a whole unless
// every one has a final answer.
func (g *Gateway) report(r *request, items []prepared) ([]sender.Reply, error) {
	replies := g.sendAll(r.Context(), items)
	for i, reply := range replies {
		if isNotFound(reply.Err) {
			replies[i] = sender.Reply{Answer: &wire.Answer{Stale: true}}
		} else if reply.Err != nil && problemOf(reply.Err).Code.Temporary() {
			return nil, reply.Err
		}
	}
	return replies, nil
}

func parseResult(token *wire.Token, result view.Result) (*wire.Command, error) {
	failure := result.Error
	switch {
	case failure == nil:
		return resultCommand(token, &wire.Result{Output: result.Output}), nil
	case len(result.Output) > 0 && result.Output.Kind() != 'n':
		return nil, invalid("a result has an output or an error, not both")
	}
	retryAfter, err := parseDuration("retryAfter", failure.RetryAfter)
	return resultCommand(token, &wire.Result{
		Failure:    &wire.Failure{Type: cmp.Or(failure.Type, wire.TypeError), Message: failure.Message, Details: failure.Details},
		Final:      failure.Retryable != nil && !*failure.Retryable,
		RetryAfter: retryAfter.Microseconds(),
		Progress:   result.Progress,
	}), cmp.Or(err, wire.CheckProgress(result.Progress).Err())
}

func resultCommand(token *wire.Token, result *wire.Result) *wire.Command {
	result.Task, result.Attempt = token.Task, token.Attempt
	return token.Address(&wire.Command{Kind: &wire.Command_Result{Result: result}})
}

func leaseOf(token *wire.Token) int64 {
	return min(max(token.Lease, minLease.Microseconds()), maxLease.Microseconds())
}

func leaseCommand(token *wire.Token) *wire.Command {
	lease := &wire.Lease{Task: token.Task, Attempt: token.Attempt, Holder: token.Holder, Duration: leaseOf(token)}
	return token.Address(&wire.Command{Kind: &wire.Command_Lease{Lease: lease}})
}
