package record

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// JobAwaited shows that the attempt waits for the Job of a check. That is no failure, and does not replace the error of
// the attempt before.
type JobAwaited struct {
	Attempt
	Message string
}

func (e JobAwaited) apply(o *wire.Outcome, _ time.Time) {
	e.adopt(o)
	o.State, o.NextRetry = api.StateProvisioning, time.Time{}
	if e.Inputs.Leaving {
		o.State = api.StateRemoving
	}
	if o.Attempts == 0 {
		o.Message, o.Withheld = Shorten(e.Message), ""
	}
}

// JobPassed says that the Job of this run has succeeded. Whoever takes the attempt up again does not run it a second time.
type JobPassed api.Digest

func (e JobPassed) apply(o *wire.Outcome, _ time.Time) {
	if !slices.Contains(o.PassedJobs, api.Digest(e)) {
		o.PassedJobs = append(slices.Clone(o.PassedJobs), api.Digest(e))
	}
	if o.Attempts == 0 {
		o.Message = ""
	}
}
