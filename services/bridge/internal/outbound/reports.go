package outbound

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

func reportKinds() []api.Kind {
	return api.KindsWhere(func(row api.KindInfo) bool { return row.Bridge == api.Exported })
}

// reports lists the writes to the kinds that the bridge exports, such as ClusterSummaries.
func (w *world) reports() (writes []write) {
	add := func(next write, wanted bool) {
		if next, needed := next.trimmed(); wanted && needed {
			writes = append(writes, next)
		}
	}
	inUse := map[api.Key]bool{}
	for key, listed := range w.status {
		if key.Kind.Info().Bridge == api.Exported {
			add(w.report(key, listed))
			inUse[management.ClusterOf(listed)] = true
		}
	}
	for _, summary := range w.lists[api.KindClusterSummary].Objects {
		inUse[management.ClusterOf(summary)] = true
	}
	for _, kind := range reportKinds() {
		for key, live := range w.lists[kind].Objects {
			switch cluster := w.lists.Get(management.ClusterOf(live)); {
			case cluster != nil && !w.scope.Has(cluster), cluster == nil && w.scope.Shared() && !w.known[key]:
			case live.Deleting():
				add(write{key: key, live: live, object: without(live, isSveltos)}, true)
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
	if w.stored.Origin(key) == nil || w.stored.Foreign(w.stored.Author(management.ProfileOf(listed))) || !w.lists[key.Kind].Known {
		return false
	}
	return cluster == nil && key == api.ManagementCluster() || cluster != nil && w.scope.Has(cluster) && !cluster.Deleting()
}

func (w *world) report(key api.Key, listed *management.Object) (write, bool) {
	list, profileKey := w.lists[key.Kind], management.ProfileOf(listed)
	next := write{key: key, live: list.Objects[key], status: statusOf(listed)}
	// A generated profile is not in the management cluster, so its trigger owns its reports.
	profile := w.lists.Get(w.stored.Author(profileKey))
	if !list.Known || list.Home.ID == "" || !w.serves(listed) || readyOf(next.status).Status == metav1.ConditionUnknown {
		return next, false
	}
	if next.live == nil {
		next.object = &unstructured.Unstructured{Object: fields{"apiVersion": listed.GetAPIVersion(), "kind": listed.GetKind()}}
		next.object.SetNamespace(key.Namespace)
		next.object.SetName(key.Name)
		w.dress(next.object, listed, profile, w.storedPause(key))
		if w.storedPause(key) && profile != nil && profile.Deleting() {
			// A deletion in the foreground has taken the summary, and only on that can the user end the pause.
			next.object.SetOwnerReferences(nil)
			return next, !list.Home.Closing
		}
		// The garbage collector would delete what has lost its owner.
		return next, !list.Home.Closing && (key.Kind == api.KindClusterConfiguration || profile != nil && !profile.Deleting())
	}
	observe(next.status, next.live.GetGeneration())
	// A live Sveltos keeps all but the status up to date, in its own way.
	if !w.scope.Shared() {
		next.object = next.live.DeepCopy()
		w.dress(next.object, listed, profile, w.userPause(key, next.live))
	}
	return next, !next.live.Deleting()
}

// dress gives a report its spec and metadata.
func (w *world) dress(object *unstructured.Unstructured, listed, profile *management.Object, paused bool) {
	labels := map[string]string{}
	maps.Copy(labels, object.GetLabels())
	maps.Copy(labels, listed.GetLabels())
	object.SetLabels(labels)
	if profile == nil || profile.Deleting() {
		return
	}
	object.Object["spec"] = listed.Object["spec"]
	if !slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == profile.GetUID() }) {
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: profile.GetAPIVersion(), Kind: profile.GetKind(), Name: profile.GetName(), UID: profile.GetUID()}})
	}
	// The pause annotation is not inherited, so that on a summary it is always the user's.
	annotations, own := map[string]string{}, object.GetAnnotations()[api.AnnotationPaused]
	maps.Copy(annotations, listed.GetAnnotations())
	delete(annotations, api.AnnotationPaused)
	if paused {
		annotations[api.AnnotationPaused] = own
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}

// obsolete reports whether Tender's silence on a report means that there is none. At a takeover it does not yet.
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
	profile, origin := w.lists.Get(profileKey), w.stored.Origin(profileKey)
	if profile == nil || profile.Deleting() {
		return w.lists[profileKey.Kind].Known && origin == nil
	}
	return probed && origin != nil && origin.Content == profile.Content
}

// pauses lists the edits that take users' pause annotations from the summaries into Tender.
func (w *world) pauses() (edits []contract.MetadataEdit) {
	for key, live := range w.lists[api.KindClusterSummary].Objects {
		listed, paused := w.status[key], w.userPause(key, live)
		switch {
		case listed == nil || paused == w.storedPause(key) || !w.serves(listed):
		case paused:
			edits = append(edits, contract.MetadataEdit{Object: key, Set: map[string]string{api.AnnotationPaused: "true"}, Overwrite: true})
		default:
			edits = append(edits, contract.MetadataEdit{Object: key, Remove: []string{api.AnnotationPaused}})
		}
	}
	return edits
}

func (w *world) storedPause(key api.Key) bool {
	entry := w.stored.Entries[key]
	return entry != nil && management.Annotated(entry.Object, api.AnnotationPaused)
}

// userPause tells a summary's own pause from one that Sveltos has copied from the profile.
func (w *world) userPause(key api.Key, live *management.Object) bool {
	profile := w.lists.Get(management.ProfileOf(live))
	inherited := profile != nil && management.Annotated(profile, api.AnnotationPaused) && (live.Text("spec", "profile") == "" || w.scope.Shared())
	return management.Annotated(live, api.AnnotationPaused) && (!inherited || w.storedPause(key))
}
