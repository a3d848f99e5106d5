package template

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// Error describes a failure without the data that caused it. It wraps no other error, since that could quote the data.
type Error struct {
	Name    string
	Line    int
	Message string
	// Limit says which limit the template has passed, if any.
	Limit string
}

// Error names the template and the line. Message may quote the template itself, which may come from a Secret.
func (e *Error) Error() string { return e.Summary() + ": " + e.Message }

// Summary leaves the message out.
func (e *Error) Summary() string {
	if e.Line == 0 {
		return "template " + e.Name
	}
	return fmt.Sprintf("template %s, line %d", e.Name, e.Line)
}

// safeError is a message that holds none of the user's data, and so may be shown anywhere.
type safeError string

func (e safeError) Error() string { return string(e) }

// limitError is a safeError which says that a limit has been passed.
type limitError string

func (e limitError) Error() string { return string(e) }
func (e limitError) Unwrap() error { return safeError(e) }

// exceeded formats a limitError. The arguments must hold none of the user's data.
func exceeded(format string, args ...any) error { return limitError(fmt.Sprintf(format, args...)) }

// text/template has no structured errors, so its wording is taken apart here and pinned by tests.
var (
	located   = regexp.MustCompile(`(?s)^template: \(root\):(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)$`)
	calling   = regexp.MustCompile(`(?s)^error calling (\w+): (.*)$`)
	fieldPath = regexp.MustCompile(`^[$.][\w.]*$`)
)

func explain(name string, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Name: name, Line: known.Line, Message: known.Message}
	}
	limit, _ := errors.AsType[limitError](err)
	parts := located.FindStringSubmatch(err.Error())
	if parts == nil {
		return &Error{Name: name, Message: reason(err, "cannot be rendered"), Limit: string(limit)}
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
	return &Error{Name: name, Line: line, Message: message, Limit: string(limit)}
}

// reason returns the words of an error that is known to quote no data, and otherwise the fallback.
func reason(err error, fallback string) string {
	if safe, ok := errors.AsType[safeError](err); ok {
		return safe.Error()
	}
	if fault, ok := errors.AsType[runtime.Error](err); ok {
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
