package classifiers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/plan/guard"
)

// gpuWorld has the cluster a, which the classifier gpu has labelled, and which has the driver for that.
func gpuWorld(t failer) *world {
	w := newWorld(t, "a")
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver(withGPU))
	w.want("a", "")
	w.answer("a", "gpu", true)
	w.want("a", "hardware=gpu@gpu")
	w.wantDriver("a", true)
	return w
}

func TestVersions(t *testing.T) {
	for _, c := range []struct {
		comparison api.Comparison
		version    string
		want       bool
	}{
		{api.VersionEqual, "1.31", true}, {api.VersionEqual, "1.31.x", true}, {api.VersionEqual, "v1.31.4", true}, {api.VersionEqual, "1.31.0", false},
		{api.VersionNotEqual, "1.31", false}, {api.VersionNotEqual, "1.3", true},
		{api.VersionGreater, "1.31", false}, {api.VersionGreater, "1.31.3", true}, {api.VersionGreater, "1.9", true},
		{api.VersionLess, "1.31", false}, {api.VersionLess, "1.31.10", true},
		{api.VersionNotLess, "1.31.4", true}, {api.VersionNotLess, "1.32", false},
		{api.VersionNotGreater, "1.31", true}, {api.VersionNotGreater, "1.31.3", false},
	} {
		t.Run(fmt.Sprint(c.comparison, " ", c.version), func(t *testing.T) {
			w := newWorld(t)
			w.apply(cluster("a", ""), classifier("v", "k=yes", version(c.comparison, c.version)))
			w.want("a", "")
			w.probe("a", "v1.31.4-eks-1234")
			w.want("a", map[bool]string{true: "k=yes@v"}[c.want])
		})
	}
}

func TestBothConstraintsMustHold(t *testing.T) {
	w := newWorld(t, "a")
	w.apply(classifier("old", "k=v", version(api.VersionLess, "1.32"), onNodes))
	w.answer("a", "old", true)
	w.want("a", "k=v@old")
	w.fail("a", "old")
	w.probe("a", "v1.32.0")
	w.want("a", "")
}

func TestNotKnowingLeavesTheLabel(t *testing.T) {
	for name, step := range map[string]func(*world){
		"unreachable":            func(w *world) { w.cut("a") },
		"script error":           func(w *world) { w.fail("a", "gpu") },
		"no fact":                func(w *world) { w.report("a", func(r *wire.Report) { r.Facts = nil }) },
		"restart":                func(w *world) { clear(w.reports); w.restart() },
		"new selector":           func(w *world) { w.apply(classifier("gpu", "hardware=gpu", onPods)) },
		"new selector and value": func(w *world) { w.apply(classifier("gpu", "hardware=tpu", onPods)) },
		"new selector and key":   func(w *world) { w.apply(classifier("gpu", "chip=gpu", onPods)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := gpuWorld(t)
			step(w)
			w.apply(cluster("a", "env: prod"))
			w.want("a", "env=prod hardware=gpu@gpu")
			w.wantDriver("a", true)
			w.answer("a", "gpu", false)
			w.want("a", "env=prod")
			w.wantDriver("a", false)
		})
	}
}

func TestEditedLabelsFollowTheLastVerdict(t *testing.T) {
	w := gpuWorld(t)
	w.cut("a")
	w.apply(classifier("gpu", "chip=gpu more=1", onNodes), driver("matchLabels: {chip: gpu}"))
	w.want("a", "chip=gpu@gpu more=1@gpu")
	w.wantDriver("a", true)
	w.apply(classifier("gpu", "chip=tpu", onNodes))
	w.want("a", "chip=tpu@gpu")
	w.delete("gpu")
	w.want("a", "")
	if got := string(wire.Canonical(w.entry("a").Memory)); got != "{}" {
		t.Errorf("the cluster remembers %s", got)
	}
}

