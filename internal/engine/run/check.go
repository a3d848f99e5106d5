package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// metricInterval paces the checks that query metrics, which cannot be watched.
const metricInterval = 2 * time.Second

// checker waits for a profile's checks to pass.
type checker struct{ *task }

// run is for a unit that is a list of checks.
func (c checker) run(ctx context.Context) error {
	switch u := c.unit; {
	case u.Inputs.DryRun:
		return nil // Nothing is deployed for the checks to look at.
	case u.Inputs.Leaving:
		return c.await(ctx, u.Unit.Name, u.Spec.Checks, check.Delete)
	default:
		return c.await(ctx, u.Unit.Name, u.Spec.Checks, check.Deploy)
	}
}

// await returns once each check of the named list has passed, in order, however long that takes. Only a Job fails by itself.
func (c checker) await(ctx context.Context, list string, checks []api.Check, phase check.Phase) (err error) {
	if len(checks) == 0 {
		return nil
	}
	ctx, end := step(ctx, "check")
	defer end(&err)
	ctx = telemetry.Muted(ctx) // A check may ask again and again.
	for position, spec := range checks {
		if spec.JobCheck != nil {
			if err := c.runJob(ctx, spec, list, position); err != nil {
				return err
			}
			continue
		}
		compiled, err := check.Compile(ctx, c.unit.renderer(), spec)
		if errors.Is(err, check.ErrNotRun) {
			return err
		} else if err != nil {
			return fault.Lasting(err)
		}
		for passed := false; !passed; {
			if passed, err = c.watch(ctx, spec, compiled, phase); err != nil {
				return err
			}
		}
	}
	return nil
}

// watch judges on every change until the check passes, or until its metrics are old.
func (c checker) watch(ctx context.Context, spec api.Check, compiled *check.Check, phase check.Phase) (passed bool, err error) {
	watching := ctx
	metrics, err := c.metrics(ctx, spec)
	if err != nil {
		return false, err
	}
	if len(spec.MetricQueries) > 0 {
		var cancel context.CancelFunc
		watching, cancel = context.WithTimeout(ctx, metricInterval)
		defer cancel()
	}
	var failure error
	judge := func(objects []*kube.Object) bool {
		c.unit.secrets.Deployed = c.unit.secrets.Deployed || slices.ContainsFunc(objects, check.HoldsSecret)
		failure = cmp.Or(unobserved(spec, objects, phase), compiled.Judge(ctx, objects, metrics, phase))
		if errors.Is(failure, check.ErrNotRun) {
			return true // The unit is tried again, since the objects may never change.
		}
		if failure != nil {
			message := c.screen.public(ctx, failure)
			c.attempt.awaitCheck(message, c.screen.withheld())
		}
		return failure == nil
	}
	if spec.Kind == "" {
		if !judge(nil) {
			<-watching.Done()
			return false, ctx.Err()
		}
		return failure == nil, cmp.Or(failure, ctx.Err())
	}
	resource, err := c.unit.client.AnyResource(ctx, schema.GroupVersionKind{Group: spec.Group, Version: cmp.Or(spec.Version, "v1"), Kind: spec.Kind})
	if err == nil {
		err = c.unit.client.Until(watching, resource, spec.Namespace, metav1.ListOptions{LabelSelector: compiled.Selector().String()}, judge)
	}
	unserved := errors.Is(err, kube.ErrUnserved) || apierrors.IsNotFound(err)
	switch {
	case errors.Is(failure, check.ErrNotRun):
		return false, failure
	case err == nil, unserved && phase == check.Delete:
		return true, nil
	case unserved:
		return false, c.unserved(ctx, spec)
	case watching.Err() != nil:
		return false, ctx.Err()
	}
	return false, redact.Errorf("check %q: %w", redact.Safe(spec.Name), err)
}

// unserved returns an error that is tried again, since an operator may yet add the kind.
func (c checker) unserved(ctx context.Context, spec api.Check) error {
	c.unit.client.ForgetKinds()
	_, served, err := c.unit.client.Served(ctx, time.Time{})
	if err != nil {
		return err
	}
	asked := schema.GroupVersion{Group: spec.Group, Version: cmp.Or(spec.Version, "v1")}
	return redact.Errorf("check %q: the cluster does not serve the kind %s in %s%s",
		redact.Safe(spec.Name), redact.Safe(spec.Kind), redact.Safe(asked.String()), redact.Safe(suggestKind(asked.WithKind(spec.Kind), served)))
}

// suggestKind names the served kind that is nearest, if any is near. One of the asked group and version wins a tie.
func suggestKind(asked schema.GroupVersionKind, served []string) string {
	var own, others []string
	homes := map[string]string{}
	for _, entry := range served {
		home, kind := path.Split(entry)
		home = strings.TrimSuffix(home, "/")
		switch {
		case kind == strings.ToLower(kind): // It is a version.
		case home == asked.GroupVersion().String():
			own, homes[kind] = append(own, kind), home
		default:
			others, homes[kind] = append(others, kind), cmp.Or(homes[kind], home)
		}
	}
	nearest := wording.Nearest(asked.Kind, append(own, others...))
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s in %s?", nearest, homes[nearest])
}

// unobserved keeps a check from passing on the status of the generation before the one just written.
func unobserved(spec api.Check, objects []*kube.Object, phase check.Phase) error {
	for _, o := range objects {
		seen, has, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
		if phase == check.Deploy && has && seen < o.GetGeneration() {
			return redact.Errorf("health check '%s' for feature %s failed: resource %s is not healthy: its controller has not seen its last change",
				redact.Safe(spec.Name), spec.FeatureID, redact.Safe(kube.IDOf(o).String()))
		}
	}
	return nil
}

func (c checker) metrics(ctx context.Context, spec api.Check) (map[string]float64, error) {
	if len(spec.MetricQueries) == 0 {
		return nil, nil
	}
	var credentials map[string][]byte
	if spec.MetricSource != nil && spec.MetricSource.SecretRef != nil {
		ref := spec.MetricSource.SecretRef
		secret, err := c.unit.client.Core().Secrets(cmp.Or(ref.Namespace, metav1.NamespaceDefault)).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, redact.Errorf("check %q: read the metric source's Secret: %w", redact.Safe(spec.Name), err)
		}
		credentials = secret.Data
	}
	if c.unit.Revision.Tenant.IsZero() {
		return check.QueryMetrics(ctx, spec, credentials, nil)
	}
	return check.QueryMetrics(ctx, spec, credentials, c.unit.client)
}
