package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/wire"
)

const (
	// maxItems bounds the starts, tasks, tokens or results of one request.
	maxItems = 10_000
	// maxWait is where a longer wait ends.
	maxWait = time.Hour

	keyHeader = "Idempotency-Key"
)

// A request is one call of an endpoint.
type request struct {
	*http.Request
	query url.Values
	body  []byte
	share share

	// A handler may change status, and set undelivered to hear that its answer did not leave.
	status      int
	undelivered func()
}

// readQuery refuses unknown parameters, as a misspelled filter would select every run.
func (r *request) readQuery(parameters []string) (err error) {
	if r.query, err = url.ParseQuery(r.URL.RawQuery); err != nil {
		return invalid("the query is malformed: %v", err)
	}
	for name, values := range r.query {
		switch {
		case !slices.Contains(parameters, name):
			return invalid("unknown query parameter %q; this call takes %s", name, cmp.Or(strings.Join(parameters, ", "), "none"))
		case len(values) > 1:
			return invalid("the query parameter %q is given more than once", name)
		}
	}
	return nil
}

// segment is a key in the path. what names it in a refusal.
func (r *request) segment(wildcard, what string) (string, error) {
	key, err := url.PathUnescape(r.PathValue(wildcard))
	if err != nil {
		return "", invalid("the %s in the path is malformed: %v", what, err)
	}
	return key, wire.CheckKey(what, key).Err()
}

// key is an optional key in the query.
func (r *request) key(parameter string) (string, error) {
	return optionalKey(parameter, r.query.Get(parameter))
}

func (r *request) idempotencyKey() (string, error) {
	return optionalKey("idempotency key", r.Header.Get(keyHeader))
}

func optionalKey(what, key string) (string, error) {
	if key == "" {
		return "", nil
	}
	return key, wire.CheckKey(what, key).Err()
}

// number is an optional query parameter from zero to most.
func (r *request) number(parameter string, most int64) (int64, error) {
	text := cmp.Or(r.query.Get(parameter), "0")
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 || number > most {
		return 0, invalid("%s must be a whole number up to %d, not %q", parameter, most, text)
	}
	return number, nil
}

func (r *request) limit(standard int) (int, error) {
	limit, err := r.number("limit", maxItems)
	return cmp.Or(int(limit), standard), err
}

func (r *request) instant(parameter string) (time.Time, error) {
	text := r.query.Get(parameter)
	if text == "" {
		return time.Time{}, nil
	}
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return instant, invalid("%s must be a time such as 2027-01-31T12:00:00Z, not %q", parameter, text)
	}
	return instant, nil
}

func parseWait(text string) (time.Duration, error) {
	wait, err := parseDuration("wait", text)
	return min(wait, maxWait), err
}

// parseDuration takes empty text for zero.
func parseDuration(what, text string) (time.Duration, error) {
	duration, err := definition.ParseDuration(cmp.Or(text, "0s"))
	if err != nil || duration < 0 {
		return 0, invalid("%s must be a duration such as 30s, not %q", what, text)
	}
	return duration, nil
}