func TestAProfileThatMovesToAnUndecidedLabelStays(t *testing.T) {
	for _, matching := range []bool{true, false} {
		w := newWorld(t, "a")
		w.apply(cluster("a", "env: prod"), driver("matchLabels: {env: prod}"))
		w.apply(classifier("gpu", "hardware=gpu", onNodes), driver(withGPU))
		w.restart()
		w.wantDriver("a", true)
		w.answer("a", "gpu", matching)
		w.wantDriver("a", matching)
	}

	w := newWorld(t, "a", "b")
	w.apply(cluster("a", "env: prod"), driver("matchLabels: {env: prod}"))
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver(withGPU))
	w.wantDriver("b", false)
	w.delete("gpu")
	w.wantDriver("a", false)

	w.apply(driver("matchLabels: {env: prod}"))
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver("matchLabels: {hardware: gpu, env: test}"))
	w.wantDriver("a", false)
}

func TestALabelPassesToTheNextClaimWithNoGap(t *testing.T) {
	w := gpuWorld(t)
	for _, rival := range []string{"tpu", "twin"} {
		w.wait(time.Second)
		w.apply(classifier(rival, "hardware="+strings.Replace(rival, "twin", "gpu", 1)+" "+rival+"=yes", onNodes))
		w.answer("a", rival, true)
	}
	w.want("a", "hardware=gpu@gpu tpu=yes@tpu twin=yes@twin")
	w.answer("a", "gpu", false)
	w.want("a", "hardware=gpu@twin tpu=yes@tpu twin=yes@twin")
	w.answer("a", "gpu", true)
	w.want("a", "hardware=gpu@twin tpu=yes@tpu twin=yes@twin")
	w.delete("twin")
	w.want("a", "hardware=gpu@gpu tpu=yes@tpu")
	w.wantDriver("a", true)
	w.delete("gpu")
	w.want("a", "hardware=tpu@tpu tpu=yes@tpu")
}

func TestALabelWaitsForTheOtherAnswerToTheSameEdit(t *testing.T) {
	w := gpuWorld(t)
	w.apply(classifier("rival", "hardware=gpu", onPods))
	w.answer("a", "rival", false)
	w.answer("a", "gpu", false)
	w.restart()
	w.wait(4 * time.Second)
	w.want("a", "hardware=gpu@gpu")
	w.answer("a", "rival", true)
	w.want("a", "hardware=gpu@rival")

	w.answer("a", "rival", false)
	w.answer("a", "rival", true)
	w.wantNoChange(func() { w.wait(time.Minute) })
	w.answer("a", "rival", false)
	w.want("a", "hardware=gpu@rival")
	w.wait(5 * time.Second)
	w.want("a", "")
}

func TestAnUpgradeHandsALabelOverAtOnce(t *testing.T) {
	w := newWorld(t, "a")
	w.apply(classifier("before", "age=old", version(api.VersionLess, "1.32")), classifier("since", "age=new", version(api.VersionNotLess, "1.32")))
	w.probe("a", "v1.32.0")
	w.want("a", "age=new@since")
}

func TestARenameKeepsTheLabelUntilTheNewAnswer(t *testing.T) {
	for matching, want := range map[bool]string{true: "hardware=gpu@renamed", false: "hardware=tpu@rival"} {
		w := gpuWorld(t)
		w.apply(classifier("rival", "hardware=tpu"))
		w.rename("gpu", classifier("renamed", "hardware=gpu", onNodes))
		w.restart()
		w.want("a", "hardware=gpu@renamed")
		w.wantDriver("a", true)
		w.answer("a", "renamed", matching)
		w.want("a", want)
	}
}

func TestALabelWaitsForARivalWhoseAnswerIsNotKnown(t *testing.T) {
	w := gpuWorld(t)
	w.apply(classifier("rival", "hardware=gpu", onPods))
	w.answer("a", "rival", false)
	w.fail("a", "rival")
	w.answer("a", "gpu", false)
	w.want("a", "hardware=gpu@rival")
	w.answer("a", "rival", false)
	w.want("a", "")
}

