// Package inbound brings Tender's store in line with the management cluster.
package inbound

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/desired"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// action is a list of a wire.Sync.
type action int

const (
	put action = iota + 1
	absent
	drop
)

// pace says how long a step waits for others.
type pace int

const (
	// answer is the first word on a needed object. Units wait for it, so it waits for nothing.
	answer pace = iota + 1
	edit
	// removal may take something off a cluster.
	removal
	// chore changes nothing that is deployed, and goes along with whatever else is sent.
	chore
)

// step is one difference between the store and the management cluster.
type step struct {
	key    api.Key
	action action
	pace   pace
	// object is what is put, or what is dropped while it still exists.
	object, infrastructure, controlPlane *management.Object
	origin                               wire.Origin
	// home is the one that must still stand for a removal to be meant.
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
	stored *desired.State
	// lists has the kinds that are carried, and summaries those that are reported.
	lists, summaries management.Lists
	found            map[management.Ref]management.Found
	scope            management.Scope
	// register asks for the management cluster as a target. Its kubeconfig is nil if it could not be read.
	register   bool
	kubeconfig []byte
}

// difference lists the steps, in order. It does no I/O, and takes nothing that is unknown for deleted.
func (w *world) difference() []step {
	steps := map[api.Key]step{}
	add := func(s step, wanted bool) {
		if origin := w.stored.Origin(s.key); wanted && (s.action != put || origin == nil || *origin != s.origin) {
			steps[s.key] = s
		}
	}
	for _, list := range w.lists {
		for key, object := range list.Objects {
			add(w.present(key, object, list.Home))
		}
	}
	used := w.used()
	for key, needed := range used {
		add(w.referred(key, needed))
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(w.stored.Entries)), maps.Keys(w.stored.Notes)) {
		_, noted := w.stored.Notes[key]
		list, listed := w.lists[key.Kind]
		switch _, inUse := used[key]; {
		case !noted && w.stored.Origin(key) == nil:
		case listed && list.Objects[key] == nil:
			add(w.missing(key, list))
		case !listed && !inUse:
			add(step{key: key, action: drop, pace: chore}, w.stored.Planned)
		}
	}
	for _, s := range w.registration() {
		delete(steps, s.key)
		add(s, true)
	}
	return slices.SortedFunc(maps.Values(steps), func(a, b step) int { return a.key.Compare(b.key) })
}

func putStep(key api.Key, object *management.Object, home string) step {
	return step{key: key, action: put, pace: edit, object: object, origin: wire.Origin{Home: home, Generation: object.GetGeneration(), Content: object.Content}}
}

// present is the step for a profile or cluster that exists.
func (w *world) present(key api.Key, object *management.Object, home management.Home) (step, bool) {
	ours := w.stored.Origin(key) != nil
	_, noted := w.stored.Notes[key]
	held := ours && key.Kind.IsProfile() && precedesDeletion(object, w.stored.Entries[key].Object.(*api.Profile))
	switch {
	case home.Closing:
		return step{}, false
	case object.Deleting() && !held, key.Kind.IsCluster() && !w.scope.Has(object):
		return step{key: key, action: drop, pace: removal, object: object, home: home}, ours || noted
	case key.Kind.IsCluster():
		return w.cluster(key, object, home)
	}
	return putStep(key, object, home.ID), true
}

// precedesDeletion reports whether the store must hear of a profile's last version before its deletion: it is or was
// paused, or it has just asked for its add-ons to be left.
func precedesDeletion(live *management.Object, stored *api.Profile) bool {
	return management.Paused(live) || management.Paused(stored) ||
		live.Text("spec", "stopMatchingBehavior") == string(api.LeavePolicies) && stored.Spec.StopMatchingBehavior != api.LeavePolicies ||
		live.Text("spec", "syncMode") == string(api.SyncDryRun) && stored.Spec.SyncMode != api.SyncDryRun
}

// missing is the step for a profile or cluster that is stored or noted, and not listed.
func (w *world) missing(key api.Key, list management.List) (step, bool) {
	origin := w.stored.Origin(key)
	if origin != nil && origin.Home == ownHome {
		return step{key: key, action: drop, pace: chore}, !w.register
	}
	meant := list.Known && list.Home.ID != "" && !list.Home.Closing && (origin == nil || origin.Home == list.Home.ID)
	return step{key: key, action: drop, pace: removal, home: list.Home}, meant
}

// stranded lists the profiles and clusters that are missing from another home than their own, in order.
func (w *world) stranded() (keys []api.Key) {
	for key, entry := range w.stored.Entries {
		if list := w.lists[key.Kind]; entry.Origin != nil && list.Known && list.Objects[key] == nil && entry.Origin.Home != list.Home.ID && entry.Origin.Home != ownHome {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, api.Key.Compare)
	return keys
}

// used has the objects that something refers to. The value is true for those that units wait for.
func (w *world) used() map[api.Key]bool {
	used := map[api.Key]bool{}
	for key, entry := range w.stored.Entries {
		if cluster, ok := entry.Object.(*api.Cluster); ok && entry.Origin != nil {
			used[kubeconfigSecret(key, cluster.Spec.KubeconfigName)] = false
		}
		if key.Kind == api.KindEventSource && entry.Origin != nil {
			used[api.ListenerSecret()] = false
		}
	}
	for key, cluster := range w.clusters() {
		used[kubeconfigSecret(key, cluster.Text("spec", "kubeconfigName"))] = false
	}
	for _, key := range w.stored.Needs {
		used[key] = true
	}
	return used
}

// refs lists the objects that have to be in found.
func (w *world) refs() (refs []management.Ref) {
	for key := range w.used() {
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

// referred is the step for an object that something refers to.
func (w *world) referred(key api.Key, needed bool) (step, bool) {
	found, origin := w.found[management.RefTo(key)], w.stored.Origin(key)
	note, noted := w.stored.Notes[key]
	awaited := needed && (!noted || note.Refused) && w.stored.Entries[key] == nil
	switch {
	case !found.Known:
		return step{}, false
	case found.Object != nil:
		s := putStep(key, found.Object, found.Home.ID)
		if awaited {
			s.pace = answer
		}
		return s, true
	case origin == nil:
		return step{key: key, action: absent, pace: answer}, awaited
	}
	s := step{key: key, action: drop, pace: removal, home: found.Home}
	if needed {
		s.action = absent
	}
	return s, origin.Home == found.Home.ID && !found.Home.Closing
}
