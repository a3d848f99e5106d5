package management

import (
	"cmp"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Object is one version of an object of the management cluster. It is read-only.
type Object struct {
	*unstructured.Unstructured
	// Content is a digest of all that matters to Tender. A status that the bridge writes does not change it.
	Content api.Digest
}

// NewObject wraps u, which the caller must not use any more.
func NewObject(u *unstructured.Unstructured) *Object {
	u.SetManagedFields(nil)
	content := maps.Clone(u.Object)
	metadata, _ := content["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "resourceVersion")
	delete(metadata, "finalizers")
	content["metadata"] = metadata
	status, _ := content["status"].(map[string]any)
	group, kind := u.GroupVersionKind().Group, api.Kind(u.GetKind())
	switch {
	case group == api.KindGitRepository.Group():
		content["status"] = status["artifact"]
		if verdict := admission.FluxVerdict(wire.Canonical(u.Object)); verdict != nil {
			content["verdict"] = verdict
		}
	case isWatched(kind.Info()) && kind.Group() == group && kind != api.KindCAPICluster:
		// Templates may read these kinds. With the whole status, each deployment would make its own templates render again.
		content["status"] = status["version"]
	}
	return &Object{Unstructured: u, Content: wire.DigestOf(content)}
}

// Deleting reports whether only finalizers keep the object.
func (o *Object) Deleting() bool { return o.GetDeletionTimestamp() != nil }

// Text is the string at a path, or "".
func (o *Object) Text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// Annotated reports whether the object has the annotation, with any value.
func Annotated(o metav1.Object, annotation string) bool {
	_, has := o.GetAnnotations()[annotation]
	return has
}

// Paused reports whether a profile has an annotation that holds its deletion back.
func Paused(profile metav1.Object) bool {
	return Annotated(profile, api.AnnotationProfilePaused) || Annotated(profile, api.AnnotationPaused)
}

// Scope says which clusters are Tender's. The zero value has all.
type Scope struct {
	Selector labels.Selector
	// Onboard, if set, is an annotation that a Cluster API Cluster must have.
	Onboard string
}

// Shared reports whether a Sveltos serves the other clusters.
func (s Scope) Shared() bool { return s.Selector != nil && !s.Selector.Empty() }

// Has reports whether the cluster is Tender's.
func (s Scope) Has(cluster *Object) bool {
	if s.Onboard != "" && api.Kind(cluster.GetKind()) == api.KindCAPICluster && !Annotated(cluster, s.Onboard) {
		return false
	}
	return !s.Shared() || s.Selector.Matches(labels.Set(cluster.GetLabels()))
}

// ClusterOf is the cluster that a report is about, whether Tender or Sveltos wrote the report.
func ClusterOf(report *Object) api.Key {
	key := api.Key{Kind: api.KindCluster, Namespace: report.GetNamespace(), Name: report.Text("spec", "clusterName")}
	clusterType := cmp.Or(report.Text("spec", "clusterType"), report.GetLabels()[api.LabelClusterType])
	if api.Kind(report.GetKind()) == api.KindClusterConfiguration {
		clusterType, key.Name, _ = strings.Cut(report.GetName(), "--")
	}
	if strings.EqualFold(clusterType, "capi") {
		key.Kind = api.KindCAPICluster
	}
	return key
}

// ProfileOf is the profile that a report is about, or the zero key for a ClusterConfiguration.
func ProfileOf(report *Object) (key api.Key) {
	if api.Kind(report.GetKind()) == api.KindClusterConfiguration || key.UnmarshalText([]byte(report.Text("spec", "profile"))) == nil {
		return key
	}
	if name := report.GetLabels()[api.LabelProfileName]; name != "" {
		return api.Key{Kind: api.KindProfile, Namespace: report.GetNamespace(), Name: name}
	}
	return api.Key{Kind: api.KindClusterProfile, Name: report.GetLabels()[api.LabelClusterProfileName]}
}
