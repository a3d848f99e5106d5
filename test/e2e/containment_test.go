package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	printsItself = `{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ $d }}`
	endlessLoop  = `{{ range until 1000 }}{{ range 1000000000000 }}{{ end }}{{ end }}`
	hoardingLua  = `function evaluate() local s, t = ("x"):rep(2^20), {} for i = 1, 100000 do t[i] = s .. i end end`

	overMemory = "limit of 512 MiB of memory"
	overStack  = "limit of 64 MiB of memory for nested calls"
)

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// importingChart has subcharts within subcharts, of which each imports the values of the next twenty times.
func importingChart() map[string]string {
	const depth = 8
	files, folder := map[string]string{}, ""
	for level := range depth {
		name := "imports" + strings.Repeat("-sub", level)
		files[folder+"Chart.yaml"] = fmt.Sprintf("{apiVersion: v2, name: %s, version: 1.0.0, dependencies: [{name: %[1]s-sub, version: 1.0.0, import-values: [%s]}]}",
			name, repeated(20, "{child: data, parent: data.k%d-%d}, "))
		folder += "charts/" + name + "-sub/"
		files[folder+"Chart.yaml"] = "{apiVersion: v2, name: " + name + "-sub, version: 1.0.0}"
	}
	files[folder+"values.yaml"] = "data: {a: b}"
	return files
}

