package promoter

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/promotions"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// watch follows one promotion.
type watch struct {
	promoter *Promoter
	stored   *catalog.Catalog
	name     string

	// members is nil until the promotion has been read.
	members *members
	survey  *resolve.Survey
	// sameSpec says that the latest revision has the promotion's profileSpec.
	sameSpec bool
	// These collect what the next revise is to do. Unwritten says that the profiles may not be what the run calls for.
	edited, unwritten bool
	relabelled        []api.Key
	// obstacles are others' profiles that have the names of the run's.
	obstacles []api.Key
	// author and change are those of the last user's change that no revision has yet.
	author string
	change api.ChangeNumber

	// tally is nil while the run waits for no cluster, or is to be counted afresh.
	tally *tally
	// unjudged says that the run or its facts have changed. Due is when it is to be judged anyway, or zero.
	unjudged bool
	due      time.Time
	// watchedSince is as in promotions.Facts.
	watchedSince time.Time
}

func newWatch(p *Promoter, name string) *watch {
	w := &watch{promoter: p, stored: p.stored, name: name, edited: true}
	w.survey = p.resolver.Survey(w.key())
	return w
}

func (w *watch) key() api.Key { return api.Key{Kind: api.KindClusterPromotion, Name: w.name} }

func runKey(promotion string) api.Key { return api.Key{Kind: api.KindPromotionRun, Name: promotion} }

// promotion is nil once it is deleted.
func (w *watch) promotion() *api.ClusterPromotion {
	return catalog.Lookup[*api.ClusterPromotion](w.stored, w.key())
}

func (w *watch) owner() api.Tenant { return tenancy.Owner(w.stored, w.key()) }

func (w *watch) inTheWay(profile api.Key) string {
	return change.InTheWay(w.stored, w.name, w.owner(), profile)
}

// isOwn reports whether a cluster counts for the promotion: a RoleRequest gives it to the tenant, or a stage has it already.
// So the loss of a RoleRequest holds a run up, and lets no stage pass untested.
func (w *watch) isOwn(share tenancy.Share, key api.Key, cluster *catalog.Entry) bool {
	if share.Reaches(cluster.Object) {
		return true
	}
	return w.promoter.fleet != nil && slices.ContainsFunc(w.promotion().Spec.Stages, func(stage api.Stage) bool {
		job := w.promoter.fleet.Job(api.StageProfile(w.name, stage.Name), key)
		return job != nil && !job.IsLeaving()
	})
}

// run is zero until the first is stored.
func (w *watch) run() promotions.Run { return runOf(w.stored, w.name) }

func runOf(stored *catalog.Catalog, promotion string) promotions.Run {
	if run := catalog.Lookup[*api.PromotionRun](stored, runKey(promotion)); run != nil {
		return run.Spec
	}
	return promotions.Run{}
}

func (w *watch) isDue() bool {
	return w.edited || w.unwritten || len(w.relabelled) > 0 || w.survey.Stale()
}

// sortClusters files the clusters that have changed, or after an edit of the promotion all of them.
func (w *watch) sortClusters(stages []api.Stage) {
	share := tenancy.ShareOf(w.stored, w.owner())
	put := func(cluster api.Key, entry *catalog.Entry) {
		if entry != nil && !w.isOwn(share, cluster, entry) {
			entry = nil
		}
		if w.members.put(cluster, entry) {
			w.survey.Add(cluster)
		} else {
			w.survey.Drop(cluster)
		}
	}
	if w.edited {
		w.members, w.tally = newMembers(stages), nil
		for cluster, entry := range w.stored.Clusters() {
			put(cluster, entry)
		}
	}
	for _, cluster := range w.relabelled {
		put(cluster, w.stored.Get(cluster))
		w.promoter.moved[cluster] = true
	}
	w.relabelled = nil
}

func (w *watch) mayAdvance(now time.Time) bool {
	return w.unjudged || !w.due.IsZero() && !now.Before(w.due)
}

// advance judges the run, and puts it in the draft if it has changed.
func (w *watch) advance(draft *change.Draft, now time.Time) {
	run := w.run()
	w.unjudged, w.due = false, time.Time{}
	current := promotions.Current(run)
	if current < 0 {
		w.tally = nil
		return
	}
	var next promotions.Run
	next, w.due = promotions.Judge(run, &w.promotion().Spec, w.facts(&run.Stages[current], current, now), now)
	if !reflect.DeepEqual(next, run) {
		w.write(draft, next, now)
		w.unjudged = true
	}
}

func (w *watch) facts(s *api.StageRun, index int, now time.Time) promotions.Facts {
	q := questionFor(w.name, s)
	if w.tally == nil || w.tally.question != q {
		w.tally = newTally(q, s.Lapses, w.members.ofStage[index], w.promoter.fleet)
	}
	switch {
	case w.tally.counts[unwatched] > 0:
		w.watchedSince = time.Time{}
	case w.watchedSince.IsZero():
		w.watchedSince = now
	}
	facts := w.tally.facts()
	facts.WatchedSince = w.watchedSince
	facts.Attended = func() bool {
		attended := w.promoter.attends(w.tally.shards())
		if !attended {
			w.watchedSince = now
		}
		return attended
	}
	facts.Obstacle = cmp.Or(w.inTheWay(q.profile), w.inTheWay(q.verification))
	return facts
}
