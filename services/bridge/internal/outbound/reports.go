package outbound

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// reportKinds are those that tell what is deployed, such as ClusterSummary.
func reportKinds() []api.Kind {
	return api.KindsWhere(func(row api.KindInfo) bool { return row.Bridge == api.Exported && !isObserverReport(row.Kind) })
}

// reportWrites lists the writes to the reportKinds.
func (w *world) reportWrites() (writes []write) {
	add := func(next write, wanted bool) {
		if next, needed := next.trimmed(); wanted && needed {
			writes = append(writes, next)
		}
	}
	inUse := map[api.Key]bool{}
	for key, listed := range w.status {
		if key.Kind.Info().Bridge == api.Exported && !isObserverReport(key.Kind) {
			add(w.reportWrite(key, listed))
			inUse[management.ClusterOf(listed)] = true
		}
	}
	for _, summary := range w.lists[api.KindClusterSummary].Objects {
		inUse[management.ClusterOf(summary)] = true
	}
	for _, kind := range reportKinds() {
		for key, live := range w.lists[kind].Objects {
			cluster := w.lists.Get(management.ClusterOf(live))
			switch {
			case cluster != nil && !w.scope.Has(cluster), cluster == nil && w.scope.Shared() && !w.known[key]:
				// The report is Sveltos's, or may be.
			case live.Deleting():
				add(write{key: key, live: live, object: withoutFinalizers(live, isSveltos)}, true)
			case w.status[key] == nil && (kind != api.KindClusterConfiguration || !inUse[management.ClusterOf(live)]):
				add(write{key: key, live: live, remove: true}, w.obsolete(key, live))
			}
		}
	}
	return writes
}

// serves reports whether a listed report belongs in the management cluster.
func (w *world) serves(listed *management.Object) bool {
	key := management.ClusterOf(listed)
	cluster := w.lists.Get(key)
	if w.stored.Origin(key) == nil || w.stored.Foreign(w.stored.Owner(management.ProfileOf(listed))) || !w.lists[key.Kind].Known {
		return false
	}
	if cluster == nil {
		return key == api.ManagementCluster()
	}
	return w.scope.Has(cluster) && !cluster.Deleting()
}

func (w *world) reportWrite(key api.Key, listed *management.Object) (write, bool) {
	list, profileKey := w.lists[key.Kind], management.ProfileOf(listed)
	next := write{key: key, live: list.Objects[key], status: statusOf(listed)}
	profile := w.ownerOfReports(profileKey)
	if !list.Known || list.Home.ID == "" || !w.serves(listed) || readyOf(next.status).Status == metav1.ConditionUnknown {
		return next, false
	}
	if next.live == nil {
		next.object = emptyReport(key, listed)
		w.fillReport(next.object, listed, profile, w.stored.Paused(key))
		if w.stored.Paused(key) && profile != nil && profile.Deleting() {
			// A deletion in the foreground has removed the summary. The user needs it back, to take the pause annotation off it.
			next.object.SetOwnerReferences(nil)
			return next, !list.Home.Deleting
		}
		// The garbage collector would delete what has lost its owner.
		return next, !list.Home.Deleting && (key.Kind == api.KindClusterConfiguration || profile != nil && !profile.Deleting())
	}
	setObservedGeneration(next.status, next.live.GetGeneration())
	keepCheckedTimes(next.status, next.live.Object)
	// A live Sveltos keeps all but the status up to date, in its own way.
	if !w.scope.Shared() {
		next.object = next.live.DeepCopy()
		w.fillReport(next.object, listed, profile, w.userPause(key, next.live))
	}
	return next, !next.live.Deleting()
}

// emptyReport has only the type and the name of a listed report.
func emptyReport(key api.Key, listed *management.Object) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields{"apiVersion": listed.GetAPIVersion(), "kind": listed.GetKind()}}
	object.SetNamespace(key.Namespace)
	object.SetName(key.Name)
	return object
}

// addLabels gives a report the labels that it is listed with, and keeps any others.
func addLabels(object *unstructured.Unstructured, listed *management.Object) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	maps.Copy(labels, listed.GetLabels())
	object.SetLabels(labels)
}

// fillReport gives a report its spec and metadata.
func (w *world) fillReport(object *unstructured.Unstructured, listed, profile *management.Object, paused bool) {
	addLabels(object, listed)
	if profile == nil || profile.Deleting() {
		return
	}
	object.Object["spec"] = listed.Object["spec"]
	if !isOwnedBy(object, profile) {
		object.SetOwnerReferences([]metav1.OwnerReference{referenceTo(profile)})
	}
	// The profile's pause annotation is not copied, so that a summary has one only if the user put it there.
	annotations := map[string]string{}
	maps.Copy(annotations, listed.GetAnnotations())
	delete(annotations, api.AnnotationPaused)
	if paused {
		annotations[api.AnnotationPaused] = object.GetAnnotations()[api.AnnotationPaused]
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}

// obsolete reports whether a report that Tender does not list may be deleted. During a takeover it may not yet: Tender
// lists nothing until it has stored the profile and probed the cluster.
func (w *world) obsolete(key api.Key, live *management.Object) bool {
	clusterKey, profileKey := management.ClusterOf(live), management.ProfileOf(live)
	if !w.lists[clusterKey.Kind].Known || w.stored.Notes[profileKey].Refused {
		return false
	}
	cluster, entry := w.lists.Get(clusterKey), w.stored.Entries[clusterKey]
	switch {
	case entry == nil:
		return cluster == nil || cluster.Deleting()
	case entry.Origin == nil:
		return false
	case w.known[key]:
		return true
	}
	probed := entry.Object.(*api.Cluster).Status.Version != ""
	if key.Kind == api.KindClusterConfiguration {
		return probed
	}
	if owner := w.stored.Owner(profileKey); owner.Kind == api.KindClusterPromotion {
		return probed && readyOf(statusOf(w.status[owner])).Status != metav1.ConditionUnknown
	}
	profile, origin := w.lists.Get(profileKey), w.stored.Origin(profileKey)
	if profile == nil || profile.Deleting() {
		return w.lists[profileKey.Kind].Known && origin == nil
	}
	return probed && origin != nil && origin.Content == profile.Content
}

// pauseEdits lists the edits that take users' pause annotations from the summaries into Tender.
func (w *world) pauseEdits() (edits []contract.MetadataEdit) {
	for key, live := range w.lists[api.KindClusterSummary].Objects {
		listed := w.status[key]
		paused := w.userPause(key, live)
		switch {
		case listed == nil || paused == w.stored.Paused(key) || !w.serves(listed):
		case paused:
			edits = append(edits, contract.MetadataEdit{Object: key, Set: map[string]string{api.AnnotationPaused: "true"}, Overwrite: true})
		default:
			edits = append(edits, contract.MetadataEdit{Object: key, Remove: []string{api.AnnotationPaused}})
		}
	}
	return edits
}

// userPause reports whether a user paused the summary itself. Sveltos also copies the annotation from the profile.
func (w *world) userPause(key api.Key, live *management.Object) bool {
	profile := w.lists.Get(management.ProfileOf(live))
	inherited := profile != nil && management.Annotated(profile, api.AnnotationPaused) && (live.Text("spec", "profile") == "" || w.scope.Shared())
	return management.Annotated(live, api.AnnotationPaused) && (!inherited || w.stored.Paused(key))
}
