package plan

import (
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/match"
	"github.com/tenderfleet/tender/services/planner/internal/plan/rollout"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// jobDraft makes one cluster's jobs.
type jobDraft struct {
	*workbench
	profiles *match.Profiles
	resolver *resolve.Resolver
	usage    *resolve.Usage
	slots    *rollout.Slots
	key      api.Key
	cluster  *api.Cluster
	// report is the zero value if there is none.
	report wire.Report
	// unserved says that the cluster's shard has no worker.
	unserved bool

	view api.Digest
}

// run returns the jobs that follow the last ones, prerequisites first. They are the workbench's, and last until it is
// used again. It also returns the last jobs without the revisions that they have finished handing over.
func (d *jobDraft) run(last []wire.Job) (jobs, handedOver []wire.Job) {
	handedOver = d.withoutHandedOver(last)
	d.reset(handedOver)
	// The DryRuns come last, so that a profile which is really needed is never drafted as a DryRun first.
	var dryRuns []*catalog.Profile
	for p, dryRun := range d.profiles.For(d.cluster, last) {
		if dryRun {
			dryRuns = append(dryRuns, p)
		} else {
			dryRuns = d.want(p, dryRuns)
		}
	}
	for i := range last {
		if job := &last[i]; job.Staged && d.job(job.Profile) == nil && d.profiles.StandsIn(job.Profile, d.cluster) {
			dryRuns = d.want(d.profiles.Get(job.Profile), dryRuns)
		}
	}
	for _, p := range dryRuns {
		d.wantDryRun(p)
	}
	d.withdraw(last)
	d.noteFormerPrerequisites()
	return d.ordered(), handedOver
}

func (d *jobDraft) withoutHandedOver(last []wire.Job) []wire.Job {
	copied := false
	for i := range last {
		if job := &last[i]; job.HandsOver() && d.report.Finished[job.Profile] == job.Generation {
			if !copied {
				last, copied = slices.Clone(last), true
			}
			last[i].Kept = nil
		}
	}
	return last
}

// want gives a profile and its prerequisites a job each. Any that is in DryRun it adds to dryRuns instead.
func (d *jobDraft) want(p *catalog.Profile, dryRuns []*catalog.Profile) []*catalog.Profile {
	if p == nil {
		return dryRuns
	}
	e := d.entryOf(p.Key)
	switch {
	case e.drafted:
		return dryRuns
	case e.last.Verifies && e.last.IsLeaving() && d.report.Finished[p.Key] != e.last.Generation:
		return dryRuns // The last verification must be gone first, or its results would pass for the next one's.
	case p.Spec.SyncMode == api.SyncDryRun:
		return append(dryRuns, p)
	}
	d.stay(e, p, false)
	for _, key := range e.job.DependsOn {
		dryRuns = d.want(d.profiles.Prerequisite(key, p.Tenant), dryRuns)
	}
	return dryRuns
}

// wantDryRun gives a DryRun job to a profile and to its prerequisites, unless they have a job.
func (d *jobDraft) wantDryRun(p *catalog.Profile) {
	if p == nil || d.job(p.Key) != nil {
		return
	}
	e := d.entryOf(p.Key)
	d.stay(e, p, true)
	for _, key := range e.job.DependsOn {
		d.wantDryRun(d.profiles.Prerequisite(key, p.Tenant))
	}
}

// stay drafts the job of a profile that the cluster is to have.
func (d *jobDraft) stay(e *entry, p *catalog.Profile, dryRun bool) {
	last := *e.last
	if len(last.Unordered) > 0 {
		last.DependsOn = slices.Concat(last.DependsOn, last.Unordered)
	}
	if last.IsLeaving() {
		last = wire.Job{
			Phase: last.Phase, Revision: last.Revision, View: last.View, DependsOn: last.DependsOn, Local: last.Local, Pinned: last.Pinned,
			Tenant: last.Tenant,
		}
	}
	e.drafted = true
	job := &e.job
	*job = wire.Job{
		Profile: p.Key, Tenant: p.Tenant, DependsOn: p.Prerequisites, DryRun: dryRun, Local: last.Local, Paused: d.profiles.JobPause(p.Key, p.Tenant, d.key),
		LeaveInPlace: p.Spec.StopMatchingBehavior == api.LeavePolicies, DeleteVolumes: p.DeleteVolumes,
	}
	job.Staged, job.Verifies = p.Staged != nil, p.Staged != nil && p.Staged.Verifies
	job.Inherited, job.RolesOf = p.Inherited, p.RolesOf
	if last.Revision == "" && !d.profiles.Reaches(p, d.cluster) {
		return // It waits with no revision, since a tenant's templates may not read a cluster that it has not been given.
	}
	oneTime := p.Spec.SyncMode == api.SyncOneTime
	paced := !dryRun && rollout.Limit(p.Spec, 1) > 0
	// A parked job has a revision that it never began, and may not begin without a slot.
	slotUnseen := d.unserved && last.Phase == wire.HasSlot && last.Granted > d.report.Plan
	parked := last.Phase == wire.Parked || last.Phase == wire.LeavingUntried || d.report.Returns(&last) || slotUnseen
	busy := paced && last.Phase == wire.HasSlot && !parked && d.report.Finished[p.Key] != last.Generation
	if busy {
		job.Phase, job.Granted = wire.HasSlot, last.Granted
	}
	// A pinned revision must not go on acting with rights that the profile has lost.
	if oneTime && last.Pinned && !parked && last.Tenant == p.Tenant {
		job.Revision, job.View, job.DependsOn, job.Pinned = last.Revision, last.View, last.DependsOn, true
		return
	}

	resolved := d.usage.Resolve(p.Key, p.Spec, d.cluster)
	job.Revision, job.Local = resolved.Revision, job.Local || resolved.Local
	if resolved.Templated {
		job.View = d.clusterView()
	}
	if paced {
		// Leaving DryRun deploys as much as a new revision does.
		changed := resolved.Revision != last.Revision || last.DryRun || parked
		switch {
		case busy || !changed:
		case d.slots.Granted(p.Key, d.key):
			job.Phase = wire.HasSlot
		case parked:
			job.Phase = wire.Parked
		default:
			job.Phase = wire.AwaitsSlot
		}
	}
	if job.AwaitsSlot() {
		job.Next, job.NextView = job.Revision, job.View
		job.Revision, job.View, job.DryRun = last.Revision, last.View, last.DryRun
	}
	if job.AwaitsSlot() || dryRun {
		// What is deployed stays as it is, and still needs its own prerequisites.
		job.DependsOn = slices.Clone(job.DependsOn)
		for _, key := range last.DependsOn {
			if !slices.Contains(job.DependsOn, key) && d.profiles.Get(key) != nil {
				job.DependsOn = append(job.DependsOn, key)
			}
		}
	}
	// A revision that lacks something, or was rendered before the first probe, is not the one to keep for good.
	job.Pinned = oneTime && !job.AwaitsSlot() && !dryRun && resolved.Complete && d.cluster.Status.Ready
}

// withdraw turns each job that is no longer wanted into a leaving one, and drops the leaving jobs that the worker has finished.
func (d *jobDraft) withdraw(last []wire.Job) {
	// A prerequisite that was there only for a dependent in DryRun leaves as that does: as a DryRun, or in place.
	staysDry, staysInPlace := map[api.Key]bool{}, map[api.Key]bool{}
	// A deployed prerequisite does so only if the dependent has something deployed too, which may still need it.
	needed := map[api.Key]bool{}
	for i := len(last) - 1; i >= 0; i-- {
		old, e := &last[i], d.entries[i]
		if e.drafted || old.IsLeaving() && d.report.Finished[old.Profile] == old.Generation {
			continue
		}
		e.drafted = true
		job := &e.job
		*job = wire.Job{
			Profile: old.Profile, Tenant: old.Tenant, Revision: old.Revision, View: old.View, DependsOn: slices.Concat(old.DependsOn, old.Formerly),
			Phase: wire.Leaving, Local: old.Local, Verifies: old.Verifies, Paused: d.profiles.JobPause(old.Profile, old.Tenant, d.key),
		}
		job.RolesOf = old.RolesOf
		if old.Phase == wire.LeavingUntried || old.Phase == wire.Parked || old.DryRun && !old.IsLeaving() {
			job.Phase = wire.LeavingUntried
		}
		if p := d.profiles.Get(old.Profile); p == nil {
			// DryRun promises to remove nothing, and deleting the profile does not take that back.
			job.LeaveInPlace = old.LeaveInPlace || old.DryRun
			job.DeleteVolumes = old.DeleteVolumes
		} else {
			job.DeleteVolumes = p.DeleteVolumes
			job.DryRun = p.Spec.SyncMode == api.SyncDryRun || staysDry[old.Profile] && (old.DryRun || !old.IsLeaving() && needed[old.Profile])
			job.LeaveInPlace = p.Spec.StopMatchingBehavior == api.LeavePolicies ||
				old.DryRun && staysInPlace[old.Profile] || old.IsLeaving() && old.LeaveInPlace
		}
		for _, key := range job.DependsOn {
			if other := d.byProfile[key]; other != nil && other.last.Tenant != job.Tenant {
				continue
			}
			staysDry[key] = staysDry[key] || job.DryRun
			needed[key] = needed[key] || job.DryRun && (needed[old.Profile] || !old.DryRun || len(old.Kept) > 0)
			staysInPlace[key] = staysInPlace[key] || old.DryRun && !job.DryRun && job.LeaveInPlace
		}
	}
}

// noteFormerPrerequisites lets a job hold back the removal of what its deployed revision may still need.
func (d *jobDraft) noteFormerPrerequisites() {
	for _, e := range d.entries {
		job, last := &e.job, e.last
		if !e.drafted || job.IsLeaving() || job.DryRun {
			continue
		}
		for _, former := range slices.Concat(last.DependsOn, last.Unordered, last.Formerly) {
			if other := d.job(former); other != nil && other.IsLeaving() && other.Tenant == job.Tenant && !slices.Contains(job.DependsOn, former) {
				job.Formerly = append(job.Formerly, former)
			}
		}
		slices.SortFunc(job.Formerly, api.Key.Compare)
	}
}

func (d *jobDraft) clusterView() api.Digest {
	if d.view == "" {
		d.view = d.resolver.View(d.cluster)
	}
	return d.view
}

// ordered puts the tenants' roles first, and prerequisites before their dependents.
func (d *jobDraft) ordered() []wire.Job {
	slices.SortFunc(d.entries, func(a, b *entry) int { return a.profile.Compare(b.profile) })
	var dependents []api.Key
	for _, e := range d.entries {
		if e.drafted && len(e.job.DependsOn) > 0 {
			dependents = append(dependents, e.profile)
			if !slices.IsSortedFunc(e.job.DependsOn, api.Key.Compare) {
				e.job.DependsOn = slices.SortedFunc(slices.Values(e.job.DependsOn), api.Key.Compare)
			}
		}
	}
	d.breakCycles(dependents)
	for _, e := range d.entries {
		if e.drafted && !e.job.RolesOf.IsZero() {
			d.list(e)
		}
	}
	for _, e := range d.entries {
		d.list(e)
	}
	return d.listed
}

// breakCycles is needed though admission refuses cycles: a job that keeps an old dependsOn can still close one. The
// oldest dependency gives way: a leaving job's, or else one that its profile no longer lists.
func (d *jobDraft) breakCycles(keys []api.Key) {
	dependsOn := func(key api.Key) []api.Key {
		job := d.job(key)
		if job == nil {
			return nil
		}
		ofAnother := func(key api.Key) bool { return d.job(key) != nil && d.job(key).Tenant != job.Tenant }
		if slices.ContainsFunc(job.DependsOn, ofAnother) {
			return slices.DeleteFunc(slices.Clone(job.DependsOn), ofAnother)
		}
		return job.DependsOn
	}
	weight := func(from, to api.Key) int {
		switch {
		case d.job(from).IsLeaving():
			return 0
		case !slices.Contains(d.profiles.Get(from).Prerequisites, to):
			return 1
		}
		return 2
	}
	for cycle := admission.FindCycle(keys, dependsOn); cycle != nil; cycle = admission.FindCycle(keys, dependsOn) {
		at := 0
		for i := range len(cycle) - 1 {
			if weight(cycle[i], cycle[i+1]) < weight(cycle[at], cycle[at+1]) {
				at = i
			}
		}
		job, prerequisite := d.job(cycle[at]), cycle[at+1]
		job.DependsOn = slices.DeleteFunc(slices.Clone(job.DependsOn), func(key api.Key) bool { return key == prerequisite })
		if !job.IsLeaving() {
			job.Unordered = append(job.Unordered, prerequisite)
		}
	}
}
