package change

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// PutClusters stores clusters, some of which the draft may store already.
func (d *Draft) PutClusters(entries []*catalog.Entry) {
	keys := make([]api.Key, len(entries))
	for i, entry := range entries {
		keys[i] = api.KeyOf(entry.Object)
	}
	d.withdrawAll(keys...)
	for _, entry := range entries {
		d.Put(entry)
	}
}

// Managed lists the labels that the bridge has found to be classifiers' in the management cluster.
func (d *Draft) Managed() []wire.ManagedLabels { return d.managed }

// keepClassified gives an applied cluster the labels that classifiers keep on it, but for those that its document sets.
func keepClassified(entry, old *catalog.Entry) {
	cluster := entry.Object.(*api.Cluster)
	entry.Classified = old.Classified
	disown(entry, entry.AppliedLabels)
	for label := range entry.Classified.Owners {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, label, old.Object.GetLabels()[label])
	}
}

// disown takes from the classifiers the labels that a person has just set or removed.
func disown(entry *catalog.Entry, labels []string) {
	owners := maps.Clone(entry.Classified.Owners)
	for _, label := range labels {
		delete(owners, label)
	}
	if len(owners) == 0 {
		owners = nil
	}
	entry.Classified.Owners = owners
}

// takeOffInherited removes from an imported object the labels that Sveltos's classifiers have left on it, and returns
// them. A label that has another value by now is a person's.
func takeOffInherited(object api.Object, old *catalog.Entry) (inherited map[string]string) {
	if old == nil {
		return nil
	}
	labels := object.GetLabels()
	for label, left := range old.InheritedLabels {
		if value, has := labels[label]; has && value == left {
			if inherited == nil {
				inherited = map[string]string{}
			}
			inherited[label] = value
			delete(labels, label)
		}
	}
	return inherited
}
