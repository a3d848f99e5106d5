package guard

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// The clusters answer an edited observer one by one. So the rule for small fleets holds the first removal already, and
// lets it go if some cluster then turns out to be spared.

// answers is what a round's changes have made of edited observers.
type answers struct {
	// judged has the classifiers whose edit has reached each cluster.
	judged map[api.Key][]api.Key
	// generated has the edits that have reached the matches behind each generated profile.
	generated map[api.Key][]suspect
}

// suspect is an edit that may take add-ons off all their clusters.
type suspect struct {
	// owner is a profile, or a trigger with all the profiles of its matches.
	owner api.Key
	// classifier is the one that is edited. Without one, it is the trigger or its EventSource.
	classifier api.Key
}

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
				edited[key] = true
				delete(g.doubts, api.TenantOf(entry.Object))
				if key.Kind.IsClassifier() {
					clear(g.doubts)
				}
			}
		}
	}
	for _, entry := range put {
		if key := api.KeyOf(entry.Object); key.Kind.IsCluster() {
			g.noteVerdicts(before(key), entry, edited)
		}
	}
	for _, entry := range put {
		g.noteRecord(before(api.KeyOf(entry.Object)), edited)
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
	trigger := api.Key{Kind: api.KindEventTrigger, Name: old.Spec.Trigger}
	suspects := g.judgedFor(trigger, old.Spec.Cluster)
	if edited[trigger] || !g.isAsked(old) {
		suspects = append(suspects, suspect{owner: trigger})
	}
	for _, generated := range old.Status.Generated {
		if len(suspects) > 0 {
			g.round.answers.generated[generated] = suspects
		}
	}
}

// judgedFor has a suspect for each classifier whose edit has reached a cluster.
func (g *Guard) judgedFor(owner, cluster api.Key) (suspects []suspect) {
	for _, classifier := range g.round.answers.judged[cluster] {
		suspects = append(suspects, suspect{owner: owner, classifier: classifier})
	}
	return suspects
}

// isAsked reports whether a record's matches answer a query that its cluster is still asked.
func (g *Guard) isAsked(record *api.EventRecord) bool {
	plan := g.fleet.Plans[record.Spec.Cluster]
	return plan != nil && slices.Contains(slices.Collect(maps.Values(plan.Queries)), record.Spec.Query)
}

// reopen has a round with more answers decide again on the removals in doubt. It returns their clusters.
func (g *Guard) reopen(now time.Time) (clusters []api.Key) {
	maps.DeleteFunc(g.doubts, func(owner api.Tenant, d doubt) bool {
		return !now.Before(d.until) || g.exceeds(len(g.awaitingOf(owner)))
	})
	if g.round.Change != 0 || len(g.round.answers.judged)+len(g.round.answers.generated) == 0 {
		return nil
	}
	g.round.reopened, g.doubts = g.doubts, map[api.Tenant]doubt{}
	for _, reopened := range g.round.reopened {
		for at := range reopened.since {
			clusters = append(clusters, at.Cluster)
		}
	}
	return clusters
}

// suspects returns the edits behind the round's removals that no cluster is known to be spared by.
func (g *Guard) suspects(owner api.Tenant, drafts []*wire.Plan) map[suspect]bool {
	suspects := map[suspect]bool{}
	for _, plan := range drafts {
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			if g.limit < 0 || job.Tenant != owner || !isUndecided(*job) || !job.IsLeaving() {
				continue
			}
			for _, s := range append(g.judgedFor(job.Profile, plan.Cluster), g.round.answers.generated[job.Profile]...) {
				suspects[s] = true
			}
		}
	}
	earlier := g.round.reopened[owner].suspects
	maps.Copy(suspects, earlier)
	maps.DeleteFunc(suspects, func(s suspect, _ bool) bool {
		if g.stored.Get(s.owner) == nil || s.classifier != (api.Key{}) && g.stored.Get(s.classifier) == nil {
			return !earlier[s] // A deletion is no edit.
		}
		clusters, spared := g.reachOf(s)
		return spared || clusters < smallFleet && !earlier[s]
	})
	return suspects
}

// reachOf counts the clusters that lose add-ons to an edit or have yet to answer it, unless one is known to be spared.
func (g *Guard) reachOf(s suspect) (clusters int, spared bool) {
	if s.classifier == (api.Key{}) {
		return g.reachOfTrigger(s.owner, g.isAsked)
	}
	classifier := catalog.NewClassifier(g.stored.Get(s.classifier).Object)
	isJudged := func(cluster api.Key) bool {
		entry := g.stored.Get(cluster)
		return entry != nil && classifier.HasJudged(entry)
	}
	if s.owner.Kind == api.KindEventTrigger {
		return g.reachOfTrigger(s.owner, func(record *api.EventRecord) bool { return isJudged(record.Spec.Cluster) })
	}
	for cluster, job := range g.jobsOf(s.owner) {
		switch {
		case job.IsLeaving() && job.AwaitsApprovalSince == 0:
		case !job.IsLeaving() && isJudged(cluster):
			return 0, true
		default:
			clusters++
		}
	}
	return clusters, false
}

func (g *Guard) reachOfTrigger(trigger api.Key, hasAnswered func(*api.EventRecord) bool) (clusters int, spared bool) {
	// The profiles that leave are deleted, so nothing ties them to the trigger any more.
	awaiting := g.awaitingOf(tenancy.Owner(g.stored, trigger))
	reached := maps.Clone(awaiting)
	for _, key := range g.stored.Linked(trigger) {
		record := catalog.Lookup[*api.EventRecord](g.stored, key)
		if record == nil || len(record.Spec.Resources) == 0 {
			continue
		}
		for _, generated := range record.Status.Generated {
			for cluster, job := range g.jobsOf(generated) {
				if !job.IsLeaving() && !awaiting[cluster] && hasAnswered(record) {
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
