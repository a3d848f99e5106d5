package renderer

import "fmt"

// Stage is the part of rendering in which something failed.
type Stage string

// The stages.
const (
	// StageChart loads a chart, and works out its dependencies and values.
	StageChart         Stage = "chart"
	StageSchema        Stage = "values schema"
	StageChartTemplate Stage = "chart template"
	// StageOutput reads what a chart's template has written as YAML.
	StageOutput    Stage = "output of template"
	StageTemplate  Stage = "template"
	StageLua       Stage = "Lua script"
	StageKustomize Stage = "kustomization"
	StagePatch     Stage = "patch"
)

// Error is a failure of users' code. Only Text can hold any of the data that the code was given.
type Error struct {
	Stage Stage
	// File and Line are empty where they are not known.
	File string
	Line int
	// Limit says which limit the code has passed, if any.
	Limit string
	// Text is the whole message of the library that ran the code. There is none if the child has died.
	Text string
	// Lasting says that the same input would fail again.
	Lasting bool
}

func (e *Error) Error() string {
	if e.Text == "" {
		return e.Summary()
	}
	return e.Text
}

// Summary leaves Text out, so anybody may see it.
func (e *Error) Summary() string {
	where := string(e.Stage)
	if e.File != "" {
		where += " " + e.File
	}
	switch {
	case e.Line == 0:
	case e.Stage == StageChartTemplate:
		where += fmt.Sprintf(":%d", e.Line) // As Helm writes it.
	default:
		where += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Limit == "" {
		return where
	}
	return where + ": " + e.Limit
}

// IsLasting lets a caller that retries ask without knowing this type.
func (e *Error) IsLasting() bool { return e.Lasting }

// limitError lets the limit be shown also where the code has been given a Secret.
type limitError struct{ cause *Error }

func (e limitError) Error() string  { return e.cause.Error() }
func (e limitError) Unwrap() error  { return e.cause }
func (e limitError) Public() string { return e.cause.Summary() }
