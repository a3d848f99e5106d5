package script

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	// chunkName stands for every script in Lua's own messages, where a user's name could not be told from the rest.
	chunkName  = "script"
	maxMessage = 1024
	withheld   = "(the message is not shown, since it may hold data of a Secret)"
)

// Error is a failure of a script.
type Error struct {
	// Raised says that evaluate met an error on this input, such as a missing field, so another input may pass.
	Raised bool

	name    string
	line    int
	message string
}

func (e *Error) Error() string {
	if e.line == 0 {
		return fmt.Sprintf("Lua script %s: %s", e.name, e.message)
	}
	return fmt.Sprintf("Lua script %s, line %d: %s", e.name, e.line, e.message)
}

func (p *Program) fault(message string) *Error { return &Error{name: p.name, message: message} }

// gopher-lua has only text for these, which tests pin.
var (
	located = regexp.MustCompile(`(?s)^(?:` + chunkName + `:(\d+): *)?(.*)$`)
	// ownWords are the starts of Lua's messages that name only types and functions.
	ownWords = regexp.MustCompile(`^(?:attempt to index a non-table object\(\w+\)|attempt to call a non-function object|` +
		`attempt to compare \w+ with \w+|cannot perform \w+ operation between \w+ and \w+|` +
		`bad argument #\d+ to \w+(?: \(\w+ expected, got \w+\))?|stack overflow|registry overflow)`)
)

// explain turns the error of a call into one that may be shown.
func (r *run) explain(err error) *Error {
	var thrown *lua.ApiError
	if !errors.As(err, &thrown) || !lua.LVCanConvToString(thrown.Object) {
		return r.program.fault("failed with an error that is not text")
	}
	parts := located.FindStringSubmatch(thrown.Object.String())
	failure := r.program.fault(r.shown(parts[2]))
	failure.line, _ = strconv.Atoi(parts[1])
	if r.watch.broken != nil {
		failure.message = r.watch.broken.Error()
	}
	return failure
}

// shown returns as much of a script's message as cannot hold a secret.
func (r *run) shown(message string) string {
	if r.secret && !strings.Contains(r.program.code, message) {
		if known := ownWords.FindString(message); known != "" {
			return known
		}
		return withheld
	}
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}
