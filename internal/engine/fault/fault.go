// Package fault tells the errors that a retry may cure from those that it cannot.
package fault

import "errors"

type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }
func (lasting) IsLasting() bool { return true }

// classified is an error that knows whether it lasts, as the renderer's do.
type classified interface {
	error
	IsLasting() bool
}

// Lasting marks an error that only new inputs can cure. Nil stays nil.
func Lasting(err error) error {
	if err == nil {
		return nil
	}
	return lasting{err}
}

// IsLasting reports whether an error, or one that it wraps, is marked.
func IsLasting(err error) bool {
	marked, found := errors.AsType[classified](err)
	return found && marked.IsLasting()
}
