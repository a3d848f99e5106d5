package script

import (
	"context"

	"github.com/tenderfleet/tender/internal/content/template/guard"
)

// stepsPerLook is few, since a few instructions can take long over large values.
const stepsPerLook = 32

// watch keeps a run to its limit of time. gopher-lua has no hooks, but it asks its context for Done before every
// instruction, on the goroutine that runs the script.
type watch struct {
	context.Context
	budget *guard.Budget
	// broken stays set, so that pcall cannot carry on.
	broken error

	steps int
	ended chan struct{}
}

func newWatch(ctx context.Context, budget *guard.Budget) *watch {
	w := &watch{Context: ctx, budget: budget, ended: make(chan struct{})}
	close(w.ended)
	return w
}

func (w *watch) Done() <-chan struct{} {
	if w.step() != nil {
		return w.ended
	}
	return nil
}

func (w *watch) Err() error { return w.broken }

// step counts a unit of work, and fails once the run must end.
func (w *watch) step() error {
	w.steps++
	if w.broken == nil && w.steps%stepsPerLook == 0 {
		w.broken = w.look()
	}
	return w.broken
}

func (w *watch) look() error {
	if err := w.Context.Err(); err != nil {
		return err
	}
	return w.budget.CheckTime()
}
