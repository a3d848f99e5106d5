package api

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kinds that only the bridge imports, from a management cluster.
const (
	// KindCAPICluster is a Cluster API Cluster. Tender holds it as a Cluster that has a ClusterAPI.
	KindCAPICluster Kind = "Cluster"
	KindBucket      Kind = "Bucket"
	// KindResource wraps an object of any other kind, for templateResourceRefs.
	KindResource Kind = "Resource"
)

// ManagementCluster is the cluster that gets what has deploymentType Local.
func ManagementCluster() Key { return Key{Kind: KindCluster, Namespace: "mgmt", Name: "mgmt"} }

// ClusterAPI is what templates see of a Cluster API Cluster.
type ClusterAPI struct {
	Cluster        json.RawMessage `json:"cluster"`
	Infrastructure json.RawMessage `json:"infrastructure,omitempty"`
	ControlPlane   json.RawMessage `json:"controlPlane,omitempty"`
}

// Bucket is a source of Flux's that Tender knows only by its artifact.
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status SourceStatus `json:"status,omitzero"`
}

// Artifact is a source's content as Flux's source controller serves it.
type Artifact struct {
	URL      string `json:"url"`
	Revision string `json:"revision,omitempty"`
	Digest   string `json:"digest,omitempty"`
}

// WrappedResource is an object of the management cluster, named Kind.version.group:name.
type WrappedResource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Object json.RawMessage `json:"object"`
}
