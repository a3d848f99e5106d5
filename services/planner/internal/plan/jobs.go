package plan

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// drafting is the making of one cluster's jobs.
type drafting struct {
	*Fleet
	key     api.Key
	cluster *api.Cluster
	last    map[api.Key]wire.Job
	heard   wire.Report
	// deserted says that the cluster's shard has no worker.
	deserted bool
	jobs     map[api.Key]*wire.Job
	view     api.Digest
}

func (f *Fleet) draftJobs(cluster *api.Cluster, shard api.Shard, last []wire.Job) []wire.Job {
	d := drafting{Fleet: f, key: api.KeyOf(cluster), cluster: cluster, last: map[api.Key]wire.Job{}, jobs: map[api.Key]*wire.Job{}}
	if report := f.report(d.key); report != nil {
		d.heard, d.deserted = *report, !f.isServed(shard)
	}
	for _, job := range last {
		if job.HandsOver() && d.heard.Finished[job.Profile] == job.Generation {
			job.Kept = nil
		}
		d.last[job.Profile] = job
	}
	for key, p := range f.profiles {
		had, has := d.last[key]
		if p.Frozen && has && !had.IsLeaving() || !p.Frozen && p.Matches(d.key, cluster) {
			d.want(p, p.Frozen && had.DryRun && !p.Matches(d.key, cluster))
		}
	}
	d.withdraw(last)
	d.noteFormerPrerequisites()
	jobs := d.ordered()
	for i := range jobs {
		job, old := &jobs[i], d.last[jobs[i].Profile]
		job.Retry = max(old.Retry, f.retries[api.Scope{Profile: job.Profile, Cluster: d.key}])
		job.Redeploy = max(old.Redeploy, f.redeploys[api.Scope{Profile: job.Profile, Cluster: d.key}])
		job.Approved = d.approval(job.Profile)
		job.Consent = d.consent(job, &old)
		job.MassRemovals = d.massRemovals(job, &old)
	}
	f.guard.withhold(d.key, jobs, d.last)
	return jobs
}

// want gives a profile a job, and pulls its prerequisites in. Those that only a DryRun needs are DryRun too.
func (d *drafting) want(p *catalog.Profile, dryRun bool) {
	dryRun = dryRun || p.Spec.SyncMode == api.SyncDryRun
	if known := d.jobs[p.Key]; known != nil && (dryRun || !known.DryRun) {
		return
	}
	job := d.liveJob(p, dryRun)
	d.jobs[p.Key] = job
	for _, key := range job.DependsOn {
		if prerequisite := d.profiles[key]; prerequisite != nil {
			d.want(prerequisite, dryRun)
		}
	}
}

func (d *drafting) liveJob(p *catalog.Profile, dryRun bool) *wire.Job {
	last := d.last[p.Key]
	last.DependsOn = slices.Concat(last.DependsOn, last.Unordered)
	if last.IsLeaving() {
		last = wire.Job{Phase: last.Phase, Revision: last.Revision, View: last.View, DependsOn: last.DependsOn, Local: last.Local, Pinned: last.Pinned}
	}
	job := &wire.Job{
		Profile: p.Key, DependsOn: p.Prerequisites, DryRun: dryRun, Local: last.Local, Paused: d.pauseOf(p.Key),
		LeaveInPlace: p.Spec.StopMatchingBehavior == api.LeavePolicies, DeleteVolumes: p.DeleteVolumes,
	}
	oneTime, paced := p.Spec.SyncMode == api.SyncOneTime, !dryRun && slotsOf(p.Spec, 1) > 0
	parked := last.Phase == wire.Parked || last.Phase == wire.LeavingUntried || d.heard.Returns(&last) || d.deserted && last.Phase == wire.HasSlot && last.Granted > d.heard.Plan
	busy := paced && last.Phase == wire.HasSlot && !parked && d.heard.Finished[p.Key] != last.Generation
	if busy {
		job.Phase, job.Granted = wire.HasSlot, last.Granted
	}
	if oneTime && last.Pinned && !parked {
		job.Revision, job.View, job.DependsOn, job.Pinned = last.Revision, last.View, last.DependsOn, true
		return job
	}

	resolved := d.resolver.Resolve(p.Key, p.Spec, d.cluster)
	job.Revision, job.Local = resolved.Revision, job.Local || resolved.Local
	if resolved.Templated {
		job.View = d.clusterView()
	}
	if paced {
		// Leaving DryRun deploys as much as a new revision does.
		changed := resolved.Revision != last.Revision || last.DryRun || parked
		switch {
		case busy || !changed:
		case d.granted[pair{p.Key, d.key}]:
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
			if !slices.Contains(job.DependsOn, key) && d.profiles[key] != nil {
				job.DependsOn = append(job.DependsOn, key)
			}
		}
	}
	// A revision that lacks something, or was rendered before the first probe, is not the one to keep for good.
	job.Pinned = oneTime && !job.AwaitsSlot() && !dryRun && resolved.Complete && d.cluster.Status.Ready
	return job
}

