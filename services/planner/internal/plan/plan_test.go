package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

func TestWhatAClusterGets(t *testing.T) {
	inNamespace := func(namespace, document string) string {
		return strings.Replace(document, "kind: ClusterProfile, metadata: {", "kind: Profile, metadata: {namespace: "+namespace+", ", 1)
	}
	const ref = "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: a}]"
	for name, c := range map[string]struct {
		profiles []string
		want     string
	}{
		"a selector":                    {[]string{profile("app", onProd), profile("dev", "clusterSelector: {matchLabels: {env: dev}}")}, "app"},
		"an empty selector":             {[]string{profile("app", "clusterSelector: {}"), profile("none")}, ""},
		"a reference":                   {[]string{profile("app", ref)}, "app"},
		"the labels that Tender keeps":  {[]string{profile("app", "clusterSelector: {matchLabels: {sveltos-agent: present, projectsveltos.io/k8s-version: v1.34.1}}")}, "app"},
		"a Profile of another tenant":   {[]string{inNamespace("other", profile("app", onProd, ref)), inNamespace("default", profile("own", onProd))}, "own"},
		"prerequisites, first and once": {[]string{profile("a", onProd, "dependsOn: [m, z]"), profile("m", "dependsOn: [z]"), profile("z"), profile("unused")}, "z m a"},
		"a missing prerequisite":        {[]string{profile("app", onProd, "dependsOn: [absent]")}, "app"},
		"what only a DryRun needs":      {[]string{profile("try", onProd, "syncMode: DryRun", "dependsOn: [base]"), profile("base")}, "base[dry] try[dry]"},
		"what a DryRun and another need": {
			[]string{profile("try", onProd, "syncMode: DryRun", "dependsOn: [base]"), profile("app", onProd, "dependsOn: [base]"), profile("base", "dependsOn: [root]"), profile("root")},
			"root base app try[dry]",
		},
		"a profile made paused": {[]string{annotated(profile("app", onProd), "profile.projectsveltos.io/paused")}, ""},
		"paused work":           {[]string{annotated(profile("app", onProd), "cluster.x-k8s.io/paused")}, "app[paused]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addClusters("a")
			w.apply(c.profiles...)
			w.expect("a", c.want)
		})
	}
}

func TestWhatLeaves(t *testing.T) {
	const leave, dry = "stopMatchingBehavior: LeavePolicies", "syncMode: DryRun"
	app := func(spec ...string) string { return profile("app", append(spec, "dependsOn: [base]")...) }
	for name, c := range map[string]struct {
		before, applied, deleted []string
		want                     string
	}{
		"the last dependent takes its prerequisite along": {[]string{app(onProd), profile("base")}, nil, []string{app()}, "base[leaving] app[leaving]"},
		"another dependent keeps it": {
			[]string{app(onProd), profile("base"), profile("other", onProd, "dependsOn: [base]")}, nil, []string{app()}, "base app[leaving] other",
		},
		"each has its own stop behaviour":       {[]string{app(onProd), profile("base", leave)}, []string{app()}, nil, "base[leaving,in place] app[leaving]"},
		"a deleted profile's is remembered":     {[]string{app(onProd, leave), profile("base")}, nil, []string{app()}, "base[leaving] app[leaving,in place]"},
		"a deleted prerequisite is still named": {[]string{app(onProd), profile("base")}, nil, []string{profile("base")}, "base[leaving] app"},
		"DryRun only reports":                   {[]string{app(onProd, dry), profile("base")}, []string{app(dry)}, nil, "base[leaving,dry] app[leaving,dry]"},
		"DryRun and unmatched in one change":    {[]string{app(onProd), profile("base")}, []string{app(dry)}, nil, "base[leaving,dry] app[leaving,dry]"},
		"DryRun drops a prerequisite":           {[]string{app(onProd), profile("base")}, []string{profile("app", onProd, dry)}, nil, "base[dry] app[dry]"},
		"pausing what only a DryRun needs": {
			[]string{app(onProd, dry), profile("base")}, []string{annotated(profile("base"), "profile.projectsveltos.io/paused")}, nil, "base[dry] app[dry]",
		},
		"deleting a DryRun removes nothing":      {[]string{app(onProd, dry), profile("base")}, nil, []string{app()}, "base[leaving,in place] app[leaving,in place]"},
		"a paused profile keeps its clusters":    {[]string{app(onProd), profile("base")}, []string{annotated(profile("app"), "profile.projectsveltos.io/paused")}, nil, "base app"},
		"OneTime keeps the prerequisites it had": {[]string{app(onProd, "syncMode: OneTime"), profile("base")}, []string{profile("app", onProd, "syncMode: OneTime")}, nil, "base app[pinned]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.addClusters("a")
			w.apply(c.before...)
			if c.applied != nil {
				w.apply(c.applied...)
			} else {
				w.delete(c.deleted...)
			}
			w.expect("a", c.want)
			w.restart()
			w.expect("a", c.want)
		})
	}
}

