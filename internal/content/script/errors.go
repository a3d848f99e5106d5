package script

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/internal/content/template/guard"
)

const (
	// chunkName stands for every script in Lua's own messages, where a user's name could not be told from the rest.
	chunkName  = "script"
	maxMessage = 1024
	withheld   = "(the message is not shown, since it may hold data of a Secret)"
)

// Error is a failure of a script.
type Error struct {
	guard.Failure
	// Raised says that evaluate met an error on this input, such as a missing field, so another input may pass.
	Raised bool
}

func (e *Error) Error() string { return "Lua script " + e.Place() + ": " + e.Message }

func (p *Program) fault(message string) *Error { return p.faultAt(0, message) }

func (p *Program) faultAt(line int, message string) *Error {
	return &Error{Failure: guard.Failure{Name: p.name, Line: line, Message: message}}
}

// stopped is the failure of a script that Tender has ended.
func (p *Program) stopped(why error) *Error {
	failure := p.fault(why.Error())
	failure.Limit, _ = errors.AsType[guard.LimitError](why)
	return failure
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
	failure := r.program.fault(r.shown(parts[2]))
	if r.watch.broken != nil {
		failure = r.program.stopped(r.watch.broken)
	}
	failure.Line, _ = strconv.Atoi(parts[1])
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
