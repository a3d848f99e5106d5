// Package check judges a cluster: its objects, metrics and Jobs by a profile's checks, and what resourceSelectors pick by
// the cluster's own checks. It writes nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// Phase is when a check runs. It decides what finding no object means.
type Phase int

// The phases.
const (
	// Deploy fails a check that finds no object.
	Deploy Phase = iota + 1
	// Delete passes it.
	Delete
)

// FaultError says that the check itself is wrong, so that waiting will not make it pass.
type FaultError struct{ Err error }

func (e *FaultError) Error() string { return e.Err.Error() }
func (e *FaultError) Unwrap() error { return e.Err }

// Check is a compiled check. It is safe for concurrent use.
type Check struct {
	spec     api.Check
	selector labels.Selector
	renderer renderer.Renderer
	rules    []rule
}

// Compile prepares a check. Its error is a *FaultError if the check is at fault.
func Compile(ctx context.Context, r renderer.Renderer, c api.Check) (*Check, error) {
	compiled := &Check{spec: c, renderer: r}
	var err error
	if compiled.selector, err = compileFilters(c.LabelFilters); err == nil {
		compiled.rules, err = compileRules(c.EvaluateCEL)
	}
	if err != nil {
		return nil, failed(c, &FaultError{Err: err})
	}
	if compiled.hasScript() {
		if err := r.CompileCheck(ctx, c.Name, c.Script); err != nil {
			return nil, failed(c, classify(err))
		}
	}
	return compiled, nil
}

func (c *Check) hasScript() bool { return strings.TrimSpace(c.spec.Script) != "" }

// ErrNotRun says that a script has given no result through no fault of its own, as when its process was killed.
var ErrNotRun = redact.Errorf("the script could not be run")

// classify sorts an error of the renderer.
func classify(err error) error {
	if fault.IsLasting(err) {
		return &FaultError{Err: err}
	}
	return redact.Errorf("%w: %w", ErrNotRun, err)
}

func compileFilters(filters []api.LabelFilter) (labels.Selector, error) {
	operators := map[api.LabelOperation]selection.Operator{
		api.LabelEqual: selection.Equals, api.LabelDifferent: selection.NotEquals,
		api.LabelHas: selection.Exists, api.LabelDoesNotHave: selection.DoesNotExist,
	}
	selector := labels.NewSelector()
	for i, filter := range filters {
		var values []string
		if filter.Operation == api.LabelEqual || filter.Operation == api.LabelDifferent {
			values = []string{filter.Value}
		}
		requirement, err := labels.NewRequirement(filter.Key, operators[filter.Operation], values)
		if err != nil {
			return nil, fmt.Errorf("labelFilters[%d]: %w", i, err)
		}
		selector = selector.Add(*requirement)
	}
	return selector, nil
}

// Selector picks the objects that the check is about.
func (c *Check) Selector() labels.Selector { return c.selector }

// Judge returns nil if every object that Selector matches passes both the script and the rules, and otherwise the
// first failure. That is a *FaultError if the check is at fault, and the context's error if it ended.
func (c *Check) Judge(ctx context.Context, objects []*unstructured.Unstructured, metrics map[string]float64, phase Phase) error {
	if c.spec.Kind == "" {
		return failed(c.spec, c.runScript(ctx, "the metrics are not healthy", nil, metrics))
	}
	found := false
	for _, object := range objects {
		if !c.selector.Matches(labels.Set(object.GetLabels())) {
			continue
		}
		found = true
		headline := redact.Safe(fmt.Sprintf("resource %s %s is not healthy", c.spec.Kind, strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")))
		err := c.runScript(ctx, headline, object.Object, metrics)
		if err == nil {
			err = c.runRules(ctx, headline, object.Object)
		}
		if err != nil {
			return failed(c.spec, err)
		}
	}
	if !found && phase != Delete {
		return failed(c.spec, redact.Errorf("validateHealth: %s did not fetch any resource", redact.Safe(c.spec.Name)))
	}
	return nil
}

// runScript fails with the headline and the script's reason.
func (c *Check) runScript(ctx context.Context, headline redact.Safe, object map[string]any, metrics map[string]float64) error {
	if !c.hasScript() {
		return nil
	}
	health, err := c.renderer.Judge(ctx, c.spec.Name, c.spec.Script, object, metrics)
	switch {
	case err != nil:
		return classify(err)
	case health.Raised != nil:
		// Scripts commonly fail on a status that a new object does not have yet.
		return redact.Errorf("%s: %w", headline, health.Raised)
	case health.Healthy:
		return nil
	case health.Message == "":
		return redact.Errorf("%s", headline)
	case strings.Contains(c.spec.Script, health.Message):
		return redact.Errorf("%s: %s", headline, redact.Safe(health.Message))
	}
	return redact.Errorf("%s: %s", headline, health.Message)
}

// failed names the check in front of an error, and passes nil on.
func failed(c api.Check, err error) error {
	if err == nil {
		return nil
	}
	const format = "health check '%s' for feature %s failed: %w"
	if wrong, is := errors.AsType[*FaultError](err); is {
		return &FaultError{Err: redact.Errorf(format, redact.Safe(c.Name), c.FeatureID, wrong.Err)}
	}
	return redact.Errorf(format, redact.Safe(c.Name), c.FeatureID, err)
}