// renderers lists the children of the running Tender.
func (f *fleet) renderers() (pids []int) {
	f.t.Helper()
	out, err := exec.CommandContext(f.t.Context(), "ps", "-A", "-o", "pid=", "-o", "ppid=").Output()
	f.must(err)
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); fields[1] == strconv.Itoa(f.server.PID()) {
			pid, err := strconv.Atoi(fields[0])
			f.must(err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func (c *cluster) awaitLastingFailure(profile string, message ...string) {
	c.f.t.Helper()
	c.awaitSummary(profile, func(s summary) error {
		for _, unit := range s.Units {
			if unit.State == api.StateFailed && missing(unit.Message, message...) == nil && unit.NextRetryTime.IsZero() {
				return nil
			}
		}
		return fmt.Errorf("want a unit that has failed for good with %q, got %+v", message, s.Units)
	})
}

func TestRunawayCodeFailsItsUnitAlone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	chart := func(name string, files map[string]string) string {
		f.publish(name, files)
		return chartProfile(release{name: name, chart: name})
	}
	plain := func(name, annotation, text string) string {
		return join(annotated(annotation, source(name, text)), profile(name, everywhere, policyRefs(name)))
	}
	large := configMap("large", strings.Repeat("x", 100_000))
	branching := `{"$ref": "#/$defs/d0", "$defs": {` +
		repeated(40, `"d%d": {"anyOf": [{"$ref": "#/$defs/d%[2]d"}, {"$ref": "#/$defs/d%[2]d"}]}, `) + `"d40": {"type": "string"}}}`
	doubling := "resources: [all.yaml]\npatches:\n- target: {kind: ConfigMap}\n  patch: |\n" + repeated(40, "    - {op: copy, from: /data, path: /data/c%d-%d}\n")
	cases := map[string]struct{ documents, want string }{
		"dict":     {chart("dict", map[string]string{"templates/a.yaml": rendering(printsItself)}), overStack},
		"notes":    {chart("notes", map[string]string{"templates/NOTES.txt": printsItself}), overStack},
		"tpl":      {chart("tpl", map[string]string{"templates/a.yaml": rendering("{{ tpl .Values.a . }}"), "values.yaml": `a: "{{ tpl .Values.a . }}"`}), "MiB of memory"},
		"vast":     {chart("vast", map[string]string{"templates/a.yaml": rendering("{{ range until 2000000000 }}{{ end }}")}), overMemory},
		"schema":   {chart("schema", map[string]string{"values.schema.json": branching}), overMemory},
		"imports":  {chart("imports", importingChart()), "used more than the limit of"},
		"tree":     {join(f.treeSource("tree", tree{"kustomization.yaml": doubling, "all.yaml": large}), profile("tree", everywhere, kustomizationRef("tree", ""))), overMemory},
		"lua":      {plain("lua", api.AnnotationLua, hoardingLua), overMemory},
		"template": {plain("template", api.AnnotationTemplate, printsItself), "a value holds itself"},
	}
	documents := []string{addon("check", "1", everywhere, "preDeployChecks: [{name: up, featureID: Resources, group: '', version: v1, kind: Namespace, script: '"+hoardingLua+"'}]")}
	for each := range maps.Values(cases) {
		documents = append(documents, each.documents)
	}
	f.apply(append(documents, f.allFeatures("good", "one"))...)
	c.await(allValues("good", "one"))

	// The next process meets the units that are still under way.
	f.restart()
	f.apply(f.allFeatures("good", "two"))
	c.await(allValues("good", "two"))
	for name, each := range cases {
		c.awaitLastingFailure(name, each.want)
	}
	c.awaitSummary("check", func(s summary) error { return missing(fmt.Sprint(s.Units), overMemory) })
	equal(f, "Tender has ended", f.server.Exited(), false)
}

func TestRunawayChartFailsInPlanAndDryRun(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("dict", map[string]string{"templates/a.yaml": rendering(printsItself)})
	// The limit is shown also where a Secret is among the values.
	bad := release{name: "dict", chart: "dict", more: "valuesFrom: [{kind: Secret, namespace: default, name: values}]"}
	secret := secretSource("values", "password: Tr0ub4dor")
	out := f.try(join(secret, chartProfile(bad), chartProfile(release{name: "good"})), "plan", "-f", "-").String()
	f.mentions(out, "chart dict", overStack, f.expand("create ConfigMap $NS/good"))

	f.apply(secret, chartProfile(bad, dryRun), chartProfile(release{name: "good"}))
	c.awaitLastingFailure("dict", overStack)
	c.await(values{"good": "default"})
}

func TestEndlessChartOnManyClustersHoldsNobodyUp(t *testing.T) {
	f := newFleet(t)
	const clusters = 12
	for i := range clusters {
		f.addCluster(fmt.Sprint("twin-", i), spare)
	}
	c := f.addCluster("a", bare)
	f.publish("endless", map[string]string{"templates/a.yaml": rendering(endlessLoop)})
	f.apply(chartProfile(release{name: "endless", chart: "endless"}))
	c.awaitUnit("endless", releaseUnit("endless"), api.StateProvisioning, "render")

	f.apply(profile("good", c.ref(), helmCharts(release{name: "good"})))
	c.await(values{"good": "default"})
	if children := f.renderers(); len(children) > 6 {
		t.Errorf("%d children run, more than the pool has slots", len(children))
	}
	// One cluster will do. Other tests' CRDs make the inputs differ, and each input takes the whole limit.
	f.eventually(func() error {
		return missing(f.run("get", "units", "-A", "-o", "wide"), "limit of 20s of processor time")
	})
}

func TestEditOrDeletionEndsARender(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(addon("plain", "1", everywhere))
	equal(f, "children for plain manifests", len(f.renderers()), 0)

	f.publish("endless", map[string]string{"templates/a.yaml": rendering("x{{ if .Values.loop }}" + endlessLoop + "{{ end }}")})
	web := func(values string) string {
		return chartProfile(release{name: "web", chart: "endless", values: values})
	}
	for _, end := range []func(){func() { f.deploy(web("")) }, func() { f.withdraw("web") }} {
		f.apply(web("loop: true"))
		c.awaitUnit("web", releaseUnit("web"), api.StateProvisioning, "render")
		children := f.renderers()
		equal(f, "children", len(children), 1)
		// A stopped child never reaches its limit, so only its parent can end it.
		f.must(syscall.Kill(children[0], syscall.SIGSTOP))
		end()
		equal(f, "a signal to the child", syscall.Kill(children[0], 0), error(syscall.ESRCH))
	}
	c.want(values{"plain": "1"})
}

func TestHelmCommandFindsTheWholeChartInTheRecord(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("whole", map[string]string{
		"Chart.yaml":             "{apiVersion: v2, name: whole, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, import-values: [{child: data, parent: imported}]}]}",
		"charts/sub/Chart.yaml":  "{apiVersion: v2, name: sub, version: 1.0.0}",
		"charts/sub/values.yaml": "data: {word: below}",
		"values.yaml":            "{value: default, other: kept}",
		"templates/a.yaml":       rendering("{{ .Values.value }} {{ .Values.imported.word }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"),
		"templates/hook.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade,pre-rollback'}}, data: {value: {{ .Values.value }} }}",
		"templates/NOTES.txt":    "Notes on {{ .Values.value }}",
	})
	for _, value := range []string{"one", "two"} {
		f.deploy(chartProfile(release{name: "web", chart: "whole", values: "value: " + value}))
	}
	c.want(values{"web": "two below 2 true", "hook": "two"})
	f.mentions(c.helm("get", "all", "web"), "CHART: whole", "# Source: whole/templates/a.yaml", "# Source: whole/templates/hook.yaml", "Notes on two", "other: kept", "word: below")
	f.mentions(c.helm("get", "all", "web", "--template", "{{ range .Release.Chart.Templates }}{{ .Name }} {{ end }}"), "templates/a.yaml", "templates/NOTES.txt")
	c.helm("rollback", "web", "1")
	c.want(values{"web": "one below 1 false", "hook": "one"})
}
