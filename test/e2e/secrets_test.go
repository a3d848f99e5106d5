package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

// wantUnseen fails the test if a status, a report or a log has one of the secrets, as it is or in base64.
func (f *fleet) wantUnseen(secrets ...string) {
	f.t.Helper()
	shown := f.run("get", "clustersummaries,clusterreports,clusterconfigurations,clusterprofiles,sveltosclusters,gitrepositories", "-A", "-o", "json")
	for _, server := range f.servers {
		shown += server.Log()
	}
	for line := range strings.Lines(shown) {
		for _, secret := range secrets {
			f.omits(line, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
		}
	}
}

func TestDiffsShowNoSecretValue(t *testing.T) {
	f := newFleet(t, "--log-level=debug")
	c := f.addCluster("a", bare)
	web := func(password string, spec ...string) string {
		return join(credentials("login", "password", password+"-template"), secretSource("values", "value: "+password+"-values"),
			secretSource("manifest", configMap("manifest", password+"-manifest")), secretSource("patch", setValuePatch("patched", password+"-patch")),
			credentials("variables", "Password", password+"-variable"), f.treeSource("tree", kustomized(configMap("built", "{{ .Password }}"))),
			templated(source("plain", "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS, name: secret}\nstringData: {key: "+password+"-object}",
				renderedMap("rendered", "user:{{ .MgmtResources.login.data.password | b64dec }}"), configMap("patched", ""))),
			profile("web", append(spec, everywhere, templateResources("Secret login"), "patchesFrom: [{kind: Secret, name: patch}]",
				"policyRefs: [{kind: ConfigMap, name: plain}, {kind: Secret, name: manifest}]", kustomizationRef("tree", "valuesFrom: [{kind: Secret, name: variables}]"),
				helmCharts(release{name: "chart", more: "valuesFrom: [{kind: Secret, name: values}]"}))...))
	}
	f.deploy(web("hunter-old"))
	f.deploy(web("hunter-new", dryRun))
	update := api.ActionUpdate
	c.awaitReport("web", actions{"chart": api.ActionUpdateValues, "secret": update, "rendered": update, "patched": update, "manifest": update, "built": update})
	f.wantUnseen("hunter-old", "hunter-new", "hunter-old-object", "hunter-new-object")

	// What is deployed still came from Secrets, though nothing wanted does any more.
	f.deploy(source("plain", configMap("rendered", "open"), configMap("patched", "open"), configMap("manifest", "open")),
		profile("web", everywhere, dryRun, policyRefs("plain"), helmCharts(release{name: "chart", values: "value: open"})))
	f.wantUnseen("hunter-old")
}

func TestErrorsShowNoSecretValue(t *testing.T) {
	f := newFleet(t, "--log-level=debug")
	c := f.addCluster("a", bare)
	const password, read = "hunter two!", "(.MgmtResources.login.data.password | b64dec)"
	c.create(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: live}, stringData: {password: %q}}", password))
	specs := map[string]string{
		"template":   policyRefs("template"),
		"label":      policyRefs("label"),
		"script":     policyRefs("script"),
		"torn":       "policyRefs: [{kind: Secret, name: torn}]",
		"chart":      helmCharts(release{name: "chart", values: "fail: {{ " + read + " }}"}),
		"version":    helmCharts(release{name: "version", version: "{{ " + read + " }}"}),
		"release":    helmCharts(release{name: "{{ " + read + " }}"}),
		"path":       kustomizationRef("tree", `path: "{{ `+read+` }}"`),
		"patch":      helmCharts(release{name: "patch"}) + "\npatches: [{target: {kind: ConfigMap}, patch: '[{op: \"{{ " + read + " }}\", path: /a}]'}]",
		"substitute": kustomizationRef("tree", "valuesFrom: [{kind: Secret, name: login}]"),
		"check": helmCharts(release{name: "check"}) + "\nvalidateHealths: [{name: live, featureID: Helm, version: v1, kind: Secret, namespace: $NS, " +
			"labelFilters: [{key: owner, operation: DoesNotHave}], script: 'function evaluate() return {message = base64Decode(obj.data.password)} end'}]",
	}
	documents := []string{
		credentials("login", "password", password), templated(source("template", "{{ fail "+read+" }}")),
		templated(source("label", `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: label, labels: {a: "{{ `+read+` }}"} } }`)),
		annotated(api.AnnotationLua, source("script", "function evaluate() error(base64Decode(resources.login.data.password)) end")),
		secretSource("torn", "kind: Secret\nstringData: !!int "+password),
		f.treeSource("tree", kustomized("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: built, labels: {a: '{{ .password }}'}}")),
	}
	for name, spec := range specs {
		documents = append(documents, profile(name, everywhere, onceOnly, templateResources("Secret login"), spec))
	}
	f.apply(documents...)
	for name := range specs {
		c.awaitSummary(name, func(s summary) error { return unless(s.State == api.StateFailed, "got %+v", s.Units) })
	}
	f.wantUnseen(password)
}
