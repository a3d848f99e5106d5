package promoter

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
	"github.com/tenderfleet/tender/services/planner/internal/milestones"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// putRun stores a run, with the milestones that it has reached since the stored one.
func putRun(draft *change.Draft, promotion string, run promotions.Run, now time.Time) {
	run.Milestones = milestones.After(runOf(draft.Stored(), promotion), run, now)
	object := api.New(api.KindPromotionRun).(*api.PromotionRun)
	object.Name, object.Spec = promotion, run
	draft.Put(&catalog.Entry{Object: object})
}

// write stores a run with the profiles that it calls for, and deletes the profiles and revisions that it does not.
func (w *watch) write(draft *change.Draft, run promotions.Run, now time.Time) {
	if run.Revision == 0 {
		putRun(draft, w.name, run, now)
		return
	}
	run.Reads = slices.SortedFunc(maps.Keys(draft.Current(api.RevisionKey(w.name, run.Revision)).Pins.Objects), api.Key.Compare)
	putRun(draft, w.name, run, now)
	wanted := map[api.Key]bool{}
	for _, s := range run.Stages {
		wanted[api.StageProfile(w.name, s.Name)] = true // If the run has not reached the stage, it is one that was found.
	}
	w.obstacles = nil
	for _, profile := range promotions.Profiles(w.stored.Get(w.key()), run, draft.Current) {
		key := api.KeyOf(profile.Object)
		wanted[key] = true
		if w.inTheWay(key) == "" {
			draft.Put(profile)
		} else {
			w.obstacles = append(w.obstacles, key)
		}
	}
	for _, key := range w.storedProfiles(w.run(), run) {
		if !wanted[key] {
			draft.Remove(key)
		}
	}
	w.removeRevisions(draft, promotions.Kept(run))
}

// storedProfiles lists the promotion's profiles for the stages of some runs, some of them more than once.
func (w *watch) storedProfiles(runs ...promotions.Run) (keys []api.Key) {
	for _, run := range runs {
		for _, s := range slices.Concat(run.Stages, run.Retired) {
			for _, key := range [...]api.Key{api.StageProfile(w.name, s.Name), api.VerificationProfile(w.name, s.Name)} {
				if w.stored.Get(key) != nil && w.inTheWay(key) == "" {
					keys = append(keys, key)
				}
			}
		}
	}
	return keys
}

func (w *watch) removeRevisions(draft *change.Draft, kept []api.RevisionNumber) {
	for _, number := range promotions.Kept(w.run()) {
		if !slices.Contains(kept, number) {
			draft.Remove(api.RevisionKey(w.name, number))
		}
	}
}

// remove deletes all that a deleted promotion has left, but for the profiles that it asked to preserve.
func (w *watch) remove(draft *change.Draft) {
	w.survey.Close()
	run := w.run()
	for _, key := range w.storedProfiles(run) {
		switch entry := w.stored.Get(key); {
		case entry.Staged == nil:
		case run.Preserves && !entry.Staged.Verifies:
			draft.Put(w.released(entry))
		default:
			draft.Remove(key)
		}
	}
	w.removeRevisions(draft, nil)
	draft.Remove(runKey(w.name))
}

// released makes an ordinary profile of a stage's. As after a rollback, it keeps its content until that is next edited.
func (w *watch) released(entry *catalog.Entry) *catalog.Entry {
	pins := w.stored.Get(api.RevisionKey(w.name, entry.Staged.Revision)).Pins
	kept := &wire.Rollback{Objects: map[api.Key]wire.KeptObject{}, Sources: map[api.Digest]wire.KeptSource{}}
	for key, pinned := range pins.Objects {
		if now := resolve.ResourceVersion(w.stored, key); now != pinned.Version {
			kept.Objects[key] = wire.KeptObject{Object: pinned.Object, Over: now}
		}
	}
	for _, pinned := range pins.Sources {
		source := wire.KeptSource{Source: pinned.Source}
		if last := w.promoter.pins(pinned.ID); last != nil {
			source.Over = last.Blob
		}
		if pinned.Blob != "" && pinned.Blob != source.Over {
			kept.Sources[pinned.ID] = source
		}
	}
	profile := *entry.Object.(*api.Profile)
	profile.Annotations = map[string]string{api.AnnotationStage: entry.Staged.Stage}
	return &catalog.Entry{Object: &profile, Memory: wire.Memory{Rollback: kept}}
}
