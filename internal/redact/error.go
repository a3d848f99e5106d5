package redact

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Hidden stands for text that may hold a secret.
const Hidden = "***"

// Safe marks an argument of Errorf that no Secret can have shaped, such as a file's name or a field of the profile.
type Safe string

// Errorf is fmt.Errorf for Tender's own words. The error's public text has the format, the public text of each error
// among the arguments, and those arguments that are Safe, an int, a duration or the name of an object. The others are
// Hidden in it.
func Errorf(format string, args ...any) error {
	return &ownError{fmt.Errorf(format, args...), format, args}
}

type ownError struct {
	error
	format string
	args   []any
}

func (e *ownError) Unwrap() error { return e.error }

// describer is an error that knows which of its words are free of secrets.
type describer interface{ Public() string }

// summariser is an error that knows where a third party's text arose.
type summariser interface{ Summary() string }

// Public is the text of an error as far as it is known to be free of secrets.
func Public(err error) string { return Known{}.Public(err) }

// Known is what a rendering with decoys has found out about a unit.
type Known struct {
	// Keys are the keys of maps that do not come from a Secret.
	Keys map[string]bool
	// Objects and Hooks are those whose names do not come from a Secret. If Objects is nil, every name may be shown.
	Objects map[api.ObjectID]bool
	Hooks   []contract.Hook
}

// AddKeys takes the keys of all the maps in decoded JSON.
func (k Known) AddKeys(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			k.Keys[key] = true
			k.AddKeys(field)
		}
	case []any:
		for _, item := range value {
			k.AddKeys(item)
		}
	}
}

// Public is the text of an error as far as it is known to be free of secrets.
func (k Known) Public(err error) string {
	whole := err.Error()
	switch err := err.(type) { //nolint:errorlint // Each error of the chain is judged by itself.
	case *ownError:
		args := make([]any, len(err.args))
		for i, arg := range err.args {
			args[i] = k.argument(arg)
		}
		return fmt.Errorf(err.format, args...).Error()
	case describer:
		return err.Public()
	case summariser:
		return joined(err.Summary(), k.schemaFields(whole), phrasesIn(whole))
	case apierrors.APIStatus:
		return k.refusal(err.Status())
	case interface{ Unwrap() []error }:
		var texts []string
		for _, each := range err.Unwrap() {
			texts = append(texts, k.Public(each))
		}
		return strings.Join(texts, "; ")
	}
	cause := errors.Unwrap(err)
	if cause == nil {
		return k.foreign(whole)
	}
	// Of a third party's wrapper, only the known phrases stay.
	around := strings.Replace(whole, cause.Error(), "", 1)
	if around != "" && k.place(whole) != "" {
		return k.foreign(whole)
	}
	return joined(phrasesIn(around), k.Public(cause))
}

func (k Known) argument(arg any) any {
	switch arg := arg.(type) {
	case error:
		return literal(k.Public(arg))
	case api.ObjectID:
		return k.Name(arg)
	case Safe, int, time.Duration, api.Key, api.Kind, api.Feature, api.UnitID:
		return arg
	}
	return literal(Hidden)
}

// Name is an object's identity as it may be shown.
func (k Known) Name(id api.ObjectID) api.ObjectID {
	isHook := slices.ContainsFunc(k.Hooks, func(hook contract.Hook) bool { return hook.Kind == id.Kind && hook.Name == id.Name })
	if k.Objects == nil || k.Objects[id] || isHook {
		return id
	}
	return id.Unnamed()
}

// literal prints as it is under any verb, %w included.
type literal string

func (l literal) Error() string              { return string(l) }
func (l literal) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, string(l)) }

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
