package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/match"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Snapshot is a fleet at one moment, just before a change. It shares nothing that the fleet will alter.
type Snapshot struct {
	// Tenant is set if the change is a tenant's. The preview then has only the steps of its profiles.
	Tenant api.Tenant

	plans   map[api.Key]*wire.Plan
	reports map[api.Key]*wire.Report
	served  map[api.Shard]bool
	// touched has the objects of the change, and readers the clusters whose revisions were made from them.
	touched []api.Key
	readers map[api.Key]bool
	// old has the entry that each of those objects has before the change, or nil.
	old map[api.Key]*catalog.Entry
}

// Snapshot leaves the fleet as it is.
func (f *Fleet) Snapshot(touched []api.Key) Snapshot {
	s := Snapshot{plans: maps.Clone(f.State.Plans), reports: maps.Clone(f.State.Reports), served: f.State.Served}
	return s.Before(touched, f.stored, f.resolver)
}

// Before returns the snapshot for a change of some objects. The catalog and the resolver are those that have made its plans.
func (s Snapshot) Before(touched []api.Key, stored *catalog.Catalog, resolver *resolve.Resolver) Snapshot {
	s.touched, s.readers, s.old = touched, map[api.Key]bool{}, map[api.Key]*catalog.Entry{}
	for _, key := range touched {
		s.old[key] = stored.Get(key)
		resolver.AddClustersReading(key, s.readers)
	}
	return s
}

// Touching returns the snapshot for a change that touches some more profiles.
func (s Snapshot) Touching(more []api.Key) Snapshot {
	s.touched = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(s.touched, more)), api.Key.Compare))
	return s
}

// ClusterPreview is what a change would do to one cluster.
type ClusterPreview struct {
	// Plan has each job as it will be once it has had its slot and its approval.
	Plan *wire.Plan
	// New says that the cluster has no plan yet.
	New   bool
	Steps []contract.Step
	// Review is set in a reviewer's plan.
	Review *wire.Review
}

// Preview is what a change would do to the fleet.
type Preview struct {
	Clusters []ClusterPreview
	Turns    []contract.Turns

	guard   *guard.Guard
	before  map[api.Key]*wire.Plan
	planned guard.Decision
	now     time.Time
}

// Decision says whether the change would be a mass removal. It counts the major losses that dry runs have added to the steps.
func (p Preview) Decision() guard.Decision {
	majors := map[api.Key][]api.Key{}
	for _, cluster := range p.Clusters {
		for _, step := range cluster.Steps {
			if step.Major {
				majors[step.Profile] = slices.Compact(append(majors[step.Profile], cluster.Plan.Cluster))
			}
		}
	}
	return p.guard.PreviewDecision(p.planned, majors, p.before, p.now)
}

// Preview plans the change, which the given catalog has taken in. It looks only at the clusters that the change touches.
func (s Snapshot) Preview(stored *catalog.Catalog, resolver *resolve.Resolver, config guard.Config, now time.Time) Preview {
	f := NewFleet(stored, resolver, config, s.plans)
	f.State.Served = s.served
	for _, report := range s.reports {
		f.State.Record(report)
	}
	f.dirty = maps.Clone(s.readers)
	var put []*catalog.Entry
	var deleted []api.Key
	for _, key := range s.touched {
		if entry := stored.Get(key); entry != nil {
			put = append(put, entry)
		} else {
			deleted = append(deleted, key)
		}
	}
	f.Guard.NoteChange(func(key api.Key) *catalog.Entry { return s.old[key] }, put, deleted)
	f.Touch(s.touched...)
	updates, decision := f.Replan(now, 0, guard.Cause{Change: stored.Number(), Tenant: s.Tenant})
	preview := Preview{guard: f.Guard, before: s.plans, planned: decision, now: now}
	for _, update := range updates {
		update.Plan.Jobs = slices.Clone(update.Plan.Jobs) // Clusters with the same jobs share the list.
		uncertain := withdrawPrerequisites(update.Plan.Jobs, f.profiles)
		cluster := ClusterPreview{Plan: update.Plan, New: update.Previous == nil, Steps: stepsOf(update, f.Guard.Revisions, s.Tenant)}
		if len(cluster.Steps) == 0 && !update.Plan.Gone {
			continue
		}
		for i, step := range cluster.Steps {
			if uncertain[step.Profile] && step.Move == contract.Lose {
				cluster.Steps[i].Note = "unless a profile in DryRun that depends on it has deployed something here"
			}
		}
		stopWaiting(cluster.Plan.Jobs)
		preview.Clusters = append(preview.Clusters, cluster)
	}
	preview.Turns = f.turnsIn(preview.Clusters)
	return preview
}

// withdrawPrerequisites takes DryRun off the jobs that leave so only for a dependent's sake, and returns their profiles.
// They really go if the worker finds that the dependent has deployed nothing, so the preview has to show them.
func withdrawPrerequisites(jobs []wire.Job, profiles *match.Profiles) map[api.Key]bool {
	withdrawn := map[api.Key]bool{}
	for i := range jobs {
		job := &jobs[i]
		if p := profiles.Get(job.Profile); job.IsLeaving() && job.DryRun && p != nil && p.Spec.SyncMode != api.SyncDryRun {
			job.DryRun, withdrawn[job.Profile] = false, true
		}
	}
	return withdrawn
}

