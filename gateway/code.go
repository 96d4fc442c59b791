package gateway

import (
	"context"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/flow"
	"github.com/millrace-dev/millrace/internal/view"
	"github.com/millrace-dev/millrace/internal/wire"
)

// codeDocument is what an executor registers: the body is a definition.CodeSpec.
func (r *request) codeDocument() (definition.Document, error) {
	name, err := r.segment("name", "workflow name")
	if err != nil {
		return definition.Document{}, err
	}
	if !definition.IsCode(r.body) {
		return definition.Document{}, invalid("this manager is reserved for workflows that are written in Go")
	}
	if refusal := wire.CheckSize("definition", r.body); refusal != nil {
		return definition.Document{}, refusal
	}
	parsing.Lock()
	defer parsing.Unlock()
	if _, err := definition.Compile(r.body); err != nil {
		return definition.Document{}, invalid("%v", err)
	}
	return definition.Document{Kind: definition.KindWorkflow, Name: name, Source: r.body}, nil
}

// checkLanguage keeps a Go workflow and a declarative one from replacing each other by accident.
func (g *Gateway) checkLanguage(ctx context.Context, document definition.Document) error {
	current, err := g.store.Workflow(ctx, document.Name, 0)
	if err != nil || current == nil || definition.IsCode(current.Source) == definition.IsCode(document.Source) {
		return err
	}
	language := "YAML"
	if definition.IsCode(current.Source) {
		language = "Go"
	}
	return problem(view.CodeConflict, "the name %q belongs to a workflow that is written in %s: choose another name, or delete that workflow first",
		document.Name, language)
}

func (g *Gateway) export(r *request) (flow.Export, error) {
	id, err := r.segment("id", "run id")
	if err != nil {
		return flow.Export{}, err
	}
	return flow.ReadExport(r.Context(), g.send, id)
}
