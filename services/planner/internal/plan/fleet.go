// Package plan decides what each cluster is to have and to lose, from the stored objects, the last plans and the
// deployers' reports. It does no I/O, and the same inputs give the same plans.
package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Fleet holds the plans, and knows which of them an event puts in doubt.
type Fleet struct {
	stored   *catalog.Catalog
	resolver *resolve.Resolver

	profiles map[api.Key]*catalog.Profile
	plans    map[api.Key]*wire.Plan
	reports  map[api.Key]*wire.Report
	spreads  map[api.Key]*spread
	served   map[api.Shard]bool
	// secrets gives each cluster's kubeconfig Secret, and edges the next turn of its active window.
	secrets map[api.Key]api.Key
	edges   map[api.Key]time.Time

	// refused holds the notes of the profiles that the bridge could not have stored.
	refused []wire.Note

	pauses map[api.Scope]string
	guard  guard

	requests requests
	servers  servers
	// registered has the servers that clusters were said to be, and that no probe has found yet.
	registered map[api.Key]types.UID

	jobLists wire.JobPool

	// These last until the next Replan.
	retries, redeploys map[api.Scope]api.ChangeNumber
	dirty              map[api.Key]bool
	granted            map[pair]bool
	grants             map[pair][]contract.Grant
	edited             map[api.Key]bool
	cause              Cause
}

// Update is a plan to publish.
type Update struct {
	Plan *wire.Plan
	// Previous is nil for a cluster that had no plan.
	Previous *wire.Plan
}

// NewFleet takes up where the last plans left off. Its first Replan looks at every cluster.
func NewFleet(stored *catalog.Catalog, resolver *resolve.Resolver, limit Guard, last map[api.Key]*wire.Plan) *Fleet {
	f := &Fleet{
		stored: stored, resolver: resolver,
		profiles: map[api.Key]*catalog.Profile{}, plans: map[api.Key]*wire.Plan{}, reports: map[api.Key]*wire.Report{}, spreads: map[api.Key]*spread{},
		secrets: map[api.Key]api.Key{}, edges: map[api.Key]time.Time{}, dirty: map[api.Key]bool{}, granted: map[pair]bool{},
		pauses: pausesIn(stored), retries: map[api.Scope]api.ChangeNumber{}, redeploys: map[api.Scope]api.ChangeNumber{},
		grants: map[pair][]contract.Grant{}, edited: map[api.Key]bool{}, servers: servers{}, registered: map[api.Key]types.UID{},
		requests: requests{asking: map[api.Key]bool{}, held: map[pair][]api.UnitID{}},
		guard:    guard{Guard: limit, withdrew: map[api.Key]time.Time{}, holding: map[api.Key]bool{}, revisions: map[api.Digest]*wire.Revision{}},
	}
	for key, plan := range last {
		if !plan.Gone {
			f.put(key, plan)
			f.dirty[key] = true
		}
		if !plan.Withdrew.IsZero() {
			f.guard.withdrew[key] = plan.Withdrew
		}
	}
	for key := range stored.Clusters() {
		f.dirty[key] = true
	}
	for key, entry := range stored.All(api.KindClusterProfile, api.KindProfile) {
		f.profiles[key] = catalog.NewProfile(entry)
	}
	f.refused = refusedProfiles(stored)
	return f
}

// Touch notes that stored objects, or the sources behind resolve.SourceKeys, have changed.
func (f *Fleet) Touch(keys ...api.Key) {
	secrets := map[api.Key]bool{}
	for _, key := range keys {
		f.resolver.Invalidate(key, f.dirty)
		switch key.Kind {
		case api.KindCluster, api.KindCAPICluster:
			f.dirty[key] = true
		case api.KindClusterProfile, api.KindProfile:
			f.touchProfile(key)
			f.edited[key] = true
		case api.KindPause:
			f.touchPauses()
		case api.KindSecret:
			secrets[key] = true
		case api.KindClusterSummary:
			for _, cluster := range f.clustersOfSummary(key) {
				f.dirty[cluster] = true
			}
		default:
		}
	}
	f.touchManagement(keys, secrets)
	if len(secrets) == 0 {
		return
	}
	for cluster, secret := range f.secrets {
		if secrets[secret] {
			f.dirty[cluster] = true
		}
	}
}

func (f *Fleet) touchConcerned(profile api.Key) {
	if s := f.spreads[profile]; s != nil {
		for cluster := range s.concerned {
			f.dirty[cluster] = true
		}
	}
}

func (f *Fleet) touchProfile(key api.Key) {
	f.touchConcerned(key)
	entry := f.stored.Get(key)
	if entry == nil {
		delete(f.profiles, key)
		return
	}
	p := catalog.NewProfile(entry)
	f.profiles[key] = p
	for cluster, entry := range f.stored.Clusters() {
		if p.Matches(cluster, entry.Object) {
			f.dirty[cluster] = true
		}
	}
}

