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
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Snapshot is a fleet at one moment, about to hear of a change. It shares nothing that the fleet will alter.
type Snapshot struct {
	plans   map[api.Key]*wire.Plan
	reports map[api.Key]*wire.Report
	secrets map[api.Key]api.Key
	served  map[api.Shard]bool
	touched []api.Key
	readers map[api.Key]bool
}

// Snapshot leaves the fleet as it is.
func (f *Fleet) Snapshot(touched []api.Key) Snapshot {
	s := Snapshot{
		plans: maps.Clone(f.plans), reports: maps.Clone(f.reports), secrets: maps.Clone(f.secrets), served: f.served,
		touched: touched, readers: map[api.Key]bool{},
	}
	for _, key := range touched {
		f.resolver.Holders(key, s.readers)
	}
	return s
}

// Prospect is what a change would do to one cluster.
type Prospect struct {
	// Plan has each job at the revision that it is on its way to.
	Plan *wire.Plan
	// New says that the cluster has no plan yet.
	New   bool
	Steps []contract.Step
}

// Outlook is what a change would do to the fleet.
type Outlook struct {
	Prospects []Prospect

	fleet      *Fleet
	before     map[api.Key]*wire.Plan
	withdrawal Withdrawal
	now        time.Time
}

// Withdrawal says whether the change would be a mass removal. It counts the major losses that dry runs have added to the steps.
func (o Outlook) Withdrawal() Withdrawal {
	losing, majors := map[api.Key]bool{}, map[api.Key]map[api.Key]bool{}
	for _, prospect := range o.Prospects {
		cluster := prospect.Plan.Cluster
		for _, step := range prospect.Steps {
			if !step.Major {
				continue
			}
			losing[cluster] = true
			if majors[step.Profile] == nil {
				majors[step.Profile] = map[api.Key]bool{}
			}
			majors[step.Profile][cluster] = true
		}
	}
	if len(losing) == 0 {
		return o.withdrawal
	}
	f := o.fleet
	held := o.withdrawal.Held || f.guard.exceeds(len(f.guard.counted(losing, o.now)))
	for profile, clusters := range majors {
		everywhere := f.profiles[profile] != nil && len(clusters) >= max(smallFleet, f.clustersOf(profile, o.before))
		held = held || everywhere && f.guard.Limit >= 0
	}
	return Withdrawal{Clusters: max(o.withdrawal.Clusters, len(losing)), Held: held}
}

// Foresee plans the change, which the catalog has taken in. It looks only at the clusters that the change touches.
func (s Snapshot) Foresee(stored *catalog.Catalog, resolver *resolve.Resolver, limit Guard, now time.Time) Outlook {
	f := NewFleet(stored, resolver, limit, s.plans)
	f.reports, f.secrets, f.served, f.dirty = s.reports, maps.Clone(s.secrets), s.served, maps.Clone(s.readers)
	f.Touch(s.touched...)
	updates, withdrawal := f.Replan(now, 0, Cause{Change: stored.Number()})
	var prospects []Prospect
	for _, update := range updates {
		prospect := Prospect{Plan: update.Plan, New: update.Previous == nil}
		prospect.Steps = f.guard.steps(update)
		if len(prospect.Steps) == 0 && !update.Plan.Gone {
			continue
		}
		prospect.Plan.Jobs = slices.Clone(prospect.Plan.Jobs) // Like clusters share theirs.
		for i := range prospect.Plan.Jobs {
			if job := &prospect.Plan.Jobs[i]; job.AwaitsSlot() {
				job.Revision, job.View, job.Next, job.NextView = job.Next, job.NextView, "", ""
			}
		}
		prospects = append(prospects, prospect)
	}
	return Outlook{Prospects: prospects, fleet: f, before: s.plans, withdrawal: withdrawal, now: now}
}

