package fold_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

func TestAnAssessmentListsWhatMayHaveChanged(t *testing.T) {
	w := fleettest.New(t)
	var listed []string
	w.Observe = func(updates []fold.Update) {
		for _, u := range updates {
			listed = append(listed, fmt.Sprint(u.Cluster.Key.Name, " ", u.At))
		}
	}
	want := func(updates ...string) {
		t.Helper()
		listed = nil
		w.Settle()
		fleettest.Same(t, listed, updates)
	}
	whole := fmt.Sprint("oslo ", fold.WholeCluster)
	w.Add("oslo", w.Job("cni", "c", "d"), w.Job("other", "o"), fleettest.After(w.Job("app", "a"), "cni"))
	want(whole)
	want()
	w.Done("oslo", "cni", "c")
	want("oslo 0")
	w.Done("oslo", "cni", "d")
	want("oslo 0", "oslo 2")
	w.Done("oslo", "unplanned", "u")
	want(whole)
	w.Report(fleettest.ReportOf("oslo", fleettest.Unreachable))
	want(whole)
	w.QueueAll()
	want(whole)
}

func TestARevisionIsFetchedOnceAndKeptWhileAPlanHasIt(t *testing.T) {
	w := fleettest.New(t)
	job, fetches := w.Job("app", "a"), 0
	held := func() bool {
		w.Assess(math.MaxInt, func(digest api.Digest) *wire.Revision {
			fetches++
			return w.Revisions[digest]
		})
		return w.Revision(job.Revision) != nil
	}
	w.Add("oslo", job)
	w.Add("riga", job)
	fleettest.Same(t, held(), true)
	w.Plan(fleettest.PlanOf("oslo"))
	w.Plan(fleettest.PlanOf("riga", job))
	fleettest.Same(t, held(), true)
	w.Remove(fleettest.ClusterKey("riga"))
	fleettest.Same(t, held(), false)
	fleettest.Same(t, fetches, 1)
}
