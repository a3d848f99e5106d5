package work

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/telemetry"
)

// errStepFailed stands for a step's error, which is not masked yet. The unit's span has the text.
var errStepFailed = errors.New("failed")

// step begins a span. The function that it returns is to be deferred, with the address of the step's error.
func step(ctx context.Context, name string) (context.Context, func(*error)) {
	ctx, span := telemetry.Step(ctx, name)
	return ctx, func(err *error) {
		if *err != nil && ctx.Err() == nil {
			span.End(errStepFailed)
		} else {
			span.End(nil)
		}
	}
}