// withdraw makes a tombstone of each job that is no longer wanted, and drops those that the deployer has finished.
func (d *drafting) withdraw(last []wire.Job) {
	// What a dependent in DryRun passes on to the prerequisites that were only there for it.
	staysDry, spared := map[api.Key]bool{}, map[api.Key]bool{}
	for _, old := range slices.Backward(last) {
		if d.jobs[old.Profile] != nil || old.IsLeaving() && d.heard.Finished[old.Profile] == old.Generation {
			continue
		}
		job := &wire.Job{
			Profile: old.Profile, Revision: old.Revision, View: old.View, DependsOn: slices.Concat(old.DependsOn, old.Formerly),
			Phase: wire.Leaving, Local: old.Local, Paused: d.pauseOf(old.Profile),
		}
		if old.Phase == wire.LeavingUntried || old.Phase == wire.Parked || old.DryRun && !old.IsLeaving() {
			job.Phase = wire.LeavingUntried
		}
		if p := d.profiles[old.Profile]; p == nil {
			// DryRun promises to remove nothing, and deleting the profile does not take that back.
			job.LeaveInPlace = old.LeaveInPlace || old.DryRun
			job.DeleteVolumes = old.DeleteVolumes
		} else {
			job.DeleteVolumes = p.DeleteVolumes
			job.DryRun = p.Spec.SyncMode == api.SyncDryRun || (old.DryRun || !old.IsLeaving()) && staysDry[old.Profile]
			job.LeaveInPlace = p.Spec.StopMatchingBehavior == api.LeavePolicies ||
				old.DryRun && spared[old.Profile] || old.IsLeaving() && old.LeaveInPlace
		}
		d.jobs[old.Profile] = job
		for _, key := range job.DependsOn {
			staysDry[key] = staysDry[key] || job.DryRun
			spared[key] = spared[key] || old.DryRun && !job.DryRun && job.LeaveInPlace
		}
	}
}

// noteFormerPrerequisites lets a job hold back the removal of what its deployed revision may still need.
func (d *drafting) noteFormerPrerequisites() {
	for key, job := range d.jobs {
		last := d.last[key]
		for _, former := range slices.Concat(last.DependsOn, last.Unordered, last.Formerly) {
			if tombstone := d.jobs[former]; !job.IsLeaving() && !job.DryRun && tombstone != nil && tombstone.IsLeaving() && !slices.Contains(job.DependsOn, former) {
				job.Formerly = append(job.Formerly, former)
			}
		}
		slices.SortFunc(job.Formerly, api.Key.Compare)
	}
}

func (d *drafting) pauseOf(key api.Key) string {
	if p := d.profiles[key]; p != nil && p.Paused {
		return string(key.Kind) + " is paused"
	}
	if reason := cmp.Or(d.pauses[api.Scope{Profile: key}], d.pauses[api.Scope{Profile: key, Cluster: d.key}]); reason != "" || d.stored.Count(api.KindClusterSummary) == 0 {
		return reason
	}
	if summary := d.stored.Get(catalog.SummaryKey(key, d.key)); summary != nil {
		if _, paused := summary.Object.GetAnnotations()[api.AnnotationPaused]; paused {
			return "ClusterSummary is paused"
		}
	}
	return ""
}

func (d *drafting) clusterView() api.Digest {
	if d.view == "" {
		d.view = d.resolver.View(d.cluster)
	}
	return d.view
}
