package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const usesBoth = "policyRefs: [{kind: ConfigMap, name: one, optional: true}, {kind: ConfigMap, name: two}]"

// guarded has the profile web on three clusters, and a limit of two.
func guarded(t failer, spec ...string) *world {
	w := newWorld(t)
	w.limit = 2
	w.restart()
	w.addClusters("a", "b", "c")
	w.apply(configMap("one", "1"), configMap("two", "1"), profile("web", append(spec, onProd, usesBoth)...))
	return w
}

func (w *world) approve(approval contract.Approval) {
	w.t.Helper()
	w.change(func(d *change.Draft) { d.Steer(wire.Steering{Approval: &approval}, []contract.Result{{}}) })
}

func TestWhatCountsAsAWithdrawal(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world)
		held bool
	}{
		"a deleted profile":            {func(w *world) { w.delete(profile("web")) }, true},
		"a slip in the selector":       {func(w *world) { w.apply(profile("web", usesBoth)) }, true},
		"a dropped entry":              {func(w *world) { w.apply(profile("web", onProd, uses("two"))) }, true},
		"a dropped entry, paced":       {func(w *world) { w.apply(profile("web", onProd, uses("two"), "maxUpdate: 1")) }, true},
		"an optional source that goes": {func(w *world) { w.delete(configMap("one", "")) }, true},
		"an emptied source":            {func(w *world) { w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: two}}") }, true},
		"a source with a blank key":    {func(w *world) { w.apply(configMap("two", "# Source: none\r\n---\n \n")) }, true},
		"a List with no items":         {func(w *world) { w.apply(configMap("two", "{apiVersion: v1, kind: List, items: []}")) }, true},
		"an emptied source beside a name that cannot be rendered": {func(w *world) {
			w.apply(configMap("two", ""), profile("web", onProd, "policyRefs: [{kind: ConfigMap, name: two}, {kind: ConfigMap, name: '{{ .Cluster.none.none }}'}]"))
		}, true},
		"an entry dropped on the way back from LeavePolicies": {func(w *world) {
			w.apply(profile("web", usesBoth, "stopMatchingBehavior: LeavePolicies"))
			w.apply(profile("web", onProd, uses("two")))
		}, true},
		"a required source that goes":    {func(w *world) { w.delete(configMap("two", "")) }, false},
		"new content":                    {func(w *world) { w.apply(configMap("two", "2")) }, false},
		"deleted clusters":               {func(w *world) { w.delete(cluster("a", "", ""), cluster("b", "", ""), cluster("c", "", "")) }, false},
		"a rename":                       {func(w *world) { w.apply(profile("web"), profile("new", onProd, usesBoth)) }, false},
		"a rename that drops an entry":   {func(w *world) { w.apply(profile("web"), profile("new", onProd, uses("two"))) }, true},
		"a rename into DryRun":           {func(w *world) { w.apply(profile("web"), profile("new", onProd, usesBoth, "syncMode: DryRun")) }, true},
		"add-ons that are left in place": {func(w *world) { w.apply(profile("web", "stopMatchingBehavior: LeavePolicies")) }, false},
		"an entry dropped in DryRun":     {func(w *world) { w.apply(profile("web", onProd, uses("two"), "syncMode: DryRun")) }, false},
		"leaving DryRun without it": {func(w *world) {
			w.apply(profile("web", onProd, uses("two"), "syncMode: DryRun"))
			w.apply(profile("web", onProd, uses("two")))
		}, true},
		"an entry dropped behind a name that cannot be rendered": {func(w *world) {
			w.apply(profile("web", onProd, uses("'{{ .Cluster.none.none }}'")))
			w.apply(profile("web", onProd, uses("two")))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := guarded(t)
			c.edit(w)
			want := guard.Decision{}
			if c.held {
				want = guard.Decision{Clusters: 3, AwaitsApproval: true}
			}
			if w.decision != want {
				t.Errorf("got %+v, want %+v", w.decision, want)
			}
			w.restart()
			if len(w.updates) > 0 || w.fleet.Guard.Removals(contract.Approval{}).Clusters != want.Clusters {
				t.Errorf("after a restart %d plans changed, and these are held: %+v", len(w.updates), w.fleet.Guard.Removals(contract.Approval{}))
			}
		})
	}
}

