package admission

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// AdmitMirrored is Admit for one object of a management cluster, which may also be of the kinds that only the bridge imports.
func AdmitMirrored(m wire.Mirrored) (api.Object, error) {
	var live unstructured.Unstructured
	if kjson.Unmarshal(m.Object, &live.Object) != nil || live.GetName() == "" {
		return nil, errors.New("is not a Kubernetes object")
	}
	head := metav1.ObjectMeta{Namespace: m.Key.Namespace, Name: m.Key.Name, Labels: live.GetLabels(), Annotations: live.GetAnnotations()}
	switch m.Key.Kind {
	case api.KindResource:
		head.Labels, head.Annotations = nil, nil
		return &api.WrappedResource{TypeMeta: m.Key.Kind.TypeMeta(), ObjectMeta: head, Object: withoutWriteMarks(m.Object)}, nil
	case api.KindCAPICluster:
		cluster := &api.Cluster{TypeMeta: m.Key.Kind.TypeMeta(), ObjectMeta: head}
		cluster.Spec.KubeconfigName, cluster.Spec.KubeconfigKeyName = m.Key.Name+"-kubeconfig", "value"
		cluster.Spec.Paused, _, _ = unstructured.NestedBool(live.Object, "spec", "paused")
		cluster.Status.ClusterAPI = &api.ClusterAPI{Cluster: withoutWriteMarks(m.Object), Infrastructure: withoutWriteMarks(m.Infrastructure), ControlPlane: withoutWriteMarks(m.ControlPlane)}
		return admitCAPICluster(cluster)
	case api.KindGitRepository, api.KindOCIRepository, api.KindBucket:
		if source := publishedByFlux(m, head); source != nil {
			return source, nil
		}
	default:
	}
	object, err := admitOne(live.Object, true)
	if err == nil && api.KeyOf(object) != m.Key {
		return nil, fmt.Errorf("holds %s", api.KeyOf(object))
	}
	return object, err
}

// publishedByFlux returns a source that Flux fetches, and leaves the check of its spec to Flux. It returns nil for any other source.
func publishedByFlux(m wire.Mirrored, head metav1.ObjectMeta) api.Object {
	var flux struct {
		Spec   struct{ URL string }             `json:"spec"`
		Status struct{ Artifact *api.Artifact } `json:"status"`
	}
	_ = json.Unmarshal(m.Object, &flux) // Anything odd counts as no artifact.
	if a := flux.Status.Artifact; a != nil && a.URL == "" {
		flux.Status.Artifact = nil
	}
	status := api.SourceStatus{Artifact: flux.Status.Artifact}
	if verdict := FluxVerdict(m.Object); verdict != nil {
		status.Conditions = []metav1.Condition{*verdict}
	}
	spec := api.SourceSpec{URL: flux.Spec.URL}
	switch kind := m.Key.Kind; {
	case kind == api.KindBucket:
		return &api.Bucket{TypeMeta: kind.TypeMeta(), ObjectMeta: head, Status: status}
	case status.Artifact == nil:
		return nil
	case kind == api.KindGitRepository:
		return &api.GitRepository{TypeMeta: kind.TypeMeta(), ObjectMeta: head, Spec: api.GitRepositorySpec{SourceSpec: spec}, Status: status}
	default:
		return &api.OCIRepository{TypeMeta: kind.TypeMeta(), ObjectMeta: head, Spec: api.OCIRepositorySpec{SourceSpec: spec}, Status: status}
	}
}

// withoutWriteMarks drops what changes with every write, so that only a change of content renders templates again.
func withoutWriteMarks(encoded json.RawMessage) json.RawMessage {
	var object map[string]any
	if kjson.Unmarshal(encoded, &object) != nil || object == nil {
		return nil
	}
	unstructured.RemoveNestedField(object, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(object, "metadata", "managedFields")
	return wire.Canonical(object)
}
