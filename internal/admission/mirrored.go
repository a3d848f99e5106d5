package admission

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// AdmitMirrored is Admit for one object of a management cluster, which may also be of the kinds that only a bridge brings.
func AdmitMirrored(m wire.Mirrored) (api.Object, error) {
	var live unstructured.Unstructured
	if kjson.Unmarshal(m.Object, &live.Object) != nil || live.GetName() == "" {
		return nil, errors.New("is not a Kubernetes object")
	}
	head := metav1.ObjectMeta{Namespace: m.Key.Namespace, Name: m.Key.Name, Labels: live.GetLabels(), Annotations: live.GetAnnotations()}
	switch m.Key.Kind {
	case api.KindResource:
		head.Labels, head.Annotations = nil, nil
		return &api.WrappedResource{TypeMeta: m.Key.Kind.TypeMeta(), ObjectMeta: head, Object: steady(m.Object)}, nil
	case api.KindCAPICluster:
		cluster := &api.Cluster{TypeMeta: m.Key.Kind.TypeMeta(), ObjectMeta: head}
		cluster.Spec.KubeconfigName, cluster.Spec.KubeconfigKeyName = m.Key.Name+"-kubeconfig", "value"
		cluster.Spec.Paused, _, _ = unstructured.NestedBool(live.Object, "spec", "paused")
		cluster.Status.ClusterAPI = &api.ClusterAPI{Cluster: steady(m.Object), Infrastructure: steady(m.Infrastructure), ControlPlane: steady(m.ControlPlane)}
		return cluster, nil
	case api.KindGitRepository, api.KindOCIRepository, api.KindBucket:
		if source := published(m, head); source != nil {
			return source, nil
		}
	default:
	}
	r := review{mirrored: true}
	object := r.admit(document.Document{Content: live.Object}, "")
	switch {
	case len(r.problems) > 0:
		return nil, r.problems
	case r.key != m.Key:
		return nil, fmt.Errorf("holds %s", r.key)
	}
	return object, nil
}

// published returns a source that Flux fetches, whose spec is then Flux's to judge. It returns nil for any other.
func published(m wire.Mirrored, head metav1.ObjectMeta) api.Object {
	var flux struct {
		Spec   struct{ URL string }             `json:"spec"`
		Status struct{ Artifact *api.Artifact } `json:"status"`
	}
	_ = json.Unmarshal(m.Object, &flux) // Anything odd counts as no artifact.
	if a := flux.Status.Artifact; a != nil && a.URL == "" {
		flux.Status.Artifact = nil
	}
	status, spec := api.SourceStatus{Artifact: flux.Status.Artifact}, api.SourceSpec{URL: flux.Spec.URL}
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

// steady drops what changes with every write, so that only a change of content renders templates again.
func steady(encoded json.RawMessage) json.RawMessage {
	var object map[string]any
	if kjson.Unmarshal(encoded, &object) != nil || object == nil {
		return nil
	}
	unstructured.RemoveNestedField(object, "metadata", "resourceVersion")
	unstructured.RemoveNestedField(object, "metadata", "managedFields")
	return wire.Canonical(object)
}
