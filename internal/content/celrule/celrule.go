// Package celrule compiles the CEL rules of checks, for the deployer and for `tender validate` alike.
package celrule

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// Variable names the object that a rule judges.
const Variable = "resource"

var environment = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.Variable(Variable, cel.DynType)) })

// Compile returns a program that stops at the limit of a rule's cost.
func Compile(rule api.CELRule) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(rule.Rule)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL rule %s, line %d: %s", rule.Name, max(first.Location.Line(), 1), first.Message)
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, NotBoolean(rule.Name, result.String())
	}
	program, err := env.Program(checked, cel.CostLimit(limits.RuleCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return nil, fmt.Errorf("CEL rule %s: %w", rule.Name, err)
	}
	return program, nil
}

// NotBoolean is the error of a rule whose result has another type.
func NotBoolean(rule, got string) error {
	return fmt.Errorf("CEL rule %s must give true or false, not a value of type %s", rule, got)
}
