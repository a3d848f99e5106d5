package fold_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// replay is a replica that starts now, and so takes nothing out of any total.
func replay(h *fleettest.History) *fleettest.World {
	w := fleettest.New(h.T)
	w.Revisions = h.Revisions
	w.Worker(&wire.Worker{ID: "only", Shard: api.DefaultShard, Gone: !h.Staffed})
	for _, cluster := range h.Clusters {
		w.Put(cluster)
	}
	for _, group := range h.Groups {
		w.Put(group)
	}
	for _, plan := range h.Plans {
		w.Plan(plan)
	}
	for _, report := range h.Reports {
		w.Report(report)
	}
	for _, outcome := range h.Outcomes {
		w.Outcome(outcome)
	}
	return w
}

// totals has every answer that is made from totals.
func totals(w *fleettest.World) string {
	w.Settle()
	var text strings.Builder
	add := func(answer any, err error) { fmt.Fprintf(&text, "%s %v\n", wire.Canonical(answer), err) }
	for _, of := range []api.Key{{}, fleettest.GroupKey("east"), fleettest.GroupKey("west"), fleettest.ClusterKey("riga"), fleettest.ProfileKey("app"), fleettest.ProfileKey("cni")} {
		add(fleettest.Ask(queries.Overview, contract.OverviewQuery{Of: of}, w.Fleet))
	}
	add(fleettest.Ask(queries.Matrix, contract.MatrixQuery{}, w.Fleet))
	add(fleettest.Ask(queries.Graph, contract.GraphQuery{}, w.Fleet))
	add(fleettest.AskProgress(contract.ProgressQuery{Objects: []api.Key{fleettest.ProfileKey("dns")}}, w.Fleet))
	add(fleettest.Ask(queries.Workers, contract.WorkersQuery{}, w.Fleet))
	add(w.List(contract.ListQuery{Kind: api.KindClusterGroup}), nil)
	return text.String() + everything(w)
}

// counted is what a recount finds, with none of the fold's code.
type counted struct {
	Clusters, Bundles, ReadyBundles, Units, FailedUnits, DoneUnits int
	NonReady                                                       []string
}

func recount(h *fleettest.History, selector *metav1.LabelSelector) (c counted) {
	for _, name := range slices.Sorted(maps.Keys(h.Clusters)) {
		cluster, plan := h.Clusters[name], h.Plans[name]
		if selector == nil || selector.MatchLabels != nil && selector.MatchLabels["zone"] != cluster.Labels["zone"] {
			continue
		}
		c.Clusters++
		if plan.Incarnation != cluster.UID {
			continue
		}
		facts := progress.Facts{Plan: plan, Report: h.Reports[name], Outcomes: progress.Outcomes{}, Unserved: !h.Staffed}
		facts.Revision = func(digest api.Digest) *wire.Revision { return h.Revisions[digest] }
		for key, o := range h.Outcomes {
			if key[0] == name {
				facts.Outcomes.Record(o)
			}
		}
		nonReadyBefore := c.Bundles - c.ReadyBundles
		for _, pair := range progress.Assess(facts) {
			if pair.State != api.StateRemoved {
				c.add(pair)
			}
		}
		if c.Bundles-c.ReadyBundles > nonReadyBefore || !h.Staffed {
			c.NonReady = append(c.NonReady, name)
		}
	}
	return c
}

func (c *counted) add(pair progress.Pair) {
	ready := pair.Done
	for _, u := range pair.Units {
		c.Units++
		if u.Status.State == api.StateFailed {
			c.FailedUnits++
		}
		if u.Status.State == api.StateProvisioned {
			c.DoneUnits++
			ready = ready && (u.Status.Health == nil || u.Status.Health.State != api.HealthNotReady)
		}
	}
	if !pair.Job.DryRun {
		c.Bundles++
		if ready {
			c.ReadyBundles++
		}
	}
}

func TestTheFoldByIncrementsEqualsARecount(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		h := fleettest.NewHistory(t)
		h.Put(fleettest.Object[*api.Profile](fleettest.ProfileKey("app")))
		actions := h.Actions()
		actions["compare"] = func(r *rapid.T) {
			late := replay(h)
			late.Put(fleettest.Object[*api.Profile](fleettest.ProfileKey("app")))
			got, want := totals(h.World), totals(late)
			if got != want {
				r.Fatalf("by increments\n%s\nand from the start\n%s", got, want)
			}
			for name, group := range h.Groups {
				status, units := fleettest.Get[*api.ClusterGroup](h.World, api.KindClusterGroup, name).Status, h.Overview(fleettest.GroupKey(name)).Units
				got := counted{status.ClusterCount, status.Summary.DesiredReady, status.Summary.Ready, units.Total, units.Failed, units.Provisioned, status.NonReadyClusters}
				if want := recount(h, group.Spec.Selector); fmt.Sprint(got) != fmt.Sprint(want) || status.NonReadyClusterCount != len(want.NonReady) {
					r.Fatalf("%s has %+v, and a recount %+v", name, got, want)
				}
			}
		}
		r.Repeat(actions)
		actions["compare"](r)
	})
}
