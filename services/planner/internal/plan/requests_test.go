package plan_test

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
)

var majorLoss = contract.DeletionRequest{Reason: contract.HoldMajor, ID: "cut", Count: 19}

// edited has the profile web on some clusters, whose workers have taken up an edit of its content and are at work on it.
func edited(t failer, limit, clusters int) *world {
	w := newWorld(t)
	w.limit = limit
	w.restart()
	for i := range clusters {
		w.addClusters(fmt.Sprint("c", i))
	}
	w.apply(configMap("one", "1"), profile("web", onProd, uses("one")))
	w.apply(configMap("one", "cut"))
	for i := range clusters {
		w.tell(i, func(r *wire.Report) { r.Updating = []api.Key{w.job("c0", "web").Profile} })
	}
	return w
}

// tell has a cluster's worker report on its latest plan.
func (w *world) tell(cluster int, fill func(*wire.Report)) {
	p := w.plans[clusterKey(fmt.Sprint("c", cluster))]
	report := &wire.Report{Cluster: p.Cluster, Incarnation: p.Incarnation, Plan: p.Version, Connection: w.reports[p.Cluster].Connection}
	fill(report)
	w.reports[p.Cluster] = report
	w.fleet.Record(report)
	w.replan(0)
}

func (w *world) ask(request contract.DeletionRequest, clusters ...int) {
	for _, cluster := range clusters {
		w.tell(cluster, func(r *wire.Report) {
			r.Requests = []wire.UnitRequest{{Profile: w.job("c0", "web").Profile, Unit: api.UnitID{Name: "one"}, DeletionRequest: request}}
		})
	}
}

func (w *world) settle(cluster int) { w.tell(cluster, func(*wire.Report) {}) }

// wantAnswers takes a letter for each cluster: p for permitted, h for held, and a dash for neither.
func (w *world) wantAnswers(want string) {
	w.t.Helper()
	got := ""
	for i := range len(want) {
		job := w.job(fmt.Sprint("c", i), "web")
		switch {
		case job.Consent.Grants(majorLoss):
			got += "p"
		case len(job.MassRemovals) > 0:
			got += "h"
		default:
			got += "-"
		}
	}
	if got != want {
		w.t.Fatalf("the answers are %s, want %s", got, want)
	}
}

func (w *world) approveRequests(approval contract.Approval) {
	w.t.Helper()
	w.change(func(d *change.Draft) {
		d.Steer(wire.Steering{Grants: w.fleet.Guard.Grants(approval)}, []contract.Result{{}})
	})
}

func TestNoClusterLosesAnythingBeforeTheCountIsKnown(t *testing.T) {
	w := edited(t, 2, 5)
	w.settle(4)
	w.ask(majorLoss, 0, 1)
	w.wantAnswers("-----")
	w.restart()
	w.ask(majorLoss, 2)
	w.wantAnswers("hhh--")
	w.ask(majorLoss, 3)
	w.wantAnswers("hhhh-")
}

func TestAMajorLossWithinTheLimitIsPermittedAndCounted(t *testing.T) {
	w := edited(t, 2, 4)
	w.ask(majorLoss, 0, 1)
	w.settle(2)
	w.settle(3)
	w.wantAnswers("pp--")
	w.restart()
	w.apply(cluster("c3", "", ""))
	w.expect("c3", "web[leaving,awaits approval]")
}

func TestTheRuleForSmallFleets(t *testing.T) {
	for name, c := range map[string]struct {
		limit, clusters int
		then            func(*world)
		want            string
	}{
		"all three lose":            {20, 3, func(w *world) { w.ask(majorLoss, 0, 1, 2) }, "hhh"},
		"one is spared":             {20, 3, func(w *world) { w.ask(majorLoss, 0, 1); w.settle(2) }, "pp-"},
		"two are too few":           {20, 2, func(w *world) { w.ask(majorLoss, 0, 1) }, "pp"},
		"one is still at work":      {20, 3, func(w *world) { w.ask(majorLoss, 0, 1) }, "---"},
		"and stays so":              {20, 3, func(w *world) { w.ask(majorLoss, 0, 1); w.now = w.fleet.NextDeadline(); w.replan(0) }, "hh-"},
		"one does not answer":       {20, 3, func(w *world) { w.report("c2", false); w.ask(majorLoss, 0, 1) }, "hh-"},
		"a negative limit is never": {-1, 3, func(w *world) { w.ask(majorLoss, 0, 1, 2) }, "ppp"},
	} {
		t.Run(name, func(t *testing.T) {
			w := edited(t, c.limit, c.clusters)
			c.then(w)
			w.wantAnswers(c.want)
		})
	}
}

func TestOnlyAnEditOfAProfileEmptiesASmallFleet(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world)
		held bool
	}{
		"a slip in the selector": {func(w *world) { w.apply(profile("web", uses("one"), "dependsOn: [base]")) }, true},
		"a dropped entry":        {func(w *world) { w.apply(profile("web", onProd, "dependsOn: [base]")) }, true},
		"a dropped prerequisite": {func(w *world) { w.apply(profile("web", onProd, uses("one"))) }, true},
		"a deleted profile":      {func(w *world) { w.delete(profile("web")) }, false},
		"labels":                 {func(w *world) { w.apply(cluster("a", "", ""), cluster("b", "", ""), cluster("c", "", "")) }, false},
		"a selector that keeps a cluster": {func(w *world) {
			w.apply(profile("web", uses("one"), "dependsOn: [base]", "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: a}]"))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addClusters("a", "b", "c")
			w.apply(configMap("one", "1"), configMap("two", "1"), profile("base", uses("two")), profile("web", onProd, uses("one"), "dependsOn: [base]"))
			c.edit(w)
			if w.decision.AwaitsApproval != c.held || w.decision.Clusters == 0 {
				t.Errorf("got %+v, want held to be %t", w.decision, c.held)
			}
		})
	}
}

