package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// readyFunc says whether an object is ready, and why not. An error ends the wait.
type readyFunc func(ctx context.Context, live *kube.Object) (ready bool, why string, err error)

func (c cluster) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	return c.awaitReady(objectsOf(resources), false)
}

func (c cluster) WaitWithJobs(resources helmkube.ResourceList, _ time.Duration) error {
	return c.awaitReady(objectsOf(resources), true)
}

func (s *session) awaitReady(objects []*kube.Object, withJobs bool) error {
	checker, err := newReadyChecker(s.Cluster, withJobs)
	if err != nil {
		return s.fail(err)
	}
	return s.await(objects, checker.judge)
}

// WatchUntilReady waits for a hook.
func (c cluster) WatchUntilReady(resources helmkube.ResourceList, _ time.Duration) error {
	return c.await(objectsOf(resources), func(_ context.Context, live *kube.Object) (bool, string, error) { return hasRun(live) })
}

// WaitForDelete waits for hooks. Steps.Discard waits for a release's own objects.
func (c cluster) WaitForDelete(resources helmkube.ResourceList, _ time.Duration) error {
	for _, o := range objectsOf(resources) {
		if err := c.awaitDeleted(o); err != nil {
			return c.fail(err)
		}
	}
	return nil
}

// WaitAndGetCompletedPodPhase is in Helm's interface, and none of its actions calls it.
func (cluster) WaitAndGetCompletedPodPhase(string, time.Duration) (corev1.PodPhase, error) {
	return corev1.PodUnknown, errors.ErrUnsupported
}

func (c cluster) awaitDeleted(hook *kube.Object) error {
	id := kube.IDOf(hook)
	deleted := c.deletedHooks[id]
	delete(c.deletedHooks, id)
	if deleted == nil {
		return nil
	}
	if err := apply.AwaitGone(c.ctx, c.Cluster, deleted, c.timeout()); err != nil {
		return redact.Errorf("%s %w", id, err)
	}
	return nil
}

// await watches one object at a time: all must be ready, so the order costs nothing. As in Helm, each hook and each
// wait has the whole timeout.
func (s *session) await(objects []*kube.Object, judge readyFunc) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout())
	defer cancel()
	for _, o := range objects {
		ready, why, failure := judge(ctx, o)
		var err error
		if !ready && failure == nil {
			s.steps.Wait(fmt.Sprintf("waits for %s: %s", kube.IDOf(o), why))
			seen := false
			err = s.Cluster.UntilOne(ctx, o, func(live *kube.Object) bool {
				if live == nil {
					// A Job with a time to live is deleted once it is over.
					_, expires, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "ttlSecondsAfterFinished")
					why = "it does not exist"
					return expires && !seen
				}
				seen = true
				ready, why, failure = judge(ctx, live)
				return ready || failure != nil
			})
		}
		switch {
		case failure != nil:
			return s.fail(redact.Errorf("%s %w", kube.IDOf(o), failure))
		case err != nil && ctx.Err() != nil && s.ctx.Err() == nil:
			return s.fail(redact.Errorf("timed out after %s waiting for %s: %s", s.timeout(), kube.IDOf(o), why))
		case err != nil:
			return s.fail(redact.Errorf("wait for %s: %w", kube.IDOf(o), err))
		}
	}
	return nil
}

func isJob(o *kube.Object) bool { return o.GetKind() == "Job" && o.GroupVersionKind().Group == "batch" }

// hasRun waits for a Job or Pod to end. Any other hook is done once it exists.
func hasRun(live *kube.Object) (bool, string, error) {
	switch {
	case isJob(live):
		if failed := apply.Condition(live, "Failed"); failed != nil {
			return false, "", redact.Errorf("failed: %v: %v", failed["reason"], failed["message"])
		}
		return apply.Condition(live, "Complete") != nil, "it has not completed", nil
	case live.GetKind() == "Pod" && live.GetAPIVersion() == "v1":
		phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
		if phase == string(corev1.PodFailed) {
			return false, "", redact.Errorf("failed")
		}
		return phase == string(corev1.PodSucceeded), "it has not completed", nil
	}
	return true, "", nil
}
