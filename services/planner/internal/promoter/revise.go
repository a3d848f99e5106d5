package promoter

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
)

// mostRolledBack is how many revisions are remembered as not to be tried again.
const mostRolledBack = 20

// revise puts in the draft what follows from the edits of the promotion, its clusters and its content. It returns
// the trace if that starts a run.
func (w *watch) revise(draft *change.Draft, now time.Time, trace string) (started string) {
	spec, stored := &w.promotion().Spec, w.run()
	latestKey := api.RevisionKey(w.name, stored.Revision)
	if w.edited {
		latest := catalog.Lookup[*api.PromotionRevision](w.stored, latestKey)
		w.sameSpec = latest != nil && bytes.Equal(wire.Canonical(latest.Spec.ProfileSpec), wire.Canonical(spec.ProfileSpec))
	}
	w.sortClusters(spec.Stages)
	w.survey.Refresh(&spec.ProfileSpec, latestKey, w.sameSpec)

	outdated := !w.sameSpec || w.survey.Differs()
	// A preview may not wait for fetches. Its steps say what they wait for.
	fetching := outdated && w.survey.Pending() && w.promoter.fleet != nil
	origin := promotions.Origin{Author: w.author, Change: w.change, Trace: trace}
	run := promotions.Arrange(stored, spec, origin, now)
	run = promotions.ReadApprovals(run, spec, outdated || !sameStart(run, stored), w.author)
	if outdated && !fetching {
		run = w.start(draft, run, origin, now)
		w.sameSpec = true
	}
	if !fetching {
		w.author, w.change = "", 0
	}
	run.Fetching, run.Warnings = fetching, w.members.warnings(spec.Stages)
	run.Preserves = spec.PreserveClusterProfilesOnDelete
	if run.Revision == 0 {
		run.Message = "waits for the content of its first revision"
	}
	if w.edited || w.unwritten || !reflect.DeepEqual(run, stored) {
		w.write(draft, run, now)
		w.unjudged = true
	}
	w.edited, w.unwritten = false, false
	if sameStart(run, stored) {
		return ""
	}
	return trace
}

// sameStart reports whether two states are those of one run.
func sameStart(a, b promotions.Run) bool { return reflect.DeepEqual(a.History, b.History) }

// start stores the next revision, and begins its run.
func (w *watch) start(draft *change.Draft, run promotions.Run, origin promotions.Origin, now time.Time) promotions.Run {
	spec := &w.promotion().Spec
	next := api.PromotionRevisionSpec{Promotion: w.name, Number: run.Revision + 1, ProfileSpec: spec.ProfileSpec}
	var pins *wire.Pins
	pins, next.Fingerprint = w.survey.Capture(&spec.ProfileSpec)
	latest := w.stored.Get(api.RevisionKey(w.name, run.Revision))
	if latest == nil {
		origin.Cause = "created"
		run = w.adopt(draft, run, origin, now)
		next.Number = run.Revision
		putRevision(draft, next, pins)
		return run
	}
	next.RolledBack = rolledBack(latest.Object.(*api.PromotionRevision).Spec, run.Phase)
	putRevision(draft, next, pins)
	origin.Cause = "spec changed"
	if w.sameSpec {
		origin.Cause = contentCause(latest.Pins, pins)
	}
	for _, bad := range next.RolledBack {
		if bad.Fingerprint == next.Fingerprint {
			return promotions.Skip(run, next.Number, bad.Number, origin, now)
		}
	}
	return promotions.Start(run, next.Number, origin, now)
}

// adopt begins the first run, from the profiles that Sveltos or an earlier promotion of the name may have left.
func (w *watch) adopt(draft *change.Draft, run promotions.Run, origin promotions.Origin, now time.Time) promotions.Run {
	left := func(key api.Key) *api.Profile {
		// A profile that is held to earlier content stays as it is until the run reaches its stage.
		if w.inTheWay(key) != "" || keepsContent(w.stored.Get(key)) {
			return nil
		}
		return catalog.Lookup[*api.Profile](w.stored, key)
	}
	found := make([]promotions.Found, len(run.Stages))
	for i, s := range run.Stages {
		if profile := left(api.StageProfile(w.name, s.Name)); profile != nil {
			found[i] = promotions.Found{Spec: &profile.Spec, Verifies: left(api.VerificationProfile(w.name, s.Name)) != nil}
			origin.Cause = "taken over"
		}
	}
	run, older := promotions.Adopt(run, &w.promotion().Spec, found, w.stored.Get(w.key()).FoundAt, origin, now)
	for i, spec := range older {
		putRevision(draft, api.PromotionRevisionSpec{Promotion: w.name, Number: api.RevisionNumber(i + 1), ProfileSpec: spec}, wire.NewPins())
	}
	return run
}

func keepsContent(profile *catalog.Entry) bool {
	return profile != nil && profile.Rollback != nil && len(profile.Rollback.Objects)+len(profile.Rollback.Sources) > 0
}

func putRevision(draft *change.Draft, spec api.PromotionRevisionSpec, pins *wire.Pins) {
	revision := api.New(api.KindPromotionRevision).(*api.PromotionRevision)
	revision.Name, revision.Spec = api.RevisionKey(spec.Promotion, spec.Number).Name, spec
	draft.Put(&catalog.Entry{Object: revision, Memory: wire.Memory{Pins: pins}})
}

// rolledBack is the list for the revision that follows the latest, whose run is in the given phase. A retry may have cleared the latest.
func rolledBack(latest api.PromotionRevisionSpec, phase api.RunPhase) []api.RevisionFingerprint {
	list := slices.DeleteFunc(slices.Clone(latest.RolledBack), func(bad api.RevisionFingerprint) bool { return bad.Fingerprint == latest.Fingerprint })
	if phase == api.RunRollingBack || phase == api.RunRolledBack {
		list = append(list, api.RevisionFingerprint{Number: latest.Number, Fingerprint: latest.Fingerprint})
	}
	return list[max(0, len(list)-mostRolledBack):]
}

// contentCause says in a few words how the content of two revisions with one spec differs.
func contentCause(old, next *wire.Pins) string {
	var causes []string
	for _, key := range slices.SortedFunc(maps.Keys(next.Objects), api.Key.Compare) {
		if was, pinned := old.Objects[key]; pinned && !sameObject(was, next.Objects[key]) {
			causes = append(causes, key.String()+" changed")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(next.Sources)) {
		if was, pinned := old.Sources[id]; pinned && was.Blob != next.Sources[id].Blob {
			causes = append(causes, next.Sources[id].Name+" is at "+fetchOf(next.Sources[id]))
		}
	}
	switch len(causes) {
	case 0:
		return "content changed"
	case 1:
		return causes[0]
	}
	return fmt.Sprintf("%s, and %d more", causes[0], len(causes)-1)
}