// steps has what is deployed with prerequisites first, and then the withdrawals with dependents first.
func (g *guard) steps(update Update) (steps []contract.Step) {
	var lastJobs []wire.Job
	if update.Previous != nil && update.Previous.Incarnation == update.Plan.Incarnation {
		lastJobs = update.Previous.Jobs
	}
	last := map[api.Key]wire.Job{}
	for _, job := range lastJobs {
		last[job.Profile] = job
	}
	jobs := update.Plan.Jobs
	wanted := g.wantedBy(jobs)
	var withdrawals []contract.Step
	for i := range jobs {
		job, old := &jobs[i], last[jobs[i].Profile]
		missing := missingPrerequisite(job, jobs)
		stranded := missing != api.Key{} && missing != missingPrerequisite(&old, lastJobs)
		if job.DryRun || !stranded && job.Generation == old.Generation && job.Next == old.Next && job.NextView == old.NextView {
			continue
		}
		own := g.jobSteps(job, &old, stranded, wanted)
		for j := range own {
			own[j].Profile, own[j].Note = job.Profile, cmp.Or(own[j].Note, noteOn(job, own[j].Move, jobs))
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
func (g *guard) jobSteps(job, old *wire.Job, stranded bool, wanted func() map[api.UnitID]bool) (steps []contract.Step) {
	before := g.units(deployed(old))
	var now []wire.Unit
	if !job.IsLeaving() {
		now = g.revision(target(job)).Units
	}
	for _, unit := range now {
		step := contract.Step{Unit: unit.ID, Move: contract.Update}
		switch at := slices.IndexFunc(before, func(u wire.Unit) bool { return u.ID == unit.ID }); {
		case unit.Checks != nil:
			continue
		case at >= 0 && before[at].Digest == unit.Digest && sameHold(before[at].Hold, unit.Hold) && (!unit.Templated || targetView(job) == targetView(old)):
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
		if unit.Hold != nil && unit.Hold.State == api.StateFailed {
			step.Failure = unit.Hold.Message
		} else if unit.Hold != nil {
			step.Note = unit.Hold.Message
		}
		steps = append(steps, step)
	}
	for _, unit := range before {
		listed := func(u wire.Unit) bool { return u.ID == unit.ID || u.ID.Feature == unit.ID.Feature && u.Unnamed() }
		switch {
		case !unit.Deploys() || unit.Unnamed() || slices.ContainsFunc(now, listed):
		case wanted()[unit.ID]:
			steps = append(steps, contract.Step{Unit: unit.ID, Move: contract.HandOver})
		case job.IsLeaving() && job.LeaveInPlace:
			steps = append(steps, contract.Step{Unit: unit.ID, Move: contract.Leave})
		default:
			steps = append(steps, contract.Step{Unit: unit.ID, Move: contract.Lose})
		}
	}
	return steps
}

func sameHold(a, b *wire.Hold) bool { return a == b || a != nil && b != nil && *a == *b }

func targetView(job *wire.Job) api.Digest {
	if job.AwaitsSlot() {
		return job.NextView
	}
	return job.View
}

// missingPrerequisite is the first that the jobs lack, if any.
func missingPrerequisite(job *wire.Job, jobs []wire.Job) api.Key {
	for _, key := range job.DependsOn {
		if !job.IsLeaving() && !slices.ContainsFunc(jobs, func(other wire.Job) bool { return other.Profile == key && !other.IsLeaving() }) {
			return key
		}
	}
	return api.Key{}
}

// noteOn leaves out maxUpdate, whose turns would only split the clusters into groups that differ in nothing else.
func noteOn(job *wire.Job, move contract.Move, jobs []wire.Job) string {
	if missing := missingPrerequisite(job, jobs); missing != (api.Key{}) {
		return "waits for " + missing.String() + ", which does not exist"
	}
	if job.AwaitsApprovalSince != 0 && move == contract.Lose {
		return "waits for approval"
	}
	return job.Paused
}
