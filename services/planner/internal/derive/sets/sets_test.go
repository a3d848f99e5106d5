package sets_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
)

func TestWhatANewSetChooses(t *testing.T) {
	for _, c := range []struct{ about, spec, chosen, reason string }{
		{"by name, but not one that is down, and a paused one last", onHosts + ", maxReplicas: 3", "c d b", api.ReasonChosen},
		{"no maxReplicas is none", onHosts, "", api.ReasonChosen},
		{"an empty selector matches none", "clusterSelector: {}, maxReplicas: 1", "", api.ReasonTooFewClusters},
		{"clusterRefs as written", "maxReplicas: 2, clusterRefs: " + refs("d", "c"), "d c", api.ReasonChosen},
		{"a cluster that is found twice has one place", onHosts + ", maxReplicas: 9, clusterRefs: " + refs("c", "c"), "d c b", api.ReasonTooFewClusters},
		{"a reference to nothing holds up no other", "maxReplicas: 1, clusterRefs: " + refs("nowhere", "d"), "d", api.ReasonChosen},
	} {
		t.Run(c.about, func(t *testing.T) {
			w := newWorld(t, "a", "b", "c", "d")
			w.lose("a")
			w.apply(cluster("b", hosting, "paused: true"))
			w.apply(set(c.spec))
			w.expect(c.chosen, c.reason)
		})
	}
}

func TestASetSeesOnlyItsNamespace(t *testing.T) {
	w := newWorld(t, "a")
	for _, namespace := range []string{"other", "default"} {
		inNamespace := strings.NewReplacer("ClusterSet", "Set", "ClusterProfile", "Profile", "metadata: {", "metadata: {namespace: "+namespace+", ")
		w.expectJobs("")
		w.apply(inNamespace.Replace(set(onHosts+", maxReplicas: 1, clusterRefs: "+refs("a"))), inNamespace.Replace(ledger(onHome)))
	}
	w.expectJobs("a")
}

func TestTheChoiceIsSticky(t *testing.T) {
	w := newWorld(t)
	w.apply(home(1), ledger(onHome), cluster("b", hosting), cluster("a", hosting))
	w.expect("", api.ReasonTooFewClusters)
	w.probe("b")
	w.probe("a")
	before := w.stored.Number()
	w.restart()
	if verdict := w.apply(home(1)); verdict.Results[0].Effect != contract.Unchanged || w.stored.Number() != before || w.home().Generation != 1 {
		t.Errorf("a restart and the same set again lead to %+v, at generation %d", verdict, w.home().Generation)
	}
	w.expect("b", api.ReasonChosen)
	w.expectJobs("b")
}

func TestEditsTakeEffectInTheirOwnChange(t *testing.T) {
	w := newWorld(t, "a", "b", "c", "d")
	w.apply(home(2), ledger(onHome))
	w.apply(cluster("a", ""))
	w.expect("b c", api.ReasonChosen)
	w.delete(cluster("b", ""))
	w.expect("c d", api.ReasonChosen)
	w.apply(home(1))
	w.expect("c", api.ReasonChosen)
	w.expectJobs("a[leaving] c d[leaving]")
}

func TestASmallerSetGivesUpWhatIsDownFirst(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.apply(home(2))
	w.lose("a")
	w.apply(home(1))
	w.expect("b", api.ReasonChosen)
}

func TestEmptyingASetIsAMassRemoval(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply(home(3), ledger(onHome))
	w.apply(set(onHosts))
	w.expectJobs("a[awaits approval] b[awaits approval] c[awaits approval]")
}

