package actor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/drift"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// fightAfter is how many repairs of one object in quick succession mean that something else insists on it.
	fightAfter = 20
	// fightEnds is the quiet, beyond the wait that a fight imposes, after which the count starts again.
	fightEnds = 10 * time.Second

	// recordLag is how long after a deployment the watch may take to show its record.
	recordLag = time.Second

	unwatchedPrefix = "drift cannot be watched: "
)

// watched is what the watches have told of one unit.
type watched struct {
	// sighted waits to be compared with the record, which is right only once the unit's own writes are over.
	sighted   map[api.ObjectID]drift.Observation
	remounted bool
	fights    map[api.ObjectID]fight
	// noticed is the last status seen of the release's record, and doubted the one for which the release was last read.
	// A watch that lags must not have it read again and again.
	noticed, doubted recordStatus
}

type fight struct {
	repairs   int
	notBefore time.Time
}

// interests is what is to be watched on one cluster.
type interests map[api.ObjectID]drift.Interest

func (w interests) add(id api.ObjectID, interest drift.Interest) { w[id] = interest.With(w[id]) }

// mayWatch stays true while it is only a new kubeconfig that awaits its probe.
func (a *Actor) mayWatch() bool {
	return a.facts().Obstacle() == "" && (a.verified || !a.lastSeen.IsZero())
}

// tendWatches has the monitors watch what the jobs ask, and passes their news on to the units.
func (a *Actor) tendWatches() {
	if !a.all && !a.watching && !a.anyToWatch() {
		return
	}
	own, local, open := interests{}, interests{}, a.mayWatch()
	news := a.observer.Take()
	for key, u := range a.units {
		revision, watched, isLocal := u.pair.Revision, open && u.hasHealth(), u.ID.DeploymentType() == api.DeploymentLocal
		if watched && isLocal {
			local.wantReadiness(u)
		} else if watched {
			own.wantReadiness(u)
		}
		if watched && !isLocal && u.pair.Job.Paused == "" && (revision.RepairDrift || revision.Reloader) {
			a.wantDrift(key, u, own, news)
		} else if m := a.memory[key]; m != nil {
			m.forgetSightings()
		}
		if watched && u.Done && u.hasRelease() && !revision.RepairDrift {
			a.wantRelease(key, u, own)
		}
	}
	a.watching = len(own)+len(local) > 0
	a.observer.Watch(own)
	a.watchManagement(local)
	a.assess()
}

func (a *Actor) anyToWatch() bool {
	for _, u := range a.attendedUnits() {
		if u.hasHealth() && (u.pair.Revision.RepairDrift || u.pair.Revision.Reloader || u.hasRelease() ||
			slices.ContainsFunc(u.Outcome.Objects, func(h wire.OwnedObject) bool { return readiness.Applies(h.ObjectID) })) {
			return true
		}
	}
	return false
}

// wantDrift adds the objects that the unit repairs or reloads for, and hands it the news of them.
func (a *Actor) wantDrift(key ledger.Key, u standing, wanted interests, news map[api.ObjectID]drift.Observation) {
	m, revision, trouble := a.remember(key), u.pair.Revision, ""
	for _, h := range u.Outcome.Objects {
		if h.IsRelease() && revision.RepairDrift && u.Outcome.Changed != "" && a.runs[key] == nil {
			m.sight(h.ObjectID, drift.Observation{}) // The profile has only now asked for repairs.
		}
		if h.IsRelease() && revision.RepairDrift && u.Outcome.Release != nil {
			// The helm command writes as Tender's own field manager, so only the release's record tells of it.
			record := helm.RecordOf(h.ObjectID, u.Outcome.Release.Revision)
			wanted.add(record, drift.Interest{APIVersion: "v1", AnyChange: true, Label: helm.RecordLabel})
			if _, seen := news[record]; seen {
				m.sight(h.ObjectID, drift.Observation{})
			}
		}
		if h.Stale || h.IsRelease() || !u.Done && h.Fields == "" {
			continue
		}
		if revision.RepairDrift {
			// An object with a readiness is read if its watch does not show it, so a label that it lacks comes to light.
			wanted.add(h.ObjectID, drift.Interest{APIVersion: h.Version, Drift: true, Label: wanted[h.ObjectID].Label})
			if sighting, seen := news[h.ObjectID]; seen {
				m.sight(h.ObjectID, sighting)
			}
			trouble = max(trouble, a.observer.Refusal(h.ObjectID))
		}
		for _, mount := range h.Mounts {
			_, seen := news[mount]
			if revision.Reloader {
				wanted.add(mount, drift.Interest{APIVersion: "v1", AnyChange: true})
				m.remounted = m.remounted || seen
			}
		}
	}
	a.showUnwatched(key, u, trouble)
}

// hasRelease is true of one that others have uninstalled too.
func (u standing) hasRelease() bool { return u.Outcome.Release != nil || u.Outcome.Changed != "" }

