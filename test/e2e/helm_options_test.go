package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// onceOnly keeps a failure from being retried, so that what it left can be looked at.
const onceOnly = "maxConsecutiveFailures: 1"

// configMapHooks makes a ConfigMap RELEASE-EVENT at each of three events.
const configMapHooks = `{{- range list "pre-install" "pre-upgrade" "pre-delete" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations: {helm.sh/hook: {{ . }}}
data: {value: hook}
{{- end }}`

func withOptions(r release, options string) release {
	r.more = "options: {" + options + "}"
	return r
}

func TestFailedReleaseIsUndoneAsItsOptionsSay(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	options := map[string]string{"atomic": "atomic: true", "cleaned": "upgradeOptions: {cleanupOnFail: true}", "left": ""}
	all := func(values string) (documents []string) {
		for name, option := range options {
			documents = append(documents, chartProfile(withOptions(release{name: name, values: fmt.Sprintf(values, name)}, option), onceOnly))
		}
		return documents
	}
	f.deploy(all("value: %s")...)
	f.apply(append(all("{value: new, extra: [%s-extra], port: 70000}"),
		chartProfile(withOptions(release{name: "fresh", values: "port: 70000"}, "atomic: true"), onceOnly))...)
	for _, name := range []string{"atomic", "cleaned", "left", "fresh"} {
		c.awaitUnit(name, releaseUnit(name), api.StateFailed, "70000")
	}
	c.want(values{"atomic": "atomic", "cleaned": "new", "left": "new", "left-extra": "new"})
	equal(f, "rolled back", c.history("atomic")[3], "deployed")
	equal(f, "history of an undone install", c.history("fresh"), history{})
}

func TestWaitForJobsAndTimeout(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("batch", tree{"templates/a.yaml": job(`"{{ .Release.Name }}"`)})
	f.deploy(chartProfile(withOptions(release{name: "hasty", chart: "batch"}, "wait: true")))
	f.apply(chartProfile(withOptions(release{name: "patient", chart: "batch"}, "wait: true, waitForJobs: true, timeout: 3s"), onceOnly))
	c.awaitUnit("patient", releaseUnit("patient"), api.StateFailed, "Job", "3s")
}

func TestValidationCanBeSwitchedOff(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("schema", tree{"templates/a.yaml": rendering("schema"), "values.schema.json": `{"required": ["needed"]}`})
	f.publish("typo", tree{"templates/a.yaml": rendering("typo") + "imutable: true\n"})
	f.apply(chartProfile(release{name: "schema", chart: "schema"}), chartProfile(release{name: "typo", chart: "typo"}))
	c.awaitUnit("schema", releaseUnit("schema"), api.StateFailed, "needed")
	c.awaitUnit("typo", releaseUnit("typo"), api.StateFailed, "imutable")
	f.deploy(chartProfile(withOptions(release{name: "schema", chart: "schema"}, "skipSchemaValidation: true")),
		chartProfile(withOptions(release{name: "typo", chart: "typo"}, "disableOpenAPIValidation: true")))
	c.want(values{"schema": "schema", "typo": "typo"})
}

func TestHooksCanBeDisabledByPhase(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("hooked", tree{"templates/hooks.yaml": configMapHooks, "templates/a.yaml": rendering("{{ .Values.value }}")})
	all := func(value string) string {
		r := func(name, options string) release {
			return withOptions(release{name: name, chart: "hooked", values: "value: " + value}, options)
		}
		return profile("web", everywhere, helmCharts(r("all", "disableHooks: true"), r("install", "installOptions: {disableHooks: true}"),
			r("upgrade", "upgradeOptions: {disableHooks: true}"), r("uninstall", "uninstallOptions: {disableHooks: true}")))
	}
	f.deploy(all("one"))
	f.deploy(all("two"))
	f.withdraw("web")
	equal(f, "hooks that ran", c.values().names(),
		[]string{"install-pre-delete", "install-pre-upgrade", "uninstall-pre-install", "uninstall-pre-upgrade", "upgrade-pre-delete", "upgrade-pre-install"})
}

func TestCRDsAreSkippedInstalledAndUpgraded(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		f.must(f.repo.Publish(sandbox.NewChart("operator", version, f.expandTree(tree{"crds/a.yaml": widgetDefinition(version), "templates/a.yaml": rendering("operator")}))))
	}
	step := func(name, version, options, want string) {
		t.Helper()
		f.deploy(chartProfile(withOptions(release{name: name, chart: "operator", version: version}, options)))
		equal(f, "CRD after "+version+" with "+options, c.kubectl("", "get", "crd", "widgets."+f.ns+".example.com", "--ignore-not-found",
			"-o", "jsonpath={.spec.versions[0].schema.openAPIV3Schema.description}"), want)
	}
	step("skipping", "1.0.0", "skipCRDs: true", "")
	step("web", "1.0.0", "", "1.0.0")
	step("web", "2.0.0", "", "1.0.0")
	step("web", "3.0.0", "upgradeOptions: {upgradeCRDs: true}", "3.0.0")
}

