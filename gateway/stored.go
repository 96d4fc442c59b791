package gateway

import (
	"fmt"

	"github.com/millrace-dev/millrace/engine"
	"github.com/millrace-dev/millrace/internal/store"
	"github.com/millrace-dev/millrace/internal/wire"
)

// inspect shows a stored machine to look, unless it is unreadable. It returns the machine's fault, if any.
func inspect(row *store.LoadedRun, look func(engine.Machine)) (fault string) {
	return faultOf(&row.Run, survive(func() error {
		machine, _, err := store.Fold(row, engine.New, engine.Restore)
		if err == nil {
			look(machine)
		}
		return err
	}))
}

// survive turns a panic over one run's damaged data into that run's error.
func survive(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the history cannot be replayed: %v", cause)
		}
	}()
	return read()
}

func faultOf(run *store.Run, unreadable error) string {
	var fault wire.Fault
	switch {
	case len(run.Fault) > 0:
		if err := wire.Unmarshal(run.Fault, &fault); err != nil {
			return "the run was set aside, and the reason is unreadable: " + err.Error()
		}
	case unreadable != nil:
		return unreadable.Error()
	}
	return fault.Reason
}
