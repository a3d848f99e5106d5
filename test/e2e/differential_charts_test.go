package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// filesByPath are a chart's, by path.
type filesByPath map[string]string

// chartCase is installed, upgraded and removed by Tender and by the helm command. Version 1.0.0 and then 2.0.0 of the chart
// have the same files, in which $VERSION stands for the version.
type chartCase struct {
	name string
	// runsPods asks for the plane workloads.
	runsPods bool
	files    filesByPath
	// values are those of the install and of the upgrade.
	values [2]string
	// options are Tender's, and the flags say the same to helm.
	options                                    string
	installFlags, upgradeFlags, uninstallFlags []string
	// failure is a part of the error with which the upgrade fails on both sides.
	failure string
	// paths are compared besides the usual ones.
	paths []string
	// before and between are done by hand on both sides, before the install and before the upgrade.
	before, between func(*cluster)
	// upgraded and left name the objects after the upgrade and after the removal, so that no case passes on two empty sides.
	upgraded, left []string
	// leftByHelm is what only Tender removes. Each is a row of docs/sveltos.md.
	leftByHelm []string
}

// inFirst and inSecond are parts of a template that only one of a case's two versions renders.
func inFirst(text string) string {
	return `{{ if eq .Chart.Version "1.0.0" }}` + text + `{{ end }}`
}

func inSecond(text string) string {
	return `{{ if eq .Chart.Version "2.0.0" }}` + text + `{{ end }}`
}

// versioned is a ConfigMap that tells the version of the chart.
func versioned(name string) string { return configMap(name, "{{ .Chart.Version }}") }

func hook(events, document string, more ...string) string {
	return marked(strings.Join(append(more, "helm.sh/hook: '"+events+"'"), ", "), document)
}

// showing is a template of one ConfigMap, with the result of each expression.
func showing(expressions ...string) string {
	text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }}}\ndata:\n"
	for i, expression := range expressions {
		text += fmt.Sprintf("  result-%d: {{ %s | quote }}\n", i, expression)
	}
	return text
}

func templates(documents ...string) filesByPath {
	return filesByPath{"templates/a.yaml": join(documents...)}
}

func subchart(name string) string { return "{apiVersion: v2, name: " + name + ", version: 1.0.0}" }

func webDeployment(spec, container string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  " + spec + "\n  selector: {matchLabels: {app: web}}\n" +
		"  template:\n    metadata: {labels: {app: web}}\n    spec: {containers: [{name: web, image: web, " + container + " }]}\n"
}

// openWidgets is widgetDefinition with any fields allowed.
func openWidgets(description string) string {
	return strings.Replace(widgetDefinition(description), "type: object,", "type: object, x-kubernetes-preserve-unknown-fields: true,", 1)
}

var (
	onlyDemo  = []string{"ConfigMap/demo"}
	widgetCRD = "CustomResourceDefinition/widgets.$NS.example.com"
)

