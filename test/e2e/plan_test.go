package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// plan runs tender plan, which must exit with the code, and returns all that it printed.
func (f *fleet) plan(code int, documents string, flags ...string) string {
	f.t.Helper()
	r := f.try(documents, append([]string{"plan", "-f", "-"}, flags...)...)
	if r.code != code {
		f.t.Fatalf("tender plan: exit code %d, want %d\n%s", r.code, code, r)
	}
	return r.String()
}

func (f *fleet) inOrder(text string, parts ...string) {
	f.t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, f.expand(part))
		if !found {
			f.t.Fatalf("want %q in its place among %q, got:\n%s", part, parts, text)
		}
	}
}

func TestPlanShowsEachDiffOnceAndLeavesNoTrace(t *testing.T) {
	f := newFleet(t)
	a, b, c := f.addCluster("a", bare), f.addCluster("b", spare), f.addCluster("c", workloads)
	current := join(f.allFeatures("web", "one"), addon("old", "1", c.ref()))
	f.deploy(current)
	deployed, stored := time.Now(), f.run("get", "clusterprofiles,configmaps", "-o", "json")
	equal(f, "with no difference", f.plan(0, current), "Nothing would change.\n")

	f.must(f.repo.Publish(suite.app.At("2.0.0")))
	next := join(source("web-plain", configMap("web-plain", "two")), addon("base", "1"), profile("old"),
		profile("web", everywhere, dependsOn("base"), policyRefs("web-plain"), helmCharts(release{name: "web-chart", version: "2.0.0", values: "value: one"})))
	out := f.plan(1, next)
	f.inOrder(out, "clusterprofile/base would be created", "2 clusters: a, b",
		"1. gain Resources/ConfigMap/default/base of base", "create ConfigMap $NS/base [diff 1]", `+  value: "1"`,
		"2. change Helm/$NS/web-chart of web, after base", "-  version: 1.0.0", "+  version: 2.0.0",
		"3. change Resources/ConfigMap/default/web-plain", "-  value: one", "+  value: two",
		"4. lose Kustomize/", "delete ConfigMap $NS/web-built",
		"1 cluster: c", "[as diff 1]", "5. lose Resources/ConfigMap/default/old of old", "delete ConfigMap $NS/old",
		"gain units: 3; change units: 3; lose units: 3")
	equal(f, "times that a diff is shown", strings.Count(out, "+  value: two"), 1)
	f.mentions(f.plan(1, next, "--diff=false", "-o", "json"), `"move": "gain"`)

	equal(f, "what is stored", f.run("get", "clusterprofiles,configmaps", "-o", "json"), stored)
	for _, each := range []*cluster{a, b, c} {
		each.wantNoWrites(deployed)
	}
	f.mentions(out, "This is a mass removal")
	f.pipe(next, "apply", "-f", "-", "--yes", "--wait", timeoutFlag())
	a.want(values{"base": "1", "web-plain": "two", "web-chart": "one"})
}

func TestPlanMasksSecretsAndMarksWhatTakesDataAlong(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	secret := func(name, value string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {namespace: $NS-own, name: " + name + "}\nstringData: {key: " + value + "}"
	}
	const (
		namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-own}"
		volume    = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {namespace: $NS-own, name: data}\n" +
			"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	)
	web := func(password string, more ...string) string {
		return join(source("web", append(more, namespace, volume, widgetDefinition("one"), secret("login", password+"-object"))...),
			secretSource("values", "value: "+password+"-values"),
			profile("web", everywhere, policyRefs("web"), helmCharts(release{name: "chart", more: "valuesFrom: [{kind: Secret, name: values}]"})))
	}
	shown := f.plan(1, web("first-horse"))
	f.deploy(web("first-horse"))
	shown += f.plan(1, web("second-horse", secret("more", "third-horse")))
	f.omits(shown, "-null")
	f.mentions(shown, "create Secret", "update Secret", "(changed)", "update ConfigMap")
	f.omits(shown, "-horse", "Zmlyc3QtaG9yc2", "c2Vjb25kLWhvcnNl", "dGhpcmQtaG9yc2")

	out := f.plan(1, profile("web"), "--delete")
	for _, object := range []string{"Namespace $NS-own", "PersistentVolumeClaim $NS-own/data", "CustomResourceDefinition widgets.$NS.example.com"} {
		f.mentions(out, f.expand("delete "+object+"   <== DELETES THE DATA IN IT"))
	}
	f.mentions(out, f.expand("delete ConfigMap $NS/chart\n"), "would be deleted: 3")
	c.wantNoDeletes("namespaces")
}

