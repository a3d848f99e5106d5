package queries_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// outstanding has "cluster/profile/unit" for work, and "cluster: reason" for the rest.
func outstanding(t *testing.T, p contract.Progress) string {
	t.Helper()
	fleettest.Same(t, p.Done, len(p.Outstanding) == 0)
	var lines []string
	for _, o := range p.Outstanding {
		if o.Profile.Name == "" {
			lines = append(lines, o.Cluster.Name+": "+o.Unit.Message)
		} else {
			lines = append(lines, o.Cluster.Name+"/"+o.Profile.Name+"/"+o.Unit.Name)
		}
	}
	return strings.Join(lines, ", ")
}

func about(keys ...api.Key) contract.ProgressQuery { return contract.ProgressQuery{Objects: keys} }

func TestTheScopeOfAWait(t *testing.T) {
	w := fleettest.New(t)
	w.Put(fleettest.Object[*api.Profile](fleettest.ProfileKey("idle")))
	moved := w.Job("moved", "m")
	moved.Change = 2
	w.Add("one", w.Job("base", "b"), fleettest.After(w.Job("cni", "c"), "base"), fleettest.After(w.Job("app", "a"), "cni"), moved)
	w.Add("two", w.Job("base", "b"), fleettest.Leaving(w.Job("helper", "h")), fleettest.Leaving(fleettest.After(fleettest.After(w.Job("old", "o"), "base"), "helper")))
	w.Done("two", "helper", "h")
	w.Done("two", "old", "o")
	const onTwo = "two/helper/h, two/base/b, two/old/o"
	for name, c := range map[string]struct {
		query contract.ProgressQuery
		want  string
	}{
		"a profile and its prerequisites":     {about(fleettest.ProfileKey("app")), "one/cni/c, one/app/a, one/base/b"},
		"a prerequisite without dependents":   {about(fleettest.ProfileKey("base")), "one/base/b, two/base/b"},
		"the users of an object":              {about(api.Key{Kind: api.KindConfigMap, Name: "c"}), "one/cni/c, one/base/b"},
		"a removal, without what stays":       {about(fleettest.ProfileKey("old")), "two/helper/h, two/old/o"},
		"a cluster":                           {about(fleettest.ClusterKey("two")), onTwo},
		"a cluster's kubeconfig":              {about(fleettest.ProbedCluster("two").KubeconfigSecret()), onTwo},
		"clusters by label":                   {contract.ProgressQuery{ClusterSelector: "name=two"}, onTwo},
		"a summary":                           {about(api.Key{Kind: api.KindClusterSummary, Namespace: "fleet", Name: "base-sveltos-two"}), "two/base/b"},
		"what the change caused":              {contract.ProgressQuery{Freshness: contract.Freshness{Change: 2}, Objects: []api.Key{fleettest.ProfileKey("idle")}}, "one/moved/m"},
		"nobody else's work":                  {about(fleettest.ProfileKey("idle")), ""},
		"a change that is not planned so far": {contract.ProgressQuery{Freshness: contract.Freshness{Change: 9}, ClusterSelector: "x"}, ": no planner has planned change 9 yet"},
	} {
		t.Run(name, func(t *testing.T) { w.T = t; fleettest.Same(t, outstanding(t, w.Progress(c.query)), c.want) })
	}
	w.T = t
	fleettest.Same(t, w.Progress(about(fleettest.ProfileKey("idle"), fleettest.ProfileKey("app"), fleettest.ProfileKey("old"))).Unmatched, []api.Key{fleettest.ProfileKey("idle")})
}