func TestSmallChangesAddUpWithinTenMinutes(t *testing.T) {
	for wait, want := range map[time.Duration]string{9 * time.Minute: "web[leaving,awaits approval]", 10 * time.Minute: "web[leaving]"} {
		w := guarded(t)
		w.apply(cluster("a", "", ""))
		w.report("a", true, "web")
		w.apply(cluster("b", "", ""))
		w.now = w.now.Add(wait)
		w.restart()
		w.apply(cluster("c", "", ""))
		w.expect("a", "", "b", "web[leaving]", "c", want)
	}
}

func TestAnApprovalCoversOnlyWhatItWasGivenFor(t *testing.T) {
	w := guarded(t)
	w.apply(configMap("three", "1"), profile("db", onProd, uses("three")), profile("dns", onProd, "policyRefs: [{kind: ConfigMap, name: four}]"))
	w.delete(profile("web"))
	seen := w.fleet.Guard.Removals(contract.Approval{})
	w.delete(profile("db"))
	w.approves = true
	w.delete(profile("dns"))
	w.approves = false
	w.expect("a", "db[leaving,awaits approval] dns[leaving] web[leaving,awaits approval]")
	w.approve(contract.Approval{Through: seen.Through, Scope: api.Scope{Cluster: clusterKey("a")}})
	w.expect("a", "db[leaving,awaits approval] dns[leaving] web[leaving]", "b", "db[leaving,awaits approval] dns[leaving] web[leaving,awaits approval]")
}

func TestAnApprovalDoesNotCoverWhatAHeldRemovalHasGrownBy(t *testing.T) {
	w := guarded(t)
	w.apply(profile("web", onProd, uses("two")))
	seen := w.fleet.Guard.Removals(contract.Approval{})
	w.delete(profile("web"))
	if w.decision != (guard.Decision{Clusters: 3, AwaitsApproval: true}) {
		t.Errorf("the deletion's sender is told %+v", w.decision)
	}
	w.approve(contract.Approval{Through: seen.Through})
	w.expect("a", "web[leaving,awaits approval]")
	w.approve(contract.Approval{Through: w.fleet.Guard.Removals(contract.Approval{}).Through})
	w.expect("a", "web[leaving]")
}

func TestAnApprovedChangeReleasesEarlierRemovalsOnlyIfItMakesThemToo(t *testing.T) {
	for want, edit := range map[string]func(*world){
		"web[awaits approval]": func(w *world) { w.apply(configMap("two", "")) },
		"web[leaving]":         func(w *world) { w.delete(profile("web")) },
	} {
		w := guarded(t)
		w.apply(profile("web", onProd, uses("two")))
		w.approves = true
		edit(w)
		w.expect("a", want)
	}
}

// The cluster a finishes the handover, and b does not. There it is the giver that would remove the add-on.
func TestAGiverIsHeldIfItsSuccessorGoesBeforeTheHandover(t *testing.T) {
	for _, c := range []struct{ giver, finished, unfinished string }{
		{profile("web"), "new[leaving,awaits approval]", "new[leaving,awaits approval] web[leaving,awaits approval]"},
		{profile("web", onProd, uses("two")), "new[leaving,awaits approval] web", "new[leaving,awaits approval] web[awaits approval]"},
	} {
		w := guarded(t)
		w.apply(c.giver, profile("new", onProd, usesBoth))
		if job := w.job("a", "web"); !job.Awaited() {
			t.Fatal("no deployer would report the end of the handover")
		}
		w.report("a", true, "web")
		w.restart()
		w.delete(profile("new"))
		w.expect("a", c.finished, "b", c.unfinished)
	}
}

func TestUndoingAHeldRemovalLeavesAOneTimeJobAsItWas(t *testing.T) {
	w := guarded(t, "syncMode: OneTime")
	pinned := w.job("a", "web").Revision
	w.apply(configMap("two", "2"), profile("web", usesBoth, "syncMode: OneTime"))
	w.apply(profile("web", onProd, usesBoth, "syncMode: OneTime"))
	w.expect("a", "web[pinned]")
	if w.job("a", "web").Revision != pinned {
		t.Error("the job got the later content")
	}
}

