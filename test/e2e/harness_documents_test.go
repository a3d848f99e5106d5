package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/test/fixture"
)

// everywhere selects every cluster that addCluster adds.
const everywhere = "clusterSelector: {matchLabels: {env: test}}"

func join(documents ...string) string { return strings.Join(documents, "\n---\n") }

// profile is a ClusterProfile. Each part of its spec is YAML that starts in the first column.
func profile(name string, spec ...string) string {
	return document("config.projectsveltos.io/v1beta1", "ClusterProfile", "name: "+name, spec)
}

func namespacedProfile(namespace, name string, spec ...string) string {
	return document("config.projectsveltos.io/v1beta1", "Profile", "namespace: "+namespace+", name: "+name, spec)
}

func sveltosCluster(namespace, name string, spec ...string) string {
	return document("lib.projectsveltos.io/v1beta1", "SveltosCluster", "namespace: "+namespace+", name: "+name+", labels: {env: test}", spec)
}

func document(apiVersion, kind, metadata string, spec []string) string {
	body := strings.ReplaceAll(cmp.Or(strings.Join(spec, "\n"), "{}"), "\n", "\n  ")
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\nspec:\n  %s\n", apiVersion, kind, metadata, body)
}

func dependsOn(profiles ...string) string { return "dependsOn: [" + strings.Join(profiles, ", ") + "]" }

// policyRefs refers to sources by name.
func policyRefs(sources ...string) string {
	entries := make([]string, len(sources))
	for i, name := range sources {
		entries[i] = "{kind: ConfigMap, namespace: default, name: " + name + "}"
	}
	return "policyRefs: [" + strings.Join(entries, ", ") + "]"
}

// source is a ConfigMap for Tender, in its namespace default, with the documents under one key.
func source(name string, documents ...string) string {
	return sourceOfFiles(name, map[string]string{"content.yaml": join(documents...)})
}

func sourceOfFiles(name string, files map[string]string) string {
	data, _ := json.Marshal(files) // Strings always encode.
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: %s}\ndata: %s\n", name, data)
}

// secretSource is source for a Secret.
func secretSource(name string, documents ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\ntype: addons.projectsveltos.io/cluster-profile\n"+
		"metadata: {namespace: default, name: %s}\nstringData: {content.yaml: %q}\n", name, join(documents...))
}

// sourceUnit is the name of the unit that deploys a source.
func sourceUnit(name string) string { return "ConfigMap/default/" + name }

// configMap is a manifest for a cluster, in the test's namespace. See cluster.values.
func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: %s}\ndata: {value: %q}\n", name, value)
}

// addon is a profile and its source, which deploy one ConfigMap. All three have the same name.
func addon(name, value string, spec ...string) string {
	return join(source(name, configMap(name, value)), profile(name, append(spec, policyRefs(name))...))
}

// deepGraph is an addon for each profile of fixture.DeepGraph, with a selector on the roots alone.
func deepGraph() string {
	var documents []string
	for name, prerequisites := range fixture.DeepGraph() {
		spec := []string{dependsOn(prerequisites...)}
		if slices.Contains(fixture.Roots(), name) {
			spec = append(spec, everywhere)
		}
		documents = append(documents, addon(name, name, spec...))
	}
	return join(documents...)
}

// release is an entry of helmCharts, in the test's namespace. It defaults to version 1.0.0 of testdata/app in $REPO.
type release struct {
	name, repository, chart, version, values string
	// more holds further fields in flow style, such as "options: {wait: true}".
	more string
}

// waiting has a release wait for its workloads. With the value gate, it stays Provisioning until cluster.open.
const waiting = "options: {wait: true}"

func helmCharts(releases ...release) string {
	entries := make([]string, len(releases))
	for i, r := range releases {
		entries[i] = fmt.Sprintf("{repositoryURL: %q, repositoryName: test, chartName: %s, chartVersion: %q, releaseNamespace: $NS, releaseName: %q, values: %q, %s}",
			cmp.Or(r.repository, "$REPO"), cmp.Or(r.chart, "app"), cmp.Or(r.version, "1.0.0"), r.name, r.values, r.more)
	}
	return "helmCharts: [" + strings.Join(entries, ", ") + "]"
}

// chartProfile is a profile of one release, on every cluster. Both have the same name.
func chartProfile(r release, spec ...string) string {
	return profile(r.name, append(spec, everywhere, helmCharts(r))...)
}

// releaseUnit is the name of the unit that deploys a release.
func releaseUnit(name string) string { return "$NS/" + name }

// widgetDefinition is a CRD in a group of the test's own.
func widgetDefinition(description string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, description: %q}}}
`, description)
}

func widget(name string) string {
	return "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {namespace: $NS, name: " + name + "}\n"
}
