package plan

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// WithStandIns returns the snapshot as it would be if the stored objects had always had stand-ins for Secrets. A reviewer's
// change is planned against that, so a step appears for what the change does, and never for what a Secret holds.
func (s Snapshot) WithStandIns(stored *catalog.Catalog, resolver *resolve.Resolver) Snapshot {
	specs := map[api.Key]*api.ProfileSpec{}
	for key, entry := range stored.All(api.KindClusterProfile, api.KindProfile) {
		specs[key] = catalog.NewProfile(entry).Spec
	}
	var lists wire.JobPool
	s.plans = maps.Clone(s.plans)
	for key, last := range s.plans {
		cluster := catalog.Lookup[*api.Cluster](stored, key)
		if cluster == nil {
			continue
		}
		plan, usage := *last, resolver.Use(key)
		plan.Jobs = slices.Clone(last.Jobs)
		for i := range plan.Jobs {
			job := &plan.Jobs[i]
			if job.IsLeaving() || job.Pinned || specs[job.Profile] == nil {
				continue // It has an older revision, which nothing stored would make again.
			}
			resolved := usage.Resolve(job.Profile, specs[job.Profile], cluster)
			var view api.Digest
			if resolved.Templated {
				view = resolver.View(cluster)
			}
			if job.AwaitsSlot() {
				job.Next, job.NextView = resolved.Revision, view
			} else {
				job.Revision, job.View = resolved.Revision, view
			}
		}
		if !wire.SameJobs(plan.Jobs, last.Jobs) {
			plan.Jobs = lists.Share(plan.Jobs, slices.Clone)
			s.plans[key] = &plan
		}
	}
	return s
}

// Review readies the plans of a reviewer's preview for the workers.
type Review struct {
	// Real is the fleet, and Baseline the result of its WithStandIns.
	Real, Baseline Snapshot
	// Content has all revisions that were made with stand-ins, and gains more. Load reads those and the real ones.
	Content map[api.Digest][]byte
	Load    func(api.Digest) *wire.Revision

	recognised map[recognition]api.Digest
}

// Incomparable is Load for planning. A real revision whose templates may have seen a Secret equals no other in any unit,
// or a reviewer could write a guess at what they made, and see whether that is a change.
func (r *Review) Incomparable(digest api.Digest, resolver *resolve.Resolver) *wire.Revision {
	revision := r.Load(digest)
	if revision == nil || r.Content[digest] != nil || resolver.Untaken(digest) != nil || len(revision.Resources) == 0 {
		return revision
	}
	salted := *revision
	salted.Units = slices.Clone(revision.Units)
	for i := range salted.Units {
		salted.Units[i].Digest += "-real"
	}
	return &salted
}

// Prepare gives each step its baseline, and lets the worker recognise the units that stay as they are: it knows those by
// their real digests, and must know what they want before it can tell a deletion.
func (r *Review) Prepare(cluster *ClusterPreview) {
	key := cluster.Plan.Cluster
	deployed, baseline := jobsBefore(cluster.Plan, r.Real.plans[key]), jobsBefore(cluster.Plan, r.Baseline.plans[key])
	cluster.Review = &wire.Review{Baselines: make([]wire.Baseline, len(cluster.Steps))}
	hasStep := map[api.Key]bool{}
	for i := range cluster.Steps {
		step := &cluster.Steps[i]
		hasStep[step.Profile] = true
		if step.Move != contract.Gain && step.Move != contract.Update {
			continue
		}
		cluster.Review.Baselines[i] = r.baselineOf(step, baseline)
		if r.Content[jobOf(cluster.Plan.Jobs, step.Profile).Revision] == nil {
			step.Unchecked = append(step.Unchecked, "it stays at an earlier revision, which was made with the real Secrets")
		}
	}
	for i := range cluster.Plan.Jobs {
		job := &cluster.Plan.Jobs[i]
		was, base := jobOf(deployed, job.Profile), jobOf(baseline, job.Profile)
		sameView := job.View == state.TargetView(base)
		switch {
		case job.Revision == state.Target(base) && sameView && (job.IsLeaving() || !hasStep[job.Profile]):
			job.Revision, job.View = state.Target(was), state.TargetView(was)
		case r.Content[job.Revision] != nil && state.Target(base) != state.Target(was):
			job.Revision = r.recognise(recognition{job.Revision, state.Target(base), state.Target(was)})
		}
	}
}

func jobOf(jobs []wire.Job, profile api.Key) *wire.Job {
	if at := slices.IndexFunc(jobs, func(job wire.Job) bool { return job.Profile == profile }); at >= 0 {
		return &jobs[at]
	}
	return state.NoJob
}

// baselineOf prefers the step's own profile to another with the same unit, as after a renaming.
func (r *Review) baselineOf(step *contract.Step, jobs []wire.Job) wire.Baseline {
	has := func(job wire.Job) bool {
		revision := state.Target(&job)
		return !job.DryRun && r.Content[revision] != nil && unitOf(r.Load(revision), step.Unit) != nil
	}
	job := jobOf(jobs, step.Profile)
	if !has(*job) {
		at := slices.IndexFunc(jobs, has)
		if at < 0 {
			return wire.Baseline{}
		}
		job = &jobs[at]
	}
	return wire.Baseline{Revision: state.Target(job), View: state.TargetView(job)}
}

func unitOf(revision *wire.Revision, id api.UnitID) *wire.Unit {
	if revision == nil {
		return nil
	}
	if at := slices.IndexFunc(revision.Units, func(unit wire.Unit) bool { return unit.ID == id }); at >= 0 {
		return &revision.Units[at]
	}
	return nil
}

// recognition names three revisions of one job.
type recognition struct{ changed, baseline, deployed api.Digest }

// recognise returns the changed revision with the real digest on each unit that is as in the baseline.
func (r *Review) recognise(of recognition) api.Digest {
	if known, found := r.recognised[of]; found {
		return known
	}
	revision, baseline, deployed := *r.Load(of.changed), r.Load(of.baseline), r.Load(of.deployed)
	revision.Units = slices.Clone(revision.Units)
	for i := range revision.Units {
		unit := &revision.Units[i]
		base, was := unitOf(baseline, unit.ID), unitOf(deployed, unit.ID)
		if base != nil && was != nil && base.Digest == unit.Digest {
			unit.Digest = was.Digest
		}
	}
	data := wire.Canonical(revision)
	if r.recognised == nil {
		r.recognised = map[recognition]api.Digest{}
	}
	digest := wire.Sum(data)
	r.Content[digest], r.recognised[of] = data, digest
	return digest
}

// State returns a copy of where the clusters stand.
func (s Snapshot) State() *state.Fleet {
	fleet := state.New()
	fleet.Served = s.served
	for cluster, plan := range s.plans {
		if !plan.Gone {
			fleet.Put(cluster, plan)
		}
	}
	for _, report := range s.reports {
		fleet.Record(report)
	}
	return fleet
}