func TestAMissingSetUninstallsNothing(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply(ledger("clusterRefs: " + refs("b")))
	if warnings := fmt.Sprint(w.apply(ledger(onHome)).Warnings); !strings.Contains(warnings, "ClusterSet home does not exist") {
		t.Errorf("naming a missing set warns of %s", warnings)
	}
	w.expectJobs("b")

	w.apply(home(1))
	w.expect("b", api.ReasonChosen)
	if warnings := fmt.Sprint(w.delete(home(1)).Warnings); !strings.Contains(warnings, "keep their clusters") {
		t.Errorf("deleting the set warns of %s", warnings)
	}
	w.restart()
	w.apply(ledger(onHome + ", clusterRefs: " + refs("c")))
	w.expectJobs("b c")

	if verdict := w.apply(ledger("clusterRefs: " + refs("c"))); verdict.Warnings != nil {
		t.Errorf("no longer naming the set warns of %v", verdict.Warnings)
	}
	w.expectJobs("b[leaving] c")
}

func TestFailover(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply(home(1), ledger(onHome))
	w.cut["a"] = true
	w.probe("a")
	w.probe("a")
	if w.pass(time.Hour) != 0 {
		t.Error("a cluster that is not down yet causes a roll call")
	}
	w.probe("a")
	w.expect("a", api.ReasonFailingOver)
	w.restart()
	w.pass(0)
	w.expect("b", api.ReasonChosen)
	w.expectJobs("a[leaving] b")

	// Two of three are silent now, but not together.
	w.pass(time.Hour)
	w.lose("b")
	w.pass(0)
	w.regain("a", "b")
	w.pass(time.Hour)
	w.expect("c", api.ReasonChosen)
}

func TestWhatMovesNothing(t *testing.T) {
	for _, c := range []struct {
		about, reason string
		happen        func(*world)
	}{
		{"all are down", api.ReasonMostSilent, func(w *world) { w.lose("a", "b", "c") }},
		{"most are down", api.ReasonMostSilent, func(w *world) { w.lose("a", "c") }},
		{"all are cut off, and only one probe has noticed", api.ReasonFailingOver, func(w *world) { w.cut["b"], w.cut["c"] = true, true; w.lose("a") }},
		{"most are cut off, and only one probe has noticed", api.ReasonFailingOver, func(w *world) { w.cut["c"] = true; w.lose("a") }},
		{"the cluster is back, and its report is old", api.ReasonFailingOver, func(w *world) { w.lose("a"); w.cut["a"] = false }},
		{"the cluster's worker is dead", api.ReasonFailingOver, func(w *world) { w.lose("a"); w.deserted["a"] = true }},
		{"the others' worker is dead", api.ReasonFailingOver, func(w *world) { w.lose("a"); w.deserted["b"], w.deserted["c"] = true, true }},
		{"the others have been down for long", api.ReasonNoReplacement, func(w *world) { w.lose("b", "c"); w.pass(time.Hour); w.lose("a") }},
		{"the shard has no worker", api.ReasonChosen, func(w *world) {
			w.lose("a")
			w.core.Fleet.Serve(map[api.Shard]bool{})
			w.commit(w.core.Record(nil, w.now), guard.Cause{})
		}},
	} {
		t.Run(c.about, func(t *testing.T) {
			w := newWorld(t, "a", "b", "c")
			w.apply(home(1), ledger(onHome))
			c.happen(w)
			for range 3 {
				w.pass(time.Hour)
			}
			w.expect("a", c.reason)
			w.expectJobs("a")
		})
	}
}

func TestAfterAnOutageTheChosenClusterHasAMinuteToComeBack(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply(home(1))
	w.lose("a", "b", "c")
	w.pass(time.Hour)
	w.regain("b", "c")
	if _, next := w.core.Sets.RollCalls(w.now); next.Sub(w.now) != time.Minute {
		t.Errorf("the next roll call is at %s, and it is %s", next, w.now)
	}
	w.pass(59 * time.Second)
	w.expect("a", api.ReasonFailingOver)
	w.pass(time.Second)
	w.expect("b", api.ReasonChosen)
}