var renderingCases = []chartCase{
	{
		name: "built-in objects",
		files: filesByPath{"files/a.txt": "text", "templates/NOTES.txt": "not: [yaml", "templates/_a.tpl": `{{ define "a" }}defined{{ end }}`, "templates/a.yaml": showing(
			"toJson .Release", "toJson .Chart", "toJson .Template", `.Files.Get "files/a.txt"`, `include "a" .`, `tpl "{{ .Release.Name }}" .`,
			".Capabilities.KubeVersion", `.Capabilities.APIVersions.Has "apps/v1/Deployment"`, `.Capabilities.APIVersions.Has "absent/v1"`,
			`semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version`, `lookup "v1" "ConfigMap" .Release.Namespace "demo" | empty`,
		)},
		upgraded: onlyDemo,
	},
	{
		name: "functions of Helm 4",
		files: templates(showing("mustToYaml .Values", "mustToJson .Values", "mustToToml .Values", "toYamlPretty .Values", ".Values.big",
			`list (int "1.5") (int64 "0x10.0") (int "2.0") (int .Values.big) (add 1 "2.5") (max "7.5" 2) (addf "1.5" 1) (slice (list 1 2) "1.5")`,
			`tpl "{{ int \"1.5\" }}" .`, `float64 ((toDate "05" "01").Sub (toDate "05" "00"))`)),
		values:   [2]string{"{a: [1, two], big: 12345678}", "{a: {b: '<c>'}, big: 1.5}"},
		upgraded: onlyDemo,
	},
	{
		name: "nulls",
		files: filesByPath{
			"values.yaml":      "unset: null\nnested: {unset: null, set: 1, other: 2}\ndropped: 1\nsub: {off: null}\n",
			"templates/a.yaml": showing("toJson .Values"), "charts/sub/Chart.yaml": subchart("sub"),
			"charts/sub/values.yaml": "off: 1\nunset: null\nkept: 1\n", "charts/sub/templates/a.yaml": showing("toJson .Values"),
		},
		values:   [2]string{"", "{dropped: null, nested: {set: null, unknown: null}, unknown: null, sub: {kept: null}}"},
		upgraded: []string{"ConfigMap/demo", "ConfigMap/sub"},
	},
	{
		name: "values of two documents",
		files: filesByPath{
			"values.yaml": "a: {one: 1, both: 1}\n---\na: {two: 2, both: 2}\n", "templates/a.yaml": showing("toJson .Values"),
			"charts/sub/Chart.yaml": subchart("sub"), "charts/sub/values.yaml": "x: 1\n---\nz: 2\n",
		},
		values:   [2]string{"", "b: {one: 1, both: 1}\n---\n# nothing\n---\nb: {two: 2, both: 2}\n"},
		upgraded: onlyDemo,
	},
	{
		name: "subcharts",
		files: filesByPath{
			"requirements.yaml": "dependencies:\n- {name: sub, version: 1.0.0, condition: sub.enabled}\n- {name: sub, version: 1.0.0, alias: twin, import-values: [shared]}\n",
			"templates/a.yaml":  showing("toJson .Values"), "charts/sub/Chart.yaml": subchart("sub"),
			"charts/sub/values.yaml": "exports: {shared: {imported: 1}}\n", "charts/sub/templates/a.yaml": showing("toJson .Values"),
		},
		values:   [2]string{"global: {a: 1}", "{global: {a: 2}, sub: {enabled: false}}"},
		upgraded: []string{"ConfigMap/demo", "ConfigMap/twin"},
	},
	{
		name:   "reuseValues",
		files:  filesByPath{"values.yaml": "version: $VERSION", "templates/a.yaml": showing("toJson .Values")},
		values: [2]string{"{a: 1, b: 1}", "b: 2"}, options: "upgradeOptions: {reuseValues: true}", upgradeFlags: []string{"--reuse-values"},
		upgraded: onlyDemo,
	},
	{
		name:   "resetThenReuseValues",
		files:  filesByPath{"values.yaml": "version: $VERSION", "templates/a.yaml": showing("toJson .Values")},
		values: [2]string{"{a: 1, b: 1}", "b: 2"}, options: "upgradeOptions: {resetThenReuseValues: true}", upgradeFlags: []string{"--reset-then-reuse-values"},
		upgraded: onlyDemo,
	},
}