func TestAPersonsLabelStays(t *testing.T) {
	for name, set := range map[string]func(w *world, value string){
		"apply": func(w *world, value string) { w.apply(cluster("a", "hardware: "+value)) },
		"label": func(w *world, value string) { w.label("a", "hardware="+value) },
		"cluster add": func(w *world, value string) {
			w.send(contract.TypeClusterRegister, string(wire.Canonical(contract.Registration{Name: "a", Kubeconfig: "text", Labels: map[string]string{"hardware": value}})))
		},
		"FleetSync": func(w *world, value string) {
			w.apply(fleetSync(""))
			w.wantRefusal(w.push(cluster("a", "hardware: "+value)), "")
		},
	} {
		for _, value := range []string{"gpu", "mine"} {
			t.Run(name+" "+value, func(t *testing.T) {
				for _, before := range []bool{true, false} {
					w := newWorld(t, "a")
					if before {
						set(w, value)
					}
					w.apply(classifier("gpu", "hardware=gpu more=1", onNodes))
					w.answer("a", "gpu", true)
					set(w, value)
					w.want("a", "hardware="+value+" more=1@gpu")
					w.answer("a", "gpu", false)
					w.delete("gpu")
					w.want("a", "hardware="+value)
				}
			})
		}
	}
}

func TestAPersonRemovesALabel(t *testing.T) {
	w := gpuWorld(t)
	w.wantRefusal(w.try(nil, contract.TypeClusterLabel, labelEdit("a", "hardware-")), "the label hardware is set by Classifier gpu")
	w.wantNoChange(func() { w.apply(cluster("a", "")) })

	w.apply(cluster("a", "hardware: mine"))
	w.label("a", "hardware-")
	w.want("a", "hardware=gpu@gpu")
	w.apply(cluster("a", ""))
	w.want("a", "hardware=gpu@gpu")

	// A label that is only kept for want of an answer may go.
	w.rename("gpu", classifier("renamed", "hardware=gpu", onNodes))
	w.label("a", "hardware-")
	w.want("a", "")
}

func TestADocumentHandsItsLabelToAClassifier(t *testing.T) {
	for matching, want := range map[bool]string{true: "hardware=gpu@gpu", false: ""} {
		w := newWorld(t, "a")
		w.apply(cluster("a", "hardware: gpu, size: big"), driver(withGPU))
		w.apply(cluster("a", ""), classifier("gpu", "hardware=gpu size=small", onNodes))
		w.want("a", "hardware=gpu@gpu")
		w.answer("a", "gpu", matching)
		w.want("a", strings.Replace(want, "@gpu", "@gpu size=small@gpu", 1))
	}
}

