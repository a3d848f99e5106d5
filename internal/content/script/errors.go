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
	Name    string
	Line    int
	Message string
	// Limit says which limit the script has passed, if any.
	Limit string
	// Raised says that evaluate met an error on this input, such as a missing field, so another input may pass.
	Raised bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("Lua script %s: %s", e.Name, e.Message)
	}
	return fmt.Sprintf("Lua script %s, line %d: %s", e.Name, e.Line, e.Message)
}

func (p *Program) fault(message string) *Error { return p.faultAt(0, message) }

func (p *Program) faultAt(line int, message string) *Error {
	return &Error{Name: p.name, Line: line, Message: message}
}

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
	failure := r.program.fault(r.publicPart(parts[2]))
	failure.Line, _ = strconv.Atoi(parts[1])
	return failure
}

// publicPart returns as much of a script's message as cannot hold a secret.
func (r *run) publicPart(message string) string {
	if r.secret && !strings.Contains(r.program.code, message) {
		if known := ownWords.FindString(message); known != "" {
			return known
		}
		return withheld
	}
	return shorten(message)
}

func shorten(message string) string {
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}