func TestALeavingJobLastsUntilItsOwnRemovalIsReported(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(profile("app", onProd))
	w.delete(profile("app"))
	first := *w.reports[clusterKey("a")]
	first.Finished = map[api.Key]wire.PlanVersion{w.job("a", "app").Profile: w.job("a", "app").Generation}
	w.apply(profile("app", onProd))
	w.delete(profile("app"))

	w.fleet.Record(&first)
	w.replan(0)
	w.expect("a", "app[leaving]")
	w.report("a", true, "app")
	w.expect("a", "")
}

func TestAClusterMadeAgainStartsWithNoLeavingJobs(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(profile("app", onProd))
	old := w.plans[clusterKey("a")].Incarnation
	w.delete(cluster("a", "", ""))
	if p := w.plans[clusterKey("a")]; !p.Gone || len(p.Jobs) > 0 {
		t.Fatalf("the plan of a deleted cluster is %+v", p)
	}
	w.apply(cluster("a", "env: dev", ""))
	if p := w.plans[clusterKey("a")]; p.Gone || p.Probed || p.Incarnation == old || len(p.Jobs) > 0 {
		t.Fatalf("the plan of the new cluster is %+v", p)
	}
}

func TestAnEditReachesOnlyWhatUsesIt(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b")
	w.apply(profile("own", onProd, uses("'{{ .ClusterName }}-values'")), profile("shared", onProd, uses("common")), configMap("common", "1"))
	shared := w.job("a", "shared")
	w.apply(configMap("a-values", "1"))
	if len(w.updates) != 1 || w.updates[0].Plan.Cluster != clusterKey("a") || w.job("a", "shared").Generation != shared.Generation {
		t.Fatalf("the updates are %+v", w.updates)
	}
	w.apply(configMap("unused", "1"))
	if len(w.updates) > 0 {
		t.Fatalf("an object that nothing uses caused %+v", w.updates)
	}
}

func TestOneTimePinsOnlyAWholeRevision(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(profile("app", onProd, "syncMode: OneTime", uses("content")))
	w.expect("a", "app")
	w.apply(configMap("content", "1"))
	pinned := w.job("a", "app").Revision
	w.apply(configMap("content", "2"))
	w.addClusters("b")
	if w.job("a", "app").Revision != pinned || w.job("b", "app").Revision == pinned {
		t.Fatal("an edit must reach the later cluster, and only that")
	}
	w.apply(profile("app", onProd, uses("content")))
	if w.job("a", "app").Revision == pinned {
		t.Fatal("leaving OneTime must resume updates")
	}
}

func TestMaxUpdate(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b", "c")
	w.report("a", false)
	w.apply(configMap("content", "1"), profile("app", onProd, "maxUpdate: 1", uses("content")))
	w.expect("a", "app[awaits slot]", "b", "app[slot]", "c", "app[awaits slot]")

	w.apply(configMap("content", "2"))
	w.restart()
	w.expect("a", "app[awaits slot]", "b", "app[slot]", "c", "app[awaits slot]")
	w.report("b", true, "app")
	w.report("c", true, "app")
	w.expect("a", "app[awaits slot]", "b", "app", "c", "app")
	w.report("a", true)
	w.expect("a", "app[slot]")

	w.apply(configMap("content", "3"), profile("app", onProd, "maxUpdate: 34%", uses("content")))
	w.expect("a", "app[slot]", "b", "app[slot]", "c", "app[awaits slot]")
	if job := w.job("c", "app"); job.Next != w.job("a", "app").Revision || job.Revision == job.Next {
		t.Fatalf("the held job is %+v", job)
	}
}

func TestASlotThatIsGivenBackGoesToAnotherCluster(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b")
	w.apply(profile("app", onProd, "maxUpdate: 1", "syncMode: OneTime"))
	w.expect("a", "app[slot,pinned]", "b", "app[awaits slot]")
	w.report("a", false)
	job, report := w.job("a", "app"), w.reports[clusterKey("a")]
	report.Returned = map[api.Key]wire.PlanVersion{job.Profile: job.Granted}
	w.fleet.Record(report)
	w.replan(0)
	w.report("a", true)
	w.restart()
	w.expect("a", "app[awaits slot]", "b", "app[slot,pinned]")
	if w.job("a", "app").Phase != wire.Parked {
		t.Fatal("the cluster may run the revision without a slot")
	}
	w.report("b", true, "app")
	w.expect("a", "app[slot,pinned]", "b", "app[pinned]")
}

func TestAShardWithNoWorkerHoldsNoSlot(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b")
	w.apply(annotated(cluster("a", "env: prod", ""), api.AnnotationShardKey), profile("app", onProd, "maxUpdate: 1"))
	w.expect("a", "app[slot]", "b", "app[awaits slot]")
	w.fleet.Serve(map[api.Shard]bool{api.DefaultShard: true})
	w.replan(0)
	w.expect("a", "app[awaits slot]", "b", "app[slot]")
}

func TestARevisionThatWasOnlyPreviewedIsPacedAfterAWithdrawal(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b")
	w.apply(profile("app", onProd, "maxUpdate: 1", "syncMode: DryRun"))
	w.apply(profile("app", "maxUpdate: 1", "syncMode: DryRun"))
	w.apply(profile("app", onProd, "maxUpdate: 1"))
	w.expect("a", "app[slot]", "b", "app[awaits slot]")
	if w.job("b", "app").Phase != wire.Parked {
		t.Fatal("the held cluster may run the previewed revision")
	}
}

