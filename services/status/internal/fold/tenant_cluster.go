package fold

import (
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// What a tenant reads in place of texts that may name the platform's Secrets, checks and addresses.
const (
	noAccessForTenants = "Tender has no credentials for the cluster; an admin can see why"
	causeForTenants    = "an admin can see why"
)

// addTenantCluster adds a cluster that has only the cells at some positions of the whole one.
func (f *Fleet) addTenantCluster(whole *Cluster, object *api.Cluster, positions []int) {
	c := &Cluster{
		Key: whole.Key, Object: object, Unserved: whole.Unserved, leftSome: whole.leftSome,
		Plan: planForTenants(whole.Plan, f.Desired.has), Report: reportForTenants(whole.Report, f.Desired.has),
		outcomes: outcomes{pools: &f.pools, drifted: whole.outcomes.drifted},
	}
	c.part = &part{assessor: whole.assessor.Reworded(c.Plan, c.Report), positions: positions}
	for _, at := range positions {
		job := whole.Cells[at].Job
		c.Plan.Jobs = append(c.Plan.Jobs, *job)
		c.outcomes.packed = append(c.outcomes.packed, whole.outcomes.packedOf(job.Profile)...)
		c.Cleanups = append(c.Cleanups, whole.CleanupsOf(job.Profile)...)
	}
	slices.SortFunc(c.outcomes.packed, func(a, b packedOutcome) int { return compareUnits(a.common, b.common) })
	slices.SortStableFunc(c.Cleanups, func(a, b Cleanup) int { return a.Profile.Compare(b.Profile) })

	cells := make([]Cell, len(positions))
	for i, at := range positions {
		// Most cells have no text, and so need no rewording.
		if cell := whole.Cells[at]; cell.Message == "" && cell.Troubles == nil {
			cell.Profile = f.Totals.ensureProfile(cell.Job.Profile)
			cells[i] = cell
		} else {
			cells[i] = f.newCell(c, c.Pair(i))
		}
	}
	f.Clusters.byKey[c.Key] = c
	f.Totals.replaceCells(c, cells)
	f.Totals.replaceOwn(c, c.ownShare(&f.pools))
	f.Clusters.assessed(c)
}

// planForTenants has no jobs yet. Visible tells the observers that the tenant may know of.
func planForTenants(p *wire.Plan, visible func(api.Key) bool) *wire.Plan {
	if p == nil {
		return nil
	}
	seen := &wire.Plan{
		Cluster: p.Cluster, Incarnation: p.Incarnation, Shard: p.Shard, Version: p.Version, Change: p.Change, Paused: p.Paused, Probed: p.Probed,
		Restored: p.Restored, Access: wire.Access{Kubeconfig: p.Access.Kubeconfig}, Queries: only(p.Queries, visible),
	}
	seen.Access.Problem = instead(p.Access.Problem, noAccessForTenants)
	return seen
}

func reportForTenants(r *wire.Report, visible func(api.Key) bool) *wire.Report {
	if r == nil {
		return nil
	}
	connection := r.Connection
	return &wire.Report{
		Cluster: r.Cluster, Incarnation: r.Incarnation, Plan: r.Plan, Compared: r.Compared, ComparisonFailure: instead(r.ComparisonFailure, causeForTenants),
		Agent: r.Agent, Standings: only(r.Standings, visible), Facts: only(r.Facts, visible),
		Connection: wire.Connection{
			Kubeconfig: connection.Kubeconfig, Reachable: connection.Reachable, Version: connection.Version, Failures: connection.Failures,
			Message: instead(connection.Message, causeForTenants), CheckFailed: connection.CheckFailed,
			FailingSince: connection.FailingSince, LastSeen: connection.LastSeen,
		},
	}
}

// instead replaces a text, unless it is empty.
func instead(text, replacement string) string {
	if text == "" {
		return ""
	}
	return replacement
}

// part is a tenant's pairs among all those of a cluster. They are assessed with the others, for which they may wait.
type part struct {
	assessor *progress.Assessor
	// positions has the place of each in the whole plan.
	positions []int
	// all is nil until stuck needs it.
	all []progress.Pair
}

func (p *part) position(profile api.Key) (at int, has bool) {
	if at, has = p.assessor.Position(profile); !has {
		return 0, false
	}
	return slices.BinarySearch(p.positions, at)
}

func (p *part) pair(at int) *progress.Pair {
	pair := p.assessor.Pair(p.positions[at])
	pair.Position = at
	return pair
}

func (p *part) pairs() []progress.Pair {
	pairs := make([]progress.Pair, len(p.positions))
	for at := range pairs {
		pairs[at] = *p.pair(at)
	}
	return pairs
}

func (p *part) stuck(at int) bool {
	if p.all == nil {
		p.all = p.assessor.Pairs()
	}
	return p.assessor.Facts().Stuck(p.all, &p.all[p.positions[at]])
}
