package queries_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

func findings(o contract.Overview) (lines []string) {
	for _, f := range o.Findings {
		lines = append(lines, fmt.Sprintf("%s %d %s: %s", f.Kind, f.ClusterCount, f.Examples[0].Cluster.Name, f.Message))
	}
	return lines
}

func TestLikeFailuresAreGrouped(t *testing.T) {
	w := fleettest.New(t)
	for i := range 300 {
		name := fmt.Sprintf("c%03d", i)
		w.Add(name, w.Job("app", "a"), w.Job("dns", "d"))
		switch {
		case i >= 88:
			w.Fail(name, "app", "a", "chart 1.2.3 not found")
		case i >= 80:
			w.Fail(name, "dns", "d", fmt.Sprintf("%s cannot reach 10.0.0.%d:53", name, i))
		}
	}
	all := w.Overview(api.Key{})
	fleettest.Same(t, findings(all), []string{"Failed 212 c088: chart 1.2.3 not found", "Failed 8 c080: <cluster> cannot reach <address>"})
	fleettest.Same(t, all.Clusters, contract.ClusterCounts{Total: 300, Failed: 220, Progressing: 80})
	fleettest.Same(t, all.Findings[1].Examples[4], contract.Example{Cluster: fleettest.ClusterKey("c084"), Profile: fleettest.ProfileKey("dns"), Unit: fleettest.UnitID("d"), Message: "c084 cannot reach 10.0.0.84:53"})
	fleettest.Same(t, findings(w.Overview(fleettest.ProfileKey("dns"))), findings(all)[1:])
	fleettest.Same(t, findings(w.Overview(fleettest.ClusterKey("c081"))), []string{"Failed 1 c081: c081 cannot reach 10.0.0.81:53"})

	one, err := fleettest.Ask(queries.Overview, contract.OverviewQuery{Limit: 1}, w.Fleet)
	w.OK(err)
	fleettest.Same(t, one.More, contract.OverviewRest{Findings: map[contract.FindingKind]int{contract.FindingFailed: 1}, Profiles: 1})
}

func troubledWorld(t *testing.T) *fleettest.World {
	w := fleettest.New(t)
	held := fleettest.Leaving(w.Job("old", "o"))
	held.AwaitsApprovalSince = 1
	w.Add("held", held)
	w.Done("held", "old", "o")
	w.Add("lost", w.Job("app", "a"))
	w.Report(fleettest.ReportOf("lost", fleettest.Unreachable))
	w.Add("stuck", fleettest.After(w.Job("app", "a"), "cnni"))
	w.Add("sick", w.Job("app", "a"))
	w.SetHealth("sick", "app", "a", api.HealthNotReady)
	w.Add("still")
	paused := fleettest.PlanOf("still")
	paused.Paused = "paused by ops"
	w.Plan(paused)
	w.Done("still", "forgotten", "f")
	w.Put(fleettest.Object[*api.Profile](fleettest.ProfileKey("app")), fleettest.Object[*api.Profile](fleettest.ProfileKey("cni")))
	w.Group("sick", &metav1.LabelSelector{MatchLabels: map[string]string{"name": "sick"}})
	w.Settle()
	return w
}

func TestEachKindOfTrouble(t *testing.T) {
	w := troubledWorld(t)
	all := findings(w.Overview(api.Key{}))
	fleettest.Same(t, all, []string{
		"Held 1 held: removals wait for approval",
		"Unreachable 1 lost: refused",
		"Stuck 1 stuck: waits for ClusterProfile cnni, which does not exist",
		"NotReady 1 sick: no pod is ready",
		"Paused 1 still: paused by ops",
		"Orphaned 1 still: no profile or tombstone accounts for it, so it is left alone",
	})
	app := w.Overview(fleettest.ProfileKey("app"))
	fleettest.Same(t, findings(app), all[1:4])
	fleettest.Same(t, app.Clusters, contract.ClusterCounts{Total: 3, Progressing: 2, NotReady: 1, Unreachable: 1})
	fleettest.Same(t, findings(w.Overview(fleettest.GroupKey("sick"))), all[3:4])
	fleettest.Same(t, w.Overview(fleettest.ProfileKey("old")).Profiles[0].Deleted, true)

	_, err := fleettest.Ask(queries.Overview, contract.OverviewQuery{Of: fleettest.ClusterKey("sikc")}, w.Fleet)
	if !errors.Is(err, contract.ErrNotFound) || !strings.HasSuffix(err.Error(), `did you mean "fleet/sick"?`) {
		t.Errorf("got %v", err)
	}
}

func TestTheMatrixFilters(t *testing.T) {
	w := troubledWorld(t)
	for want, query := range map[string]contract.MatrixQuery{
		"held lost sick still stuck": {},
		"held stuck":                 {State: "Blocked"},
		"held":                       {State: "Held"},
		"lost":                       {State: "Unreachable"},
		"still":                      {State: "Paused"},
		"sick":                       {Group: fleettest.GroupKey("sick"), State: "NotReady"},
		"stuck":                      {Profile: fleettest.ProfileKey("app"), State: "Blocked"},
		"still stuck":                {Name: "fleet/ST"},
		"lost sick":                  {Selector: "name in (lost,sick)"},
		"":                           {Profile: fleettest.ProfileKey("cni")},
	} {
		var names []string
		// Pages of two must add up to the whole.
		for query.Limit = 2; ; {
			page, err := fleettest.Ask(queries.Matrix, query, w.Fleet)
			w.OK(err)
			for _, row := range page.Rows {
				fleettest.Same(t, len(row.Cells), len(page.Profiles))
				names = append(names, row.Cluster.Name)
			}
			query.Continue = page.Continue
			if page.Continue == "" {
				fleettest.Same(t, page.Total, len(names))
				break
			}
		}
		fleettest.Same(t, strings.Join(names, " "), want)
	}
	for want, query := range map[string]contract.MatrixQuery{
		`did you mean "Failed"?`: {State: "faild"}, "is not a label selector": {Selector: "a in"}, "continue is not": {Continue: "?"},
		"negative": {Limit: -1}, "not found": {Group: fleettest.GroupKey("none")}, "is no profile": {Profile: fleettest.ClusterKey("sick")},
	} {
		if _, err := fleettest.Ask(queries.Matrix, query, w.Fleet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestABadQueryIsAnError(t *testing.T) {
	for _, query := range []contract.ListQuery{{Kind: "Pod"}, {Kind: api.KindSecret, Selector: "a in b"}} {
		if _, err := fleettest.Ask(queries.List, query, fleettest.New(t).Fleet); err == nil {
			t.Errorf("%+v was answered", query)
		}
	}
}
