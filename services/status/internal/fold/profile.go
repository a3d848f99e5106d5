package fold

import "github.com/tenderfleet/tender/pkg/api"

// Profile is the total of one profile, over all the clusters that have a job for it.
type Profile struct {
	Key api.Key
	Sum
	// Positions has the index of the profile among each cluster's cells.
	Positions map[*Cluster]int
	// Changes and Revisions are those of the profile's jobs.
	Changes   Multiset[api.ChangeNumber]
	Revisions Multiset[api.Digest]

	// unfinished has the clusters on which the profile is neither Provisioned nor Removed.
	unfinished setsBy[cellState]
	since      latest
}

type cellState struct {
	state      api.State
	dryRunDone bool
}

func newProfile(key api.Key) *Profile {
	return &Profile{
		Key: key, Positions: map[*Cluster]int{}, unfinished: setsBy[cellState]{},
		Changes: Multiset[api.ChangeNumber]{}, Revisions: Multiset[api.Digest]{},
	}
}

// Cell returns the profile's cell on a cluster. It is nil if there is none, or if the withdrawal is over.
func (p *Profile) Cell(c *Cluster) *Cell {
	if at, has := p.Positions[c]; has && c.Cells[at].State != api.StateRemoved {
		return &c.Cells[at]
	}
	return nil
}

func (p *Profile) countCell(c *Cluster, at, sign int) {
	cell := &c.Cells[at]
	p.Count(c, cell.Share, sign)
	p.Changes.count(cell.Job.Change, sign)
	p.Revisions.count(cell.Job.Revision, sign)
	p.since.count(cell.since, sign)
	if sign > 0 {
		p.Positions[c] = at
	} else {
		delete(p.Positions, c)
	}
	if cell.State != api.StateProvisioned && cell.State != api.StateRemoved {
		p.unfinished.add(cellState{cell.State, cell.dryRunDone}, c, sign)
	}
}

// Headline speaks of the first of the clusters on which the profile is worst off.
func (p *Profile) Headline(all *Clusters) Headline {
	state := p.Tally.Worst()
	if state == "" {
		return Headline{State: api.StateProvisioned, Reason: reasonNoClusters, Message: "no cluster matches"}
	}
	h := Headline{State: state, Reason: string(state)}
	h.Since = latestOf(&p.since, p.Positions, func(c *Cluster, at int) second { return c.Cells[at].since })
	worst, dryRuns := p.unfinished[cellState{state: state}], p.unfinished[cellState{state: state, dryRunDone: true}]
	if worst == nil && dryRuns != nil {
		worst, h.Reason = dryRuns, reasonDryRun
	}
	for _, c := range First(all, 1, worst) {
		if message := p.Cell(c).Message; message != "" {
			h.Message = c.Key.Path() + ": " + message
		}
	}
	return h
}
