// Package api holds the documents that Tender reads and reports, in the formats of Project Sveltos.
package api

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Kind is the kind of a document.
type Kind string

// Kinds that users apply.
const (
	KindClusterProfile Kind = "ClusterProfile"
	KindProfile        Kind = "Profile"
	KindCluster        Kind = "SveltosCluster"
	KindClusterGroup   Kind = "ClusterGroup"
	KindConfigMap      Kind = "ConfigMap"
	KindSecret         Kind = "Secret"
	KindNamespace      Kind = "Namespace"
	KindGitRepository  Kind = "GitRepository"
	KindOCIRepository  Kind = "OCIRepository"
)

// Kinds that Tender reports.
const (
	KindClusterSummary       Kind = "ClusterSummary"
	KindClusterConfiguration Kind = "ClusterConfiguration"
	KindClusterReport        Kind = "ClusterReport"
)

// APIVersion is the version in which Tender stores and prints the kind, or "" for an unknown kind.
func (k Kind) APIVersion() string {
	switch k {
	case KindClusterProfile, KindProfile, KindClusterSummary, KindClusterConfiguration, KindClusterReport:
		return "config.projectsveltos.io/v1beta1"
	case KindCluster, KindEventSource, KindEventTrigger:
		return "lib.projectsveltos.io/v1beta1"
	case KindClusterGroup:
		return "fleet.cattle.io/v1alpha1"
	case KindCAPICluster:
		return "cluster.x-k8s.io/v1beta2"
	case KindResource, KindEventRecord, KindWebhookSink, KindListener, KindPause, KindToken:
		return "tender.dev/v1"
	case KindGitRepository, KindOCIRepository, KindBucket:
		return "source.toolkit.fluxcd.io/v1"
	case KindConfigMap, KindSecret, KindNamespace:
		return "v1"
	}
	return ""
}

// Namespaced reports whether objects of the kind live in a namespace.
func (k Kind) Namespaced() bool {
	switch k {
	case KindClusterProfile, KindNamespace, KindEventSource, KindEventTrigger, KindEventRecord, KindWebhookSink, KindListener, KindPause, KindToken:
		return false
	default:
		return true
	}
}

// IsProfile reports whether the kind is ClusterProfile or Profile.
func (k Kind) IsProfile() bool { return k == KindClusterProfile || k == KindProfile }

// TypeMeta is the head of a document of this kind.
func (k Kind) TypeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.APIVersion(), Kind: string(k)}
}

// Object is a pointer to one of this package's documents, or to a core ConfigMap, Secret or Namespace.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
}

// New returns an empty object of the kind, or nil for an unknown kind.
func New(kind Kind) Object {
	head := kind.TypeMeta()
	switch kind {
	case KindClusterProfile, KindProfile:
		return &Profile{TypeMeta: head}
	case KindCluster, KindCAPICluster:
		return &Cluster{TypeMeta: head}
	case KindClusterGroup:
		return &ClusterGroup{TypeMeta: head}
	case KindPause:
		return &Pause{TypeMeta: head}
	case KindToken:
		return &Token{TypeMeta: head}
	case KindEventSource:
		return &EventSource{TypeMeta: head}
	case KindEventTrigger:
		return &EventTrigger{TypeMeta: head}
	case KindEventRecord:
		return &EventRecord{TypeMeta: head}
	case KindWebhookSink:
		return &WebhookSink{TypeMeta: head}
	case KindListener:
		return &Listener{TypeMeta: head}
	case KindBucket:
		return &Bucket{TypeMeta: head}
	case KindResource:
		return &WrappedResource{TypeMeta: head}
	case KindConfigMap:
		return &corev1.ConfigMap{TypeMeta: head}
	case KindSecret:
		return &corev1.Secret{TypeMeta: head}
	case KindNamespace:
		return &corev1.Namespace{TypeMeta: head}
	case KindGitRepository:
		return &GitRepository{TypeMeta: head}
	case KindOCIRepository:
		return &OCIRepository{TypeMeta: head}
	case KindClusterSummary:
		return &ClusterSummary{TypeMeta: head}
	case KindClusterConfiguration:
		return &ClusterConfiguration{TypeMeta: head}
	case KindClusterReport:
		return &ClusterReport{TypeMeta: head}
	}
	return nil
}

// Decode reads an object that Tender wrote. It validates nothing and skips fields that it does not know.
func Decode(data []byte) (Object, error) {
	var head metav1.TypeMeta
	if err := kjson.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	object := New(Kind(head.Kind))
	if object == nil {
		return nil, fmt.Errorf("decode object: unknown kind %q", head.Kind)
	}
	if err := kjson.Unmarshal(data, object); err != nil {
		return nil, fmt.Errorf("decode %s: %w", head.Kind, err)
	}
	return object, nil
}

// Key names one object. Its text form is Kind/namespace/name, or Kind/name without a namespace.
type Key struct {
	Kind      Kind
	Namespace string
	Name      string
}

// KeyOf returns the key of an object.
func KeyOf(o Object) Key {
	return Key{Kind: Kind(o.GetObjectKind().GroupVersionKind().Kind), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Path is namespace/name, or the name alone without a namespace.
func (k Key) Path() string {
	if k.Namespace == "" {
		return k.Name
	}
	return k.Namespace + "/" + k.Name
}

// String is the form for messages, such as "ConfigMap addons/quotas".
func (k Key) String() string { return string(k.Kind) + " " + k.Path() }

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(string(k.Kind) + "/" + k.Path()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	switch parts := strings.SplitN(string(text), "/", 3); len(parts) {
	case 2:
		*k = Key{Kind: Kind(parts[0]), Name: parts[1]}
	case 3:
		*k = Key{Kind: Kind(parts[0]), Namespace: parts[1], Name: parts[2]}
	default:
		return fmt.Errorf("%q is neither Kind/name nor Kind/namespace/name", text)
	}
	return nil
}