// HasSummary reports whether some job has a ClusterSummary of this key.
func (f *Fleet) HasSummary(key api.Key) bool { return len(f.clustersOfSummary(key)) > 0 }

func (f *Fleet) clustersOfSummary(key api.Key) (clusters []api.Key) {
	for cluster, plan := range f.plans {
		if cluster.Namespace == key.Namespace && strings.HasSuffix(key.Name, cluster.Name) &&
			slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return catalog.SummaryKey(job.Profile, cluster) == key }) {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// Hear takes in a deployer's report.
func (f *Fleet) Hear(report *wire.Report) {
	cluster := report.Cluster
	delete(f.requests.asking, cluster)
	if report.Gone {
		delete(f.reports, cluster)
		return
	}
	f.reports[cluster] = report
	if len(report.Requests) > 0 {
		f.requests.asking[cluster] = true
	}
	plan := f.plans[cluster]
	if plan != nil && (len(report.Finished)+len(report.Returned) > 0 || f.guard.holding[cluster] || f.serverOf(cluster, plan) != plan.Server) {
		f.dirty[cluster] = true
	}
}

func (f *Fleet) report(cluster api.Key) *wire.Report {
	report, plan := f.reports[cluster], f.plans[cluster]
	if report == nil || plan == nil || report.Incarnation != plan.Incarnation {
		return nil
	}
	return report
}

// Plans lists them all. The fleet never changes one.
func (f *Fleet) Plans() []*wire.Plan { return slices.Collect(maps.Values(f.plans)) }

// NextEdge is when the next active window opens or closes, or a request has waited long enough. It may be zero.
func (f *Fleet) NextEdge() (next time.Time) {
	for _, edge := range f.edges {
		next = clock.Sooner(next, edge)
	}
	for _, since := range f.requests.since {
		next = clock.Sooner(next, since.Add(judgingTime))
	}
	return next
}

// Cause is what led to a Replan. The zero value stands for news that is no user's change.
type Cause struct {
	Change api.ChangeNumber
	// Trace is the change's traceparent.
	Trace string
	// Approves says that the removals which the change causes need no further approval, and DeletesVolumes that their
	// volumes need none either.
	Approves, DeletesVolumes bool
}

// Replan returns the plans that differ from the last ones.
func (f *Fleet) Replan(now time.Time, epoch wire.Epoch, cause Cause) ([]Update, Withdrawal) {
	for cluster, edge := range f.edges {
		if !now.Before(edge) {
			f.dirty[cluster] = true
		}
	}
	f.cause = cause
	f.answerRequests(now)
	previous := map[api.Key]*wire.Plan{}
	for first := true; first || len(f.dirty) > 0; first = false {
		// Putting one plan in force may put others in doubt again.
		dirty := f.dirty
		f.dirty = map[api.Key]bool{}
		for cluster := range dirty {
			if _, seen := previous[cluster]; !seen {
				previous[cluster] = f.plans[cluster]
			}
			f.put(cluster, f.draft(cluster, previous[cluster], now))
		}
		f.grantSlots()
	}
	var drafts []*wire.Plan
	for cluster := range previous {
		if f.guard.holding[cluster] {
			drafts = append(drafts, f.plans[cluster])
		}
	}
	withdrawal := f.judge(drafts, previous, now)
	f.guard.approvals = nil
	clear(f.guard.revisions)
	clear(f.retries)
	clear(f.redeploys)
	clear(f.granted)
	clear(f.grants)
	clear(f.edited)
	clear(f.requests.held)
	f.resolver.Sweep()

	var updates []Update
	for _, cluster := range slices.SortedFunc(maps.Keys(previous), api.Key.Compare) {
		last, next := previous[cluster], f.plans[cluster]
		if last == nil && next == nil {
			continue
		}
		if next == nil {
			next = &wire.Plan{Cluster: cluster, Incarnation: last.Incarnation, Shard: last.Shard, Gone: true}
		}
		if stamp(next, last, epoch, f.stored.Number(), cause, now) {
			updates = append(updates, Update{Plan: next, Previous: last})
		}
		next.Jobs = f.jobLists.Share(next.Jobs, slices.Clip)
	}
	return updates, withdrawal
}

func (f *Fleet) put(cluster api.Key, plan *wire.Plan) {
	var from, to types.UID
	if old := f.plans[cluster]; old != nil {
		from = old.Server
		f.count(old, -1)
		delete(f.plans, cluster)
	}
	if plan != nil {
		to = plan.Server
		f.plans[cluster] = plan
		f.count(plan, 1)
	}
	f.move(cluster, from, to)
	f.guard.note(cluster, plan)
}
