package fold

import (
	"cmp"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Cluster is what the streams say of one cluster, and what it has in the totals.
type Cluster struct {
	Key api.Key
	// Object is nil for a cluster that is not stored, which counts nowhere.
	Object *api.Cluster
	// Plan and Report are those of the stored incarnation, or nil.
	Plan   *wire.Plan
	Report *wire.Report
	// Unserved says that the cluster's shard has no worker.
	Unserved bool
	// Cells has a cell for each job of the plan, and Work is their sum.
	Cells []Cell
	Work  Tally
	// Own is what the cluster counts for besides its cells.
	Own    Share
	Groups []*Group
	// Checks are the ClusterHealthChecks that select the cluster, by name.
	Checks []*Check
	// Cleanups may be of any incarnation. They are sorted by profile and unit, and none is older than oldestCleanup.
	Cleanups      []Cleanup
	oldestCleanup time.Time

	// received and outcomes may be of any incarnation too.
	received struct {
		plan   *wire.Plan
		report *wire.Report
	}
	outcomes outcomes
	// A cluster as a tenant sees it has a part, and no assessor.
	assessor *progress.Assessor
	part     *part
	due      due
	// orphans are the units that have objects and no job, and orphanedObjects counts those objects.
	orphans         []Trouble
	orphanedObjects int32
	// verdicts has those of the HealthChecks that Checks name, and checkTroubles the findings that come of them.
	verdicts      map[api.Key]*Verdict
	checkTroubles []Trouble
	// leftSome says that some cleanup has left objects in place at some time.
	leftSome bool
	// since is the latest time of the cells that are bundles.
	since latest
}

// due is what the next assessment of a cluster has to look at, besides the pairs that its assessor lists.
type due struct {
	queued bool
	// whole says that something has changed which is no single cell's, and groups that the cluster may be in other groups.
	whole, groups bool
	// orphans says that an outcome has changed whose profile has no job.
	orphans bool
}

func newCluster(key api.Key, pools *pools, revisions revisions) *Cluster {
	c := &Cluster{Key: key, outcomes: outcomes{pools: pools}, due: due{whole: true}}
	c.assessor = progress.NewAssessor(progress.Facts{Revision: revisions.get, Outcomes: &c.outcomes})
	return c
}

// Compare orders clusters by key.
func (c *Cluster) Compare(other *Cluster) int { return c.Key.Compare(other.Key) }

// Is reports whether the cluster is stored, and is that incarnation.
func (c *Cluster) Is(incarnation types.UID) bool {
	return c.Object != nil && c.Object.UID == incarnation
}

// Position is the index of a profile's cell, if the cluster has one.
func (c *Cluster) Position(profile api.Key) (at int, has bool) {
	if c.part != nil {
		return c.part.position(profile)
	}
	return c.assessor.Position(profile)
}

// Present yields the cells with their positions, but not those whose withdrawal is over.
func (c *Cluster) Present() iter.Seq2[int, *Cell] {
	return func(yield func(int, *Cell) bool) {
		for i := range c.Cells {
			if c.Cells[i].State != api.StateRemoved && !yield(i, &c.Cells[i]) {
				return
			}
		}
	}
}

// Pair works a cell out in full. Pairs are not kept, since they take ten times the room of cells.
func (c *Cluster) Pair(at int) *progress.Pair {
	if c.part != nil {
		return c.part.pair(at)
	}
	return c.assessor.Pair(at)
}

// Pairs is Pair for each cell.
func (c *Cluster) Pairs() []progress.Pair {
	if c.part != nil {
		return c.part.pairs()
	}
	return c.assessor.Pairs()
}

// Stuck reports whether one of the cluster's Pairs will not get further by itself, as far as this cluster alone can tell.
func (c *Cluster) Stuck(pairs []progress.Pair, at int) bool {
	if c.part != nil {
		return c.part.stuck(at)
	}
	return c.assessor.Facts().Stuck(pairs, &pairs[at])
}

// Obstacle says why the cluster as a whole takes no work, or is empty.
func (c *Cluster) Obstacle() string {
	if c.Plan == nil {
		return "the cluster has no plan yet"
	}
	return progress.Facts{Plan: c.Plan, Report: c.Report, Unserved: c.Unserved}.Obstacle()
}

// Connection is what the probes have found.
func (c *Cluster) Connection() wire.Connection {
	if c.Report == nil {
		return wire.Connection{}
	}
	return c.Report.Connection
}

// Unreachable says why the kubeconfig now wanted was tried and failed, or why there is none. Otherwise it is empty.
func (c *Cluster) Unreachable() string {
	if c.Plan == nil {
		return ""
	}
	if c.Connection().Reachable || c.KubeconfigUntried() {
		return c.Plan.Access.Problem
	}
	return cmp.Or(c.Plan.Access.Problem, c.Connection().Message)
}

// KubeconfigUntried reports whether the last probe was made with an earlier kubeconfig than the plan's.
func (c *Cluster) KubeconfigUntried() bool {
	probed := c.Connection().Kubeconfig
	return c.Plan != nil && probed != "" && probed != c.Plan.Access.Kubeconfig
}

// Down reports whether as many probes in a row have failed as the cluster's threshold allows.
func (c *Cluster) Down() bool { return c.Connection().Failures >= catalog.FailureThreshold(c.Object) }

// Probed reports whether the plan was made knowing all that the probes have found.
func (c *Cluster) Probed() bool {
	if c.Plan == nil || !c.Plan.Probed {
		return false
	}
	version := c.Connection().Version
	return version == "" || version == c.Object.Status.Version
}

// Phase is that of some of the cluster's work. It is never Ready with no worker or with its agent away, since then nobody looks at the cluster.
func (c *Cluster) Phase(work *Tally) contract.Phase {
	phase := work.Phase()
	if phase == contract.PhaseReady && (c.Unserved || c.agentIsAway()) {
		return contract.PhaseNotReady
	}
	return phase
}

// forgetIfGone drops a deleted cluster's record. It keeps what a new cluster of that name has done ahead of its plan.
func (c *Cluster) forgetIfGone() {
	plan, report := c.received.plan, c.received.report
	if (plan == nil || plan.Gone) && report != nil && report.Gone {
		c.outcomes.dropIncarnation(report.Incarnation)
		c.received.plan, c.received.report, c.Cleanups = nil, nil, nil
	}
}
