package notify

import (
	"slices"
	"strconv"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/notify/alerts"
)

// noticeID is known before the notice is made, so that the record can name it.
func (d Due) noticeID(t topic) string { return d.ID + strconv.Itoa(slices.Index(d.Topics, t)) }

// faultOf is the fault that an item begins or ends. Its Type is empty for other news.
func faultOf(it item) (fault wire.NotifiedFault, begins bool) {
	switch it.topic.kind {
	case contract.TypeClusterDown, contract.TypeClusterUp:
		fault = wire.NotifiedFault{Type: contract.TypeClusterDown}
	case contract.TypeUnitFailed, contract.TypeUnitRecovered:
		fault = wire.NotifiedFault{Type: contract.TypeUnitFailed, Object: it.profile, Part: string(it.unit.Feature) + "/" + it.unit.Name}
	case contract.TypeAddonDown, contract.TypeAddonUp:
		fault = wire.NotifiedFault{Type: contract.TypeAddonDown, Object: it.topic.profile}
	case contract.TypeHealthCheckFailed, contract.TypeHealthCheckPassed:
		fault = wire.NotifiedFault{Type: contract.TypeHealthCheckFailed, Object: it.topic.profile, Part: it.topic.pattern}
	case contract.TypeRemovalHeld:
		fault = wire.NotifiedFault{Type: contract.TypeRemovalHeld, Object: it.profile}
	default:
	}
	return fault, fault.Type == it.topic.kind
}

// nextFaults is the cluster's faults once the items are sent. A later notice of the same fault takes the earlier one's place.
func (n *news) nextFaults(due Due) []wire.NotifiedFault {
	faults := slices.DeleteFunc(slices.Clone(n.notified.Faults), func(known wire.NotifiedFault) bool { return !lasts(n.cluster, known) })
	var begun []wire.NotifiedFault
	for _, it := range n.items {
		fault, begins := faultOf(it)
		faults = slices.DeleteFunc(faults, fault.Same)
		if begins {
			fault.Notice = due.noticeID(it.topic)
			begun = append(begun, fault)
		}
	}
	return append(faults, begun...)
}

// lasts is false for a held removal that waits no more, since no notice tells of that.
func lasts(c *fold.Cluster, fault wire.NotifiedFault) bool {
	if fault.Type != contract.TypeRemovalHeld {
		return true
	}
	at, has := c.Position(fault.Object)
	return has && c.Cells[at].Tally[fold.PairsAwaitingApproval] > 0
}

// Ongoing is one fold's part of what still holds. The fold must be assessed.
func Ongoing(f *fold.Fleet, notified map[api.Key]*wire.NotifiedCluster) alerts.Ongoing {
	ongoing := alerts.Ongoing{Clusters: map[string]int{}}
	for key, record := range notified {
		c := f.Clusters.Get(key)
		if c == nil || !c.Is(record.Incarnation) {
			continue
		}
		counted := map[string]bool{}
		for _, fault := range record.Faults {
			if !counted[fault.Notice] && lasts(c, fault) {
				counted[fault.Notice] = true
				ongoing.Clusters[fault.Notice]++
			}
		}
	}
	if f.First() {
		for _, kind := range []api.Kind{api.KindFleetSync, api.KindClusterPromotion} {
			for key := range f.Desired.Catalog.All(kind) {
				ongoing.Objects = append(ongoing.Objects, key)
			}
		}
	}
	return ongoing
}