var writingCases = []chartCase{
	{
		name: "objects come and go or are kept",
		files: templates(versioned("demo"), inFirst(versioned("dropped")), inSecond(versioned("added")), "# only a comment",
			inFirst(marked(keepMark, versioned("dropped-kept"))), marked(keepMark, versioned("kept")),
			"apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Secret, metadata: {name: listed}, stringData: {a: '{{ .Chart.Version }}'}}]"),
		upgraded: []string{"ConfigMap/added", "ConfigMap/demo", "ConfigMap/dropped-kept", "ConfigMap/kept", "Secret/listed"},
		left:     []string{"ConfigMap/dropped-kept", "ConfigMap/kept"},
	},
	{
		name: "fields come and go", runsPods: true,
		files: templates(webDeployment("minReadySeconds: "+inFirst("0")+inSecond("null"), "env: ["+inFirst("{name: A, value: a}, ")+"{name: B, value: '{{ .Chart.Version }}'}]"),
			"apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{name: a, port: "+inFirst("80")+inSecond("81")+" }]}"),
		upgraded: []string{"Deployment/web", "Service/web"},
	},
	{
		name:  "edits by hand",
		files: templates(configMap("edited", "same"), configMap("deleted", "same")),
		between: func(c *cluster) {
			c.kubectl("", "patch", "configmap", "edited", "-p", `{"data": {"value": "edited", "added": "by hand"}}`)
			c.kubectl("", "delete", "configmap", "deleted")
		},
		upgraded: []string{"ConfigMap/deleted", "ConfigMap/edited"},
	},
	{
		name: "the mark to keep is set by hand", files: templates(versioned("demo"), inFirst(versioned("dropped"))),
		between:  func(c *cluster) { c.kubectl("", "annotate", "configmap", "dropped", "helm.sh/resource-policy=keep") },
		upgraded: []string{"ConfigMap/demo", "ConfigMap/dropped"}, left: []string{"ConfigMap/dropped"},
	},
	{
		name: "an object moves to another version of its API", paths: []string{"/apis/autoscaling/v2/namespaces/$NS/horizontalpodautoscalers"},
		files: templates("apiVersion: autoscaling/" + inFirst("v1") + inSecond("v2") + "\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n" +
			"spec: {maxReplicas: " + inFirst("2") + inSecond("3") + ", scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"),
		upgraded: []string{"HorizontalPodAutoscaler/web"},
	},
	{
		name: "an object is there twice", files: templates(configMap("demo", "same"), configMap("demo", "same")), upgraded: onlyDemo,
	},
	{
		name: "takeOwnership", files: templates(versioned("demo"), inSecond(versioned("later"))),
		before:  func(c *cluster) { c.create(configMap("demo", "by hand"), configMap("later", "by hand")) },
		options: "installOptions: {takeOwnership: true}, upgradeOptions: {takeOwnership: true}", installFlags: []string{"--take-ownership"}, upgradeFlags: []string{"--take-ownership"},
		upgraded: []string{"ConfigMap/demo", "ConfigMap/later"},
	},
	{
		name: "an object that has the release's marks is adopted", files: templates(versioned("demo")),
		before: func(c *cluster) {
			c.create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: demo, labels: {app.kubernetes.io/managed-by: Helm}, " +
				"annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: $NS}}")
		},
		upgraded: onlyDemo,
	},
	{
		name: "a custom resource with a status that kstatus cannot read", paths: []string{widgetCRDPath, widgetsPath},
		files: filesByPath{"crds/a.yaml": openWidgets("$VERSION"), "templates/a.yaml": join(
			widget("odd")+"status: {observedGeneration: abc}\nspec: { "+inFirst("a: 1")+inSecond("b: 2")+" }",
			widget("unready")+"status: {conditions: [{type: Ready, status: 'False'}]}")},
		upgraded: []string{widgetCRD, "Widget/odd", "Widget/unready"}, left: []string{widgetCRD},
	},
	{
		name: "crds meets an older CRD", paths: []string{widgetCRDPath},
		files:    filesByPath{"crds/a.yaml": widgetDefinition("new"), "templates/a.yaml": showing(`.Capabilities.APIVersions.Has "$NS.example.com/v1/Widget"`)},
		before:   func(c *cluster) { c.create(widgetDefinition("old")) },
		upgraded: []string{"ConfigMap/demo", widgetCRD}, left: []string{widgetCRD},
	},
	{
		name: "skipCRDs", paths: []string{widgetCRDPath}, options: "skipCRDs: true", installFlags: []string{"--skip-crds"},
		files:    filesByPath{"crds/a.yaml": widgetDefinition("new"), "templates/a.yaml": showing(`.Capabilities.APIVersions.Has "$NS.example.com/v1"`)},
		upgraded: onlyDemo,
	},
	{
		name: "waitForJobs", runsPods: true, files: templates(job("once")),
		options: "waitForJobs: true", installFlags: []string{"--wait-for-jobs"}, upgradeFlags: []string{"--wait-for-jobs"},
		upgraded: []string{"Job/once"},
	},
}

