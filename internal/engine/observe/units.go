package observe

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// recordLag is how long after a deployment the watch may take to show the release's record.
	recordLag = time.Second

	unwatchedPrefix = "drift cannot be watched: "
)

// Units watches what the units of one cluster have deployed, and turns what it sees into health and into suspects for
// repair. Only TakeNews is safe for concurrent use; for the rest, the caller holds the lock of the cluster's state.
type Units struct {
	log     *slog.Logger
	wake    func()
	hasNews atomic.Bool
	places  places

	suspicions map[ledger.Key]*suspicion
	dampers    map[ledger.Key]readiness.Damper
	// watching says that the last update left some object watched.
	watching bool
}

// NewUnits watches nothing yet. It calls wake, which must not block, whenever a watch has news.
func NewUnits(clients tenant.Clients, log *slog.Logger, wake func()) *Units {
	w := &Units{log: log, wake: wake}
	w.places = places{clients: clients, log: log, notify: w.noteNews, own: New(clients.ClientFor(tenant.Actor{}), log)}
	return w
}

// MonitorFor returns the platform's one monitor on the cluster itself, or a new one with a tenant's rights.
func (w *Units) MonitorFor(t api.Tenant) *Monitor {
	return w.places.monitorAt(place{Actor: tenant.Actor{Tenant: t}})
}

// RightsChanged starts a tenant's watches again. A cluster judges a watch only when it begins.
func (w *Units) RightsChanged(t api.Tenant) {
	w.places.drop(func(at place) bool { return at.Actor == tenant.Actor{Tenant: t} })
	w.noteNews()
}

func actorOf(u schedule.Unit) tenant.Actor { return tenant.ActorOf(u.Tenant(), u.ID) }

func (w *Units) noteNews() {
	w.hasNews.Store(true)
	w.wake()
}

// TakeNews reports whether a watch has had news since the last call.
func (w *Units) TakeNews() bool { return w.hasNews.Swap(false) }

// UseManagement has the Local units watched through the management cluster's monitor, or with nil not at all.
func (w *Units) UseManagement(monitor *Monitor) {
	w.places.management = monitor
	if monitor == nil {
		w.places.drop(func(at place) bool { return at.Local })
	}
}

// Close returns once the cluster's own watches have ended.
func (w *Units) Close() { w.places.close() }

// Update watches what the schedule asks for, and records the health that has changed. It returns the units that are done
// and need upkeep now.
func (w *Units) Update(c *schedule.Cluster, alarm *schedule.Alarm) (upkeep map[ledger.Key]bool) {
	if c.LooksAtAll() {
		w.forgetUnlisted(c)
	}
	w.updateWatches(c)
	w.updateHealth(c, alarm)
	for key, s := range w.suspicions {
		u, listed := c.Unit(key)
		if listed && u.Done && isWatched(u) && c.Running(key) == nil && s.needsUpkeep(u, alarm) {
			if upkeep == nil {
				upkeep = map[ledger.Key]bool{}
			}
			upkeep[key] = true
		}
		if s.isEmpty() {
			delete(w.suspicions, key)
		}
	}
	return upkeep
}

func (w *Units) forgetUnlisted(c *schedule.Cluster) {
	unlisted := func(key ledger.Key) bool {
		_, listed := c.Unit(key)
		return !listed && c.Running(key) == nil
	}
	maps.DeleteFunc(w.suspicions, func(key ledger.Key, _ *suspicion) bool { return unlisted(key) })
	maps.DeleteFunc(w.dampers, func(key ledger.Key, _ readiness.Damper) bool { return unlisted(key) })
}

func (w *Units) suspicionOf(key ledger.Key) *suspicion {
	if w.suspicions == nil {
		w.suspicions = map[ledger.Key]*suspicion{}
	}
	if w.suspicions[key] == nil {
		w.suspicions[key] = &suspicion{}
	}
	return w.suspicions[key]
}

// TakeSuspects returns what an attempt that starts now is to look at.
func (w *Units) TakeSuspects(key ledger.Key, now time.Time) Suspects {
	if s := w.suspicions[key]; s != nil {
		return s.take(now)
	}
	return Suspects{}
}

// Finished takes in which objects an attempt has repaired, and the suspects that it has failed to look at.
func (w *Units) Finished(key ledger.Key, repaired []api.ObjectID, unchecked Suspects, now time.Time) {
	if w.suspicions[key] == nil && len(repaired) == 0 && unchecked.IsEmpty() {
		return
	}
	s := w.suspicionOf(key)
	s.noteRepairs(repaired, now)
	for _, id := range unchecked.Objects {
		s.suspect(id, Observation{})
	}
	s.remounted = s.remounted || unchecked.Remounted
}

// mayWatch stays true while it is only a new kubeconfig that awaits its probe.
func mayWatch(c *schedule.Cluster) bool { return c.TakesWork() && c.Connection.WasSeen() }

// isWatched is false of a unit that has deployed nothing, leaves, or is in DryRun.
func isWatched(u schedule.Unit) bool {
	return u.Outcome != nil && !u.Inputs.Leaving && !u.Inputs.DryRun
}

// hasRelease is true of a release that others have uninstalled too.
func hasRelease(u schedule.Unit) bool { return u.Outcome.Release != nil || u.Outcome.Changed != "" }

func needsWatches(u schedule.Unit) bool {
	if !isWatched(u) {
		return false
	}
	hasReadiness := slices.ContainsFunc(u.Outcome.Objects, func(object wire.OwnedObject) bool { return readiness.Applies(object.ObjectID) })
	return hasReadiness || hasRelease(u) || u.Pair.Revision.RepairDrift || u.Pair.Revision.Reloader
}

