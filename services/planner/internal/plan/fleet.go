// Package plan decides what each cluster is to have and to lose, from the stored objects, the last plans and the
// workers' reports. It does no I/O, time is an input, and the same inputs give the same plans.
//
// A round of planning drafts a plan for each cluster that is dirty. Package match picks its profiles, rollout hands out
// the slots of maxUpdate, and guard decides which removals await approval.
package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/plan/ask"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/plan/match"
	"github.com/tenderfleet/tender/services/planner/internal/plan/rollout"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Fleet knows which plans an event makes dirty, and drafts those again.
type Fleet struct {
	// State and Guard answer questions. Only the fleet changes them.
	State *state.Fleet
	Guard *guard.Guard

	stored    *catalog.Catalog
	resolver  *resolve.Resolver
	profiles  *match.Profiles
	observers *ask.Observers
	// secrets groups the clusters by their kubeconfig Secret, and windowEdges by when their active window next opens or closes.
	secrets     groups[api.Key]
	windowEdges groups[time.Time]
	jobLists    wire.JobPool

	// These collect what the next Replan is to do.
	dirty, edited      map[api.Key]bool
	retries, redeploys map[api.Scope]api.ChangeNumber
}

// Update is a plan to publish.
type Update struct {
	Plan *wire.Plan
	// Previous is nil for a cluster that had no plan.
	Previous *wire.Plan
}

// NewFleet takes up where the last plans left off. Its first Replan looks at every cluster.
func NewFleet(stored *catalog.Catalog, resolver *resolve.Resolver, config guard.Config, last map[api.Key]*wire.Plan) *Fleet {
	f := &Fleet{
		State: state.New(), stored: stored, resolver: resolver, profiles: match.New(stored), observers: ask.Read(stored),
		secrets: newGroups[api.Key](), windowEdges: newGroups[time.Time](), dirty: map[api.Key]bool{}, edited: map[api.Key]bool{},
		retries: map[api.Scope]api.ChangeNumber{}, redeploys: map[api.Scope]api.ChangeNumber{},
	}
	f.Guard = guard.New(config, stored, f.State, last)
	for _, cluster := range state.Sorted(last) {
		if plan := last[cluster]; !plan.Gone {
			f.put(cluster, plan)
			f.markDirty(cluster)
		}
	}
	for cluster, entry := range stored.Clusters() {
		f.secrets.put(cluster, entry.Object.(*api.Cluster).KubeconfigSecret())
		f.readOrder(cluster)
		f.markDirty(cluster)
	}
	return f
}

func (f *Fleet) put(cluster api.Key, plan *wire.Plan) {
	f.markDirty(f.State.Put(cluster, plan)...)
	f.Guard.NotePlan(cluster, plan)
}

func (f *Fleet) markDirty(clusters ...api.Key) {
	for _, cluster := range clusters {
		f.dirty[cluster] = true
	}
}

// markPlans marks the clusters whose plan passes a test.
func (f *Fleet) markPlans(test func(*wire.Plan) bool) {
	for cluster, plan := range f.State.Plans {
		if test(plan) {
			f.dirty[cluster] = true
		}
	}
}

// markScope marks the clusters that a scope covers. A profile covers those on which it has a job or a dependent.
func (f *Fleet) markScope(scope api.Scope) {
	switch spread := f.State.Spreads[scope.Profile]; {
	case scope.Cluster != api.Key{}:
		f.markDirty(scope.Cluster)
	case scope.Profile == api.Key{}:
		f.markPlans(func(*wire.Plan) bool { return true })
	case spread != nil:
		for cluster := range spread.Clusters() {
			f.dirty[cluster] = true
		}
	}
}

// Touch notes that stored objects, or the sources behind resolve.SourceKeys, have changed.
func (f *Fleet) Touch(keys ...api.Key) {
	var profiles []api.Key
	classified, regranted := false, false
	for _, key := range keys {
		f.resolver.Invalidate(key, f.dirty)
		switch key.Kind {
		case api.KindCluster, api.KindCAPICluster:
			f.readOrder(key)
			f.markDirty(key)
		case api.KindClusterProfile, api.KindProfile:
			profiles = append(profiles, key)
		case api.KindClusterSet, api.KindSet:
			profiles = append(profiles, f.profiles.NamingSet(key)...)
		case api.KindRoleRequest:
			regranted = true
		case api.KindClassifier, api.KindManagementClassifier:
			classified = true
		case api.KindClusterPromotion:
			for _, profile := range f.profiles.StandIns(key.Name) {
				f.markScope(api.Scope{Profile: profile})
			}
		case api.KindPause:
			for _, scope := range f.profiles.UpdatePauses() {
				f.markScope(scope)
			}
		case api.KindSecret:
			maps.Copy(f.dirty, f.secrets.members[key])
		case api.KindClusterSummary:
			f.markDirty(f.State.ClustersOfSummary(key)...)
		default:
		}
	}
	if slices.ContainsFunc(keys, func(key api.Key) bool { return ask.Reads(key.Kind) }) {
		f.readObservers()
	}
	if classified {
		// Any cluster may keep a profile until a classifier's verdict.
		f.profiles.UpdateClassifiers()
		f.markScope(api.Scope{})
	}
	if regranted {
		f.markDirty(f.profiles.Update(f.profiles.UpdateShares()...)...)
	}
	slices.SortFunc(profiles, api.Key.Compare)
	profiles = slices.Compact(profiles)
	for _, profile := range profiles {
		f.markScope(api.Scope{Profile: profile})
		f.edited[profile] = true
	}
	f.markDirty(f.profiles.Update(profiles...)...)
	if len(f.edited) > 0 && f.profiles.UpdateRefused() {
		f.markScope(api.Scope{})
	}
	if management := api.ManagementCluster(); slices.Contains(keys, management) || slices.Contains(keys, f.secrets.of[management]) {
		f.markPlans(hasLocal)
	}
}

