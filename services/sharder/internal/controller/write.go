package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/services/sharder/internal/shard"
)

// errPatchRefused asks for another pass: the policy that refused a patch may change, and nothing watches it.
var errPatchRefused = errors.New("the API server refuses a patch")

// state is what was wanted, and what the server made of it.
type state struct {
	wanted *unstructured.Unstructured
	live   *appsv1.Deployment
}

func (s state) holds(w shard.Wanted) bool {
	return s.live != nil && same(s.live, w.Live) && equality.Semantic.DeepEqual(s.wanted, w.Object())
}

func same(a, b *appsv1.Deployment) bool {
	return a != nil && b != nil && equality.Semantic.DeepEqual(a.Spec, b.Spec) && maps.Equal(a.Labels, b.Labels) &&
		maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Finalizers, b.Finalizers) &&
		equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences)
}

// converge tries every write as a dry run first. Only the server knows its defaults, and so whether anything differs;
// and a patch that it refuses for one shard must reach no shard.
func (c *Controller) converge(ctx context.Context, all []shard.Wanted) (refused []shard.Problem, err error) {
	var differing []shard.Wanted
	var failures []error
	known := c.settled
	c.settled = map[string]state{}
	for _, w := range all {
		name := w.Object().GetName()
		if known[name].holds(w) {
			c.settled[name] = known[name]
			continue
		}
		result, err := c.apply(ctx, w.Object(), metav1.DryRunAll)
		switch {
		case err == nil && same(result, w.Live):
			c.settled[name] = state{w.Object(), w.Live}
		case err == nil:
			differing = append(differing, w)
		default:
			if source := c.blame(ctx, w, err); source != "" {
				return []shard.Problem{shard.BadPatch(fmt.Errorf("%s: %w", source, err))}, errPatchRefused
			}
			failures = append(failures, err)
		}
	}
	for _, w := range differing {
		result, err := c.apply(ctx, w.Object())
		if err != nil {
			failures = append(failures, err)
			continue
		}
		c.settled[result.Name] = state{w.Object(), result}
		c.log.Info("applied a shard's Deployment", "deployment", result.Name, "new", w.Live == nil)
	}
	return nil, errors.Join(failures...)
}

// blame takes patches off, the last first, until the server accepts the Deployment. It returns the last patch that it
// took off, or "" if no patch is at fault.
func (c *Controller) blame(ctx context.Context, w shard.Wanted, err error) string {
	for i := len(w.Drafts) - 1; i > 0 && isRefusal(err); i-- {
		_, err = c.apply(ctx, w.Drafts[i-1].Object, metav1.DryRunAll)
		if err == nil {
			return w.Drafts[i].Source
		}
	}
	return ""
}

// isRefusal includes internal errors: that is how an apply fails with a field that the server's version lacks.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsInternalError(err)
}

func (c *Controller) apply(ctx context.Context, d *unstructured.Unstructured, dryRun ...string) (*appsv1.Deployment, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := d.MarshalJSON()
	if err != nil {
		return nil, err
	}
	result, err := c.client.AppsV1().Deployments(c.workers.Namespace).Patch(ctx, d.GetName(), types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: shard.Manager, Force: new(true), DryRun: dryRun})
	if err != nil {
		return nil, fmt.Errorf("apply %s: %w", d.GetName(), err)
	}
	return result, nil
}

func (c *Controller) remove(ctx context.Context, unused []*appsv1.Deployment) error {
	var failures []error
	for _, d := range unused {
		err := c.delete(ctx, d)
		switch {
		case err == nil:
			c.log.Info("deleted the Deployment of a shard that has no clusters", "deployment", d.Name)
		case !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("delete %s: %w", d.Name, err))
		}
	}
	return errors.Join(failures...)
}

// delete removes only the version that was seen to be the sharder's.
func (c *Controller) delete(ctx context.Context, d *appsv1.Deployment) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.client.AppsV1().Deployments(d.Namespace).Delete(ctx, d.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &d.UID, ResourceVersion: &d.ResourceVersion},
	})
}
