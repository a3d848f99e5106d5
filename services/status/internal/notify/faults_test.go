package notify_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// ongoing lets the notices be sent. It then counts, for each notice of a type so far, the clusters that still have its fault.
func (t *leader) ongoing(kind contract.Type) (counts []int) {
	t.after(5 * time.Minute)
	notified := map[api.Key]*wire.NotifiedCluster{}
	for _, data := range t.stored {
		var partition wire.Notified
		t.OK(json.Unmarshal(data, &partition))
		maps.Copy(notified, partition.Clusters)
	}
	ongoing := notify.Ongoing(t.Fleet, notified)
	for _, notice := range t.notices {
		if notice.Type == kind {
			counts = append(counts, ongoing.Clusters[notice.ID])
		}
	}
	return counts
}

func TestAFaultLastsUntilTheLastClusterOfItsNoticeIsWellOrGone(t *testing.T) {
	w := newLeader(fleettest.New(t))
	job := w.Job("app", "a", "b")
	for i := range 30 {
		w.Add(fmt.Sprint("c", i), job)
		w.Fail(fmt.Sprint("c", i), "app", "a", "no room")
		w.Fail(fmt.Sprint("c", i), "app", "b", "no room")
	}
	fleettest.Same(t, w.ongoing(contract.TypeUnitFailed), []int{30})

	w.Add("late", job)
	w.Fail("late", "app", "a", "no room")
	for i := range 29 {
		w.Done(fmt.Sprint("c", i), "app", "a")
		if i > 0 {
			w.Done(fmt.Sprint("c", i), "app", "b")
		}
	}
	fleettest.Same(t, w.ongoing(contract.TypeUnitFailed), []int{2, 1})

	w.restart()
	w.Done("c0", "app", "b")
	w.Remove(fleettest.ClusterKey("c29"))
	fleettest.Same(t, w.ongoing(contract.TypeUnitFailed), []int{0, 1})
}

func TestAHeldRemovalLastsUntilItIsApproved(t *testing.T) {
	w := newLeader(fleettest.New(t))
	job := w.Job("app", "a")
	w.Add("c", job)
	w.Done("c", "app", "a")
	leaving := fleettest.Leaving(job)
	leaving.AwaitsApprovalSince = 2
	w.Plan(fleettest.PlanOf("c", leaving))
	fleettest.Same(t, w.ongoing(contract.TypeRemovalHeld), []int{1})
	w.Plan(fleettest.PlanOf("c", fleettest.Leaving(job)))
	fleettest.Same(t, w.ongoing(contract.TypeRemovalHeld), []int{0})
}
