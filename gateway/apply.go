package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/view"
)

// parsing lets one definition be parsed at a time, as its tree can take a hundred times its text.
var parsing sync.Mutex

func (r *request) documents() ([]definition.Document, error) {
	parsing.Lock()
	defer parsing.Unlock()
	return definition.Parse(r.body)
}

// apply applies every document of the body, if all are valid. Workflows come before the schedules
// that start them.
func (g *Gateway) apply(r *request) (all view.AllApplied, err error) {
	documents, err := r.documents()
	if err != nil {
		return all, invalid("%v", err)
	}
	slices.SortStableFunc(documents, func(a, b definition.Document) int { return cmp.Compare(a.Kind, b.Kind) })
	for _, document := range documents {
		put := g.applyWorkflow
		if document.Kind == definition.KindSchedule {
			put = g.applySchedule
		}
		applied, err := put(r, document, "")
		if err != nil {
			return all, fmt.Errorf("apply the %s %q: %w", document.Kind, document.Name, err)
		}
		all.Documents = append(all.Documents, applied)
	}
	r.status = http.StatusOK
	return all, nil
}
