// Package inbound brings Tender's store in line with the management cluster.
package inbound

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// action says in which list of a wire.Sync a step goes.
type action int

const (
	put action = iota + 1
	absent
	drop
)

// urgency says how long a step waits for others.
type urgency int

const (
	// awaited is the first answer about an object that the planner needs. Units wait for it, so it is sent at once.
	awaited urgency = iota + 1
	edit
	// removal may take something off a cluster.
	removal
	// cleanup changes nothing that is deployed, and goes along with whatever else is sent.
	cleanup
)

// step is one difference between the store and the management cluster.
type step struct {
	key     api.Key
	action  action
	urgency urgency
	// object is what is put, or what is dropped while it still exists.
	object, infrastructure, controlPlane *management.Object
	origin                               wire.Origin
	// home is where a removed object was seen to be missing. The removal is sent only if that home is unchanged.
	home management.Home
}

// fingerprint tells the steps for one key apart.
type fingerprint struct {
	action action
	origin wire.Origin
}

func (s step) fingerprint() fingerprint { return fingerprint{s.action, s.origin} }

// world is all that the steps follow from.
type world struct {
	stored *Stored
	// lists has the kinds that are imported, and reports those that are exported.
	lists, reports management.Lists
	found          map[management.Ref]management.Found
	scope          management.Scope
	// register asks for the management cluster as a target. Its kubeconfig is nil if it could not be read.
	register   bool
	kubeconfig []byte
}

// difference lists the steps, in order. It does no I/O, and never takes an object that could not be read for deleted.
func (w *world) difference() []step {
	steps := map[api.Key]step{}
	add := func(s step, wanted bool) {
		origin := w.stored.Origin(s.key)
		upToDate := s.action == put && origin != nil && *origin == s.origin
		if wanted && !upToDate {
			steps[s.key] = s
		}
	}
	for _, list := range w.lists {
		for key, object := range list.Objects {
			add(w.presentStep(key, object, list.Home))
		}
	}
	used := w.referenced()
	for key, needed := range used {
		add(w.referencedStep(key, needed))
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(w.stored.Entries)), maps.Keys(w.stored.Notes)) {
		_, noted := w.stored.Notes[key]
		list, listed := w.lists[key.Kind]
		_, inUse := used[key]
		switch {
		case !noted && w.stored.Origin(key) == nil:
		case listed && list.Objects[key] == nil:
			add(w.missingStep(key, list))
		case !listed && !inUse:
			add(step{key: key, action: drop, urgency: cleanup}, w.stored.Planned)
		}
	}
	for _, s := range w.registration() {
		delete(steps, s.key)
		add(s, true)
	}
	return slices.SortedFunc(maps.Values(steps), func(a, b step) int { return a.key.Compare(b.key) })
}

func putStep(key api.Key, object *management.Object, home string) step {
	return step{key: key, action: put, urgency: edit, object: object, origin: wire.Origin{Home: home, Generation: object.GetGeneration(), Content: object.Content}}
}

// presentStep is the step for a watched object that exists, and whether to take that step.
func (w *world) presentStep(key api.Key, object *management.Object, home management.Home) (step, bool) {
	ours := w.stored.Origin(key) != nil
	_, noted := w.stored.Notes[key]
	putFirst := ours && key.Kind.IsProfile() && precedesDeletion(object, w.stored.Entries[key].Object.(*api.Profile))
	putFirst = putFirst || ours && w.nowPreserves(key, object)
	switch {
	case home.Deleting, (w.isLeftover(key, object) || w.staysOut(key, object)) && !object.Deleting():
		return step{}, false
	case object.Deleting() && !putFirst, key.Kind.IsCluster() && !w.scope.Has(object):
		return step{key: key, action: drop, urgency: removal, object: object, home: home}, ours || noted
	case w.awaitsReports(key):
		return step{}, false
	case key.Kind.IsCluster():
		return w.clusterStep(key, object, home)
	case key.Kind == api.KindClusterPromotion && !ours && w.stillReading():
		return step{}, false
	case key.Kind.IsSet() && w.scope.Shared():
		return sharedSetStep(key, object, home), true
	}
	return putStep(key, object, home.ID), true
}

// precedesDeletion reports whether a deleted profile's last version must be stored before the deletion is. That holds if
// the profile is or was paused, or if the last edit asked for LeavePolicies or DryRun, so that its add-ons must stay.
func precedesDeletion(live *management.Object, stored *api.Profile) bool {
	nowLeaves := live.Text("spec", "stopMatchingBehavior") == string(api.LeavePolicies) && stored.Spec.StopMatchingBehavior != api.LeavePolicies
	nowDryRun := live.Text("spec", "syncMode") == string(api.SyncDryRun) && stored.Spec.SyncMode != api.SyncDryRun
	return management.Paused(live) || management.Paused(stored) || nowLeaves || nowDryRun
}

// missingStep is the step for an object of a watched kind that is stored or noted, and no longer listed.
func (w *world) missingStep(key api.Key, list management.List) (step, bool) {
	origin := w.stored.Origin(key)
	if origin != nil && origin.Home == bridgeHome {
		return step{key: key, action: drop, urgency: cleanup}, !w.register
	}
	served := list.Known && list.Home.ID != "" && !list.Home.Deleting
	sameHome := origin == nil || origin.Home == list.Home.ID
	return step{key: key, action: drop, urgency: removal, home: list.Home}, served && sameHome
}

