package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/kube"
)

var deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}

// awaitedKinds are those that Helm's legacy wait looks at, less CRDs, for which the writer has waited.
var awaitedKinds = []schema.GroupKind{
	{Kind: "Pod"}, {Kind: "Service"}, {Kind: "PersistentVolumeClaim"}, {Kind: "ReplicationController"}, {Group: "batch", Kind: "Job"},
	deploymentKind, {Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "ReplicaSet"},
}

func isAwaited(o *kube.Object) bool {
	return slices.Contains(awaitedKinds, o.GroupVersionKind().GroupKind())
}

// readyChecker has Helm's own checker judge the objects that a watch delivers. That checker reads through a client, so
// readyChecker is its transport, and answers from the object at hand where it can.
type readyChecker struct {
	cluster http.RoundTripper
	helm    helmkube.ReadyChecker
	jobs    bool

	// These are of the check that is under way. Helm's checker passes no context to some of its requests.
	ctx  context.Context
	live *kube.Object
	// replicaSets, if set, is the answer to a list of them.
	replicaSets *appsv1.ReplicaSetList
	why         string
}

func newReadyChecker(cluster http.RoundTripper, withJobs bool) (*readyChecker, error) {
	r := &readyChecker{cluster: cluster, jobs: withJobs}
	client, err := kubernetes.NewForConfig(&rest.Config{Host: lookupHost, Transport: r, QPS: -1, UserAgent: "tender"})
	note := func(format string, args ...any) { r.why = fmt.Sprintf(format, args...) }
	r.helm = helmkube.NewReadyChecker(client, note, helmkube.PausedAsReady(true), helmkube.CheckJobs(withJobs))
	return r, err
}

// judge is a readyFunc.
func (r *readyChecker) judge(ctx context.Context, live *kube.Object) (ready bool, why string, err error) {
	if !isAwaited(live) {
		return true, "", nil
	}
	if isJob(live) && r.jobs {
		// Helm sits out its timeout for a Job that has failed by its deadline, or by a rule for its pods.
		if done, _, err := hasRun(live); done || err != nil {
			return done, "", err
		}
	}
	r.ctx, r.live, r.why = ctx, live, "it is not ready"
	if live.GroupVersionKind().GroupKind() == deploymentKind {
		ready, err = r.checkDeployment()
	} else {
		ready, err = r.check(nil)
	}
	if ctx.Err() != nil {
		return false, r.why, nil //nolint:nilerr // The wait reports its own end.
	}
	return ready, r.why, err
}

func (r *readyChecker) check(replicaSets *appsv1.ReplicaSetList) (bool, error) {
	r.replicaSets = replicaSets
	mapping := &meta.RESTMapping{GroupVersionKind: r.live.GroupVersionKind()}
	return r.helm.IsReady(r.ctx, &resource.Info{Namespace: r.live.GetNamespace(), Name: r.live.GetName(), Object: r.live, Mapping: mapping})
}

// checkDeployment spares the list of ReplicaSets, of which Helm wants only the number of ready pods in the newest. The
// Deployment's status gives the most that this number can be, and gives it exactly once no older pods are left.
func (r *readyChecker) checkDeployment() (bool, error) {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.live.Object, &deployment); err != nil {
		return false, err
	}
	status := deployment.Status
	atBest := appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Labels:          deployment.Spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(&deployment, r.live.GroupVersionKind())},
		},
		Spec:   appsv1.ReplicaSetSpec{Template: deployment.Spec.Template},
		Status: appsv1.ReplicaSetStatus{ReadyReplicas: min(status.ReadyReplicas, status.UpdatedReplicas)},
	}
	ready, err := r.check(&appsv1.ReplicaSetList{Items: []appsv1.ReplicaSet{atBest}})
	if err != nil || !ready || status.Replicas == status.UpdatedReplicas {
		return ready, err
	}
	return r.check(nil)
}

// RoundTrip serves Helm's checker, which gets the object by its name and lists its ReplicaSets or pods by their labels.
func (r *readyChecker) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case !request.URL.Query().Has("labelSelector"):
		return answer(request, r.live.Object)
	case r.replicaSets != nil:
		return answer(request, r.replicaSets)
	}
	// An error that may pass says nothing of the object, and no event need follow it.
	for failures := 1; ; failures++ {
		response, err := r.cluster.RoundTrip(request.WithContext(r.ctx))
		if err == nil && response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
			return response, nil
		}
		if err == nil {
			_ = response.Body.Close()
		}
		if err := clock.Sleep(r.ctx, min(clock.Backoff(failures, 250*time.Millisecond), 2*time.Second)); err != nil {
			return nil, err
		}
	}
}

func answer[T any](request *http.Request, content T) (*http.Response, error) {
	body, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	return jsonResponse(request, http.StatusOK, body), nil
}

func jsonResponse(request *http.Request, status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status, Body: io.NopCloser(bytes.NewReader(body)), Header: http.Header{"Content-Type": {"application/json"}}, Request: request,
	}
}
