package plan_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

func mirrored(t *testing.T, documents ...string) (put []wire.Mirrored) {
	t.Helper()
	for _, document := range documents {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		var head struct {
			Kind     api.Kind
			Metadata struct{ Name string }
		}
		if err != nil || json.Unmarshal(encoded, &head) != nil {
			t.Fatalf("%s: %v", document, err)
		}
		key := api.Key{Kind: head.Kind, Name: head.Metadata.Name}
		if key.Kind.Namespaced() {
			key.Namespace = "default"
		}
		put = append(put, wire.Mirrored{Key: key, Object: encoded})
	}
	return put
}

// sync returns the refusals.
func (w *world) sync(news wire.Sync) string {
	var lines []string
	for _, problem := range w.try(func(d *change.Draft) { d.Sync(news) }) {
		lines = append(lines, problem.Object.Name+": "+problem.Message)
	}
	return strings.Join(lines, "\n")
}

// holds gives the state of each unit of a job that is on hold.
func (w *world) holds(cluster, profile string) (states []api.State) {
	var revision wire.Revision
	if err := json.Unmarshal(w.blobs[w.job(cluster, profile).Revision], &revision); err != nil {
		w.t.Fatalf("%v", err)
	}
	for _, unit := range revision.Units {
		if unit.Hold != nil {
			states = append(states, unit.Hold.State)
		}
	}
	return states
}

func TestAnInvalidObjectOfTheBridgeBlocksNoOther(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.apply(profile("mine", onProd))
	w.sync(wire.Sync{Put: mirrored(t, profile("good", onProd), profile("base"))})

	refusals := w.sync(wire.Sync{Put: mirrored(t,
		profile("good", "tier: 0"), profile("new", onProd, "dependsOn: [base]"), profile("mine"),
		profile("base", "dependsOn: [base]"), profile("sets", "setRefs: [Not_A_Name]", "helmCharts: [{releaseNamespace: web, releaseName: app}]"),
	)})
	for _, want := range []string{"good: must be 1 or more", "mine: was applied with the tender command", "base: forms a cycle: base -> base", `sets: "Not_A_Name"`} {
		if !strings.Contains(refusals, want) {
			t.Errorf("the refusals lack %q:\n%s", want, refusals)
		}
	}
	w.expect("a", "base good mine new")
	if got := fmt.Sprint(w.plans[clusterKey("a")].Refused); !strings.Contains(got, "ClusterProfile sets") || !strings.Contains(got, "web/app") {
		t.Errorf("the plan's refused profiles are %s", got)
	}

	if problems := w.try(func(d *change.Draft) { d.Delete([]byte(profile("good"))) }); !strings.Contains(fmt.Sprint(problems), "belongs to the bridge") {
		t.Errorf("deleting the bridge's profile gives %v", problems)
	}
	w.change(func(d *change.Draft) { d.Force = true; d.Delete([]byte(profile("good"))) })
	w.sync(wire.Sync{Delete: []api.Key{{Kind: api.KindClusterProfile, Name: "sets"}, {Kind: api.KindClusterProfile, Name: "mine"}}})
	w.expect("a", "base good[leaving] mine new")
	if w.plans[clusterKey("a")].Refused != nil {
		t.Error("a refused profile outlives its deletion")
	}
}

func TestARenameWithASlipRemovesNothing(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	old := []api.Key{{Kind: api.KindClusterProfile, Name: "old"}}
	w.sync(wire.Sync{Put: mirrored(t, profile("old", onProd, uses("content")))})
	for _, news := range []wire.Sync{{Delete: old, Put: mirrored(t, profile("new", onProd, uses("content"), "teir: 1"))}, {Delete: old}} {
		if refusals := w.sync(news); !strings.Contains(refusals, "old: ClusterProfile new names the same add-ons") {
			t.Errorf("the refusals are %q", refusals)
		}
		w.expect("a", "old")
	}
	w.sync(wire.Sync{Delete: old, Put: mirrored(t, profile("new", onProd, uses("content")))})
	w.expect("a", "new old[leaving]")
}

