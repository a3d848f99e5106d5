package check

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/pkg/api"
)

// ClusterChecks are the compiled readinessChecks or livenessChecks of a cluster. They are safe for concurrent use.
type ClusterChecks []clusterCheck

type clusterCheck struct {
	name, condition string
	selectors       Selectors
	renderer        renderer.Renderer
	// fault says why the selectors do not compile.
	fault error
}

// CompileClusterChecks prepares a list. A check that does not compile fails whenever it runs.
func CompileClusterChecks(r renderer.Renderer, specs []api.ClusterCheck) (checks ClusterChecks) {
	for _, spec := range specs {
		c := clusterCheck{name: spec.Name, condition: spec.Condition, renderer: r}
		c.selectors, c.fault = CompileSelectors(r, spec.Name, spec.ResourceSelectors)
		checks = append(checks, c)
	}
	return checks
}

// Run returns the first failure, or nil. Its text holds nothing that a script has made of a Secret.
func (all ClusterChecks) Run(ctx context.Context, cluster Lister) error {
	for _, c := range all {
		if err := c.run(ctx, cluster); err != nil {
			return fmt.Errorf("cluster check %s failed (message: %w)", c.name, err) // Sveltos's words.
		}
	}
	return nil
}

func (c clusterCheck) run(ctx context.Context, cluster Lister) error {
	if c.fault != nil {
		return c.fault
	}
	pool, err := c.selectors.Pool(ctx, cluster)
	if err != nil || strings.TrimSpace(c.condition) == "" {
		return err
	}
	verdict, err := c.renderer.Passes(ctx, scriptOn(c.name, c.condition, pool))
	switch {
	case err != nil:
		return classify(err)
	case verdict.Healthy:
		return nil
	case verdict.Message == "":
		return errors.New("the condition did not return pass = true")
	}
	return errors.New(verdict.Message)
}
