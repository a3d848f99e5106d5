package wire

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// Classified is what the classifiers have made of one cluster. Its maps are replaced and never edited.
type Classified struct {
	// Verdicts has the last verdict of each classifier that has had one.
	Verdicts map[api.Key]Classification `json:"verdicts,omitempty"`
	// Owners has the classifier that keeps each label. Any other label of the cluster is a person's, or Tender's own.
	Owners map[string]api.Key `json:"owners,omitempty"`
}

// Classification is one classifier's verdict on one cluster.
type Classification struct {
	// Basis identifies the constraints that were judged. It is empty for a verdict of Sveltos's.
	Basis api.Digest `json:"basis,omitempty"`
	Match bool       `json:"match,omitempty"`
	// Cause is an object of the management cluster that mentions a cluster which a ManagementClusterClassifier names.
	Cause api.ObjectID `json:"cause,omitzero"`
	// NamedIn is the Identity of the management cluster whose objects have last named the cluster. Orphaned says that the
	// match is kept although that has been rebuilt, and the new one has not named the cluster yet.
	NamedIn  types.UID `json:"namedIn,omitempty"`
	Orphaned bool      `json:"orphaned,omitempty"`
	// HandsOver is set while a match outlasts its answer, until that time, so that another classifier can take its labels.
	HandsOver time.Time `json:"handsOver,omitzero"`
	Flap      Flap      `json:"flap,omitzero"`
}

// Flap follows the quick turns of a verdict, so that a classifier which its own add-on turns can be stopped.
type Flap struct {
	// Removals counts the turns of this run that have taken an add-on away.
	Removals int `json:"removals,omitempty"`
	// Turned is the time of the last turn, and Removed says that it was one of those.
	Turned  time.Time `json:"turned,omitzero"`
	Removed bool      `json:"removed,omitempty"`
	// Stopped is since when the verdict does not follow the cluster's answer. Until is zero unless that ends by itself.
	Stopped time.Time `json:"stopped,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

// IsStopped reports whether the verdict is the opposite of the cluster's last answer.
func (f Flap) IsStopped() bool { return !f.Stopped.IsZero() }

// ManagedLabels is what a report in the management cluster says that a classifier has put on a cluster there.
type ManagedLabels struct {
	Cluster    api.Key  `json:"cluster"`
	Classifier api.Key  `json:"classifier"`
	Keys       []string `json:"keys"`
}

// Names reports whether a ManagementClusterClassifier's finding names a cluster. The cause may be zero.
func (f *Finding) Names(cluster api.Key) (named bool, cause api.ObjectID) {
	at, named := slices.BinarySearchFunc(f.Clusters, cluster, api.Key.Compare)
	if named && at < len(f.Objects) {
		cause = f.Objects[at].ID()
	}
	return named, cause
}

// ID leaves out the object's version.
func (f Found) ID() api.ObjectID {
	return api.ObjectID{Group: schema.FromAPIVersionAndKind(f.APIVersion, f.Kind).Group, Kind: f.Kind, Namespace: f.Namespace, Name: f.Name}
}