func TestNoSlotGoesToAJobBehindAHeldPrerequisite(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a", "b")
	w.apply(profile("base", "maxUpdate: 1"), profile("app", onProd, "maxUpdate: 2", "dependsOn: [base]"))
	w.expect("a", "base[slot] app[slot]", "b", "base[awaits slot] app[awaits slot]")
	w.report("a", true, "base")
	w.expect("a", "base app[slot]", "b", "base[slot] app[slot]")
}

func TestTheActiveWindowTurnsByTheClock(t *testing.T) {
	w := newWorld(t)
	w.apply(kubeconfig, cluster("a", "", `activeWindow: {from: "0 11 * * *", to: "0 13 * * *"}`))
	for _, step := range []struct {
		paused bool
		next   time.Duration
	}{{false, time.Hour}, {true, 22 * time.Hour}, {false, 2 * time.Hour}} {
		edge := w.fleet.NextDeadline()
		if paused := w.plans[clusterKey("a")].Paused != ""; paused != step.paused || edge.Sub(w.now) != step.next {
			t.Fatalf("at %s: paused is %v and the next edge is %s", w.now, paused, edge)
		}
		w.now = edge
		w.replan(0)
	}
}

// After any history, the plans made step by step are those that a new planner makes from the store, prerequisites come
// first, and maxUpdate holds.
func TestPlansDoNotDependOnRestarts(t *testing.T) {
	names, clusters := []string{"p", "q", "r", "s"}, []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		w.addClusters(clusters...)
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "choice") }
		t.Repeat(map[string]func(*rapid.T){
			"profile": func(*rapid.T) {
				name := pick(names...)
				spec := []string{
					pick(onProd, "clusterSelector: {}"), "dependsOn: [" + pick("", "p", "q", "r, s") + "]", uses(pick("one", "'{{ .ClusterName }}'")),
					"syncMode: " + pick("Continuous", "OneTime", "DryRun"), "stopMatchingBehavior: " + pick("WithdrawPolicies", "LeavePolicies"),
				}
				if name == "p" || name == "r" {
					spec = append(spec, "maxUpdate: 1")
				}
				if problems := w.try(func(d *change.Draft) { d.Apply([]byte(profile(name, spec...)), "") }); problems != nil && !strings.Contains(fmt.Sprint(problems), "dependsOn") {
					t.Fatalf("refused: %v", problems)
				}
			},
			"delete":  func(*rapid.T) { w.delete(profile(pick(names...))) },
			"content": func(*rapid.T) { w.apply(configMap(pick("one", "a", "b"), pick("1", "2"))) },
			"label":   func(*rapid.T) { w.apply(cluster(pick(clusters...), "env: "+pick("prod", "dev"), "")) },
			"finish": func(*rapid.T) {
				name := pick(clusters...)
				var awaited []string
				for _, job := range w.plans[clusterKey(name)].Jobs {
					if job.Awaited() && !job.DryRun && job.AwaitsApprovalSince == 0 {
						awaited = append(awaited, job.Profile.Name)
					}
				}
				w.report(name, pick("up", "up", "down") == "up", awaited...)
			},
			"": func(*rapid.T) {
				slots := map[api.Key]int{}
				for _, p := range w.plans {
					for i, job := range p.Jobs {
						if slices.ContainsFunc(p.Jobs[i:], func(later wire.Job) bool { return slices.Contains(job.DependsOn, later.Profile) }) {
							t.Fatalf("%s comes before a prerequisite in %s", job.Profile, w.jobs(p.Cluster.Name))
						}
						if job.Phase == wire.HasSlot {
							slots[job.Profile]++
							if slots[job.Profile] > 1 {
								t.Fatalf("%s has two slots", job.Profile)
							}
						}
					}
				}
				fleet, resolver := w.fleet, w.resolver
				w.restart()
				if len(w.updates) > 0 {
					t.Fatalf("a restart changed\n%s to\n%s", wire.Canonical(w.updates[0].Previous), wire.Canonical(w.updates[0].Plan))
				}
				w.fleet, w.resolver = fleet, resolver
			},
		})
	})
}

// Whether the DryRun or the real dependent is looked at first must not decide if a dropped prerequisite leaves.
func TestADryRunKeepsNoPrerequisiteThatADeployedProfileHasDropped(t *testing.T) {
	for range 20 {
		w := newWorld(t)
		w.addClusters("a")
		w.apply(profile("try", onProd, "syncMode: DryRun", "dependsOn: [app]"), profile("app", onProd, "dependsOn: [base]"), profile("base"))
		w.apply(profile("app", onProd))
		w.expect("a", "app base[leaving] try[dry]")
	}
}

func TestADryRunThatHasDeployedNothingHidesNoWithdrawal(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(profile("try", onProd, "syncMode: DryRun", "dependsOn: [base]"), profile("base", onProd))
	w.apply(cluster("a", "", ""))
	w.expect("a", "base[leaving] try[leaving,dry]")
}
