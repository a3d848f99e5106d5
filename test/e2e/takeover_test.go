package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// Sveltos applies plain objects as one field manager, and does all else under the name of its binary.
const (
	sveltosApplier = "application/apply-patch"
	sveltosBinary  = "manager"
)

// sveltosMarked is a manifest with the marks that Sveltos gives it, for a profile and a source of one name.
func (c *cluster) sveltosMarked(profile, manifest string) *unstructured.Unstructured {
	c.f.t.Helper()
	var o unstructured.Unstructured
	c.f.must(yaml.Unmarshal([]byte(c.f.expand(manifest)), &o))
	annotations := map[string]string{}
	for key, value := range map[string]string{
		"owner-kind": "ClusterProfile", "owner-name": profile, "owner-tier": "100",
		"reference-kind": "ConfigMap", "reference-namespace": "default", "reference-name": profile, "reference-tier": "100",
		"hash": "sha256:" + strings.Repeat("5", 64), "clustersummary": "sveltos-" + c.namespace + "-" + c.name, "deploymenttype": "Remote",
	} {
		annotations["projectsveltos.io/"+key] = value
	}
	o.SetAnnotations(annotations)
	o.SetLabels(map[string]string{"projectsveltos.io/reason": "Resources"})
	return &o
}

// withLegacyLabels names the source in labels, as older releases of Sveltos did.
func withLegacyLabels(o *unstructured.Unstructured) *unstructured.Unstructured {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	for _, part := range []string{"kind", "namespace", "name"} {
		key := "projectsveltos.io/reference-" + part
		labels[key] = annotations[key]
		delete(annotations, key)
	}
	o.SetLabels(labels)
	o.SetAnnotations(annotations)
	return o
}

func (c *cluster) sveltosWrites(objects ...*unstructured.Unstructured) {
	c.f.t.Helper()
	for _, o := range objects {
		encoded, err := o.MarshalJSON()
		c.f.must(err)
		if o.GetKind() == "CustomResourceDefinition" {
			c.kubectl(string(encoded), "create", "-f", "-", "--field-manager", sveltosBinary)
			c.kubectl("", "wait", "--for=condition=Established", "crd/"+o.GetName())
		} else {
			c.kubectl(string(encoded), "apply", "-f", "-", "--server-side", "--force-conflicts", "--field-manager", sveltosApplier)
		}
	}
}

// sveltosInstalls leaves a release whose objects were applied server-side by Sveltos's binary. The helm command always
// goes by its own name, so that is replaced afterwards.
func (c *cluster) sveltosInstalls(name string, chart sandbox.Chart, flags ...string) {
	c.f.t.Helper()
	archive, err := chart.Archive()
	c.f.must(err)
	path := filepath.Join(c.f.t.TempDir(), "chart.tgz")
	c.f.must(os.WriteFile(path, archive, 0o600))
	c.helm(append([]string{"install", name, path, "--create-namespace"}, flags...)...)
	objects := c.live(c.helm("get", "manifest", name), "-f", "-")
	for _, o := range objects {
		entries := o.GetManagedFields()
		for i := range entries {
			if entries[i].Manager == "helm" {
				entries[i].Manager, entries[i].Operation = sveltosBinary, metav1.ManagedFieldsOperationApply
			}
		}
		encoded, err := json.Marshal(entries)
		c.f.must(err)
		c.kubectl("", "patch", o.GetKind(), o.GetName(), "--type=merge", "-p", fmt.Sprintf(`{"metadata": {"managedFields": %s}}`, encoded))
	}
}

// live is kubectl get.
func (c *cluster) live(stdin string, args ...string) []unstructured.Unstructured {
	c.f.t.Helper()
	var found unstructured.Unstructured
	c.f.must(found.UnmarshalJSON([]byte(c.kubectl(stdin, slices.Concat([]string{"get", "-o", "json", "--show-managed-fields"}, args)...))))
	if !found.IsList() {
		return []unstructured.Unstructured{found}
	}
	all, err := found.ToList()
	c.f.must(err)
	return all.Items
}