func TestTendersOwnLabelsStay(t *testing.T) {
	w := newWorld(t, "a")
	w.apply(classifier("default-classifier", api.LabelAgent+"=present"), classifier("bold", api.LabelAgent+"=absent "+api.LabelKubernetesVersion+"=v9"))
	w.apply(cluster("new", ""))
	w.delete("default-classifier")
	w.delete("bold")
	for name, want := range map[string]string{"a": "map[projectsveltos.io/k8s-version:v1.31.4 sveltos-agent:present]", "new": "map[sveltos-agent:present]"} {
		if got := fmt.Sprint(w.entry(name).Object.GetLabels()); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}

func TestAManagementClassifier(t *testing.T) {
	key := api.Key{Kind: api.KindManagementClassifier, Name: "paid"}
	w := newWorld(t, "a", "b")
	names := func(clusters ...string) {
		var finding wire.Finding
		for _, name := range clusters {
			finding.Clusters, finding.Objects = append(finding.Clusters, clusterKey(name)), append(finding.Objects, wire.Found{Kind: "ConfigMap", Name: "of-" + name})
		}
		w.find("mgmt", key, finding)
	}
	w.apply(managementClassifier("paid", "plan=paid"))
	w.apply(cluster("mgmt", ""))
	names("a", "late")
	w.want("a", "plan=paid@paid")
	w.want("b", "")
	w.apply(cluster("late", ""))
	w.want("late", "plan=paid@paid")
	if cause := w.entry("late").Classified.Verdicts[key].Cause; cause.Name != "of-late" {
		t.Errorf("the cause is %s", cause)
	}

	names("b", "late")
	if last, _ := wire.Decode[wire.Change](w.changes[len(w.changes)-1]); len(last.Put) != 2 {
		t.Errorf("the change stores %d clusters, want the two that differ", len(last.Put))
	}
	w.want("a", "")
	w.wantNoChange(func() { w.cut("mgmt") })
	w.send(contract.TypeDelete, cluster("mgmt", ""))
	w.apply(cluster("b", "env: prod"))
	w.want("b", "env=prod plan=paid@paid")
}

func TestARebuiltManagementClusterRemovesNoLabel(t *testing.T) {
	key := api.Key{Kind: api.KindManagementClassifier, Name: "gpu"}
	w := newWorld(t, "a", "b", "mgmt")
	names := func(clusters ...string) {
		var finding wire.Finding
		for _, name := range clusters {
			finding.Clusters = append(finding.Clusters, clusterKey(name))
		}
		w.find("mgmt", key, finding)
	}
	rebuild := func(identity types.UID) {
		w.report("mgmt", func(r *wire.Report) { r.Connection.Identity, r.Facts = identity, map[api.Key]wire.Fact{} })
	}
	w.apply(managementClassifier("gpu", "hardware=gpu"), driver(withGPU))
	rebuild("first")
	names("a", "b")

	rebuild("second")
	names()
	w.restart()
	w.wantDriver("a", true)
	w.wantDriver("b", true)

	// The objects of a come back, and from then on it follows them.
	names("a")
	names()
	w.wantDriver("a", false)
	w.want("b", "hardware=gpu@gpu")
	w.send(contract.TypeRetry, "{}")
	w.want("b", "")
}

func TestASetChoosesByTheLabelsOfTheSameChange(t *testing.T) {
	w := newWorld(t, "a")
	w.apply("{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterSet, metadata: {name: home}, spec: {maxReplicas: 1, clusterSelector: {"+withGPU+"}}}",
		classifier("gpu", "hardware=gpu", onNodes))
	w.answer("a", "gpu", true)
	if chosen := catalog.Lookup[*api.Set](w.core.Catalog, api.Key{Kind: api.KindClusterSet, Name: "home"}).Chosen(); len(chosen) != 1 {
		t.Errorf("the set has chosen %v", chosen)
	}
}

func TestRemovalsFromAnswersHaveNoConsent(t *testing.T) {
	w := newWorld(t, "a", "b")
	w.limit = 1
	w.restart()
	w.apply(classifier("gpu", "hardware=gpu", onNodes), driver(withGPU))
	for _, name := range []string{"a", "b"} {
		w.answer(name, "gpu", true)
	}
	w.send(contract.TypeApply, classifier("gpu", "hardware=gpu", onPods), contract.ExtensionApprove+":true")
	for i, name := range []string{"a", "b"} {
		w.answer(name, "gpu", false)
		job := w.core.Fleet.State.Job(driverKey, clusterKey(name))
		if held := job.AwaitsApprovalSince != 0; !job.IsLeaving() || held != (i >= w.limit) {
			t.Errorf("on %s the job is %+v", name, job)
		}
		if job.Consent != nil && job.Consent.Change != 0 {
			t.Errorf("on %s the job has the consent %+v", name, job.Consent)
		}
	}
}

func TestAPlanNamesWhatItCannotForesee(t *testing.T) {
	for name, c := range map[string]struct {
		step func(*world)
		want string
	}{
		"new labels":   {func(w *world) { w.apply(classifier("gpu", "hardware=tpu", onNodes)) }, ""},
		"a version":    {func(w *world) { w.apply(classifier("gpu", "hardware=gpu", onNodes, version(api.VersionLess, "1.2"))) }, ""},
		"a deletion":   {func(w *world) { w.delete("gpu") }, ""},
		"new selector": {func(w *world) { w.apply(classifier("gpu", "hardware=gpu", onPods)) }, "Classifier gpu  whether it matches is not known yet for a;"},
		"new cluster":  {func(w *world) { w.apply(cluster("b", "")) }, "not known yet for b;"},
		"a rename":     {func(w *world) { w.rename("gpu", classifier("renamed", "hardware=gpu", onNodes)) }, "Classifier renamed"},
	} {
		t.Run(name, func(t *testing.T) {
			w := gpuWorld(t)
			c.step(w)
			last, err := wire.Decode[wire.Change](w.changes[len(w.changes)-1])
			w.must(err)
			touched, err := new(catalog.Catalog).Fold(last)
			w.must(err)
			w.wantRefusal(strings.Trim(fmt.Sprint(classifiers.Unforeseen(w.core.Catalog, touched, w.core.Facts)), "[]"), c.want)
		})
	}
}

func TestATakeover(t *testing.T) {
	managed := wire.Sync{Managed: []wire.ManagedLabels{{Cluster: clusterKey("a"), Classifier: classifierKey("gpu"), Keys: []string{"hardware", "size", "dropped", api.LabelAgent}}}}
	const imported = "hardware: gpu, size: edited, dropped: old, sveltos-agent: present"
	gpu := classifier("gpu", "hardware=gpu size=big sveltos-agent=present", onNodes)
	for name, batches := range map[string][][]string{
		"together":         {{cluster("a", imported), gpu}},
		"cluster first":    {{cluster("a", imported)}, {gpu}},
		"classifier first": {{gpu}, {cluster("a", imported)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.apply(driver(withGPU))
			for _, batch := range batches {
				w.wantRefusal(w.bridge(managed, batch...), "")
			}
			w.probe("a", "v1.31.4")
			w.want("a", "dropped=old hardware=gpu@gpu size=edited")
			w.wantDriver("a", true)

			w.answer("a", "gpu", false)
			w.restart()
			w.bridge(wire.Sync{}, cluster("a", imported+", env: prod"))
			w.want("a", "dropped=old env=prod size=edited")
			w.answer("a", "gpu", true)
			w.bridge(wire.Sync{}, cluster("a", ""))
			w.want("a", "hardware=gpu@gpu size=big@gpu")

			// Once it has been off the imported object, it is a person's there.
			w.bridge(wire.Sync{}, cluster("a", "hardware: gpu"))
			w.answer("a", "gpu", false)
			w.want("a", "hardware=gpu")
		})
	}
}

func TestARenameThatTheBridgeBringsWithASlipKeepsTheLabel(t *testing.T) {
	w := newWorld(t, "a")
	w.bridge(wire.Sync{}, classifier("gpu", "hardware=gpu"))
	gone := wire.Sync{Delete: []api.Key{classifierKey("gpu")}}
	w.wantRefusal(w.bridge(gone, classifier("renamed", "hardware=gpu", version("Slip", "1.31"))), "Classifier renamed names the same labels and is refused")
	w.want("a", "hardware=gpu@gpu")
	w.wantRefusal(w.bridge(gone, classifier("renamed", "hardware=gpu")), "")
	w.want("a", "hardware=gpu@renamed")
}

func fleetSync(spec string) string {
	return "{apiVersion: tender.dev/v1, kind: FleetSync, metadata: {name: fleet}, spec: {sourceRef: {kind: GitRepository, name: repo}, " + spec + "}}"
}

// push offers a commit to the FleetSync, and returns its refusal.
func (w *world) push(documents ...string) string {
	sync := catalog.Lookup[*api.FleetSync](w.core.Catalog, api.Key{Kind: api.KindFleetSync, Namespace: "default", Name: "fleet"})
	files := []archive.File{{Path: "all.yaml", Data: []byte(join(documents...))}}
	reading := new(folder.Reader).Read(w.t.(*testing.T).Context(), files, sync.Spec.Path)
	accepted, refusals := w.core.Follow([]core.Family{{{Sync: sync, Commit: api.Commit{Revision: fmt.Sprint(len(w.changes))}, Folder: reading}}}, w.now)
	w.commit(accepted, guard.Cause{})
	if refusals[0] == nil {
		return ""
	}
	return fmt.Sprint(refusals[0].Problems)
}

func TestAGrantBoundsATokensClassifiers(t *testing.T) {
	kinds := []api.Kind{api.KindClassifier, api.KindManagementClassifier}
	token := &api.TokenSpec{Role: api.RolePublisher, Objects: &api.ObjectGrant{Kinds: kinds}, ClusterLabels: []string{"team"}}
	w := newWorld(t, "a")
	w.apply(strings.Replace(classifier("admins", "env=prod"), "{name: admins", "{labels: {all: 'yes'}, name: admins", 1))
	const ungranted = `no grant to set or remove the label "env"`
	w.wantRefusal(w.try(token, contract.TypeApply, classifier("mine", "team=a env=test")), ungranted)
	w.wantRefusal(w.try(token, contract.TypeApply, managementClassifier("mine", "env=test")), ungranted)
	w.wantRefusal(w.try(token, contract.TypeApply, classifier("admins", "team=a")), ungranted)
	w.wantRefusal(w.try(token, contract.TypeDelete, classifier("admins", "team=a")), ungranted)
	w.wantRefusal(w.try(token, contract.TypeApply, classifier("mine", "team=a"), contract.ExtensionPrune+":all=yes"), "")
	w.want("a", "env=prod@admins team=a@mine")

	token.Objects = &api.ObjectGrant{Kinds: append(kinds, api.KindCluster), Namespaces: []string{"default"}}
	w.wantRefusal(w.try(token, contract.TypeApply, classifier("mine", "team=b")), "labels the clusters of every namespace")
	// A classifier's label is none that the token drops by leaving it out.
	w.wantRefusal(w.try(token, contract.TypeApply, cluster("a", "team: c")), "")
	w.want("a", "env=prod@admins team=c")
}

func TestAGrantBoundsAFleetSyncsClassifiers(t *testing.T) {
	w := newWorld(t, "a")
	w.apply(fleetSync("objects: {kinds: [Classifier]}, clusterLabels: [team, zone]"))
	w.wantRefusal(w.push(classifier("mine", "env=test")), `no grant to set or remove the label "env"`)
	w.wantRefusal(w.push(classifier("mine", "team=a"), classifier("zones", "zone=1")), "")
	w.apply(fleetSync("objects: {kinds: [Classifier]}, clusterLabels: [team]"))
	w.wantRefusal(w.push(classifier("mine", "team=b")), "")
	w.want("a", "team=b@mine zone=1@zones")
}

func TestAGrantBoundsTheSecretsThatAlertsAreSentWith(t *testing.T) {
	for _, document := range []string{
		"{apiVersion: tender.dev/v1, kind: WebhookSink, metadata: {name: mine}, spec: {format: SMTP, secretRef: {namespace: %s, name: mail}}}",
		"{apiVersion: lib.projectsveltos.io/v1beta1, kind: ClusterHealthCheck, metadata: {name: mine}, spec: {livenessChecks: [{name: a, type: Addons}], " +
			"notifications: [{name: a, type: SMTP, notificationRef: {namespace: %s, name: mail}}]}}",
	} {
		const ungranted = "sends with Secret ops/mail"
		kinds := []api.Kind{api.KindWebhookSink, api.KindClusterHealthCheck}
		token := &api.TokenSpec{Role: api.RolePublisher, Objects: &api.ObjectGrant{Kinds: kinds, Namespaces: []string{"shop"}}}
		w := newWorld(t)
		w.wantRefusal(w.try(token, contract.TypeApply, fmt.Sprintf(document, "ops")), ungranted)
		w.wantRefusal(w.try(token, contract.TypeApply, fmt.Sprintf(document, "shop")), "")

		w = newWorld(t)
		w.apply(fleetSync("objects: {kinds: [WebhookSink, ClusterHealthCheck], namespaces: [shop]}"))
		w.wantRefusal(w.push(fmt.Sprintf(document, "ops")), ungranted)
		w.wantRefusal(w.push(fmt.Sprintf(document, "shop")), "")
	}
}