func TestOptionsOfTheReleaseRecord(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	chart := suite.app.At("1.1.0")
	chart.Files["charts/child/Chart.yaml"], chart.Files["charts/child/templates/NOTES.txt"] = "{apiVersion: v2, name: child, version: 1.0.0}", "the child's notes"
	f.must(f.repo.Publish(chart))
	all := func(values, description string) string {
		r := func(name, options string) release {
			return withOptions(release{name: name, version: "1.1.0", values: values}, options)
		}
		return profile("web", everywhere, helmCharts(
			r("long", "labels: {team: ops}, description: "+description+", upgradeOptions: {maxHistory: 5, subNotes: true, recreate: true}, uninstallOptions: {keepHistory: true}"),
			r("short", "upgradeOptions: {maxHistory: 0, resetValues: true, reuseValues: true}"),
			r("merged", "upgradeOptions: {resetThenReuseValues: true}")))
	}
	f.deploy(all("value: one", "first"))
	f.deploy(all("value: two", "first"))
	f.deploy(all("unused: 3", "first"))
	f.deploy(all("unused: 3", "only-an-option"))
	c.want(values{"long": "default", "short": "default", "merged": "two"})
	equal(f, "long history", c.history("long"), history{1: "superseded", 2: "superseded", 3: "deployed"})
	equal(f, "short history", c.history("short")[1], "")
	f.mentions(c.helm("status", "long", "-o", "yaml"), "description: only-an-option", "the child's notes")
	f.omits(c.helm("status", "short"), "the child's notes")
	equal(f, "releases with the label", c.helm("list", "-q", "-l", "team=ops"), "long\n")

	f.withdraw("web")
	c.want(values{})
	equal(f, "kept history", c.history("long")[3], "uninstalled")
	equal(f, "other history", c.history("merged"), history{})
	f.deploy(all("value: again", "first"))
	equal(f, "an install over kept history", c.history("long")[4], "deployed")
}

func TestInstallOptions(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(chartProfile(withOptions(release{name: "web"}, "installOptions: {createNamespace: false}")))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, f.ns, "not found")
	f.withdraw("web") // A retry could otherwise slip in between the namespace and its objects.
	c.create(configMap("web", "by hand"), configMap("later", "by hand"))
	f.apply(chartProfile(release{name: "web"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "takeOwnership")
	const taking = "installOptions: {takeOwnership: true}, uninstallOptions: {keepHistory: true}"
	f.deploy(chartProfile(withOptions(release{name: "web"}, taking)))
	f.apply(chartProfile(withOptions(release{name: "web", values: "extra: [later]"}, taking)))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "later", "takeOwnership")
	c.want(values{"web": "default", "later": "by hand"})
	f.deploy(chartProfile(withOptions(release{name: "web", values: "extra: [later]"}, taking+", upgradeOptions: {takeOwnership: true}")))
	c.want(values{"web": "default", "later": "default"})

	f.withdraw("web")
	f.apply(chartProfile(withOptions(release{name: "web"}, "installOptions: {replace: false, recoverAfterConsecutiveFailures: 0}")))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "name")
	f.deploy(chartProfile(withOptions(release{name: "web"}, "installOptions: {replace: false, recoverAfterConsecutiveFailures: 2}")))
	equal(f, "history after the purge", c.history("web"), history{1: "deployed"})
}

func TestForceReplacesWhatAnUpgradeMerges(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	both := func(value string) string {
		return profile("web", everywhere, helmCharts(release{name: "merged", values: value}, withOptions(release{name: "forced", values: value}, "upgradeOptions: {force: true}")))
	}
	f.deploy(both("value: one"))
	c.patchMap("merged", `{"data": {"added": "by hand"}}`)
	c.patchMap("forced", `{"data": {"added": "by hand"}}`)
	f.deploy(both("value: two"))
	equal(f, "merged", c.configMap("merged").Data["added"], "by hand")
	equal(f, "forced", c.configMap("forced").Data, map[string]string{"value": "two", "version": "1.0.0"})
}

func TestDeletionPropagation(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for name, finalizer := range map[string]string{"orphan": "orphan", "foreground": "foregroundDeletion"} {
		f.deploy(chartProfile(withOptions(release{name: name}, "uninstallOptions: {deletionPropagation: "+name+"}")))
		f.run("delete", "clusterprofile", name, "--yes")
		// This plane has no garbage collector, so the finalizer that stands for the policy stays.
		f.eventually(func() error { return missing(fmt.Sprint(c.configMap(name).Finalizers), finalizer) })
		c.patchMap(name, `{"metadata": {"finalizers": null}}`)
	}
	f.wait()
}

func TestRunTestsFailsTheChart(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("tested", tree{"templates/a.yaml": rendering("tested"), "templates/test.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-test", annotations: {helm.sh/hook: test}}
data: { {{ .Values.key }}: ran}`})
	tested := func(name, key, options string) string {
		return chartProfile(withOptions(release{name: name, chart: "tested", values: "key: " + key}, options))
	}
	f.deploy(tested("web", "value", "runTests: true"), tested("untested", "value", ""))
	c.want(values{"web": "tested", "web-test": "ran", "untested": "tested"})
	f.apply(tested("web", "not a key", "runTests: true"))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "tests failed")
}

func TestReleasesMadeByHandAreAdoptedOrUninstalled(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for _, name := range []string{"same", "other", "unwanted"} {
		c.helm("install", name, f.repo.URL()+"/app-1.0.0.tgz", "--create-namespace", "--disable-openapi-validation", "--set", "value=hand,more=1,extra={"+name+"-extra}")
	}
	began := time.Now()
	f.deploy(profile("web", everywhere, helmCharts(release{name: "same", values: "value: hand"}, release{name: "other", values: "value: tender"},
		release{name: "unwanted", more: "helmChartAction: Uninstall"}, release{name: "absent", more: "helmChartAction: Uninstall"})))
	c.want(values{"same": "hand", "same-extra": "hand", "other": "tender"})
	equal(f, "history of a match", c.history("same"), history{1: "deployed"})
	equal(f, "history of a mismatch", c.history("other"), history{1: "superseded", 2: "deployed"})
	equal(f, "history of the unwanted", c.history("unwanted"), history{})
	f.omits(c.writes().Since(began).On("configmaps").String(), "(same")

	f.withdraw("web")
	c.want(values{})
}