func TestAHoldOutlastsOtherEditsAndEndsWithTheUndoing(t *testing.T) {
	w := edited(t, 20, 3)
	w.ask(majorLoss, 0, 1, 2)
	w.approveRequests(contract.Approval{Scope: api.Scope{Cluster: clusterKey("c0")}})
	w.settle(0)
	w.now = w.now.Add(time.Hour)
	w.apply(configMap("one", "cut, and edited"))
	w.ask(majorLoss, 1, 2)
	w.wantAnswers("-hh")
	w.apply(configMap("one", "1"))
	w.settle(1)
	w.wantAnswers("--h")
}

func TestConsentCoversWhatWasShownAndNothingLater(t *testing.T) {
	w := edited(t, 0, 1)
	w.ask(majorLoss, 0)
	w.approveRequests(contract.Approval{Requests: []api.Digest{"another"}})
	w.wantAnswers("h")
	w.approveRequests(contract.Approval{Requests: []api.Digest{majorLoss.ID}})
	w.wantAnswers("p")

	w.approves = true
	w.apply(configMap("one", "with --yes"))
	w.approves = false
	consented := w.stored.Number()
	if got := w.job("c0", "web").Consent; got.Change != consented || got.Grants(majorLoss) {
		t.Errorf("after --yes the consent is %+v", got)
	}
	w.apply(configMap("one", "later"))
	if got := w.job("c0", "web").Consent; got != nil {
		t.Errorf("after a later edit the consent is %+v", got)
	}
	shown := contract.Grant{Profile: w.job("c0", "web").Profile, Clusters: []api.Key{clusterKey("c0")}, Objects: []api.ObjectID{{Name: "claim"}}}
	if grants := w.fleet.Guard.Grants(contract.Approval{Through: consented, Volumes: []contract.Grant{shown}}); len(grants) > 0 {
		t.Errorf("a prompt's answer outlives its change: %+v", grants)
	}
}

func TestALossThatAnotherUnitMayTakeOverIsLeftToTheWorker(t *testing.T) {
	w := guarded(t)
	w.apply(configMap("three", "1"), profile("web", onProd, uses("three")))
	if job := w.job("a", "web"); w.decision != (guard.Decision{}) || job.Consent != nil {
		t.Errorf("the planner has judged it: %+v, %+v", w.decision, job.Consent)
	}
}

func TestTwinsComeAndGo(t *testing.T) {
	w := edited(t, 20, 3)
	is := func(server string) func(*wire.Report) {
		return func(r *wire.Report) { r.Connection.Identity = types.UID(server) }
	}
	want := func(twinned ...bool) {
		t.Helper()
		for i, each := range twinned {
			if got := w.plans[clusterKey(fmt.Sprint("c", i))].Twinned; got != each {
				t.Fatalf("c%d is twinned: %t, want %t", i, got, each)
			}
		}
	}
	w.tell(0, is("one"))
	w.tell(1, is("two"))
	w.tell(2, is("one"))
	want(true, false, true)
	w.restart()
	if len(w.updates) > 0 || len(w.fleet.State.Twins(clusterKey("c0"))) != 2 {
		t.Errorf("after a restart %d plans changed, and the twins are %v", len(w.updates), w.fleet.State.Twins(clusterKey("c0")))
	}
	w.delete(cluster("c2", "", ""))
	want(false, false)
}

func TestAFetchCarriesConsentOnlyToWhatWasFetched(t *testing.T) {
	w := edited(t, 0, 1)
	const withRemote = "policyRefs: [{kind: ConfigMap, name: one}, {remoteURL: {url: 'https://example.com/a.yaml'}}]"
	w.approves = true
	w.apply(profile("web", onProd, withRemote))
	w.approves = false
	if w.job("c0", "web").Consent == nil {
		t.Fatalf("--yes has given no consent")
	}
	// Other content changes with no change of a user's, as by a commit, while the fetch goes on.
	draft := change.New(&w.stored, w.now)
	draft.Apply(stream([]string{configMap("one", "later")}), "")
	accepted, _ := draft.Finish()
	touched, err := w.stored.Fold(accepted)
	if err != nil {
		t.Fatal(err)
	}
	w.fleet.Touch(touched...)
	w.replan(0)
	if got := w.job("c0", "web").Consent; got != nil {
		t.Errorf("the consent is %+v", got)
	}
}

func TestDeletingAProfileWithConsentEndsItsHold(t *testing.T) {
	w := guarded(t)
	w.apply(profile("web", usesBoth))
	w.expect("a", "web[leaving,awaits approval]")
	w.approves = true
	w.delete(profile("web"))
	w.expect("a", "web[leaving]")
}
