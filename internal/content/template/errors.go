package template

import (
	"errors"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/content/template/guard"
)

// Error is a failure told without the data that caused it. It wraps nothing, for the same reason.
type Error guard.Failure

func (e *Error) Error() string { return e.Summary() + ": " + e.Message }

// Summary leaves out the message, which may quote the template itself, and that may be a Secret's.
func (e *Error) Summary() string { return "template " + guard.Failure(*e).Place() }

// text/template has no structured errors, so its wording is taken apart here and pinned by tests.
var (
	located   = regexp.MustCompile(`(?s)^template: \(root\):(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)$`)
	calling   = regexp.MustCompile(`(?s)^error calling (\w+): (.*)$`)
	fieldPath = regexp.MustCompile(`^[$.][\w.]*$`)
)

func explain(name string, err error) *Error {
	var known *Error
	if errors.As(err, &known) {
		return &Error{Name: name, Line: known.Line, Message: known.Message}
	}
	limit, _ := errors.AsType[guard.LimitError](err)
	parts := located.FindStringSubmatch(err.Error())
	if parts == nil {
		return &Error{Name: name, Message: reason(err, "cannot be rendered"), Limit: limit}
	}
	line, _ := strconv.Atoi(parts[1])
	where, message := parts[2], strings.ReplaceAll(parts[3], rootName+":", "line ")

	switch call := calling.FindStringSubmatch(message); {
	case call != nil && strings.HasPrefix(call[1], "_"):
		message = reason(err, "cannot be rendered")
	case call != nil && isBuiltIn(call[1]):
		message = call[1] + ": " + withoutValues(call[2])
	case call != nil:
		message = call[1] + ": " + reason(err, "an argument is not valid (it is not shown, since it may be secret)")
	case fieldPath.MatchString(where):
		message = where + ": " + withoutValues(message)
	default:
		message = withoutValues(message)
	}
	return &Error{Name: name, Line: line, Message: message, Limit: limit}
}

// reason returns the words of an error that is known to quote no data, and otherwise the fallback.
func reason(err error, fallback string) string {
	var (
		safe  guard.Error
		fault runtime.Error
	)
	switch {
	case errors.As(err, &safe):
		return safe.Error()
	case errors.As(err, &fault):
		return strings.TrimPrefix(fault.Error(), "runtime error: ")
	}
	return fallback
}

// withoutValues rewords those of text/template's own messages that print a value.
func withoutValues(message string) string {
	for start, instead := range map[string]string{
		"range can't iterate over": "range needs a list, a map or a whole number",
		"can't use ":               "range over a number gives only one variable",
		"if/with can't use":        "the value is neither true nor false",
		"non-comparable type":      "lists and maps cannot be compared",
		"index out of range":       "index out of range",
		"invalid slice index":      "invalid slice index",
	} {
		if strings.HasPrefix(message, start) {
			return instead
		}
	}
	return message
}
