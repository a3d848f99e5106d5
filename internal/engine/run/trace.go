package run

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/telemetry"
)

// errStepFailed stands for a step's error, which may quote a Secret. The unit's span has the text.
var errStepFailed = errors.New("failed")

// stepError tells in which step an error arose, for a message that withholds the rest.
type stepError struct {
	error
	step string
}

func (e stepError) Unwrap() error { return e.error }

// step begins a span. The function that it returns is to be deferred, with the address of the step's error.
func step(ctx context.Context, name string) (context.Context, func(*error)) {
	ctx, span := telemetry.Step(ctx, name)
	return ctx, func(err *error) {
		if *err != nil {
			*err = stepError{*err, name}
		}
		if *err != nil && ctx.Err() == nil {
			span.End(errStepFailed)
		} else {
			span.End(nil)
		}
	}
}
