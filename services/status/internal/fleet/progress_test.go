package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// outstanding has "cluster/profile/unit" for work, and "cluster: reason" for the rest.
func outstanding(t *testing.T, p contract.Progress) string {
	t.Helper()
	same(t, p.Done, len(p.Outstanding) == 0)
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
	w := newWorld(t)
	w.put(object[*api.Profile](profileKey("idle")))
	moved := w.job("moved", "m")
	moved.Change = 2
	w.add("one", w.job("base", "b"), after(w.job("cni", "c"), "base"), after(w.job("app", "a"), "cni"), moved)
	w.add("two", w.job("base", "b"), leaving(w.job("helper", "h")), leaving(after(after(w.job("old", "o"), "base"), "helper")))
	w.done("two", "helper", "h")
	w.done("two", "old", "o")
	const onTwo = "two/helper/h, two/base/b, two/old/o"
	for name, c := range map[string]struct {
		query contract.ProgressQuery
		want  string
	}{
		"a profile and its prerequisites":     {about(profileKey("app")), "one/cni/c, one/app/a, one/base/b"},
		"a prerequisite without dependents":   {about(profileKey("base")), "one/base/b, two/base/b"},
		"the users of an object":              {about(api.Key{Kind: api.KindConfigMap, Name: "c"}), "one/cni/c, one/base/b"},
		"a removal, without what stays":       {about(profileKey("old")), "two/helper/h, two/old/o"},
		"a cluster":                           {about(clusterKey("two")), onTwo},
		"a cluster's kubeconfig":              {about(probedCluster("two").KubeconfigSecret()), onTwo},
		"clusters by label":                   {contract.ProgressQuery{ClusterSelector: "name=two"}, onTwo},
		"a summary":                           {about(api.Key{Kind: api.KindClusterSummary, Namespace: "fleet", Name: "base-sveltos-two"}), "two/base/b"},
		"what the change caused":              {contract.ProgressQuery{Freshness: contract.Freshness{Change: 2}, Objects: []api.Key{profileKey("idle")}}, "one/moved/m"},
		"nobody else's work":                  {about(profileKey("idle")), ""},
		"a change that is not planned so far": {contract.ProgressQuery{Freshness: contract.Freshness{Change: 9}, ClusterSelector: "x"}, ": no planner has planned change 9 yet"},
	} {
		t.Run(name, func(t *testing.T) { w.t = t; same(t, outstanding(t, w.progress(c.query)), c.want) })
	}
	w.t = t
	same(t, w.progress(about(profileKey("idle"), profileKey("app"), profileKey("old"))).Unmatched, []api.Key{profileKey("idle")})
}

func TestClustersThatHoldAWaitUp(t *testing.T) {
	const (
		unreported = "prod: no deployer has reported on the cluster yet"
		refused    = "prod: the cluster is unreachable: refused"
		unplanned  = "prod: the last probe of the cluster has not been planned for yet"
	)
	neverSeen := wire.Connection{Failures: 1, Message: "refused", Kubeconfig: "first"}
	for name, c := range map[string]struct {
		edit func(*world, *wire.Plan)
		// What a wait names: for the fleet, for the fleet without the unreachable, and for a profile that the cluster lacks.
		all, skipping, other string
	}{
		"done":                           {edit: func(*world, *wire.Plan) {}},
		"unreachable with nothing to do": {edit: func(w *world, _ *wire.Plan) { w.Report(reportOf("prod", unreachable)) }},
		"unreachable with work": {all: refused, edit: func(w *world, p *wire.Plan) {
			w.Report(reportOf("prod", unreachable))
			p.Jobs = append(p.Jobs, w.job("more", "m", "n"))
		}},
		"paused with work": {all: "prod: paused", skipping: "prod: paused", edit: func(w *world, p *wire.Plan) {
			p.Paused, p.Jobs = "paused", append(p.Jobs, w.job("more", "m"))
		}},
		"no probe yet": {all: unreported, skipping: unreported, other: unreported, edit: func(w *world, p *wire.Plan) {
			p.Probed, p.Jobs = false, nil
			w.Report(&wire.Report{Cluster: p.Cluster, Incarnation: "earlier", Connection: reachable})
		}},
		"never answered": {all: refused, edit: func(w *world, p *wire.Plan) {
			p.Probed, p.Access.Kubeconfig = false, "first"
			w.Report(reportOf("prod", neverSeen))
		}},
		"a new kubeconfig is yet to be tried": {all: refused, skipping: refused, other: refused, edit: func(w *world, p *wire.Plan) {
			p.Probed, p.Access.Kubeconfig = false, "second"
			w.Report(reportOf("prod", neverSeen))
		}},
		"no kubeconfig": {all: "prod: no Secret", edit: func(_ *world, p *wire.Plan) { p.Probed, p.Access.Problem = false, "no Secret" }},
		"upgraded": {all: unplanned, skipping: unplanned, other: unplanned, edit: func(w *world, _ *wire.Plan) {
			w.Report(reportOf("prod", wire.Connection{Reachable: true, Version: "v1.35.0"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			plan := planOf("prod", w.job("app", "a"))
			w.add("prod")
			w.done("prod", "app", "a")
			c.edit(w, plan)
			w.Plan(plan)
			same(t, outstanding(t, w.progress(contract.ProgressQuery{})), c.all)
			same(t, outstanding(t, w.progress(contract.ProgressQuery{SkipUnreachable: true})), c.skipping)
			same(t, outstanding(t, w.progress(about(profileKey("other")))), c.other)
		})
	}
}

func TestASelectorOnTheVersionWaitsForTheFirstProbe(t *testing.T) {
	w := newWorld(t)
	w.put(object[*api.Cluster](clusterKey("new")))
	same(t, w.progress(contract.ProgressQuery{ClusterSelector: api.LabelKubernetesVersion + "=" + version}).Done, false)
	same(t, w.progress(contract.ProgressQuery{ClusterSelector: "env=prod"}).Done, true)
}

func TestAPlanThatNoDeployerHasIsNotDone(t *testing.T) {
	w := newWorld(t)
	job := w.job("app", "a")
	job.Generation = 2
	w.add("prod", job)
	w.done("prod", "app", "a")
	same(t, outstanding(t, w.progress(contract.ProgressQuery{})), "prod/app/")
}

func TestALongListKeepsItsFailures(t *testing.T) {
	w := newWorld(t)
	for i := range 70 {
		w.add(fmt.Sprintf("c%02d", i), w.job("app", "a"))
	}
	w.done("c00", "app", "a")
	w.Outcome(outcomeOf("c69", "app", "a", api.StateFailed))
	p := w.progress(contract.ProgressQuery{})
	same(t, []int{p.Clusters, p.Units, p.Provisioned, len(p.Outstanding), p.More}, []int{70, 70, 1, 50, 19})
	same(t, p.Outstanding[0].Cluster.Name, "c69")
}