// essence is what a takeover must leave as it is.
type essence struct {
	uid        string
	generation int64
	spec, data any
}

func (c *cluster) essences(args ...string) map[string]essence {
	c.f.t.Helper()
	found := map[string]essence{}
	for _, o := range c.live("", args...) {
		found[o.GetKind()+"/"+o.GetName()] = essence{string(o.GetUID()), o.GetGeneration(), o.Object["spec"], o.Object["data"]}
	}
	return found
}

func server(name, env string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {namespace: $NS, name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: app, env: [%[2]s]}]}
`, name, env)
}

const (
	oneVariable  = "{name: KEPT, value: a}"
	twoVariables = oneVariable + ", {name: DROPPED, value: b}"
)

func (c *cluster) variables(deployment string) string {
	c.f.t.Helper()
	return c.kubectl("", "get", "deployment", deployment, "-o", "jsonpath={.spec.template.spec.containers[0].env[*].name}")
}

func TestTakeoverOfPlainObjects(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	withShortName := strings.Replace(widgetDefinition("one"), "plural: widgets", "plural: widgets, shortNames: [wdg]", 1)
	c.kubectl("", "create", "namespace", f.ns)
	c.sveltosWrites(
		c.sveltosMarked("web", withShortName), c.sveltosMarked("web", server("web", twoVariables)),
		c.sveltosMarked("web", configMap("kept", "1")), withLegacyLabels(c.sveltosMarked("web", configMap("legacy", "1"))),
	)
	c.kubectl("", "rollout", "status", "deployment/web", timeoutFlag())
	definition := "crd/widgets." + f.ns + ".example.com"
	state := func() map[string]essence {
		found := c.essences("deployments,replicasets,pods,configmaps")
		found["definition"] = c.essences(definition)["CustomResourceDefinition/widgets."+f.ns+".example.com"]
		return found
	}
	before := state()

	content := source("web", withShortName, server("web", twoVariables), configMap("kept", "1"), configMap("legacy", "1"))
	f.deploy(content, profile("web", everywhere, policyRefs("web"), "syncMode: ContinuousWithDriftDetection"))
	c.kubectl("", "rollout", "status", "deployment/web", timeoutFlag())
	// Of a Deployment alone, the API server counts a new annotation as a generation. Its pods stay.
	marked := before["Deployment/web"]
	marked.generation++
	before["Deployment/web"] = marked
	equal(f, "objects after the takeover", state(), before)
	equal(f, "deletes", len(c.writes().Verbs("delete", "create")), 0)

	f.deploy(source("web", widgetDefinition("one"), server("web", oneVariable), configMap("kept", "2")))
	c.want(values{"kept": "2"})
	equal(f, "variables", c.variables("web"), "KEPT")
	equal(f, "short names", c.kubectl("", "get", definition, "-o", "jsonpath={.spec.names.shortNames}"), "")

	f.withdraw("web")
	c.want(values{})
	equal(f, "what is left", c.kubectl("", "get", "deployment/web", definition, "--ignore-not-found", "-o", "name"), "")
}

// serverChart has a Deployment, and a ConfigMap that the value bare drops.
func serverChart(f *fleet, version, env, image string) sandbox.Chart {
	const name = "'{{ .Release.Name }}'"
	return sandbox.NewChart("server", version, map[string]string{
		"templates/server.yaml":   strings.Replace(f.expand(server(name, env)), "image: app", "image: "+image, 1),
		"templates/settings.yaml": "{{ if not .Values.bare }}\n" + f.expand(configMap(name, "{{ .Values.value }}")) + "{{ end }}",
	})
}

func TestTakeoverOfReleases(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	chart := serverChart(f, "1.0.0", twoVariables, "app")
	f.must(f.repo.Publish(chart, serverChart(f, "2.0.0", oneVariable, "app")))
	specs := map[string]string{
		"plain":    "syncMode: ContinuousWithDriftDetection",
		"patched":  `patches: [{target: {kind: Deployment}, patch: '[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/app"}]'}]`,
		"labelled": "extraLabels: {team: web}",
	}
	c.sveltosInstalls("plain", chart, "--set", "value=old")
	// A release's stored manifest is the one that its patches have made.
	c.sveltosInstalls("patched", serverChart(f, "1.0.0", twoVariables, "mirror/app"), "--set", "value=old")
	c.sveltosInstalls("labelled", chart, "--set", "value=old")
	// Extra labels come after the release, with another apply of each whole object.
	labelled := strings.ReplaceAll(c.helm("get", "manifest", "labelled"), "metadata: {namespace:", "metadata: {labels: {team: web}, namespace:")
	c.kubectl(labelled, "apply", "-f", "-", "--server-side", "--force-conflicts", "--field-manager", sveltosApplier)
	profiles := func(version, values string) (documents []string) {
		for name, spec := range specs {
			documents = append(documents, chartProfile(release{name: name, chart: "server", version: version, values: values}, spec))
		}
		return documents
	}
	before := c.essences("deployments,configmaps")

	f.deploy(profiles("1.0.0", "value: old")...)
	f.restart()
	c.settle()
	equal(f, "objects after the takeover", c.essences("deployments,configmaps"), before)
	// Drift detection has to own the fields that it watches. The other releases' objects are not written at all.
	writes := c.writes().Where(func(r sandbox.Request) bool { return r.Name != "plain" || r.Verb != "patch" })
	equal(f, "writes", slices.Sorted(slices.Values(writes.Names())), []string{
		"sh.helm.release.v1.labelled.v1", "sh.helm.release.v1.patched.v1", "sh.helm.release.v1.plain.v1",
	})
	c.kubectl("", "delete", "configmap", "plain")
	c.await(values{"plain": "old", "patched": "old", "labelled": "old"})
	for name := range specs {
		equal(f, "history of "+name, c.history(name), history{1: "deployed"})
	}

	f.deploy(profiles("2.0.0", "bare: true")...)
	c.want(values{})
	after := c.essences("deployments")
	for name := range specs {
		equal(f, "variables of "+name, c.variables(name), "KEPT")
		equal(f, "history of "+name, c.history(name), history{1: "superseded", 2: "deployed"})
		equal(f, "identity of "+name, after["Deployment/"+name].uid, before["Deployment/"+name].uid)
	}
	equal(f, "the patch", c.kubectl("", "get", "deployment/patched", "-o", "jsonpath={..containers[0].image}"), "mirror/app")
	equal(f, "the extra label", c.kubectl("", "get", "deployments", "-l", "team=web", "-o", "name"), "deployment.apps/labelled\n")

	f.withdraw("plain", "patched", "labelled")
	equal(f, "what is left", c.kubectl("", "get", "deployments,configmaps,secrets", "-o", "name"), "")
}

func TestTakeoverKeepsTheWinnersOfOldConflicts(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.sveltosInstalls("chart", suite.app, "--set", "value=winner")
	c.sveltosWrites(c.sveltosMarked("winner", configMap("object", "winner")))
	rival := func(name string, spec ...string) string {
		return join(source(name, configMap("object", name)),
			profile(name, append(spec, everywhere, policyRefs(name), helmCharts(release{name: "chart", values: "value: " + name}))...))
	}
	// The winner waits for a profile that comes later, so the loser is sure to be first.
	f.apply(rival("loser"), rival("winner", dependsOn("late")))
	c.awaitUnit("loser", sourceUnit("loser"), api.StateConflict, "ClusterProfile winner")
	c.awaitUnit("loser", releaseUnit("chart"), api.StateConflict, "ClusterProfile winner")
	equal(f, "writes of the loser", c.writes().Names(), []string{})

	f.apply(profile("late"))
	c.awaitUnit("winner", sourceUnit("winner"), api.StateProvisioned)
	c.awaitUnit("winner", releaseUnit("chart"), api.StateProvisioned)
	c.want(values{"object": "winner", "chart": "winner"})
	equal(f, "history", c.history("chart"), history{1: "deployed"})

	f.withdraw("winner")
	c.await(values{"object": "loser", "chart": "loser"})
	c.wantNoDeletes("configmaps")
}
