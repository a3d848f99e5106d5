package progress

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// graph finds a plan's jobs by profile, and their dependents. It uses sorted slices, since the status service has a graph
// for each cluster, and maps would take twenty times the room.
type graph struct {
	jobs []wire.Job
	// byProfile has the jobs' positions, sorted by profile.
	byProfile []int32
	// edges are sorted by prerequisite, and then by dependent.
	edges []edge
	// roles has the positions of the jobs that hold a tenant's roles.
	roles []int32
}

// edge joins two jobs, by their positions.
type edge struct {
	prerequisite, dependent int32
	// dropped says that the prerequisite is in the dependent's Formerly, and not in its DependsOn.
	dropped bool
}

// ordered reports whether the edge is of DependsOn, and in the order that a plan promises.
func (e edge) ordered() bool { return !e.dropped && e.prerequisite < e.dependent }

func newGraph(jobs []wire.Job) graph {
	g := graph{jobs: jobs, byProfile: make([]int32, len(jobs))}
	for at := range g.byProfile {
		g.byProfile[at] = int32(at)
	}
	slices.SortFunc(g.byProfile, func(a, b int32) int { return jobs[a].Profile.Compare(jobs[b].Profile) })
	for at := range jobs {
		if !jobs[at].RolesOf.IsZero() {
			g.roles = append(g.roles, int32(at))
		}
		for i, key := range slices.Concat(jobs[at].DependsOn, jobs[at].Formerly) {
			if prerequisite, planned := g.position(key); planned && jobs[at].MayFollow(&jobs[prerequisite]) {
				g.edges = append(g.edges, edge{int32(prerequisite), int32(at), i >= len(jobs[at].DependsOn)})
			}
		}
	}
	slices.SortStableFunc(g.edges, func(a, b edge) int { return cmp.Compare(a.prerequisite, b.prerequisite) })
	return g
}

// fits reports whether other jobs have the same graph.
func (g *graph) fits(jobs []wire.Job) bool {
	if len(jobs) != len(g.jobs) {
		return false
	}
	for at := range jobs {
		a, b := &jobs[at], &g.jobs[at]
		sameEdges := slices.Equal(a.DependsOn, b.DependsOn) && slices.Equal(a.Formerly, b.Formerly)
		sameTenant := a.Tenant == b.Tenant && a.RolesOf == b.RolesOf
		if a.Profile != b.Profile || !sameTenant || a.IsLeaving() != b.IsLeaving() || !sameEdges {
			return false
		}
	}
	return true
}

func (g *graph) position(profile api.Key) (at int, planned bool) {
	i, planned := slices.BinarySearchFunc(g.byProfile, profile, func(at int32, profile api.Key) int { return g.jobs[at].Profile.Compare(profile) })
	if !planned {
		return 0, false
	}
	return int(g.byProfile[i]), true
}

// edgesTo returns the edges whose prerequisite is the job at a position.
func (g *graph) edgesTo(at int) []edge {
	byPrerequisite := func(e edge, at int) int { return cmp.Compare(int(e.prerequisite), at) }
	from, _ := slices.BinarySearchFunc(g.edges, at, byPrerequisite)
	to, _ := slices.BinarySearchFunc(g.edges, at+1, byPrerequisite)
	return g.edges[from:to]
}
