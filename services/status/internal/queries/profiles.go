package queries

import (
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// profileTotal is a contract.ProfileOverview in a form that adds up.
type profileTotal struct {
	Tally               fold.Tally
	Deleted             bool   `json:",omitempty"`
	RolledBack, Message string `json:",omitempty"`
}

type profileTotals map[api.Key]*profileTotal

func totalOf(f fold.View, key api.Key, t *fold.Tally) *profileTotal {
	profile := catalog.Lookup[*api.Profile](&f.Desired.Catalog, key)
	total := &profileTotal{Tally: *t, Deleted: profile == nil}
	if profile != nil {
		total.RolledBack = profile.Annotations[api.AnnotationRolledBack]
	}
	return total
}

// totalsOfFleet has the stored profiles, and the deleted ones for which some cluster of the fold has a job.
func totalsOfFleet(f fold.View) profileTotals {
	totals := profileTotals{}
	for key, profile := range f.Totals.Profiles {
		totals[key] = totalOf(f, key, &profile.Tally)
	}
	for key := range f.Desired.Catalog.All(api.KindClusterProfile, api.KindProfile) {
		if totals[key] == nil {
			totals[key] = totalOf(f, key, new(fold.Tally))
		}
	}
	return totals
}

func totalsOfCluster(f fold.View, c *fold.Cluster) profileTotals {
	totals := profileTotals{}
	for _, cell := range c.Present() {
		total := totalOf(f, cell.Job.Profile, cell.Tally)
		total.Message, totals[cell.Job.Profile] = cell.Reason(), total
	}
	return totals
}

func (all profileTotals) add(other profileTotals) {
	for key, total := range other {
		if sum := all[key]; sum != nil {
			sum.Tally.Add(&total.Tally, +1)
		} else {
			all[key] = total
		}
	}
}

// gone is true of a deleted profile that has left all its clusters.
func (p *profileTotal) gone() bool { return p.Deleted && p.Tally.Pairs().Total == 0 }

func (p *profileTotal) overview(key api.Key) contract.ProfileOverview {
	t := &p.Tally
	return contract.ProfileOverview{
		Profile: key, Phase: t.Phase(), State: t.Worst(), Clusters: t.Pairs(), Deleted: p.Deleted, RolledBack: p.RolledBack, Message: p.Message,
		NotReady: t.Get(fold.NotReadyPairs), DryRun: t.Get(fold.DryRunPairs), AwaitsApproval: t.Get(fold.PairsAwaitingApproval), Paused: t.Get(fold.PausedPairs),
	}
}
