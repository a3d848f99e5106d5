package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func (w *world) fail(cluster, profile, unit, message string) {
	o := outcomeOf(cluster, profile, unit, api.StateFailed)
	o.Message = message
	w.Outcome(o)
}

func (w *world) sicken(cluster, profile, unit string, state api.HealthState) {
	o := outcomeOf(cluster, profile, unit, api.StateProvisioned)
	o.Health = &api.Health{State: state, Message: "no pod is ready", Unready: []api.ObjectHealth{o.Objects[0].Health(state, "0/1")}}
	w.Outcome(o)
}

func (w *world) group(name string, selector *metav1.LabelSelector) {
	group := object[*api.ClusterGroup](groupKey(name))
	group.Spec.Selector = selector
	w.put(group)
}

func findings(o contract.Overview) (lines []string) {
	for _, f := range o.Findings {
		lines = append(lines, fmt.Sprintf("%s %d %s: %s", f.Kind, f.ClusterCount, f.Examples[0].Cluster.Name, f.Message))
	}
	return lines
}

func TestLikeFailuresAreGrouped(t *testing.T) {
	w := newWorld(t)
	for i := range 300 {
		name := fmt.Sprintf("c%03d", i)
		w.add(name, w.job("app", "a"), w.job("dns", "d"))
		switch {
		case i >= 88:
			w.fail(name, "app", "a", "chart 1.2.3 not found")
		case i >= 80:
			w.fail(name, "dns", "d", fmt.Sprintf("%s cannot reach 10.0.0.%d:53", name, i))
		}
	}
	all := w.overview(api.Key{})
	same(t, findings(all), []string{"Failed 212 c088: chart 1.2.3 not found", "Failed 8 c080: <cluster> cannot reach <address>"})
	same(t, all.Clusters, contract.ClusterCounts{Total: 300, Failed: 220, Progressing: 80})
	same(t, all.Findings[1].Examples[4], contract.Example{Cluster: clusterKey("c084"), Profile: profileKey("dns"), Unit: unitID("d"), Message: "c084 cannot reach 10.0.0.84:53"})
	same(t, findings(w.overview(profileKey("dns"))), findings(all)[1:])
	same(t, findings(w.overview(clusterKey("c081"))), []string{"Failed 1 c081: c081 cannot reach 10.0.0.81:53"})

	one, err := w.Overview(contract.OverviewQuery{Limit: 1})
	w.ok(err)
	same(t, one.More, contract.OverviewRest{Findings: map[contract.FindingKind]int{contract.FindingFailed: 1}, Profiles: 1})
}

func troubledWorld(t *testing.T) *world {
	w := newWorld(t)
	held := leaving(w.job("old", "o"))
	held.AwaitsApprovalSince = 1
	w.add("held", held)
	w.done("held", "old", "o")
	w.add("lost", w.job("app", "a"))
	w.Report(reportOf("lost", unreachable))
	w.add("stuck", after(w.job("app", "a"), "cnni"))
	w.add("sick", w.job("app", "a"))
	w.sicken("sick", "app", "a", api.HealthNotReady)
	w.add("still")
	paused := planOf("still")
	paused.Paused = "paused by ops"
	w.Plan(paused)
	w.done("still", "forgotten", "f")
	w.put(object[*api.Profile](profileKey("app")), object[*api.Profile](profileKey("cni")))
	w.group("sick", &metav1.LabelSelector{MatchLabels: map[string]string{"name": "sick"}})
	w.assess()
	return w
}

