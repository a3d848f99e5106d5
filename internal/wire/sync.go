package wire

import (
	"encoding/json"

	"github.com/tenderfleet/tender/pkg/api"
)

// Sync is what a bridge has seen change in its management cluster. Unlike an apply it is not refused whole: its Verdict has Problems
// for the objects that keep their stored version, beside the Change and Results of the rest.
type Sync struct {
	Put []Mirrored `json:"put,omitempty"`
	// Absent lists needed objects that the management cluster has said do not exist.
	Absent []api.Key `json:"absent,omitempty"`
	// Paused lists ClusterSummaries to pause with the same change. Their jobs need not exist yet.
	Paused []api.Key `json:"paused,omitempty"`
	// Managed goes with the first import of a cluster or of a classifier.
	Managed []ManagedLabels `json:"managed,omitempty"`
	// Delete drops the bridge's objects and notes. A needed object is then awaited again, and not taken for absent.
	Delete []api.Key `json:"delete,omitempty"`
}

// Mirrored is one object of the management cluster.
type Mirrored struct {
	// Key is the object's own, or for any other kind the ResourceKey by which it is needed.
	Key api.Key `json:"key"`
	// Object is as the API server gave it, status included.
	Object json.RawMessage `json:"object"`
	// Infrastructure and ControlPlane are the objects that a Cluster API Cluster refers to.
	Infrastructure json.RawMessage `json:"infrastructure,omitempty"`
	ControlPlane   json.RawMessage `json:"controlPlane,omitempty"`
	Origin         Origin          `json:"origin"`
}

// Origin is stored with each object that belongs to the bridge, for the bridge to read back.
type Origin struct {
	// Home identifies where the object lived: the management cluster and, for a custom resource, the CRD. Its absence
	// from another home is no deletion.
	Home string `json:"home"`
	// Generation is the object's in the management cluster, and Content a digest of what the bridge sent.
	Generation int64      `json:"generation,omitempty"`
	Content    api.Digest `json:"content,omitempty"`
	// Shared is set on a set whose choice a live Sveltos makes.
	Shared bool `json:"shared,omitempty"`
}

// Note stands in the place of an object of the management cluster that is not stored.
type Note struct {
	Key api.Key `json:"key"`
	// Refused says that the object exists and was never accepted, for Reason. Otherwise it is absent.
	Refused bool   `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Withdrawn says that Sveltos has generated the object, and that a trigger has taken it over and no longer wants it.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Since is the change in which it was first refused.
	Since api.ChangeNumber `json:"since,omitempty"`
	// Releases are those that the refused profile names. What it has deployed is left alone.
	Releases []api.ObjectID `json:"releases,omitempty"`
	// Sources are its policyRefs and kustomizationRefs, as written, or the keys of a refused classifier's labels.
	Sources []string `json:"sources,omitempty"`
}

// Needs lists the objects that the bridge's profiles refer to, on any cluster. A unit is Pending until each object that it needs
// is stored or noted as absent. Kubeconfig Secrets are not listed.
type Needs struct {
	Keys []api.Key `json:"keys,omitempty"`
}