var hookCases = []chartCase{
	{
		name: "hooks of each event",
		files: templates(hook("pre-install", versioned("a")), hook("post-install", versioned("b")), hook("pre-upgrade", versioned("c")), hook("post-upgrade", versioned("d")),
			hook("pre-delete", versioned("e")), hook("post-delete", versioned("f")), hook("test", versioned("test")), hook("pre-rollback", versioned("back")), hook("crd-install", versioned("unknown"))),
		upgraded: []string{"ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/d"},
		left:     []string{"ConfigMap/a", "ConfigMap/b", "ConfigMap/c", "ConfigMap/d", "ConfigMap/e", "ConfigMap/f"},
	},
	{
		name: "delete policies and weights of hooks", runsPods: true,
		files: templates(hook("pre-install,pre-upgrade", job("stays")), hook("pre-install,pre-upgrade", versioned("goes"), "helm.sh/hook-delete-policy: hook-succeeded"),
			hook("post-install,post-upgrade", versioned("in-place"), "helm.sh/hook-delete-policy: hook-failed"),
			hook("post-upgrade", configMap("twice", "last"), "helm.sh/hook-weight: '5'"), hook("post-upgrade", configMap("twice", "first"), "helm.sh/hook-weight: '-5'")),
		upgraded: []string{"ConfigMap/in-place", "ConfigMap/twice", "Job/stays"}, left: []string{"ConfigMap/in-place", "ConfigMap/twice", "Job/stays"},
	},
	{
		name: "a CRD that is a hook changes", paths: []string{widgetCRDPath, widgetsPath},
		files:    templates(hook("pre-install,pre-upgrade", widgetDefinition("{{ .Chart.Version }}")), inSecond(widget("a"))),
		upgraded: []string{widgetCRD, "Widget/a"}, left: []string{widgetCRD},
	},
	{
		name: "a Namespace that is a hook changes", paths: []string{namespacePath},
		files: templates(hook("pre-install,pre-upgrade", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS, labels: { "+inFirst("first: a")+inSecond("second: b")+" }}",
			"helm.sh/hook-delete-policy: hook-failed")),
		before:   func(c *cluster) { c.create() },
		upgraded: []string{"Namespace/$NS"}, left: []string{"Namespace/$NS"},
	},
	{
		name: "disableHooks", files: templates(versioned("demo"), hook("pre-install,post-upgrade", versioned("hook"))),
		options: "disableHooks: true", installFlags: []string{"--no-hooks"}, upgradeFlags: []string{"--no-hooks"},
		upgraded: onlyDemo,
	},
}

// badService is an object of the second version that the API server does not take. It is the last that Helm writes.
var badService = inSecond("apiVersion: v1\nkind: Service\nmetadata: {name: refused}\nspec: {ports: [{port: 99999}]}")

var lifecycleCases = []chartCase{
	{
		name: "a failed upgrade", files: templates(versioned("demo"), inFirst(versioned("old")), inSecond(versioned("new")), badService), failure: "99999",
		upgraded: []string{"ConfigMap/demo", "ConfigMap/new", "ConfigMap/old"},
		// Helm forgets what only the revision before the failed one had.
		leftByHelm: []string{"configmap/old"},
	},
	{
		name: "atomic", failure: "99999", options: "atomic: true, upgradeOptions: {maxHistory: 10}", upgradeFlags: []string{"--rollback-on-failure"},
		files:    templates(versioned("demo"), inSecond(versioned("new")), hook("post-rollback", versioned("rolled-back")), badService),
		upgraded: []string{"ConfigMap/demo", "ConfigMap/rolled-back"}, left: []string{"ConfigMap/rolled-back"},
	},
	{
		name: "cleanupOnFail", failure: "99999", options: "upgradeOptions: {cleanupOnFail: true}", upgradeFlags: []string{"--cleanup-on-fail"},
		files: templates(versioned("demo"), inSecond(versioned("new")), badService), upgraded: onlyDemo,
	},
	{
		name: "a failed hook", failure: "99999", upgraded: onlyDemo,
		files: templates(versioned("demo"), hook("pre-upgrade", badService), hook("post-upgrade", versioned("never"))),
	},
	{
		name: "a hook's Job fails", runsPods: true, failure: "DeadlineExceeded",
		files: templates(versioned("demo"), hook("pre-upgrade", versioned("before"), "helm.sh/hook-weight: '-1'", "helm.sh/hook-delete-policy: hook-succeeded"),
			hook("pre-upgrade", strings.Replace(job("fails"), "spec: {", "spec: {activeDeadlineSeconds: 0, ", 1), "helm.sh/hook-delete-policy: hook-failed")),
		upgraded: onlyDemo,
	},
	{
		name: "an object of somebody else", failure: "cannot be imported", files: templates(versioned("demo"), inSecond(versioned("theirs"))),
		between:  func(c *cluster) { c.create(configMap("theirs", "by hand")) },
		upgraded: []string{"ConfigMap/demo", "ConfigMap/theirs"}, left: []string{"ConfigMap/theirs"},
	},
	{
		name: "values against the schema", failure: "schema", values: [2]string{"a: 1", "b: 1"}, upgraded: onlyDemo,
		files: filesByPath{"values.schema.json": `{"required": ["a"]}`, "templates/a.yaml": versioned("demo")},
	},
	{
		name: "kubeVersion", failure: "requires kubeVersion", upgraded: onlyDemo,
		files: filesByPath{"requirements.yaml": "kubeVersion: '>=$VERSION-0'", "templates/a.yaml": versioned("demo")},
	},
	{
		name: "maxHistory", files: templates(versioned("demo")), upgraded: onlyDemo,
		options: "upgradeOptions: {maxHistory: 1}", upgradeFlags: []string{"--history-max=1"},
	},
	{
		name: "keepHistory", files: templates(versioned("demo")), upgraded: onlyDemo,
		options: "uninstallOptions: {keepHistory: true}", uninstallFlags: []string{"--keep-history"},
	},
}