// Steer has the next Replan carry out the approvals, retries and redeployments of a change.
func (f *Fleet) Steer(number api.ChangeNumber, steering wire.Steering) {
	f.markDirty(f.Guard.Steer(steering)...)
	for _, scope := range steering.Retry {
		f.retries[scope] = number
		f.markDirty(scope.Cluster)
	}
	for _, scope := range steering.Redeploy {
		f.redeploys[scope] = number
		f.markDirty(scope.Cluster)
	}
}

// Record takes in a worker's report.
func (f *Fleet) Record(report *wire.Report) {
	f.State.Record(report)
	mayEndWait := f.Guard.NoteReport(report)
	plan := f.State.Plans[report.Cluster]
	if plan == nil || report.Gone {
		return
	}
	if mayEndWait || len(report.Finished)+len(report.Returned) > 0 || f.State.ServerOf(plan) != plan.Server {
		f.markDirty(report.Cluster)
	}
}

// Serve takes in which shards have a worker. A cluster in any other shard may have to give its slots back.
func (f *Fleet) Serve(shards map[api.Shard]bool) {
	f.State.Served = shards
	f.markPlans(func(plan *wire.Plan) bool {
		return !shards[plan.Shard] && slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Phase == wire.HasSlot })
	})
}

// NextDeadline is when Replan is due with no other cause: an active window turns, or a request has waited long enough.
// It may be zero.
func (f *Fleet) NextDeadline() time.Time {
	next := f.Guard.NextDeadline()
	for edge := range f.windowEdges.members {
		next = clock.Sooner(next, edge)
	}
	return next
}

// Replan runs a round, and returns the plans that differ from the last ones.
func (f *Fleet) Replan(now time.Time, epoch wire.Epoch, cause guard.Cause) ([]Update, guard.Decision) {
	for edge, clusters := range f.windowEdges.members {
		if !now.Before(edge) {
			maps.Copy(f.dirty, clusters)
		}
	}
	f.markDirty(f.Guard.Begin(cause, f.edited, now)...)
	r := &round{
		now: now, cause: cause, change: f.stored.Number(), slots: rollout.New(f.State, f.profiles), bench: newWorkbench(),
		previous: make(map[api.Key]*wire.Plan, len(f.dirty)),
	}
	drafted := f.draftDirty(r)
	decision := f.Guard.Finish(r.previous, now, func(plan *wire.Plan) { f.completeJobs(plan, r) })
	clear(f.retries)
	clear(f.redeploys)
	clear(f.edited)
	f.resolver.Sweep()
	f.observers.Unpin()

	var updates []Update
	for _, cluster := range drafted {
		last, next := r.previous[cluster], f.State.Plans[cluster]
		if last == nil && next == nil {
			continue
		}
		if next == nil {
			next = &wire.Plan{Cluster: cluster, Incarnation: last.Incarnation, Shard: last.Shard, Gone: true}
		}
		if r.stamp(next, last, epoch) {
			updates = append(updates, Update{Plan: next, Previous: last})
		}
	}
	return updates, decision
}

// draftDirty drafts until no cluster is dirty: a new plan may free a slot, or give another cluster a twin. It returns
// the drafted clusters, in order.
func (f *Fleet) draftDirty(r *round) (drafted []api.Key) {
	for {
		// In this order, clusters join the queues for slots at their ends.
		dirty := state.Sorted(f.dirty)
		f.dirty = map[api.Key]bool{}
		for _, cluster := range dirty {
			if _, seen := r.previous[cluster]; !seen {
				r.previous[cluster] = f.State.Plans[cluster]
				drafted = append(drafted, cluster)
			}
			f.put(cluster, f.draft(cluster, r))
		}
		f.markDirty(r.slots.Grant()...)
		if len(f.dirty) == 0 {
			slices.SortFunc(drafted, api.Key.Compare)
			return drafted
		}
	}
}
