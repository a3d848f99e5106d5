package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"

	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

type rule struct {
	name    string
	program cel.Program
}

func compileRules(specs []api.CELRule) ([]rule, error) {
	rules := make([]rule, len(specs))
	for i, spec := range specs {
		program, err := script.CompileCEL(spec)
		if err != nil {
			return nil, err
		}
		rules[i] = rule{name: spec.Name, program: program}
	}
	return rules, nil
}

// runRules passes if any rule is true. Otherwise it fails with a rule's fault, or with the headline and each rule's reason.
func (c *Check) runRules(ctx context.Context, headline redact.Safe, object map[string]any) error {
	if len(c.rules) == 0 {
		return nil
	}
	var (
		reasons []any
		faults  []error
	)
	for _, r := range c.rules {
		holds, evalErr, fault := r.run(ctx, object)
		switch {
		case holds:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case fault != nil:
			faults = append(faults, fault)
		case evalErr == nil:
			reasons = append(reasons, redact.Errorf("CEL rule %s is false", redact.Safe(r.name)))
		case c.spec.Kind == "Secret":
			// CEL's errors can quote a value.
			reasons = append(reasons, redact.Errorf("CEL rule %s cannot be evaluated", redact.Safe(r.name)))
		default:
			reasons = append(reasons, redact.Errorf("CEL rule %s: %.200s", redact.Safe(r.name), evalErr))
		}
	}
	if len(faults) > 0 {
		return &FaultError{Err: faults[0]}
	}
	return redact.Errorf("%s: %v"+strings.Repeat("; %v", len(reasons)-1), append([]any{headline}, reasons...)...)
}

// run returns evalErr if the object is the cause, as with a missing field, and fault if the rule is.
func (r rule) run(ctx context.Context, object map[string]any) (holds bool, evalErr, fault error) {
	ctx, cancel := context.WithTimeout(ctx, limits.RuleTime)
	defer cancel()
	result, _, err := r.program.ContextEval(ctx, map[string]any{script.CELVariable: object})
	var overspent interpreter.EvalCancelledError
	switch {
	case errors.As(err, &overspent), err != nil && ctx.Err() != nil:
		return false, nil, fmt.Errorf("CEL rule %s takes more than the limit of %d steps or %s", r.name, limits.RuleCost, limits.RuleTime)
	case err != nil:
		return false, err, nil
	case result.Type() != types.BoolType:
		return false, nil, script.CELNotBoolean(r.name, result.Type().TypeName())
	}
	return result == types.True, nil, nil
}
