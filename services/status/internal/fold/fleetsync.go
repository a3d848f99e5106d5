package fold

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

// mostVerdicts bounds what is kept of each FleetSync.
const mostVerdicts = 50

// SyncVerdict is a commit that a FleetSync has refused, or the first that it has accepted after that.
type SyncVerdict struct {
	// Change is the first in which the fold has seen the verdict.
	Change api.ChangeNumber
	Commit api.Commit
	// Problems is nil for a commit that was accepted.
	Problems []api.FileProblem
}

// syncVerdicts keeps what a status forgets at the next commit. A restart reads it from the changes again.
type syncVerdicts struct {
	of   types.UID
	list []SyncVerdict
}

// FleetSyncs lists them in order.
func (d *Desired) FleetSyncs() (all []*api.FleetSync) {
	for _, entry := range d.Catalog.All(api.KindFleetSync) {
		all = append(all, entry.Object.(*api.FleetSync))
	}
	slices.SortFunc(all, func(a, b *api.FleetSync) int { return api.KeyOf(a).Compare(api.KeyOf(b)) })
	return all
}

// SyncVerdicts returns a FleetSync's last verdicts, from the oldest.
func (d *Desired) SyncVerdicts(key api.Key) []SyncVerdict { return d.verdicts[key].list }

func (d *Desired) noteVerdict(key api.Key) {
	sync := catalog.Lookup[*api.FleetSync](&d.Catalog, key)
	if sync == nil || sync.UID != d.verdicts[key].of {
		delete(d.verdicts, key)
	}
	if sync == nil {
		return
	}
	next := SyncVerdict{Change: d.Stored()}
	switch status, reason := sync.Status, sync.Ready().Reason; {
	case reason == api.ReasonCommitRefused && status.Refused != nil:
		next.Commit, next.Problems = status.Refused.Commit, status.Refused.Problems
	case reason == api.ReasonSynced && status.Applied != nil:
		next.Commit = status.Applied.Commit
	default:
		return
	}
	list := d.verdicts[key].list
	if len(list) == 0 || list[len(list)-1].Refused() != next.Refused() {
		d.verdicts[key] = syncVerdicts{sync.UID, append(list[max(0, len(list)-mostVerdicts+1):], next)}
	}
}

// Refused is the commit's hash if it was refused, and otherwise empty.
func (v SyncVerdict) Refused() string {
	if v.Problems == nil {
		return ""
	}
	return v.Commit.Hash()
}