func TestChartsAsWithHelm(t *testing.T) {
	t.Parallel()
	for _, each := range slices.Concat(renderingCases, writingCases, hookCases, lifecycleCases) {
		t.Run(each.name, each.run)
	}
}

func (each chartCase) run(t *testing.T) {
	f := newFleet(t)
	on := spare
	if each.runsPods {
		on = workloads
	}
	p := f.newComparison(on, each.paths...)
	asSveltos := []string{"--server-side=true", "--force-conflicts", "--wait=legacy", "--disable-openapi-validation", timeoutFlag()}
	steps := []struct {
		name, version, failure string
		byHand                 func(*cluster)
		flags                  []string
	}{
		{"install", "1.0.0", "", each.before, slices.Concat(asSveltos, each.installFlags)},
		{"upgrade", "2.0.0", each.failure, each.between, slices.Concat(asSveltos, each.upgradeFlags)},
	}
	var found []string
	for i, step := range steps {
		if step.byHand != nil {
			p.both(step.byHand)
		}
		f.must(f.repo.Publish(each.chart(f, step.version)))
		wanted := release{name: "web", chart: "demo", version: step.version, values: each.values[i]}
		f.apply(chartProfile(withOptions(wanted, "wait: true, "+each.options), "maxConsecutiveFailures: 1"))

		theirs := p.reference.f
		archive, err := each.chart(theirs, step.version).Archive()
		f.must(err)
		path := filepath.Join(t.TempDir(), "demo.tgz")
		f.must(os.WriteFile(path, archive, 0o600))
		arguments := []string{step.name, "web", path, "--values", theirs.file("values.yaml", each.values[i])}
		if step.name == "install" && each.before == nil {
			arguments = append(arguments, "--create-namespace")
		}
		arguments = append(arguments, step.flags...)
		if step.failure == "" {
			p.reference.helm(arguments...)
			f.wait()
		} else {
			f.mentions(p.reference.tryTool(tools.Helm, "", arguments).stderr, step.failure)
			p.tender.awaitUnit("web", releaseUnit("web"), api.StateFailed, step.failure)
		}
		found = p.wantSame("after the " + step.name)
	}
	equal(f, "objects after the upgrade", found, each.upgraded)
	equal(f, "history", p.tender.history("web"), p.reference.history("web"))

	p.reference.helm(append([]string{"uninstall", "web", "--wait=legacy"}, each.uninstallFlags...)...)
	for _, object := range each.leftByHelm {
		p.reference.kubectl("", "delete", object)
	}
	f.withdraw("web")
	equal(f, "objects after the removal", p.wantSame("after the removal"), each.left)
	equal(f, "history after the removal", p.tender.history("web"), p.reference.history("web"))
}

// chart is one version of the case's chart, for the side whose namespace f has.
func (each chartCase) chart(f *fleet, version string) sandbox.Chart {
	files := maps.Clone(each.files)
	for path, content := range files {
		files[path] = strings.ReplaceAll(f.expand(content), "$VERSION", version)
	}
	return sandbox.NewChart("demo", version, files)
}
