package fault

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
)

// Panic is a panic that has been recovered. Its text holds no data, since a panic's value may quote a Secret.
type Panic struct{ what string }

func (p Panic) Error() string {
	return "a fault in Tender, with its stack in the deployer's log: " + p.what
}

// Public is the whole text.
func (p Panic) Public() string { return p.Error() }

// IsPanic reports whether an error is a Panic, or wraps one.
func IsPanic(err error) bool { return errors.As(err, new(Panic)) }

// Recover keeps a panic over one odd chart or manifest from stopping the whole fleet. Every goroutine of a unit's
// work must defer it.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
		return
	case runtime.Error:
		*err = Panic{cause.Error()}
	default:
		*err = Panic{fmt.Sprintf("a panic with a value of type %T", cause)}
	}
	debug.PrintStack()
}

// Guard runs work under Recover.
func Guard(work func() error) (err error) {
	defer Recover(&err)
	return work()
}