func TestAFailedClusterGetsTheFirstSlot(t *testing.T) {
	w := guarded(t)
	w.reports[clusterKey("c")].Failing = []api.Key{w.job("c", "web").Profile}
	w.apply(configMap("two", "2"), profile("web", onProd, usesBoth, "maxUpdate: 1"))
	w.expect("a", "web[awaits slot]", "b", "web[awaits slot]", "c", "web[slot]")
}

// With no approval, and no time passing, no run of edits and restarts takes add-ons off more clusters than the limit.
func TestNoEditsGetPastTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := guarded(t)
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		has, lost := map[api.Key]map[api.UnitID]bool{}, map[api.Key]bool{}
		t.Repeat(map[string]func(*rapid.T){
			"label":   func(*rapid.T) { w.apply(cluster(pick("a", "b", "c"), pick("env: prod", ""), "")) },
			"delete":  func(*rapid.T) { w.delete(profile(pick("web", "db"))) },
			"restart": func(*rapid.T) { w.restart() },
			"profile": func(*rapid.T) {
				w.apply(profile(pick("web", "db"), pick(onProd, onProd, "tier: 5"), pick(usesBoth, uses("one"), uses("two")), "syncMode: "+pick("Continuous", "Continuous", "OneTime")))
			},
			"": func(*rapid.T) {
				for key, p := range w.plans {
					now := w.kept(p)
					for unit := range has[key] {
						lost[key] = lost[key] || !now[unit]
					}
					has[key] = now
				}
				if count := strings.Count(fmt.Sprint(lost), "true"); count > w.limit {
					t.Fatalf("%d clusters have lost an add-on", count)
				}
			},
		})
	})
}

// kept is the add-ons that a deployer leaves on a cluster under a plan.
func (w *world) kept(p *wire.Plan) map[api.UnitID]bool {
	units := map[api.UnitID]bool{}
	for _, job := range p.Jobs {
		if !job.IsLeaving() {
			w.addUnits(units, job.Revision)
		}
		for _, digest := range job.Kept {
			if job.AwaitsApprovalSince != 0 {
				w.addUnits(units, digest)
			}
		}
	}
	return units
}

func (w *world) addUnits(units map[api.UnitID]bool, digest api.Digest) {
	for _, unit := range w.revision(digest).Units {
		units[unit.ID] = true
	}
}

// A twin whose removal awaits approval still wants its objects, so the other twin's dry run would show them as left.
func TestAPreviewPlansAsIfItsRemovalsWereApproved(t *testing.T) {
	w := guarded(t)
	preview := w.preview(func(d *change.Draft) { d.Delete([]byte(profile("web"))) })
	if got := preview.Decision(); got != (guard.Decision{Clusters: 3, AwaitsApproval: true}) {
		t.Errorf("the decision is %+v", got)
	}
	for _, cluster := range preview.Clusters {
		if job, note := cluster.Plan.Jobs[0], cluster.Steps[0].Note; job.AwaitsApprovalSince != 0 || note != "waits for approval" {
			t.Errorf("the dry run gets %+v, and the step says %q", job, note)
		}
	}
}

func TestAPreviewShowsAPrerequisiteThatMayLeaveWithADryRun(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(configMap("one", "1"), profile("try", onProd, "syncMode: DryRun", "dependsOn: [base]"), profile("base", onProd, uses("one")))
	w.apply(profile("base", uses("one")))
	w.expect("a", "base[dry] try[dry]")
	preview := w.preview(func(d *change.Draft) { d.Apply([]byte(cluster("a", "", "")), "") })
	if len(preview.Clusters) != 1 || len(preview.Clusters[0].Steps) != 1 {
		t.Fatalf("the preview has %+v, want one step on one cluster", preview.Clusters)
	}
	if step := preview.Clusters[0].Steps[0]; step.Profile.Name != "base" || step.Move != contract.Lose || !strings.Contains(step.Note, "DryRun") {
		t.Errorf("the step is %+v", step)
	}
}

func (w *world) preview(edit func(*change.Draft)) plan.Preview {
	w.t.Helper()
	draft := change.New(&w.stored, w.now)
	edit(draft)
	accepted, _ := draft.Finish()
	after := w.stored.Clone()
	touched, err := after.Fold(accepted)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	return w.fleet.Snapshot(touched).Preview(after, resolve.New(after, noPins{}), guard.Config{Limit: w.limit, Revision: w.revision}, w.now)
}
