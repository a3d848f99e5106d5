package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestProfileReadsNoOtherNamespace(t *testing.T) {
	f := newFleet(t)
	c := f.newCluster("a", bare)
	c.namespace = "team"
	c.add()
	// Each reference names an object that exists, in the namespace default.
	references := map[string]string{
		"policy":      policyRefs("private"),
		"tree":        kustomizationRef("private", ""),
		"values":      helmCharts(release{name: "values", more: "valuesFrom: [{kind: ConfigMap, namespace: default, name: private}]"}),
		"login":       helmCharts(release{name: "login", more: "registryCredentialsConfig: {credentials: {namespace: default, name: private}}"}),
		"authority":   helmCharts(release{name: "authority", more: "registryCredentialsConfig: {ca: {namespace: default, name: private}}"}),
		"chart":       helmCharts(release{name: "chart", repository: "gitrepository://default/private/chart"}),
		"patches":     helmCharts(release{name: "patches"}) + "\npatchesFrom: [{kind: ConfigMap, namespace: default, name: private}]",
		"resources":   helmCharts(release{name: "resources"}) + "\ntemplateResourceRefs: [{identifier: it, resource: {apiVersion: v1, kind: Secret, namespace: default, name: private}}]",
		"url":         "kustomizationRefs: [{remoteURL: {url: '$REPO', secretRef: {namespace: default, name: private}}}]",
		"by-template": `policyRefs: [{kind: Secret, namespace: '{{ "default" }}', name: private}]`,
	}
	documents := []string{source("private", configMap("private", "1")), credentials("private", "token", "1"), fluxSource("GitRepository", "private", "$REPO")}
	for name, reference := range references {
		documents = append(documents, namespacedProfile("team", name, everywhere, reference))
	}
	f.apply(documents...)
	for name := range references {
		c.awaitSummary(name, func(s summary) error {
			return unless(s.State == api.StateFailed && strings.Contains(s.Units[0].Message, "team/private does not exist"), "got %+v", s.Units)
		})
	}
	c.want(values{})
}

func TestV1alpha1SelectsByAString(t *testing.T) {
	f := newFleet(t)
	a, b := f.addCluster("a", bare, "--label", "ring=1"), f.addCluster("b", spare, "--label", "ring=3")
	old := func(name, selector string) string {
		return strings.Replace(addon(name, "1", "clusterSelector: '"+selector+"'"), "/v1beta1", "/v1alpha1", 1)
	}
	f.deploy(old("inner", "env=test,ring in (1,2)"), old("outer", "ring!=1"), old("nowhere", ""))
	a.want(values{"inner": "1"})
	b.want(values{"outer": "1"})
}
