package fold

import (
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Update says that a cell may have changed or, if At is WholeCluster, anything about the cluster.
type Update struct {
	Cluster *Cluster
	At      int
}

// WholeCluster stands in an Update for the position of a cell.
const WholeCluster = -1

// Fetch returns a revision, or nil if it cannot be had now.
type Fetch func(api.Digest) *wire.Revision

// Assess works on the queued clusters, oldest first, until none is left or it has looked at about so many pairs.
func (f *Fleet) Assess(pairs int, fetch Fetch) (updates []Update) {
	for pairs > 0 && len(f.queue) > 0 {
		c := f.queue[0]
		f.queue[0], f.queue = nil, f.queue[1:]
		whole := c.due.whole || c.due.groups
		if c.due.groups {
			f.Totals.regroup(c)
		}
		if whole {
			f.adopt(c, fetch)
			f.judgeHealthChecks(c)
		}

		changes := f.updateCells(c)
		if changes.All || c.due.orphans {
			c.findOrphans(&f.pools)
		}
		c.due = due{}
		if whole {
			updates = append(updates, Update{c, WholeCluster})
			pairs -= 1 + len(c.Cells)
		} else {
			for i := range changes.Pairs {
				updates = append(updates, Update{c, changes.Pairs[i].Position})
			}
			pairs -= 1 + len(changes.Pairs)
		}
		f.Totals.replaceOwn(c, c.ownShare(&f.pools))
		f.Clusters.assessed(c)
	}
	return updates
}

// updateCells makes the cells whose pairs may have changed. The outcomes of the pairs that it returns must not be read.
func (f *Fleet) updateCells(c *Cluster) progress.Changes {
	f.pools.scratch.open = true
	defer f.pools.scratch.close()
	changes := c.assessor.Update(time.Time{})
	if changes.All {
		cells := make([]Cell, len(changes.Pairs))
		for at := range cells {
			cells[at] = f.newCell(c, &changes.Pairs[at])
		}
		f.Totals.replaceCells(c, cells)
		return changes
	}
	for i := range changes.Pairs {
		pair := &changes.Pairs[i]
		f.Totals.replaceCell(c, pair.Position, f.newCell(c, pair))
	}
	// The other jobs are equal in the new plan, but their cells would keep the old list alive.
	for at := range changes.Jobs {
		c.Cells[at].Job = &changes.Jobs[at]
	}
	return changes
}

// adopt gives a cluster's assessor the last plan and report, if they are of the stored incarnation, and their revisions.
func (f *Fleet) adopt(c *Cluster, fetch Fetch) {
	c.forgetIfGone()
	plan, report := c.received.plan, c.received.report
	if plan != nil && (plan.Gone || !c.Is(plan.Incarnation)) {
		plan = nil
	}
	if report != nil && (report.Gone || !c.Is(report.Incarnation)) {
		report = nil
	}
	_, mayLack := f.lacking[c]
	if plan != c.Plan {
		mayLack = true
		f.revisions.count(plan, c.Plan, +1)
		f.revisions.count(c.Plan, plan, -1)
		f.Clusters.countTwin(c, -1)
		c.Plan = plan
		f.Clusters.countTwin(c, +1)
	}
	c.Report = report
	c.Unserved = plan != nil && !f.Roster.serves(plan.Shard)
	delete(f.lacking, c)
	if plan != nil && mayLack && !f.revisions.load(plan, fetch) {
		f.lacking.count(c, +1)
	}
	c.assessor.SetPlan(plan)
	c.assessor.SetReport(report)
	c.assessor.SetUnserved(c.Unserved)
}

// revisions keeps each revision for as long as some cluster's plan has a job with it.
type revisions map[api.Digest]*usedRevision

type usedRevision struct {
	// revision is nil until it has been fetched.
	revision *wire.Revision
	jobs     int
}

func (r revisions) get(digest api.Digest) *wire.Revision {
	if used := r[digest]; used != nil {
		return used.revision
	}
	return nil
}

// count adds a plan's jobs or, with a negative sign, takes them away. It skips those whose revision the other plan has
// at the same position. Both plans may be nil.
func (r revisions) count(plan, other *wire.Plan, sign int) {
	if plan == nil {
		return
	}
	for i := range plan.Jobs {
		digest := plan.Jobs[i].Revision
		if other != nil && i < len(other.Jobs) && other.Jobs[i].Revision == digest {
			continue
		}
		used := r[digest]
		if used == nil {
			used = &usedRevision{}
			r[digest] = used
		}
		used.jobs += sign
		if used.jobs == 0 {
			delete(r, digest)
		}
	}
}

// load fetches what a counted plan lacks, and reports whether all its revisions are now at hand.
func (r revisions) load(plan *wire.Plan, fetch Fetch) (complete bool) {
	complete = true
	for i := range plan.Jobs {
		digest := plan.Jobs[i].Revision
		if used := r[digest]; digest != "" && used.revision == nil {
			used.revision = fetch(digest)
			complete = complete && used.revision != nil
		}
	}
	return complete
}