func TestClustersThatHoldAWaitUp(t *testing.T) {
	const (
		unreported = "prod: no deployer has reported on the cluster yet"
		refused    = "prod: the cluster is unreachable: refused"
		unplanned  = "prod: the last probe of the cluster has not been planned for yet"
	)
	neverSeen := wire.Connection{Failures: 1, Message: "refused", Kubeconfig: "first"}
	for name, c := range map[string]struct {
		edit func(*fleettest.World, *wire.Plan)
		// What a wait names: for the fleet, for the fleet without the unreachable, and for a profile that the cluster lacks.
		all, skipping, other string
	}{
		"done":                           {edit: func(*fleettest.World, *wire.Plan) {}},
		"unreachable with nothing to do": {edit: func(w *fleettest.World, _ *wire.Plan) { w.Report(fleettest.ReportOf("prod", fleettest.Unreachable)) }},
		"unreachable with work": {all: refused, edit: func(w *fleettest.World, p *wire.Plan) {
			w.Report(fleettest.ReportOf("prod", fleettest.Unreachable))
			p.Jobs = append(p.Jobs, w.Job("more", "m", "n"))
		}},
		"paused with work": {all: "prod: paused", skipping: "prod: paused", edit: func(w *fleettest.World, p *wire.Plan) {
			p.Paused, p.Jobs = "paused", append(p.Jobs, w.Job("more", "m"))
		}},
		"no probe yet": {all: unreported, skipping: unreported, other: unreported, edit: func(w *fleettest.World, p *wire.Plan) {
			p.Probed, p.Jobs = false, nil
			w.Report(&wire.Report{Cluster: p.Cluster, Incarnation: "earlier", Connection: fleettest.Reachable})
		}},
		"never answered": {all: refused, edit: func(w *fleettest.World, p *wire.Plan) {
			p.Probed, p.Access.Kubeconfig = false, "first"
			w.Report(fleettest.ReportOf("prod", neverSeen))
		}},
		"a new kubeconfig is yet to be tried": {all: refused, skipping: refused, other: refused, edit: func(w *fleettest.World, p *wire.Plan) {
			p.Probed, p.Access.Kubeconfig = false, "second"
			w.Report(fleettest.ReportOf("prod", neverSeen))
		}},
		"no kubeconfig": {all: "prod: no Secret", edit: func(_ *fleettest.World, p *wire.Plan) { p.Probed, p.Access.Problem = false, "no Secret" }},
		"upgraded": {all: unplanned, skipping: unplanned, other: unplanned, edit: func(w *fleettest.World, _ *wire.Plan) {
			w.Report(fleettest.ReportOf("prod", wire.Connection{Reachable: true, Version: "v1.35.0"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := fleettest.New(t)
			plan := fleettest.PlanOf("prod", w.Job("app", "a"))
			w.Add("prod")
			w.Done("prod", "app", "a")
			c.edit(w, plan)
			w.Plan(plan)
			fleettest.Same(t, outstanding(t, w.Progress(contract.ProgressQuery{})), c.all)
			fleettest.Same(t, outstanding(t, w.Progress(contract.ProgressQuery{SkipUnreachable: true})), c.skipping)
			fleettest.Same(t, outstanding(t, w.Progress(about(fleettest.ProfileKey("other")))), c.other)
		})
	}
}

func TestASelectorOnTheVersionWaitsForTheFirstProbe(t *testing.T) {
	w := fleettest.New(t)
	w.Put(fleettest.Object[*api.Cluster](fleettest.ClusterKey("new")))
	fleettest.Same(t, w.Progress(contract.ProgressQuery{ClusterSelector: api.LabelKubernetesVersion + "=" + fleettest.Version}).Done, false)
	fleettest.Same(t, w.Progress(contract.ProgressQuery{ClusterSelector: "env=prod"}).Done, true)
}

func TestAPlanThatNoDeployerHasIsNotDone(t *testing.T) {
	w := fleettest.New(t)
	job := w.Job("app", "a")
	job.Generation = 2
	w.Add("prod", job)
	w.Done("prod", "app", "a")
	fleettest.Same(t, outstanding(t, w.Progress(contract.ProgressQuery{})), "prod/app/")
}

func TestALongListKeepsItsFailures(t *testing.T) {
	w := fleettest.New(t)
	for i := range 70 {
		w.Add(fmt.Sprintf("c%02d", i), w.Job("app", "a"))
	}
	w.Done("c00", "app", "a")
	w.Outcome(fleettest.OutcomeOf("c69", "app", "a", api.StateFailed))
	p := w.Progress(contract.ProgressQuery{})
	fleettest.Same(t, []int{p.Clusters, p.Units, p.Provisioned, len(p.Outstanding), p.More}, []int{70, 70, 1, 50, 19})
	fleettest.Same(t, p.Outstanding[0].Cluster.Name, "c69")
}

func TestAWaitForASlotIsStuckOnlyIfEachSlotIs(t *testing.T) {
	w := fleettest.New(t)
	rolling, waiting := w.Job("app", "a"), w.Job("app", "a")
	rolling.Phase, waiting.Phase = wire.HasSlot, wire.AwaitsSlot
	w.Add("first", rolling)
	w.Add("second", waiting)
	failure := fleettest.OutcomeOf("first", "app", "a", api.StateFailed)
	w.Outcome(failure)
	fleettest.Same(t, w.Progress(about(fleettest.ClusterKey("second"))).Stuck, false)
	failure.NextRetry = time.Time{}
	w.Outcome(failure)
	fleettest.Same(t, w.Progress(about(fleettest.ClusterKey("second"))).Stuck, true)
}

func TestOnlyClustersWhoseWorkHasStoppedAreIdle(t *testing.T) {
	w := fleettest.New(t)
	for name, state := range map[string]api.State{"done": api.StateProvisioned, "failed": api.StateFailed, "busy": api.StateProvisioning, "next": api.StatePending} {
		w.Add(name, w.Job("app", "a"))
		w.Roster.Claim(&wire.Claim{Cluster: fleettest.ClusterKey(name), Worker: "only"})
		w.Outcome(fleettest.OutcomeOf(name, "app", "a", state))
	}
	w.Settle()
	idle, err := fleettest.Ask(queries.Idle, contract.ProgressQuery{}, w.Fleet)
	w.OK(err)
	fleettest.Same(t, idle, map[api.WorkerID][]api.Key{"only": {fleettest.ClusterKey("done"), fleettest.ClusterKey("failed")}})
}
