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
)

// draft returns nil for a cluster that is deleted.
func (f *Fleet) draft(key api.Key, last *wire.Plan, now time.Time) *wire.Plan {
	f.resolver.Release(key)
	delete(f.edges, key)
	cluster := catalog.Lookup[*api.Cluster](f.stored, key)
	if cluster == nil {
		delete(f.secrets, key)
		return nil
	}
	f.secrets[key] = cluster.KubeconfigSecret()
	plan := &wire.Plan{
		Cluster: key, Incarnation: cluster.UID, Probed: cluster.Status.Ready, Access: f.resolver.Access(cluster),
		Shard: cmp.Or(api.Shard(cluster.Annotations[api.AnnotationShardKey]), api.DefaultShard),
	}
	window := catalog.WindowAt(cluster.Spec.ActiveWindow, now)
	if edge := window.NextEdge(); !edge.IsZero() {
		f.edges[key] = edge
	}
	switch _, annotated := cluster.Annotations[api.AnnotationPaused]; {
	case cluster.Spec.Paused || annotated:
		plan.Paused = "Cluster is paused"
	case f.pauses[api.Scope{}] != "" || f.pauses[api.Scope{Cluster: key}] != "":
		plan.Paused = cmp.Or(f.pauses[api.Scope{}], f.pauses[api.Scope{Cluster: key}])
	case !window.Open:
		plan.Paused = "Cluster is paused until its active window opens"
	}
	var lastJobs []wire.Job
	if last != nil && last.Incarnation == plan.Incarnation {
		lastJobs, plan.Withdrew, plan.Retry, plan.Restored = last.Jobs, last.Withdrew, last.Retry, last.Restored
		plan.Server = f.serverOf(key, last)
	}
	plan.Twinned = f.servers.shared(plan.Server, key)
	if permitted := f.guard.withdrew[key]; permitted.After(plan.Withdrew) {
		plan.Withdrew = permitted
	}
	plan.Retry = max(plan.Retry, f.retries[api.Scope{Cluster: key}])
	plan.Jobs = f.draftJobs(cluster, plan.Shard, lastJobs)
	f.addManagement(plan)
	return plan
}

// afterthought is how long after a change new work, from a fetch or a first probe, still counts as part of it.
const afterthought = 2 * time.Minute

// stamp numbers a plan and its jobs, and reports whether it differs from the last.
func stamp(next, last *wire.Plan, epoch wire.Epoch, change api.ChangeNumber, cause Cause, now time.Time) bool {
	if last == nil {
		last = &wire.Plan{}
	}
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
			job.Granted = last.Version + 1
		}
		job.Asked = old.Asked
		if next.Restored != 0 && (target(job) != target(&old) || job.IsLeaving() != old.IsLeaving()) {
			job.Asked = max(old.Asked, cause.Change)
		}
		anew := old.Generation == 0 || !sameWork(job, &old)
		if anew {
			job.Generation, job.Change = last.Version+1, cmp.Or(old.Change, change)
		}
		switch {
		case !anew && job.Next == old.Next && job.Paused == old.Paused && job.AwaitsApprovalSince == old.AwaitsApprovalSince && job.Retry == old.Retry && job.Approved == old.Approved:
		case cause.Change != 0:
			job.Change, job.Trace, job.Since = cause.Change, cause.Trace, now.UTC().Truncate(time.Millisecond)
		case !old.AwaitsSlot() && now.Sub(old.Since) > afterthought:
			job.Trace, job.Since = "", now.UTC().Truncate(time.Millisecond)
		}
	}
	next.Version, next.Epoch, next.Change = last.Version, last.Epoch, last.Change
	// The JSON decides, where an empty list is none. It costs the most, and is seldom needed.
	if reflect.DeepEqual(next, last) || len(next.Jobs) == len(last.Jobs) && bytes.Equal(wire.Canonical(next), wire.Canonical(last)) {
		return false
	}
	next.Version, next.Epoch, next.Change = last.Version+1, epoch, change
	return true
}

func sameWork(a, b *wire.Job) bool {
	return a.Revision == b.Revision && a.View == b.View && a.DryRun == b.DryRun && slices.Equal(a.DependsOn, b.DependsOn) &&
		a.Redeploy == b.Redeploy && (a.Phase == wire.Parked) == (b.Phase == wire.Parked) && a.IsLeaving() == b.IsLeaving() && (!a.IsLeaving() || a.LeaveInPlace == b.LeaveInPlace)
}
