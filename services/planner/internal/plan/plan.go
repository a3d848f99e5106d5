package plan

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/rollout"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// round is one call of Replan.
type round struct {
	now   time.Time
	cause guard.Cause
	// change is the last that is stored.
	change api.ChangeNumber
	slots  *rollout.Slots
	bench  *workbench
	// previous has the plan that each drafted cluster had before the round, or nil.
	previous map[api.Key]*wire.Plan
}

// draft returns nil for a cluster that is deleted.
func (f *Fleet) draft(key api.Key, r *round) *wire.Plan {
	usage, last := f.resolver.Use(key), r.previous[key]
	cluster := catalog.Lookup[*api.Cluster](f.stored, key)
	if cluster == nil {
		f.secrets.put(key, api.Key{})
		f.windowEdges.put(key, time.Time{})
		return nil
	}
	f.secrets.put(key, cluster.KubeconfigSecret())
	window := catalog.WindowAt(cluster.Spec.ActiveWindow, r.now)
	f.windowEdges.put(key, window.NextEdge().UTC())
	plan := &wire.Plan{
		Cluster: key, Incarnation: cluster.UID, Probed: cluster.Status.Ready, Access: f.resolver.Access(cluster),
		Shard:  cmp.Or(api.Shard(cluster.Annotations[api.AnnotationShardKey]), api.DefaultShard),
		Paused: f.profiles.ClusterPause(cluster, window.Open), Refused: f.profiles.Refused(key),
		Queries: f.observers.Of(cluster, f.resolver.Query),
	}
	if last != nil && last.Incarnation == plan.Incarnation {
		plan.Withdrew, plan.Retry, plan.Restored = last.Withdrew, last.Retry, last.Restored
		plan.TenantsWithdrew = last.TenantsWithdrew
		plan.Server = f.State.ServerOf(last)
	}
	plan.Twinned = f.State.HasTwin(key, plan.Server)
	plan.Retry = max(plan.Retry, f.retries[api.Scope{Cluster: key}])

	d := jobDraft{workbench: r.bench, profiles: f.profiles, resolver: f.resolver, usage: usage, slots: r.slots, key: key, cluster: cluster}
	if report := f.State.Report(key); report != nil {
		d.report = *report
		d.unserved = !f.State.IsServed(plan.Shard)
	}
	var lastJobs []wire.Job
	plan.Jobs, lastJobs = d.run(jobsBefore(plan, last))
	for job, old := range state.Pairs(plan.Jobs, lastJobs) {
		scope := api.Scope{Profile: job.Profile, Cluster: key}
		job.Retry = max(old.Retry, f.retries[scope])
		job.Redeploy = max(old.Redeploy, f.redeploys[scope])
	}
	f.Guard.Review(plan, lastJobs)
	if management := catalog.Lookup[*api.Cluster](f.stored, api.ManagementCluster()); management != nil && hasLocal(plan) && !plan.Access.Pull {
		plan.Management = f.resolver.Access(management).Kubeconfig
	}
	f.completeJobs(plan, r)
	return plan
}

// jobsBefore is empty if the last plan is nil, or that of an earlier cluster of the same name.
func jobsBefore(plan, last *wire.Plan) []wire.Job {
	if last == nil || last.Incarnation != plan.Incarnation {
		return nil
	}
	return last.Jobs
}

// completeJobs stamps a plan's jobs, and gives it a list of them that nobody may edit: the last, or another cluster's, if
// that is equal. So a round holds no more lists than there are different ones.
func (f *Fleet) completeJobs(plan *wire.Plan, r *round) {
	last := r.previous[plan.Cluster]
	r.stampJobs(plan, last)
	switch before := jobsBefore(plan, last); {
	case len(plan.Jobs) == 0:
		plan.Jobs = nil
	case wire.SameJobs(plan.Jobs, before):
		plan.Jobs = before
	default:
		plan.Jobs = f.jobLists.Share(plan.Jobs, slices.Clone)
	}
}

func hasLocal(plan *wire.Plan) bool {
	return slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Local })
}

// followUpTime is how long after a change new work, from a fetch or a first probe, still counts as part of that change.
const followUpTime = 2 * time.Minute

// version is that of the plan which follows last, which may be nil.
func (r *round) version(last *wire.Plan) wire.PlanVersion {
	if last == nil {
		return max(1, wire.PlanVersion(r.change))
	}
	return max(last.Version+1, wire.PlanVersion(r.change))
}

// stampJobs says in each job when and why it got its work. It may be repeated after an edit of the jobs.
func (r *round) stampJobs(next, last *wire.Plan) {
	version, change, cause, now := r.version(last), r.change, r.cause, r.now
	for job, old := range state.Pairs(next.Jobs, jobsBefore(next, last)) {
		job.Generation, job.Change, job.Trace, job.Since = old.Generation, old.Change, old.Trace, old.Since
		if job.Phase == wire.HasSlot && job.Granted == 0 {
			job.Granted = version
		}
		job.Asked = old.Asked
		if next.Restored != 0 && (state.Target(job) != state.Target(old) || job.IsLeaving() != old.IsLeaving()) {
			job.Asked = max(old.Asked, cause.Change)
		}
		newWork := old.Generation == 0 || !sameWork(job, old)
		if newWork {
			job.Generation, job.Change = version, cmp.Or(old.Change, change)
		}
		switch {
		case !newWork && sameSteering(job, old):
		case cause.Change != 0:
			job.Change, job.Trace, job.Since = cause.Change, cause.Trace, now.UTC().Truncate(time.Millisecond)
		case !old.AwaitsSlot() && now.Sub(old.Since) > followUpTime:
			job.Trace, job.Since = "", now.UTC().Truncate(time.Millisecond)
		}
	}
}

// stamp numbers a plan, and reports whether it differs from the last.
func (r *round) stamp(next, last *wire.Plan, epoch wire.Epoch) bool {
	version := r.version(last)
	if last == nil {
		last = &wire.Plan{}
	}
	next.Version, next.Epoch, next.Change, next.List = last.Version, last.Epoch, last.Change, last.List
	next.Skipped = last.Skipped
	if wire.SameJobs(next.Jobs, last.Jobs) && sameHead(*next, *last) {
		return false
	}
	next.Version, next.Epoch, next.Change, next.List = version, epoch, r.change, ""
	next.Skipped = version - last.Version - 1
	return true
}

// sameHead compares all but the jobs.
func sameHead(a, b wire.Plan) bool {
	a.Jobs, b.Jobs = nil, nil
	// Plans that differ only in an empty list against a nil one are equal, which the JSON shows. It is costly, so it comes last.
	return reflect.DeepEqual(&a, &b) || bytes.Equal(wire.Canonical(&a), wire.Canonical(&b))
}

func sameWork(a, b *wire.Job) bool {
	sameContent := a.Revision == b.Revision && a.View == b.View && a.Redeploy == b.Redeploy
	sameMode := a.DryRun == b.DryRun && (a.Phase == wire.Parked) == (b.Phase == wire.Parked)
	sameLeaving := a.IsLeaving() == b.IsLeaving() && (!a.IsLeaving() || a.LeaveInPlace == b.LeaveInPlace)
	return sameContent && sameMode && sameLeaving && slices.Equal(a.DependsOn, b.DependsOn)
}

// sameSteering reports whether two jobs wait for the same, and have had the same retries and approvals.
func sameSteering(a, b *wire.Job) bool {
	sameWaits := a.Next == b.Next && a.Paused == b.Paused && a.AwaitsApprovalSince == b.AwaitsApprovalSince
	return sameWaits && a.Retry == b.Retry && a.Approved == b.Approved
}