// orphaned lists, in order, the stored objects that went with their CRD or their management cluster. They are kept.
func (w *world) orphaned() (keys []api.Key) {
	for key, entry := range w.stored.Entries {
		list := w.lists[key.Kind]
		missing := list.Known && list.Objects[key] == nil
		if missing && isFromCluster(entry) && entry.Origin.Home != list.Home.ID {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return keys
}

// isFromCluster reports whether the bridge imported an entry, and did not make it up itself.
func isFromCluster(entry *catalog.Entry) bool {
	return entry.Origin != nil && entry.Origin.Home != bridgeHome
}

// referenced has the objects that something refers to. The value is true for those that units wait for.
func (w *world) referenced() map[api.Key]bool {
	used := map[api.Key]bool{}
	for key, entry := range w.stored.Entries {
		if cluster, ok := entry.Object.(*api.Cluster); ok && entry.Origin != nil && !cluster.Spec.PullMode {
			used[kubeconfigSecret(key, cluster.Spec.KubeconfigName)] = false
		}
		if key.Kind == api.KindEventSource && entry.Origin != nil {
			used[api.ListenerSecret()] = false
		}
		if check, ok := entry.Object.(*api.ClusterHealthCheck); ok && entry.Origin != nil {
			for _, notification := range check.Spec.Notifications {
				if secret, has := notification.Secret(); has {
					used[secret] = false
				}
			}
		}
	}
	for key, cluster := range w.clusters() {
		if !isPull(cluster) {
			used[kubeconfigSecret(key, cluster.Text("spec", "kubeconfigName"))] = false
		}
	}
	// Such a note lasts as long as Sveltos's copy does.
	for key, note := range w.stored.Notes {
		if note.Withdrawn && key.Kind.ImportedOnDemand() {
			used[key] = false
		}
	}
	for _, key := range w.stored.Needs {
		used[key] = true
	}
	return used
}

// refs lists the objects that have to be in found.
func (w *world) refs() (refs []management.Ref) {
	for key := range w.referenced() {
		refs = append(refs, management.RefTo(key))
	}
	for _, cluster := range w.clusters() {
		for _, field := range []string{infrastructureRef, controlPlaneRef} {
			if ref, has := partOf(cluster, field); has {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// referencedStep is the step for an object that something refers to.
func (w *world) referencedStep(key api.Key, needed bool) (step, bool) {
	found, origin := w.found[management.RefTo(key)], w.stored.Origin(key)
	note, noted := w.stored.Notes[key]
	isAwaited := needed && (!noted || note.Refused) && w.stored.Entries[key] == nil
	switch {
	case !found.Known, found.Object != nil && w.staysOut(key, found.Object):
		return step{}, false
	case found.Object == nil && note.Withdrawn:
		return step{key: key, action: drop, urgency: cleanup}, true
	case found.Object != nil:
		s := putStep(key, found.Object, found.Home.ID)
		if isAwaited {
			s.urgency = awaited
		}
		return s, true
	case origin == nil:
		return step{key: key, action: absent, urgency: awaited}, isAwaited
	}
	s := step{key: key, action: drop, urgency: removal, home: found.Home}
	if needed {
		s.action = absent
	}
	return s, origin.Home == found.Home.ID && !found.Home.Deleting
}

// sendable leaves only the awaited steps while part of the management cluster cannot be read. An edit may be half of a
// commit: if a new selector were sent without the new labels of its clusters, it would remove add-ons that are wanted.
func (w *world) sendable(steps []step) []step {
	if w.incomplete() {
		return withUrgency(steps, awaited)
	}
	return steps
}

func (w *world) incomplete() bool {
	// An unread profile may take over the add-ons of a deleted one, and an unread summary may be paused.
	for _, lists := range []management.Lists{w.lists, w.reports} {
		for kind, list := range lists {
			if !list.Known && (kind.IsProfile() || kind == api.KindClusterSummary) {
				return true
			}
		}
	}
	if w.lacksClassifier() {
		return true
	}
	for key, entry := range w.stored.Entries {
		if list, listed := w.lists[key.Kind]; listed && !list.Known && isFromCluster(entry) {
			return true
		}
	}
	// One object that may not be read is no outage, and must not stop all the others for good.
	return slices.ContainsFunc(w.stored.Needs, func(key api.Key) bool {
		found := w.found[management.RefTo(key)]
		return w.stored.Origin(key) != nil && !found.Known && !apierrors.IsForbidden(found.Err)
	})
}

// newPauses lists the paused summaries that the store does not know of. They go with every change, or the work
// that they hold back would begin first.
func (w *world) newPauses(steps []step) (paused []api.Key) {
	arriving := map[api.Key]bool{}
	for _, s := range steps {
		arriving[s.key] = s.action == put
	}
	ours := func(key api.Key) bool { return arriving[key] || w.stored.Origin(key) != nil }
	for key, summary := range w.reports[api.KindClusterSummary].Objects {
		profile := management.ProfileOf(summary)
		isNew := management.Annotated(summary, api.AnnotationPaused) && !w.stored.Paused(key)
		if !isNew || !ours(profile) || !ours(management.ClusterOf(summary)) {
			continue
		}
		// Sveltos copies a profile's own pause onto its summaries.
		if owner := w.lists.Get(profile); owner != nil && !management.Annotated(owner, api.AnnotationPaused) && !w.stored.Paused(profile) {
			paused = append(paused, key)
		}
	}
	slices.SortFunc(paused, api.Key.Compare)
	return paused
}
