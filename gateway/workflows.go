package gateway

import (
	"cmp"
	"math"
	"net/http"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

func (g *Gateway) putWorkflow(r *request) (view.Applied, error) {
	manager, managerErr := r.key("manager")
	read := func() (definition.Document, error) { return r.document(definition.KindWorkflow) }
	if manager == wire.CodeManager {
		read = r.codeDocument
	}
	document, documentErr := read()
	if err := cmp.Or(documentErr, managerErr); err != nil {
		return view.Applied{}, err
	}
	return g.applyWorkflow(r, document, manager)
}

func (g *Gateway) applyWorkflow(r *request, document definition.Document, manager string) (view.Applied, error) {
	ctx, cancel := g.bounded(r.Context())
	defer cancel()
	if err := g.checkLanguage(ctx, document); err != nil {
		return view.Applied{}, err
	}
	version, previous, err := g.store.PutWorkflow(ctx, document.Name, document.Source, manager)
	applied := r.applied(document, previous != 0, previous == version)
	applied.Version = int(version)
	return applied, err
}

// document is the one document in the body, which must be the one that the path names.
func (r *request) document(kind string) (definition.Document, error) {
	name, err := r.segment("name", "name")
	if err != nil {
		return definition.Document{}, err
	}
	documents, err := r.documents()
	switch {
	case err != nil:
		return definition.Document{}, invalid("%v", err)
	case len(documents) != 1:
		return definition.Document{}, invalid("the body must hold one document, not %d", len(documents))
	case documents[0].Kind != kind || documents[0].Name != name:
		return definition.Document{}, invalid("the path names the %s %q, but the body is the %s %q", kind, name, documents[0].Kind, documents[0].Name)
	}
	return documents[0], nil
}

func (r *request) applied(document definition.Document, existed, same bool) view.Applied {
	applied := view.Applied{Kind: document.Kind, Name: document.Name, Change: view.Updated}
	if !existed {
		applied.Change, r.status = view.Created, http.StatusCreated
	} else if same {
		applied.Change = view.Unchanged
	}
	return applied
}

func (g *Gateway) getWorkflow(r *request) (view.Workflow, error) {
	name, nameErr := r.segment("name", "workflow name")
	version, versionErr := r.number("version", math.MaxInt32)
	if err := cmp.Or(nameErr, versionErr); err != nil {
		return view.Workflow{}, err
	}
	ctx, cancel := g.bounded(r.Context())
	defer cancel()
	workflow, err := g.store.Workflow(ctx, name, uint32(version))
	switch {
	case err != nil:
		return view.Workflow{}, err
	case workflow != nil:
		return describeWorkflow(*workflow), nil
	case version != 0:
		return view.Workflow{}, notFound("such version of the workflow", name)
	}
	return view.Workflow{}, notFound("workflow", name)
}

func (g *Gateway) listWorkflows(r *request) (list view.Workflows, err error) {
	manager, err := r.key("manager")
	if err != nil {
		return list, err
	}
	ctx, cancel := g.bounded(r.Context())
	defer cancel()
	workflows, err := g.store.Workflows(ctx, manager)
	for _, workflow := range workflows {
		list.Workflows = append(list.Workflows, describeWorkflow(workflow))
	}
	return list, err
}

func (g *Gateway) deleteWorkflow(r *request) (view.Applied, error) {
	name, nameErr := r.segment("name", "workflow name")
	manager, managerErr := r.key("manager")
	if err := cmp.Or(nameErr, managerErr); err != nil {
		return view.Applied{}, err
	}
	ctx, cancel := g.bounded(r.Context())
	defer cancel()
	deleted, err := g.store.DeleteWorkflow(ctx, name, manager)
	if err == nil && !deleted {
		err = notFound("workflow", name)
	}
	return view.Applied{Kind: definition.KindWorkflow, Name: name, Change: view.Deleted}, err
}

func describeWorkflow(w store.Workflow) view.Workflow {
	return view.Workflow{Name: w.Name, Version: int(w.Version), Manager: w.Manager, CreatedAt: w.CreatedAt.UTC(), Spec: w.Source}
}
