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

// draft returns nil for a cluster that is deleted.
func (f *Fleet) draft(key api.Key, last *wire.Plan, slots *rollout.Slots, now time.Time) *wire.Plan {
	f.resolver.Release(key)
	delete(f.windowEdges, key)
	cluster := catalog.Lookup[*api.Cluster](f.stored, key)
	if cluster == nil {
		delete(f.secrets, key)
		return nil
	}
	f.secrets[key] = cluster.KubeconfigSecret()
	window := catalog.WindowAt(cluster.Spec.ActiveWindow, now)
	if edge := window.NextEdge(); !edge.IsZero() {
		f.windowEdges[key] = edge
	}
	plan := &wire.Plan{
		Cluster: key, Incarnation: cluster.UID, Probed: cluster.Status.Ready, Access: f.resolver.Access(cluster),
		Shard:  cmp.Or(api.Shard(cluster.Annotations[api.AnnotationShardKey]), api.DefaultShard),
		Paused: f.profiles.ClusterPause(cluster, window.Open), Refused: f.profiles.Refused(key),
	}
	var lastJobs []wire.Job
	if last != nil && last.Incarnation == plan.Incarnation {
		lastJobs = last.Jobs
		plan.Withdrew, plan.Retry, plan.Restored = last.Withdrew, last.Retry, last.Restored
		plan.Server = f.State.ServerOf(last)
	}
	plan.Twinned = f.State.HasTwin(key, plan.Server)
	plan.Retry = max(plan.Retry, f.retries[api.Scope{Cluster: key}])

	d := jobDraft{profiles: f.profiles, resolver: f.resolver, slots: slots, key: key, cluster: cluster}
	if report := f.State.Report(key); report != nil {
		d.report = *report
		d.unserved = !f.State.IsServed(plan.Shard)
	}
	plan.Jobs = d.run(lastJobs)
	for i := range plan.Jobs {
		job := &plan.Jobs[i]
		scope, old := api.Scope{Profile: job.Profile, Cluster: key}, d.last[job.Profile]
		job.Retry = max(old.Retry, f.retries[scope])
		job.Redeploy = max(old.Redeploy, f.redeploys[scope])
	}
	f.Guard.Review(plan, d.last)
	if management := catalog.Lookup[*api.Cluster](f.stored, api.ManagementCluster()); management != nil && hasLocal(plan) {
		plan.Management = f.resolver.Access(management).Kubeconfig
	}
	return plan
}

func hasLocal(plan *wire.Plan) bool {
	return slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Local })
}

// followUpTime is how long after a change new work, from a fetch or a first probe, still counts as part of that change.
const followUpTime = 2 * time.Minute

// stamp numbers a plan and its jobs, and reports whether it differs from the last.
func stamp(next, last *wire.Plan, epoch wire.Epoch, change api.ChangeNumber, cause guard.Cause, now time.Time) bool {
	if last == nil {
		last = &wire.Plan{}
	}
	version := max(last.Version+1, wire.PlanVersion(change))
	before := make(map[api.Key]wire.Job, len(last.Jobs))
	if last.Incarnation == next.Incarnation {
		for _, job := range last.Jobs {
			before[job.Profile] = job
		}
	}
	for i := range next.Jobs {
		job, old := &next.Jobs[i], before[next.Jobs[i].Profile]
		job.Generation, job.Change, job.Trace, job.Since = old.Generation, old.Change, old.Trace, old.Since
		if job.Phase == wire.HasSlot && job.Granted == 0 {
			job.Granted = version
		}
		job.Asked = old.Asked
		if next.Restored != 0 && (state.Target(job) != state.Target(&old) || job.IsLeaving() != old.IsLeaving()) {
			job.Asked = max(old.Asked, cause.Change)
		}
		newWork := old.Generation == 0 || !sameWork(job, &old)
		if newWork {
			job.Generation, job.Change = version, cmp.Or(old.Change, change)
		}
		switch {
		case !newWork && sameSteering(job, &old):
		case cause.Change != 0:
			job.Change, job.Trace, job.Since = cause.Change, cause.Trace, now.UTC().Truncate(time.Millisecond)
		case !old.AwaitsSlot() && now.Sub(old.Since) > followUpTime:
			job.Trace, job.Since = "", now.UTC().Truncate(time.Millisecond)
		}
	}
	next.Version, next.Epoch, next.Change, next.List = last.Version, last.Epoch, last.Change, last.List
	next.Skipped = last.Skipped
	// Plans that differ only in an empty list against a nil one are equal, which the JSON shows. It is costly, so it comes last.
	if reflect.DeepEqual(next, last) || len(next.Jobs) == len(last.Jobs) && bytes.Equal(wire.Canonical(next), wire.Canonical(last)) {
		return false
	}
	next.Version, next.Epoch, next.Change, next.List = version, epoch, change, ""
	next.Skipped = version - last.Version - 1
	return true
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
