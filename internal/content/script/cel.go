package script

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// CELVariable names the object that a rule judges.
const CELVariable = "resource"

var celEnvironment = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.Variable(CELVariable, cel.DynType)) })

// CompileCEL returns a program that stops at the limit of a rule's cost.
func CompileCEL(rule api.CELRule) (cel.Program, error) {
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(rule.Rule)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL rule %s, line %d: %s", rule.Name, max(first.Location.Line(), 1), first.Message)
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, CELNotBoolean(rule.Name, result.String())
	}
	program, err := env.Program(checked, cel.CostLimit(limits.RuleCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return nil, fmt.Errorf("CEL rule %s: %w", rule.Name, err)
	}
	return program, nil
}

// CELNotBoolean is the error of a rule whose result has another type.
func CELNotBoolean(rule, got string) error {
	return fmt.Errorf("CEL rule %s must give true or false, not a value of type %s", rule, got)
}
