package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// verdict is how far an object is. An error ends the wait.
type verdict func(live *kube.Object) (ready bool, why string, err error)

func (c cluster) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	return c.await(resources, func(live *kube.Object) (bool, string, error) {
		if isJob(live) {
			return true, "", nil
		}
		return isReady(live)
	})
}

func (c cluster) WaitWithJobs(resources helmkube.ResourceList, _ time.Duration) error {
	return c.await(resources, func(live *kube.Object) (bool, string, error) {
		if isJob(live) {
			return hasRun(live)
		}
		return isReady(live)
	})
}

// WatchUntilReady waits for a hook.
func (c cluster) WatchUntilReady(resources helmkube.ResourceList, _ time.Duration) error {
	return c.await(resources, hasRun)
}

// WaitForDelete waits for hooks. The books wait for a release's own objects.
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
	deleted := c.lingers[id]
	if delete(c.lingers, id); deleted == nil {
		return nil
	}
	if err := apply.AwaitGone(c.ctx, c.Cluster, deleted, c.timeout()); err != nil {
		return redact.Errorf("%s %w", id, err)
	}
	return nil
}

// await watches one object at a time: all must be ready, so the order costs nothing.
func (c cluster) await(resources helmkube.ResourceList, judge verdict) error {
	ctx, cancel := context.WithDeadline(c.ctx, c.deadline)
	defer cancel()
	for _, o := range objectsOf(resources) {
		ready, why, failure := judge(o)
		var err error
		if !ready && failure == nil {
			c.Books.Waiting(fmt.Sprintf("waits for %s: %s", kube.IDOf(o), why))
			seen := false
			err = c.Cluster.UntilOne(ctx, o, func(live *kube.Object) bool {
				if live == nil {
					// A Job with a time to live is deleted once it is over.
					_, expires, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "ttlSecondsAfterFinished")
					why = "it does not exist"
					return expires && !seen
				}
				seen = true
				ready, why, failure = judge(live)
				return ready || failure != nil
			})
		}
		switch {
		case failure != nil:
			return c.fail(redact.Errorf("%s %w", kube.IDOf(o), failure))
		case err != nil && ctx.Err() != nil && c.ctx.Err() == nil:
			return c.fail(redact.Errorf("timed out after %s waiting for %s: %s", c.timeout(), kube.IDOf(o), why))
		case err != nil:
			return c.fail(redact.Errorf("wait for %s: %w", kube.IDOf(o), err))
		}
	}
	return nil
}

func isJob(o *kube.Object) bool { return o.GetKind() == "Job" && o.GroupVersionKind().Group == "batch" }

// isReady asks kstatus, as Helm 4 and so Sveltos do.
func isReady(live *kube.Object) (bool, string, error) {
	if paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused"); paused && live.GetKind() == "Deployment" {
		return true, "", nil
	}
	result, err := status.Compute(live)
	if err != nil {
		return false, "", redact.Errorf("has a status that cannot be read: %w", err)
	}
	return result.Status == status.CurrentStatus, result.Message, nil
}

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
