package guard

import (
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// waiting has the clusters on which something may wait for approval, in order.
func (g *Guard) waiting() []api.Key {
	clusters := maps.Clone(g.awaiting)
	for cluster, report := range g.fleet.Reports {
		if len(report.Diverged)+len(report.Requests) > 0 && g.fleet.ComparedReport(cluster) != nil {
			clusters[cluster] = true
		}
	}
	return state.Sorted(clusters)
}

// Removals lists the waiting removals that an approval would release.
func (g *Guard) Removals(approval contract.Approval) contract.Removals {
	defer clear(g.Revisions.loaded)
	all := contract.Removals{Items: []contract.Removal{}}
	for cluster, plan := range g.fleet.Plans {
		asked := approval.Cluster == api.Key{} || approval.Cluster == cluster
		if !asked || !plan.AwaitsComparison(g.fleet.Report(cluster)) {
			continue
		}
		if approval.Tenant.IsZero() || slices.ContainsFunc(plan.Jobs, func(job wire.Job) bool { return job.Tenant == approval.Tenant }) {
			all.Uncompared++
		}
	}
	places := map[removalKey]int{}
	for _, cluster := range g.waiting() {
		removals := g.removalsOn(cluster, approval)
		if len(removals) > 0 {
			all.Clusters++
		}
		for _, removal := range removals {
			key := keyOfRemoval(removal)
			if _, listed := places[key]; !listed {
				places[key] = len(all.Items)
				all.Items = append(all.Items, removal)
			}
			merge(&all.Items[places[key]], cluster, removal.Units)
			all.Through = max(all.Through, removal.Change)
		}
	}
	return all
}

func (g *Guard) removalsOn(cluster api.Key, approval contract.Approval) (removals []contract.Removal) {
	jobs, report := g.fleet.Plans[cluster].Jobs, g.fleet.ComparedReport(cluster)
	wanted := g.Revisions.WantedBy(jobs)
	for i := range jobs {
		job := &jobs[i]
		if approves(approval, cluster, job) {
			removals = append(removals, contract.Removal{Profile: job.Profile, Change: job.AwaitsApprovalSince, Units: g.Revisions.allLosses(job, wanted)})
		}
		if units := diverged(approval, report, job); len(units) > 0 {
			removal := contract.Removal{Profile: job.Profile, Change: report.Compared, Reason: units[0].Reason}
			for _, d := range units {
				removal.Units = append(removal.Units, d.Unit)
			}
			removals = append(removals, removal)
		}
	}
	for _, request := range g.approvable(approval, cluster) {
		change := g.fleet.Job(request.Profile, cluster).Change
		removals = append(removals, contract.Removal{Profile: request.Profile, Change: change, Units: []api.UnitID{request.Unit}, Request: &request.DeletionRequest})
	}
	return removals
}

// removalKey is the same for the removals that make one item of the list.
type removalKey struct {
	profile  api.Key
	change   api.ChangeNumber
	restored bool
	request  api.Digest
}

func keyOfRemoval(removal contract.Removal) removalKey {
	key := removalKey{profile: removal.Profile, change: removal.Change, restored: removal.Reason != ""}
	if removal.Request != nil {
		key.request = removal.Request.ID
	}
	return key
}

func merge(item *contract.Removal, cluster api.Key, units []api.UnitID) {
	item.Clusters++
	if len(item.Examples) < state.MostExamples {
		item.Examples = append(item.Examples, cluster)
	}
	item.Units = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(item.Units, units)), api.UnitID.Compare))
}
