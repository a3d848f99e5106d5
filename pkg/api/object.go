// Package api holds the documents that Tender reads and reports, in the formats of Project Sveltos.
package api

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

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

// Object is a pointer to one of this package's documents, or to a core ConfigMap, Secret or Namespace.
type Object interface {
	metav1.Object
	GetObjectKind() schema.ObjectKind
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
	switch {
	case k.Kind != other.Kind:
		return cmp.Compare(k.Kind, other.Kind)
	case k.Namespace != other.Namespace:
		return strings.Compare(k.Namespace, other.Namespace)
	}
	return strings.Compare(k.Name, other.Name)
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

// Digest is a SHA-256 sum in hexadecimal.
type Digest string

// Bytes is the sum itself.
func (d Digest) Bytes() []byte {
	sum, _ := hex.DecodeString(string(d))
	return sum
}

// DefaultShard serves the clusters that have no shard key.
const DefaultShard Shard = "default"

// Shard names the workers that serve the clusters with one shard key.
type Shard string

// ChangeNumber counts accepted changes, from 1.
type ChangeNumber uint64

// WorkerID names a deployer for as long as it holds its lease. A process that loses its lease joins again under a new ID.
type WorkerID string
