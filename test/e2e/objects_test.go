package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
)

// annotated puts an annotation that works by presence on the first document, whose metadata must be in flow style.
func annotated(annotation, documents string) string {
	return strings.Replace(documents, "metadata: {", "metadata: {annotations: {"+annotation+": ok}, ", 1)
}

func templated(document string) string { return annotated(api.AnnotationTemplate, document) }

// renderedMap is configMap for a value that is a template.
func renderedMap(name, value string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: " + name + "}\ndata:\n  value: '" + value + "'\n"
}

// treeSource is a ConfigMap that holds a Kustomize tree.
func (f *fleet) treeSource(name string, files tree) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: %s}\nbinaryData: {kustomize.tar.gz: %s}\n",
		name, base64.StdEncoding.EncodeToString(f.tarball(files)))
}

// kustomized is the smallest tree that builds the documents.
func kustomized(documents ...string) tree {
	return tree{"kustomization.yaml": "resources: [all.yaml]", "all.yaml": join(documents...)}
}

// kustomizationRef refers to a treeSource. More holds further fields in flow style.
func kustomizationRef(name, more string) string {
	return "kustomizationRefs: [{kind: ConfigMap, namespace: default, name: " + name + ", " + more + "}]"
}

// allFeatures is a profile and its sources, which deploy the ConfigMaps NAME-chart, NAME-plain and NAME-built.
func (f *fleet) allFeatures(name, value string, spec ...string) string {
	return join(source(name+"-plain", configMap(name+"-plain", value)), f.treeSource(name+"-built", kustomized(configMap(name+"-built", value))),
		profile(name, append(spec, everywhere, helmCharts(release{name: name + "-chart", values: "value: " + value}),
			policyRefs(name+"-plain"), kustomizationRef(name+"-built", ""))...))
}

// allValues is what allFeatures deploys.
func allValues(name, value string) values {
	return values{name + "-chart": value, name + "-plain": value, name + "-built": value}
}

// workload is a Deployment, StatefulSet or DaemonSet. Spec and pod hold further fields in flow style.
func workload(kind, name, spec, pod string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {namespace: $NS, name: %s}
spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, image: app}], %[4]s}}, %[3]s}
`, kind, name, spec, pod)
}

// job never completes on a plane without a node.
func job(name string) string {
	return "apiVersion: batch/v1\nkind: Job\nmetadata: {namespace: $NS, name: " + name + "}\n" +
		"spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: job}]}}}\n"
}

func (c *cluster) deployment(name string) *appsv1.Deployment {
	c.f.t.Helper()
	found, err := c.Client.AppsV1().Deployments(c.f.ns).Get(c.f.t.Context(), name, metav1.GetOptions{})
	c.f.must(err)
	return found
}

// patchMap changes a ConfigMap behind Tender's back, with a merge patch.
func (c *cluster) patchMap(name, patch string) {
	c.f.t.Helper()
	_, err := c.Client.CoreV1().ConfigMaps(c.f.ns).Patch(c.f.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	c.f.must(err)
}

func (c *cluster) setValue(name, value string) {
	c.f.t.Helper()
	c.patchMap(name, fmt.Sprintf(`{"data": {"value": %q}}`, value))
}

func (c *cluster) deleteMap(name string) {
	c.f.t.Helper()
	c.f.must(c.Client.CoreV1().ConfigMaps(c.f.ns).Delete(c.f.t.Context(), name, metav1.DeleteOptions{}))
}

// create makes the test's namespace if need be, and the objects, behind Tender's back.
func (c *cluster) create(documents ...string) {
	c.f.t.Helper()
	// kubectl takes a document that starts with a brace for JSON, unless a comment comes first.
	c.kubectl(strings.ReplaceAll(join(append([]string{"apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS}"}, documents...)...), "---\n", "---\n#\n"), "apply", "--server-side", "--validate=false", "-f", "-")
}