func TestPlanShowsAChartsCRDsAndHooks(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.must(f.repo.Publish(sandbox.NewChart("operator", version, f.expandTree(tree{
			"crds/a.yaml": widgetDefinition("of " + version), "templates/hooks.yaml": configMapHooks, "templates/a.yaml": rendering("operator"),
		}))))
	}
	at := func(version, options string) string {
		return chartProfile(withOptions(release{name: "web", chart: "operator", version: version}, options))
	}
	f.inOrder(f.plan(1, at("1.0.0", "")), "create CustomResourceDefinition widgets.$NS.example.com", "create ConfigMap $NS/web", "run the pre-install hook ConfigMap web-pre-install\n\n")
	f.omits(f.plan(1, at("1.0.0", "skipCRDs: true, disableHooks: true")), "CustomResourceDefinition", "hook")
	c.wantNoWrites(time.Time{})

	f.deploy(at("1.0.0", ""))
	f.omits(f.plan(1, at("1.0.0", "description: no new revision")), "hook")
	f.omits(f.plan(1, at("2.0.0", "")), "CustomResourceDefinition", "pre-install")
	f.inOrder(f.plan(1, at("2.0.0", "upgradeOptions: {upgradeCRDs: true}")),
		"update CustomResourceDefinition", "description: of 1.0.0", "description: of 2.0.0", "run the pre-upgrade hook ConfigMap web-pre-upgrade")
	removal := f.plan(1, profile("web"), "--delete")
	f.inOrder(removal, "delete ConfigMap $NS/web", "run the pre-delete hook ConfigMap web-pre-delete")
	f.omits(removal, "CustomResourceDefinition")
}

func TestPlanSaysWhatWouldFailAndWhatItCannotTry(t *testing.T) {
	f := newFleet(t, "--probe-interval=300ms")
	a, down := f.addCluster("a", bare), f.addProxiedCluster("down", spare)
	old := join(source("web", configMap("web", "1")), profile("old", everywhere, policyRefs("web")))
	f.deploy(old)
	f.mentions(f.plan(2, "kind: Nonsense"), "kind")
	f.mentions(f.plan(2, profile("old", dependsOn("old"))), "cycle")
	f.mentions(f.plan(2, old, "--no-such-flag"), "unknown flag")
	f.inOrder(f.plan(2, source("web", refused)), "error Service $NS/refused", "99999", "would fail on 2 clusters")
	f.mentions(f.plan(2, chartProfile(release{name: "absent", version: "9.9.9"})), "would fail: cannot fetch", "9.9.9")

	renamed := f.plan(1, join(profile("old"), profile("new", everywhere, policyRefs("web"))))
	f.inOrder(renamed, "gain Resources/ConfigMap/default/web of new", "hand over Resources/ConfigMap/default/web of old")
	f.omits(renamed, "delete ConfigMap")
	// A change too large for one message is no more stored than a small one.
	large := make([]string, 3)
	for i := range large {
		large[i] = source("large"+strings.Repeat("r", i), "# "+strings.Repeat("x", 500<<10))
	}
	f.mentions(f.plan(1, join(large...)), "configmap/largerr would be created")

	down.proxy.Set(sandbox.Refuse)
	down.awaitConnection(api.ConnectionDown)
	f.inOrder(f.plan(1, source("web", configMap("web", "2"))), "1 cluster: a", `+  value: "2"`, "1 cluster: down", "no dry run: the cluster does not answer", "1. change")
	a.want(values{"web": "1"})
}