func TestEachKindOfTrouble(t *testing.T) {
	w := troubledWorld(t)
	all := findings(w.overview(api.Key{}))
	same(t, all, []string{
		"Held 1 held: removals wait for approval",
		"Unreachable 1 lost: refused",
		"Stuck 1 stuck: waits for ClusterProfile cnni, which does not exist",
		"NotReady 1 sick: no pod is ready",
		"Paused 1 still: paused by ops",
		"Orphaned 1 still: no profile or tombstone accounts for it, so it is left alone",
	})
	app := w.overview(profileKey("app"))
	same(t, findings(app), all[1:4])
	same(t, app.Clusters, contract.ClusterCounts{Total: 3, Progressing: 2, NotReady: 1, Unreachable: 1})
	same(t, findings(w.overview(groupKey("sick"))), all[3:4])
	same(t, w.overview(profileKey("old")).Profiles[0].Deleted, true)

	_, err := w.Overview(contract.OverviewQuery{Of: clusterKey("sikc")})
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
		"sick":                       {Group: groupKey("sick"), State: "NotReady"},
		"stuck":                      {Profile: profileKey("app"), State: "Blocked"},
		"still stuck":                {Name: "fleet/ST"},
		"lost sick":                  {Selector: "name in (lost,sick)"},
		"":                           {Profile: profileKey("cni")},
	} {
		var names []string
		// Pages of two must add up to the whole.
		for query.Limit = 2; ; {
			page, err := w.Matrix(query)
			w.ok(err)
			for _, row := range page.Rows {
				same(t, len(row.Cells), len(page.Profiles))
				names = append(names, row.Cluster.Name)
			}
			query.Continue = page.Continue
			if page.Continue == "" {
				same(t, page.Total, len(names))
				break
			}
		}
		same(t, strings.Join(names, " "), want)
	}
	for want, query := range map[string]contract.MatrixQuery{
		`did you mean "Failed"?`: {State: "faild"}, "is not a label selector": {Selector: "a in"}, "continue is not": {Continue: "?"},
		"negative": {Limit: -1}, "not found": {Group: groupKey("none")}, "is no profile": {Profile: clusterKey("sick")},
	} {
		if _, err := w.Matrix(query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLiveHealthFeedsAGroup(t *testing.T) {
	w := newWorld(t)
	w.group("all", &metav1.LabelSelector{})
	w.add("oslo", w.job("app", "gone", "slow", "well"))
	w.sicken("oslo", "app", "gone", api.HealthMissing)
	w.sicken("oslo", "app", "slow", api.HealthNotReady)
	w.done("oslo", "app", "well")
	status := func() api.ClusterGroupStatus { return get[*api.ClusterGroup](w, api.KindClusterGroup, "all").Status }
	same(t, status().ResourceCounts, api.ResourceCounts{DesiredReady: 3, Ready: 1, NotReady: 1, Missing: 1})
	same(t, status().Display, api.GroupDisplay{ReadyClusters: "0/1 (oslo)", ReadyBundles: "0/1", State: api.BundleNotReady})
	same(t, ready(status().Conditions), "False NotReady NotReady(1) [Bundle app]; deployment.apps ns/gone missing; deployment.apps ns/slow [progressing] 0/1")

	w.Report(reportOf("oslo", unreachable))
	same(t, status().ResourceCounts, api.ResourceCounts{DesiredReady: 3, Ready: 1, Unknown: 2})
	same(t, status().NonReadyClusterCount, 0)
}

func TestAGroupNamesItsFirstTenClusters(t *testing.T) {
	w := newWorld(t)
	w.group("all", &metav1.LabelSelector{})
	for i := 199; i >= 0; i-- {
		w.add(fmt.Sprintf("c%03d", i), w.job("app", "a"))
	}
	w.done("c000", "app", "a")
	w.remove(clusterKey("c002"))
	status := get[*api.ClusterGroup](w, api.KindClusterGroup, "all").Status
	same(t, status.Display.ReadyClusters, "1/199 (c001,c003,c004,c005,c006,c007,c008,c009,c010,c011)")
}

func TestABadSelectorIsNotProcessed(t *testing.T) {
	w := newWorld(t)
	w.add("oslo")
	w.group("bad", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}})
	status := get[*api.ClusterGroup](w, api.KindClusterGroup, "bad").Status
	same(t, status.ClusterCount, 0)
	same(t, ready(status.Conditions[1:]), `False BadSelector "Near" is not a valid label selector operator`)
}