func TestARenameThatClosesACycleRemovesNothing(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	old := []api.Key{{Kind: api.KindClusterProfile, Name: "old"}}
	w.sync(wire.Sync{Put: mirrored(t, profile("old", onProd, uses("content")), profile("app", "dependsOn: [new]"))})
	for _, news := range []wire.Sync{{Delete: old, Put: mirrored(t, profile("new", onProd, uses("content"), "dependsOn: [app]"))}, {Delete: old}} {
		if refusals := w.sync(news); !strings.Contains(refusals, "old: ClusterProfile new names the same add-ons") {
			t.Errorf("the refusals are %q", refusals)
		}
		w.expect("a", "old")
	}
}

func TestARefusedRivalHoldsNoDeletionUp(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	rival := mirrored(t, profile("rival", onProd, uses("content"), "teir: 1"))
	w.sync(wire.Sync{Put: append(mirrored(t, profile("loser", onProd, uses("content"))), rival...)})
	w.sync(wire.Sync{Delete: []api.Key{{Kind: api.KindClusterProfile, Name: "loser"}}, Put: rival})
	w.expect("a", "loser[leaving]")
}

func TestAnyProfileKeepsWhatTheBridgeHasBrought(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.sync(wire.Sync{Put: mirrored(t, configMap("content", "1"))})
	w.apply(profile("mine", onProd, uses("content")))
	if fmt.Sprint(w.needs) != "[ConfigMap default/content]" {
		t.Errorf("the needs are %v", w.needs)
	}
}

func TestAReferenceIsAbsentOnlyOnceTheBridgeSaysSo(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	needed := []api.Key{{Kind: api.KindConfigMap, Namespace: "default", Name: "a-extra"}}
	for _, step := range []struct {
		news         wire.Sync
		holds, needs string
	}{
		{wire.Sync{Put: mirrored(t, profile("app", onProd, "policyRefs: [{kind: ConfigMap, name: '{{ .ClusterName }}-extra', optional: true}]"))}, "[Pending]", "[ConfigMap default/a-extra]"},
		{wire.Sync{Absent: needed}, "[]", "[ConfigMap default/a-extra]"},
		{wire.Sync{Put: mirrored(t, configMap("a-extra", "1"))}, "[]", "[ConfigMap default/a-extra]"},
		{wire.Sync{Delete: needed}, "[Pending]", "[ConfigMap default/a-extra]"},
		{wire.Sync{Put: mirrored(t, profile("app", onProd))}, "[]", "[]"},
	} {
		refusals := w.sync(step.news)
		holds, needs := fmt.Sprint(w.holds("a", "app")), fmt.Sprint(w.needs)
		if refusals != "" || holds != step.holds || needs != step.needs {
			t.Fatalf("after %s the holds are %s and the needs %s. %s", wire.Canonical(step.news), holds, needs, refusals)
		}
	}
}

func TestTwoKindsOfClusterMayShareAName(t *testing.T) {
	w := newWorld(t)
	w.addClusters("a")
	w.sync(wire.Sync{Put: mirrored(t, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a}, spec: {paused: true}}")})
	w.apply(profile("app", "clusterRefs: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, namespace: default, name: a}]"))
	capi := api.Key{Kind: api.KindCAPICluster, Namespace: "default", Name: "a"}
	w.expect("a", "")
	if len(w.plans[capi].Jobs) != 1 || w.plans[capi].Paused == "" || !strings.Contains(w.plans[capi].Access.Problem, "a-kubeconfig") {
		t.Errorf("the plan is %+v", w.plans[capi])
	}
	if wire.ReportSubject(capi) == wire.ReportSubject(clusterKey("a")) {
		t.Error("the two share a subject")
	}
}