// stepsOf lists what is deployed with prerequisites first, and then the withdrawals with dependents first.
func stepsOf(update Update, revisions *guard.Revisions, asker api.Tenant) (steps []contract.Step) {
	lastJobs := jobsBefore(update.Plan, update.Previous)
	jobs := update.Plan.Jobs
	wanted := revisions.WantedBy(jobs)
	var withdrawals []contract.Step
	for job, old := range state.Pairs(jobs, lastJobs) {
		missing := missingPrerequisite(job, jobs)
		stranded := missing != api.Key{} && missing != missingPrerequisite(old, lastJobs)
		unchanged := job.Generation == old.Generation && job.Next == old.Next && job.NextView == old.NextView
		if job.DryRun || unchanged && !stranded || !asker.IsZero() && job.Tenant != asker {
			continue
		}
		own := jobSteps(revisions, job, old, stranded, wanted)
		for j := range own {
			own[j].Profile = job.Profile
			own[j].Note = cmp.Or(own[j].Note, noteOn(job, own[j].Move, jobs))
			if !job.IsLeaving() {
				own[j].After = job.DependsOn
			}
		}
		if job.IsLeaving() {
			withdrawals = append(withdrawals, own...)
		} else {
			steps = append(steps, own...)
		}
	}
	slices.Reverse(withdrawals)
	return append(steps, withdrawals...)
}

// jobSteps leaves out the units that stay as they are, unless the job is stranded: it has lost a prerequisite.
func jobSteps(revisions *guard.Revisions, job, old *wire.Job, stranded bool, wanted guard.Wanted) (steps []contract.Step) {
	before, now := revisions.DeployedUnits(old), revisions.WantedUnits(job)
	sameView := state.TargetView(job) == state.TargetView(old)
	for _, unit := range now {
		step := contract.Step{Unit: unit.ID, Move: contract.Update}
		at := slices.IndexFunc(before, func(u wire.Unit) bool { return u.ID == unit.ID })
		unchanged := at >= 0 && before[at].Digest == unit.Digest && sameHold(before[at].Hold, unit.Hold)
		switch {
		case unit.Checks != nil:
			// Checks write nothing that stays, so a list shows only if one of its Jobs cannot be read.
			if unit.Hold == nil || unchanged {
				continue
			}
		case unchanged && (!unit.Templated || sameView):
			if !stranded || !unit.Deploys() {
				continue
			}
		case !unit.Deploys() && (unit.Release != nil || at >= 0 && before[at].Deploys()):
			step.Move = contract.Lose
		case !unit.Deploys():
			continue
		case at < 0 || !before[at].Deploys():
			step.Move = contract.Gain
		}
		switch hold := unit.Hold; {
		case hold == nil:
		case hold.Unchecked:
			step.Unchecked = []string{hold.Message}
		case hold.State == api.StateFailed:
			step.Failure = hold.Message
		default:
			step.Note = hold.Message
		}
		if unit.Release != nil {
			step.Chart = &contract.ChartChange{To: unit.Release.Origin.Version}
			if at >= 0 && before[at].Release != nil {
				step.Chart.From = before[at].Release.Origin.Version
			}
		}
		steps = append(steps, step)
	}
	for _, unit := range before {
		listed := func(u wire.Unit) bool { return u.ID == unit.ID || u.ID.Feature == unit.ID.Feature && u.Unnamed() }
		switch {
		case !unit.Deploys() || unit.Unnamed() || slices.ContainsFunc(now, listed):
		case wanted(job.Tenant, unit.ID):
			steps = append(steps, contract.Step{Unit: unit.ID, Move: contract.HandOver, Chart: chartBefore(unit)})
		case job.IsLeaving() && job.LeaveInPlace:
			steps = append(steps, contract.Step{Unit: unit.ID, Move: contract.Leave})
		default:
			steps = append(steps, lossOf(unit))
		}
	}
	return steps
}

// chartBefore is nil for a unit that is no release.
func chartBefore(unit wire.Unit) *contract.ChartChange {
	if unit.Release == nil {
		return nil
	}
	return &contract.ChartChange{From: unit.Release.Origin.Version}
}

func lossOf(unit wire.Unit) contract.Step {
	step := contract.Step{Unit: unit.ID, Move: contract.Lose, Chart: chartBefore(unit)}
	if unit.Hold != nil && unit.Hold.Unchecked {
		step.Unchecked = []string{unit.Hold.Message}
	}
	return step
}

func sameHold(a, b *wire.Hold) bool { return a == b || a != nil && b != nil && *a == *b }

// missingPrerequisite is the first of a job's prerequisites that is absent or leaving, or the zero key.
func missingPrerequisite(job *wire.Job, jobs []wire.Job) api.Key {
	for _, key := range job.DependsOn {
		if !job.IsLeaving() && !slices.ContainsFunc(jobs, func(other wire.Job) bool {
			return other.Profile == key && !other.IsLeaving() && job.MayFollow(&other)
		}) {
			return key
		}
	}
	return api.Key{}
}

// noteOn leaves out maxUpdate, whose turns would only split the clusters into groups that differ in nothing else. Turns has those.
func noteOn(job *wire.Job, move contract.Move, jobs []wire.Job) string {
	if missing := missingPrerequisite(job, jobs); missing != (api.Key{}) {
		if !job.Tenant.IsZero() {
			return "waits for " + missing.String() + ", which neither the tenant nor the platform has on this cluster"
		}
		return "waits for " + missing.String() + ", which does not exist"
	}
	if job.AwaitsApprovalSince != 0 && move == contract.Lose {
		return "waits for approval"
	}
	return job.Paused
}