func anyNeedsWatches(c *schedule.Cluster) bool {
	for u := range c.ChangedUnits() {
		if needsWatches(u) {
			return true
		}
	}
	return false
}

// updateWatches has the monitors watch what the jobs ask, and passes their news on to the units.
func (w *Units) updateWatches(c *schedule.Cluster) {
	if !w.watching && !c.LooksAtAll() && !anyNeedsWatches(c) {
		return
	}
	wanted, changes, allowed := interests{}, w.places.take(), mayWatch(c)
	for u := range c.AllUnits() {
		revision := u.Pair.Revision
		watched, isLocal := allowed && isWatched(u), u.ID.DeploymentType() == api.DeploymentLocal
		if watched {
			wanted.addReadiness(u)
		}
		mayRepair := u.Pair.Job.Paused == "" && !u.Pair.LacksRoles
		if watched && !isLocal && mayRepair && (revision.RepairDrift || revision.Reloader) {
			w.watchDrift(c, u, wanted, changes)
		} else if s := w.suspicions[u.Key()]; s != nil {
			s.forgetObjects()
		}
		if watched && u.Done && hasRelease(u) && !revision.RepairDrift {
			w.watchRelease(c, u, wanted)
		}
	}
	w.watching = len(wanted) > 0
	w.places.watch(wanted)
}

// watchDrift adds the objects that the unit repairs or reloads for, and suspects those that have changed.
func (w *Units) watchDrift(c *schedule.Cluster, u schedule.Unit, wanted interests, changes changes) {
	key, actor, revision, refusal := u.Key(), actorOf(u), u.Pair.Revision, ""
	idle := c.Running(key) == nil
	for _, object := range u.Outcome.Objects {
		id := object.ObjectID
		if id.IsRelease() {
			if revision.RepairDrift && (releaseHasChanged(id, u, wanted, changes) || idle && u.Outcome.Changed != "") {
				w.suspicionOf(key).suspect(id, Observation{})
			}
			continue
		}
		unwritten := !u.Done && object.Fields == ""
		if object.Stale || unwritten {
			continue
		}
		if revision.RepairDrift {
			// The label selector stays only if a watch for readiness has set it. Such a watch notices an object that loses its label.
			wanted.add(actor, id, Interest{APIVersion: object.Version, Drift: true, Label: wanted[placeOf(actor, id)][id].Label})
			if seen, changed := changes.of(actor, id); changed {
				w.suspicionOf(key).suspect(id, seen)
			}
			refusal = max(refusal, w.places.observerOf(actor, id).Refusal(id))
		}
		if revision.Reloader {
			w.watchMounts(u, object.Mounts, wanted, changes)
		}
	}
	if refusal != "" {
		refusal = record.Shorten(unwatchedPrefix + refusal)
	}
	shown := u.Outcome.Message
	if u.Done && idle && shown != refusal && (shown == "" || strings.HasPrefix(shown, unwatchedPrefix)) {
		c.Enter(key, record.Unwatched(refusal))
	}
}

// releaseHasChanged watches the record of the deployed revision. The helm command writes as Tender's own field manager,
// so nothing else tells of it.
func releaseHasChanged(release api.ObjectID, u schedule.Unit, wanted interests, changes changes) bool {
	if u.Outcome.Release == nil {
		return false
	}
	stored := helm.RecordOf(release, u.Outcome.Release.Revision)
	wanted.add(actorOf(u), stored, Interest{APIVersion: "v1", AnyChange: true, Label: helm.RecordLabel})
	_, changed := changes.of(actorOf(u), stored)
	return changed
}

func (w *Units) watchMounts(u schedule.Unit, mounts []api.ObjectID, wanted interests, changes changes) {
	for _, mount := range mounts {
		wanted.add(actorOf(u), mount, Interest{APIVersion: "v1", AnyChange: true})
		if _, changed := changes.of(actorOf(u), mount); changed {
			w.suspicionOf(u.Key()).remounted = true
		}
	}
}

// watchRelease serves a unit that repairs no drift. It tracks the status label of the release's record, and suspects the
// release once that revision is no longer the deployed one.
func (w *Units) watchRelease(c *schedule.Cluster, u schedule.Unit, wanted interests) {
	at := slices.IndexFunc(u.Outcome.Objects, wire.OwnedObject.IsRelease)
	if at < 0 {
		return
	}
	release := u.Outcome.Objects[at].ObjectID
	seen := recordStatus{revision: cmp.Or(u.Outcome.Release, &wire.ReleaseState{}).Revision}
	// An upgrade that fails leaves the record before it as it was, so the next is watched too.
	own, next := helm.RecordOf(release, seen.revision), helm.RecordOf(release, seen.revision+1)
	interest := Interest{APIVersion: "v1", Label: helm.RecordLabel, Track: helm.StatusLabel}
	wanted.add(actorOf(u), own, interest)
	wanted.add(actorOf(u), next, interest)

	var listed bool
	observer := w.places.observerOf(actorOf(u), own)
	seen.status, listed = observer.Tracked(own)
	seen.nextStatus, _ = observer.Tracked(next)
	switch {
	case !listed || c.Running(u.Key()) != nil:
	case seen.status != helm.StatusDeployed || seen.nextStatus != "":
		w.suspicionOf(u.Key()).suspectRelease(release, seen, u.Outcome.Time)
	case w.suspicions[u.Key()] != nil:
		w.suspicions[u.Key()].clearRelease(release)
	}
}
