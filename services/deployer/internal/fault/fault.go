// Package fault tells the errors that a retry may cure from those that it cannot.
package fault

import "errors"

type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

// Lasting marks an error that only new inputs can cure. Nil stays nil.
func Lasting(err error) error {
	if err == nil {
		return nil
	}
	return lasting{err}
}

// IsLasting reports whether an error, or one that it wraps, is marked.
func IsLasting(err error) bool { return errors.As(err, new(lasting)) }
