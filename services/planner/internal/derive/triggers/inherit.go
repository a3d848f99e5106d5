package triggers

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// causeOfLeftover reports true for an object that Sveltos has generated from resources, and that the bridge has brought.
// The entry may be nil.
func causeOfLeftover(entry *catalog.Entry) (catalog.Cause, bool) {
	if entry == nil || entry.Origin == nil {
		return catalog.Cause{}, false
	}
	return catalog.CauseOf(entry.Object.GetLabels())
}

// unconfirmedLink is a key that no object has. Each unconfirmed record links to it.
func unconfirmedLink() api.Key { return api.Key{Kind: api.KindEventRecord, Namespace: "unconfirmed"} }

// inherit gives a record to each profile that Sveltos has generated for one of some source clusters, which are in any
// order. The profile stays as it is until its cluster answers, and keeps its name after that.
func (w *watcher) inherit(clusters []api.Key) {
	for _, key := range clusters {
		cluster := currentAs[*api.Cluster](w.derivation, key)
		if cluster == nil || !w.isSource(cluster) || w.sourceOn(w.trigger, cluster) == nil {
			continue
		}
		for _, profile := range w.leftoversOf(key) {
			if api.TenantOf(profile) == api.TenantOf(w.trigger) {
				w.inheritProfile(profile)
			}
		}
	}
}

// leftoversOf lists Sveltos's profiles for the trigger and a source cluster. A paused one stays an ordinary profile,
// since nobody could resume a generated one.
func (w *watcher) leftoversOf(cluster api.Key) []*api.Profile {
	if w.leftovers == nil {
		w.leftovers = map[api.Key][]*api.Profile{}
		for _, key := range w.currentKeys(w.touched, api.KindClusterProfile) {
			entry := w.current(key)
			if cause, is := causeOfLeftover(entry); is && !isPaused(entry.Object) {
				link := catalog.MatchesLink(cause.Trigger.Name, cause.Cluster)
				w.leftovers[link] = append(w.leftovers[link], entry.Object.(*api.Profile))
			}
		}
	}
	return w.leftovers[catalog.MatchesLink(w.trigger.Name, cluster)]
}

func isPaused(profile api.Object) bool {
	_, paused := profile.GetAnnotations()[api.AnnotationPaused]
	_, frozen := profile.GetAnnotations()[api.AnnotationProfilePaused]
	return paused || frozen
}

func (w *watcher) inheritProfile(leftover *api.Profile) {
	t, profile := w.trigger, *leftover
	cause, _ := catalog.CauseOf(profile.Labels)
	if t.Spec.OneForEvent && cause.ResourceName == "" {
		return
	}
	record := newRecord(t, cause.Cluster, cause.Cluster.Name)
	if t.Spec.OneForEvent || w.current(api.KeyOf(record)) != nil {
		record = newRecord(t, cause.Cluster, cause.ResourceName, profile.Name)
	}
	if t.Spec.OneForEvent {
		match := api.RecordedResource{Namespace: cause.ResourceNamespace, Name: cause.ResourceName}
		record.Spec.Resources = []api.RecordedResource{match}
		labelResource(record, match)
	}
	record.Spec.SveltosProfile, record.Spec.Unconfirmed = profile.Name, true
	record.Status.Generated = []api.Key{api.KeyOf(&profile)}

	key, link := api.KeyOf(record), catalog.MatchesLink(t.Name, cause.Cluster)
	generated := &wire.Generated{Trigger: t.Name, Record: record.Name, Bridged: true, Inherited: true}
	w.staged[api.KeyOf(&profile)] = &catalog.Entry{Object: &profile, Memory: wire.Memory{Generated: generated}}
	w.staged[key], w.due[key] = &catalog.Entry{Object: record}, true
	w.inherited[link] = append(w.inherited[link], key)
	w.room.records++
}

// awaitsAdoption reports whether a record's profile is as Sveltos left it, and must not be withdrawn in this draft. Only
// reports end the wait, so that no user's consent comes to cover the withdrawal.
func (g *derivation) awaitsAdoption(record *api.EventRecord) bool {
	return slices.ContainsFunc(record.Status.Generated, func(key api.Key) bool {
		entry := g.current(key)
		if entry == nil || entry.Generated == nil || !entry.Generated.Inherited {
			return false
		}
		planned := g.stored.Get(key) == entry
		return !planned || !g.draft.FromReports() || !g.fleet.HasAdopted(key)
	})
}

// replacesLeftover reports whether a ConfigMap or Secret is the one that Sveltos has generated for the record's trigger and cluster.
func replacesLeftover(record *api.EventRecord, other *catalog.Entry) bool {
	cause, is := causeOfLeftover(other)
	return is && !api.KeyOf(other.Object).Kind.IsProfile() && cause.Trigger.Name == record.Spec.Trigger && cause.Cluster == record.Spec.Cluster
}

// hasOriginal reports whether the management cluster may hold Sveltos's version of one of a record's objects.
func hasOriginal(record *api.EventRecord, generated api.Object) bool {
	if api.KeyOf(generated).Kind.IsProfile() {
		return generated.GetName() == record.Spec.SveltosProfile
	}
	return record.Spec.SveltosProfile != "" && generated.GetLabels()[labelFromGenerator] != ""
}

// isWithdrawn reports whether a trigger has withdrawn an object whose original may still be in the management cluster.
func (g *derivation) isWithdrawn(key api.Key) bool {
	note, _ := g.draft.CurrentNote(key)
	return note.Withdrawn || g.withdrawn[key]
}
