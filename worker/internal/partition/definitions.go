package partition

import (
	"fmt"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/millrace-dev/millrace/definition"
	"github.com/millrace-dev/millrace/internal/store"
)

const compiledDefinitions = 512

// definitions holds compiled workflows by their source. A name and version would not do: a
// restored database can give the same pair to another source.
type definitions struct {
	compiled *simplelru.LRU[string, *definition.Workflow]
}

func newDefinitions() definitions {
	// The only error is for a size below one.
	compiled, _ := simplelru.NewLRU[string, *definition.Workflow](compiledDefinitions, nil)
	return definitions{compiled}
}

func (d definitions) compile(stored store.Definition) (workflow *definition.Workflow, err error) {
	defer catch(&err)
	if stored.Damage != nil {
		return nil, fmt.Errorf("the workflow %s is unreadable: %w", stored.Name, stored.Damage)
	}
	source := string(stored.Source)
	if workflow, ok := d.compiled.Get(source); ok {
		return workflow, nil
	}
	if workflow, err = definition.Compile(stored.Source); err != nil {
		return nil, fmt.Errorf("this build cannot run version %d of the workflow %s: %w", stored.Version, stored.Name, err)
	}
	d.compiled.Add(source, workflow)
	return workflow, nil
}

// A catalog is the engine's view of definitions during one batch.
type catalog struct {
	latest map[string]latest
	// run is the one that is being decided.
	run *run
}

type latest struct {
	workflow *definition.Workflow
	version  uint32
	err      error
}

func (c *catalog) Latest(name string) (*definition.Workflow, uint32, bool) {
	found := c.latest[name]
	return found.workflow, found.version, found.workflow != nil
}

func (c *catalog) Version(name string, version uint32) (*definition.Workflow, bool) {
	if r := c.run; r.workflow != nil && r.row.Workflow == name && r.row.Version == version {
		return r.workflow, true
	}
	found := c.latest[name]
	return found.workflow, found.workflow != nil && found.version == version
}
