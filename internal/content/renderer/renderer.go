// Package renderer runs users' code in child processes, under limits of memory and time and with no credentials.
//
// A child is the running binary, started again. It is taken over while its packages are initialised, so any binary
// that links this package can have children, and its main function never runs in one.
package renderer

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fxamacker/cbor/v2"

	"github.com/tenderfleet/tender/internal/content/template"
)

// Renderer runs the code of one owner in a pool that all owners share.
type Renderer struct {
	Pool *Pool
	// Owner is whose code it is, such as a profile. Owners take turns.
	Owner string
	// Delayed, if set, is called when the code turns out to be slow or large, so that the wait may be long. The caller
	// can then give up what others need.
	Delayed func()
	// Draw is that of templates and charts.
	Draw template.Draw
}

// Job describes one run of a program.
type Job struct {
	// Stage and File go into an error that has no place of its own.
	Stage Stage
	File  string
	// Content is sent only to a child that asks for it. Digest names it.
	Digest  string
	Content []byte
	// Answer replies to Call.Ask, and is called once for each question. Its error ends the job.
	Answer func(ctx context.Context, question string) ([]byte, error)
}

// Program is a function that runs in a child. In and Out travel as CBOR, which keeps the types of decoded JSON.
type Program[In, Out any] struct {
	Name string
	// Main may run more than once for one job.
	Main func(*Call, In) (Out, error)
}

// Run runs the program in a child, which is killed as soon as ctx ends. A failure of the code is an *Error.
func (p Program[In, Out]) Run(ctx context.Context, r Renderer, job Job, in In) (out Out, err error) {
	input, err := encoding.Marshal(in)
	if err != nil {
		return out, fmt.Errorf("encode the input of a render: %w", err)
	}
	t := &task{Renderer: r, Job: job, request: request{Program: p.Name, Input: input}, answers: map[string][]byte{}}
	result, err := t.run(ctx)
	if err == nil {
		err = decoding.Unmarshal(result, &out)
	}
	if errors.As(err, new(*cbor.MaxNestedLevelError)) {
		err = t.exceeded("made values that are nested deeper than the limit of %d levels", maxNesting)
	}
	if failure, is := errors.AsType[*Error](err); is && failure.Limit != "" {
		err = limitError{failure}
	}
	return out, err
}

// Registrant is any Program.
type Registrant interface {
	name() string
	serve(call *Call, input []byte) ([]byte, error)
}

func (p Program[In, Out]) name() string { return p.Name }

func (p Program[In, Out]) serve(call *Call, input []byte) ([]byte, error) {
	var in In
	if err := decoding.Unmarshal(input, &in); err != nil {
		return nil, err
	}
	out, err := p.Main(call, in)
	if err != nil {
		return nil, err
	}
	return encoding.Marshal(out)
}

// childName is a child's first argument, and so its name in a list of processes.
const childName = "tender-renderer"

// The registry is written only while packages are initialised, which goes in the same order in a parent and its children.
var (
	programs    = map[string]Registrant{}
	lastProgram string
)

// Register makes programs known to children, and must be called from an init function. In a child, the call that
// registers the binary's last program serves the parent and never returns.
func Register(all ...Registrant) {
	for _, p := range all {
		programs[p.name()], lastProgram = p, p.name()
	}
	if len(os.Args) == 2 && os.Args[0] == childName && os.Args[1] == lastProgram {
		serveParent()
	}
}