func TestARollCallOfManyCandidatesIsBoundedAndSpread(t *testing.T) {
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprintf("c%03d", i))
	}
	w := newWorld(t, names...)
	w.apply(home(1))
	w.lose("c000")
	for _, name := range names[60:] {
		w.cut[name] = true
	}
	w.pass(0)
	w.expect("c000", api.ReasonFailingOver)
	calls, _ := w.core.Sets.RollCalls(w.now.Add(time.Hour))
	if again, _ := w.core.Sets.RollCalls(w.now.Add(time.Hour)); len(calls) != 1 || len(calls[0].Clusters) > 65 || again != nil {
		t.Errorf("the calls are %v, and while that is under way %v", calls, again)
	}
}

func chosenBySveltos(names ...string) string {
	return strings.TrimSuffix(home(1), "}") + ", status: {selectedClusterRefs: " + refs(names...) + "}}"
}

func TestATakeoverKeepsTheChoiceOfSveltos(t *testing.T) {
	w, origin := newWorld(t, "a"), wire.Origin{Home: "hub"}
	w.sync(origin, chosenBySveltos("b", "b"))
	w.expect("b", api.ReasonNeverReached)

	w.sync(origin, cluster("b", hosting))
	w.lose("b")
	w.pass(time.Hour)
	w.expect("b", api.ReasonNeverReached)

	w.regain("b")
	w.sync(origin, chosenBySveltos("a"))
	w.expect("b", api.ReasonChosen)
}

func TestAnInheritedClusterIsGivenUp(t *testing.T) {
	for about, edit := range map[string]string{
		"when it turns out to be no candidate": cluster("b", ""),
		"when the set is edited":               set("maxReplicas: 1, clusterRefs: " + refs("a")),
	} {
		t.Run(about, func(t *testing.T) {
			w := newWorld(t, "a")
			w.sync(wire.Origin{Home: "hub"}, chosenBySveltos("b"))
			w.sync(wire.Origin{Home: "hub"}, edit)
			w.expect("a", api.ReasonChosen)
		})
	}
}

func TestBesideSveltosItsChoiceIsFollowed(t *testing.T) {
	w, origin := newWorld(t, "a", "b"), wire.Origin{Home: "hub", Shared: true}
	w.apply(ledger(onHome))
	w.sync(origin, chosenBySveltos("theirs"))
	w.expectJobs("")
	w.sync(origin, chosenBySveltos("b"))
	w.lose("b")
	w.pass(time.Hour)
	w.expect("b", api.ReasonChosen)
	w.expectJobs("b")
}

func TestATriggersEventsFollowItsSet(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.apply(home(1), `{apiVersion: lib.projectsveltos.io/v1beta1, kind: EventSource, metadata: {name: all}, spec: {messagingMatchCriteria: [{cloudEventSource: test}]}}`,
		`{apiVersion: lib.projectsveltos.io/v1beta1, kind: EventTrigger, metadata: {name: space}, spec: {eventSourceName: all, clusterSetRefs: [home],
		  profileNameFormat: 'on-{{ .Cluster.metadata.name }}', policyRefs: [{kind: ConfigMap, name: kit}]}}`)
	w.send("com.example.opened", "{}")
	w.expectJobs("a")
	w.lose("a")
	w.pass(0)
	w.expectJobs("a[leaving] b")

	w.delete(home(1))
	w.send("com.example.opened", `{"plan":"gold"}`)
	w.expectJobs("a[leaving] b")
	generated := w.stored.Get(api.Key{Kind: api.KindClusterProfile, Name: "on-b"}).Generated
	record := catalog.Lookup[*api.EventRecord](&w.stored, api.Key{Kind: api.KindEventRecord, Name: generated.Record})
	if last := string(record.Spec.Events[0].CloudEvent); !strings.Contains(last, "gold") {
		t.Errorf("while the set is missing, the record keeps %s", last)
	}

	w.regain("a")
	w.apply(home(1))
	w.expect("b", api.ReasonChosen)
}
