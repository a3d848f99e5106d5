package guard

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The clusters answer an edited observer one by one. So the rule for small fleets holds the first removal already, and
// lets it go if some cluster then turns out to be spared.

// answers is what a round's changes have made of edited observers.
type answers struct {
	// judged has the classifiers whose edit has reached each cluster.
	judged map[api.Key][]api.Key
	// triggers has the trigger of each profile whose matches an edit has reached.
	triggers map[api.Key]api.Key
}

// suspect is an edit that may take add-ons off all their clusters: that of a classifier for one profile, or that of a
// trigger or its EventSource for all the trigger's profiles.
type suspect struct{ edited, profile api.Key }

// doubt has the removals that await approval only since no cluster is known to be spared. Once it is forgotten, after a
// while or at a restart, they wait like any other.
type doubt struct {
	suspects map[suspect]bool
	// since has the AwaitsApprovalSince of each job.
	since map[api.Scope]api.ChangeNumber
	until time.Time
}

// NoteChange takes in the entries that a change puts and the keys that it deletes. Before gives a key's entry without the change.
func (g *Guard) NoteChange(before func(api.Key) *catalog.Entry, put []*catalog.Entry, deleted []api.Key) {
	edited := map[api.Key]bool{}
	for _, entry := range put {
		key := api.KeyOf(entry.Object)
		if key.Kind.IsClassifier() || key.Kind == api.KindEventSource || key.Kind == api.KindEventTrigger {
			if old := before(key); old != nil && old.Object.GetGeneration() != entry.Object.GetGeneration() {
				// Answers to this edit, which may mend the last, say nothing of what waits already.
				edited[key], g.doubt = true, doubt{}
			}
		}
	}
	for _, entry := range put {
		key := api.KeyOf(entry.Object)
		if key.Kind.IsCluster() {
			g.noteVerdicts(before(key), entry, edited)
		}
		g.noteRecord(before(key), edited)
	}
	for _, key := range deleted {
		g.noteRecord(before(key), edited)
	}
}

func (g *Guard) noteVerdicts(old, next *catalog.Entry, edited map[api.Key]bool) {
	if old == nil {
		return
	}
	cluster := api.KeyOf(next.Object)
	for classifier, verdict := range next.Classified.Verdicts {
		if edited[classifier] || verdict.Basis != old.Classified.Verdicts[classifier].Basis {
			g.round.answers.judged[cluster] = append(g.round.answers.judged[cluster], classifier)
		}
	}
}

func (g *Guard) noteRecord(before *catalog.Entry, edited map[api.Key]bool) {
	if before == nil {
		return
	}
	old, isRecord := before.Object.(*api.EventRecord)
	if !isRecord || len(old.Spec.Resources) == 0 || old.Spec.Unconfirmed {
		return
	}
	if trigger := (api.Key{Kind: api.KindEventTrigger, Name: old.Spec.Trigger}); edited[trigger] || !g.isAsked(old) {
		for _, generated := range old.Status.Generated {
			g.round.answers.triggers[generated] = trigger
		}
	}
}

// isAsked reports whether a record's matches answer a query that its cluster is still asked.
func (g *Guard) isAsked(record *api.EventRecord) bool {
	plan := g.fleet.Plans[record.Spec.Cluster]
	return plan != nil && slices.Contains(slices.Collect(maps.Values(plan.Queries)), record.Spec.Query)
}

// reopen has a round with more answers decide again on the removals in doubt. It returns their clusters.
func (g *Guard) reopen(now time.Time) (clusters []api.Key) {
	if !now.Before(g.doubt.until) || g.exceeds(len(g.awaiting)) {
		g.doubt = doubt{}
	}
	if g.round.Change != 0 || len(g.round.answers.judged)+len(g.round.answers.triggers) == 0 {
		return nil
	}
	g.round.reopened, g.doubt = g.doubt, doubt{}
	for at := range g.round.reopened.since {
		clusters = append(clusters, at.Cluster)
	}
	return clusters
}

// suspects returns the edits behind the round's removals that no cluster is known to be spared by.
func (g *Guard) suspects(drafts []*wire.Plan) map[suspect]bool {
	suspects := map[suspect]bool{}
	for _, plan := range drafts {
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			if g.limit < 0 || !isUndecided(*job) || !job.IsLeaving() {
				continue
			}
			if trigger, reached := g.round.answers.triggers[job.Profile]; reached {
				suspects[suspect{edited: trigger}] = true
			} else if g.stored.Get(job.Profile) != nil {
				for _, classifier := range g.round.answers.judged[plan.Cluster] {
					suspects[suspect{edited: classifier, profile: job.Profile}] = true
				}
			}
		}
	}
	earlier := g.round.reopened.suspects
	maps.Copy(suspects, earlier)
	maps.DeleteFunc(suspects, func(s suspect, _ bool) bool {
		entry := g.stored.Get(s.edited)
		if entry == nil {
			return !earlier[s]
		}
		clusters, spared := g.reachOf(s, entry)
		return spared || clusters < smallFleet && !earlier[s]
	})
	return suspects
}

// reachOf counts the clusters that lose add-ons to an edit or have yet to answer it, unless one is known to be spared.
func (g *Guard) reachOf(s suspect, edited *catalog.Entry) (clusters int, spared bool) {
	if s.edited.Kind == api.KindEventTrigger {
		return g.reachOfTrigger(s.edited)
	}
	classifier := catalog.NewClassifier(edited.Object)
	for cluster, job := range g.jobsOf(s.profile) {
		switch {
		case job.IsLeaving() && job.AwaitsApprovalSince == 0:
		case !job.IsLeaving() && classifier.HasJudged(g.stored.Get(cluster)):
			return 0, true
		default:
			clusters++
		}
	}
	return clusters, false
}

func (g *Guard) reachOfTrigger(trigger api.Key) (clusters int, spared bool) {
	// The profiles that leave are deleted, so nothing ties them to the trigger any more.
	reached := maps.Clone(g.awaiting)
	for _, key := range g.stored.Linked(trigger) {
		record := catalog.Lookup[*api.EventRecord](g.stored, key)
		if record == nil || len(record.Spec.Resources) == 0 {
			continue
		}
		for _, generated := range record.Status.Generated {
			for cluster, job := range g.jobsOf(generated) {
				if !job.IsLeaving() && !g.awaiting[cluster] && g.isAsked(record) {
					return 0, true
				}
				reached[cluster] = true
			}
		}
	}
	return len(reached), false
}

// jobsOf has a profile's jobs by cluster, but for dry runs.
func (g *Guard) jobsOf(profile api.Key) map[api.Key]*wire.Job {
	jobs := map[api.Key]*wire.Job{}
	if spread := g.fleet.Spreads[profile]; spread != nil {
		for cluster := range spread.Clusters() {
			if job := g.fleet.Job(profile, cluster); job != nil && (!job.DryRun || job.AwaitsSlot()) {
				jobs[cluster] = job
			}
		}
	}
	return jobs
}