// wantRelease watches the record of the unit's revision, and has the release read once that is no longer the deployed one.
func (a *Actor) wantRelease(key ledger.Key, u standing, wanted interests) {
	at := slices.IndexFunc(u.Outcome.Objects, wire.OwnedObject.IsRelease)
	if at < 0 {
		return
	}
	release := u.Outcome.Objects[at].ObjectID
	revision := cmp.Or(u.Outcome.Release, &wire.ReleaseState{}).Revision
	// An upgrade that fails leaves the record before it as it was.
	record, next := helm.RecordOf(release, revision), helm.RecordOf(release, revision+1)
	interest := drift.Interest{APIVersion: "v1", Label: helm.RecordLabel, Track: helm.StatusLabel}
	wanted.add(record, interest)
	wanted.add(next, interest)
	status, known := a.observer.Tracked(record)
	nextStatus, _ := a.observer.Tracked(next)
	if !known || a.runs[key] != nil {
		return
	}
	m := a.remember(key)
	m.noticed = recordStatus{revision, status, nextStatus}
	if status == helm.StatusDeployed && nextStatus == "" {
		m.doubted = recordStatus{}
		delete(m.sighted, release)
		return
	}
	if m.doubted != m.noticed {
		m.sight(release, drift.Observation{})
	}
	// That is also what a watch shows which has yet to catch up with the unit's own writes.
	if status == "" || strings.HasPrefix(status, "pending") {
		m.fights = map[api.ObjectID]fight{release: {notBefore: u.Outcome.Time.Add(recordLag)}}
	}
}

// recordStatus has the status of a revision's record and of the next. That of a record which is not there is empty.
type recordStatus struct {
	revision     int
	status, next string
}

// forgetSightings keeps those of a release, which are not seen a second time.
func (w *watched) forgetSightings() {
	maps.DeleteFunc(w.sighted, func(id api.ObjectID, _ drift.Observation) bool { return !id.IsRelease() })
	w.remounted, w.fights = false, nil
}

// showUnwatched says so in the status if the cluster does not let Tender watch.
func (a *Actor) showUnwatched(key ledger.Key, u standing, trouble string) {
	if trouble != "" {
		trouble = shorten(fmt.Sprint(unwatchedPrefix, trouble))
	}
	if shown := u.Outcome.Message; u.Done && a.runs[key] == nil && shown != trouble && (shown == "" || strings.HasPrefix(shown, unwatchedPrefix)) {
		a.amend(key, func(o *wire.Outcome) { o.Message = trouble })
	}
}

func (w *watched) sight(id api.ObjectID, sighting drift.Observation) {
	if w.sighted == nil {
		w.sighted = map[api.ObjectID]drift.Observation{}
	}
	w.sighted[id] = sighting
}

// needsUpkeep drops the sightings that agree with the record of a unit that is done, and reports whether any is left.
func (w *watched) needsUpkeep(u standing, al *alarm) (due bool) {
	for id, sighting := range w.sighted {
		fields := sighting.Plain
		if u.ID.Feature == api.FeatureHelm {
			fields = sighting.Helm
		}
		at := slices.IndexFunc(u.Outcome.Objects, func(h wire.OwnedObject) bool { return h.ObjectID == id })
		if at < 0 || !u.pair.Revision.RepairDrift && !id.IsRelease() || fields != "" && fields == u.Outcome.Objects[at].Fields {
			delete(w.sighted, id)
		} else if al.due(w.fights[id].notBefore) {
			due = true
		}
	}
	return due || w.remounted
}

func (w *watched) takeSuspicions(now time.Time) (suspects []api.ObjectID, remounted bool) {
	for id := range w.sighted {
		if !w.fights[id].notBefore.After(now) {
			suspects, w.doubted = append(suspects, id), w.noticed
			delete(w.sighted, id)
		}
	}
	remounted, w.remounted = w.remounted, false
	return suspects, remounted
}

func (w *watched) suspectAgain(suspects []api.ObjectID, remounted bool) {
	for _, id := range suspects {
		w.sight(id, drift.Observation{})
	}
	w.remounted = w.remounted || remounted
}

// noteRepairs slows down the repairs of an object that something else keeps changing back.
func (w *watched) noteRepairs(repaired []api.ObjectID, now time.Time) {
	for id, f := range w.fights {
		if now.Sub(f.notBefore) > fightEnds {
			delete(w.fights, id)
		}
	}
	for _, id := range repaired {
		f := fight{repairs: w.fights[id].repairs + 1, notBefore: now}
		if f.repairs >= fightAfter {
			f.notBefore = now.Add(clock.Backoff(f.repairs-fightAfter+1, time.Second))
		}
		if w.fights == nil {
			w.fights = map[api.ObjectID]fight{}
		}
		w.fights[id] = f
	}
}
