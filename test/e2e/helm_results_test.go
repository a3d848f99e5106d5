package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestAChartSeesTheCRDsThatOthersHaveJustMade(t *testing.T) {
	f := newFleet(t, "--probe-interval=1h")
	c := f.addCluster("a", bare)
	const asks = `{{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" | quote }}`
	f.publish("asks", templates(rendering(asks)))
	f.deploy(chartProfile(release{name: "early", chart: "asks"}))

	// As the operator of a prerequisite would.
	c.create(widgetDefinition("by an operator"))
	f.eventually(func() error { return missing(c.kubectl("", "get", "--raw", "/apis"), f.ns+".example.com") })
	f.deploy(chartProfile(release{name: "late", chart: "asks"}, dependsOn("early")))
	c.want(values{"early": "false", "late": "true"})
}

func TestAChartInTheFormatV3IsRefusedByName(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	chart := sandbox.NewChart("future", "1.0.0", templates(rendering("a")))
	chart.Metadata.APIVersion = "v3"
	f.must(f.repo.Publish(chart))
	f.apply(chartProfile(release{name: "web", chart: "future"}))
	c.awaitUnit("web", releaseUnit("web"), api.StateFailed, "apiVersion: v3")
}

func TestTheDocumentsOfValuesFromAreMerged(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("db", templates(rendering("{{ .Values.a.one }}-{{ .Values.a.both }}")))
	from := release{name: "db", chart: "db", more: "valuesFrom: [{kind: ConfigMap, namespace: default, name: values}]"}
	f.deploy(source("values", "a: {one: first, both: first}", "a: {both: second}"), chartProfile(from))
	c.want(values{"db": "first-second"})
}

func TestACRDOfAnotherReleaseIsUpdatedAndKeepsItsOwner(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("owner", templates(widgetDefinition("owner")))
	f.publish("folder", filesByPath{"crds/a.yaml": widgetDefinition("folder")})
	f.publish("hook", templates(hook("pre-install", widgetDefinition("hook"))))
	for _, step := range []struct{ chart, options, want string }{
		{"owner", "", "owner"}, {"folder", "", "owner"}, {"folder", "upgradeOptions: {upgradeCRDs: true}", "folder"}, {"hook", "", "hook"},
	} {
		f.deploy(chartProfile(withOptions(release{name: step.chart, chart: step.chart}, step.options)))
		equal(f, "the CRD", c.widgetDescription(), step.want)
		equal(f, "its release", c.field("crd", "widgets."+f.ns+".example.com", `.metadata.annotations.meta\.helm\.sh/release-name`), "owner")
	}
}

func (c *cluster) widgetDescription() string {
	return c.field("crd", "widgets."+c.f.ns+".example.com", ".spec.versions[0].schema.openAPIV3Schema.description")
}

func TestOptionsThatAreEditedLaterTakeEffect(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		f.must(f.repo.Publish(chartCase{files: filesByPath{
			"crds/a.yaml": widgetDefinition("$VERSION"), "templates/a.yaml": join(versioned("own"), hook("post-install,post-upgrade", versioned("hook"))),
			"charts/sub/Chart.yaml": subchart("sub"), "charts/sub/templates/NOTES.txt": "of the subchart\n",
		}}.chart(f, version)))
	}
	deploy := func(version, options string, wantRevision int) {
		t.Helper()
		f.deploy(chartProfile(withOptions(release{name: "web", chart: "demo", version: version}, options)))
		equal(f, "the revision after "+options, c.history("web")[wantRevision], "deployed")
	}
	deploy("1.0.0", "skipCRDs: true, disableHooks: true", 1)
	deploy("1.0.0", "disableHooks: true", 2)
	equal(f, "the CRD", c.widgetDescription(), "1.0.0")
	c.want(values{"own": "1.0.0"})
	deploy("1.0.0", "", 3)
	c.want(values{"own": "1.0.0", "hook": "1.0.0"})

	deploy("2.0.0", "", 4)
	equal(f, "the CRD", c.widgetDescription(), "1.0.0")
	deploy("2.0.0", "upgradeOptions: {upgradeCRDs: true}", 5)
	equal(f, "the CRD", c.widgetDescription(), "2.0.0")
	deploy("2.0.0", "upgradeOptions: {subNotes: true}", 6)
	f.mentions(c.helm("get", "notes", "web"), "of the subchart")

	// These need no revision.
	deploy("2.0.0", "upgradeOptions: {subNotes: true, upgradeCRDs: true}, timeout: 1m, labels: {team: shop}, description: for the shop", 6)
	f.mentions(c.helm("list", "--selector", "team=shop"), "web")
	f.mentions(c.helm("history", "web"), "for the shop")
}

const toMirror = `patches: [{target: {kind: ConfigMap}, patch: '[{"op": "replace", "path": "/data/value", "value": "mirror"}]'}]`

func TestHooksThatAnOlderRevisionStoredArePatchedAsTheyRun(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("db", templates(hook("pre-delete", configMap("before", "a"))))
	f.deploy(chartProfile(withOptions(release{name: "db", chart: "db"}, "postRenderStrategy: nohooks"), toMirror))
	c.kubectl("", "label", "secret", "sh.helm.release.v1.db.v1", "tender.dev/hooks-")
	f.deploy(chartProfile(release{name: "db", chart: "db"}, toMirror))
	equal(f, "history", c.history("db"), history{1: "deployed"})
	f.withdraw("db")
	c.want(values{"before": "mirror"})
}

func TestPatchesReachTheHooksOfAProfileThatIsGone(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	list := "apiVersion: v1\nkind: List\nmetadata: {name: list}\nitems: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}, data: {value: a}}]"
	f.publish("db", templates(hook("pre-delete", configMap("before", "a")), hook("post-delete", configMap("after", "a")), hook("pre-delete", list),
		hook("post-install,post-upgrade", configMap("deployed", "a"))))
	f.deploy(chartProfile(withOptions(release{name: "db", chart: "db"}, "postRenderStrategy: nohooks"), toMirror))
	c.want(values{"deployed": "a"})
	f.deploy(chartProfile(release{name: "db", chart: "db"}, toMirror))
	f.withdraw("db")
	c.want(values{"deployed": "mirror", "before": "mirror", "after": "mirror", "listed": "mirror"})
}

// setStatus does a controller's work on a plane that has none.
func (c *cluster) setStatus(kind, name, status string) {
	c.f.t.Helper()
	c.kubectl("", "patch", kind, name, "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`)
}

func TestWaitIsHelmsLegacyWait(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	daemons := strings.Replace(webDeployment("", ""), "Deployment", "DaemonSet", 1)
	balancer := "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}"
	f.publish("web", templates(daemons, balancer))
	// A release that was deployed without waiting waits once the option is set.
	f.deploy(chartProfile(release{name: "web", chart: "web"}))
	f.apply(chartProfile(release{name: "web", chart: "web", more: waiting}))

	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioning, "load balancer")
	c.setStatus("service", "web", `{"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}`)
	c.awaitUnit("web", releaseUnit("web"), api.StateProvisioning, "DaemonSet")
	c.setStatus("daemonset", "web", `{"observedGeneration": 1, "desiredNumberScheduled": 50, "updatedNumberScheduled": 50, "numberReady": 49}`)
	f.wait()
	equal(f, "history", c.history("web"), history{1: "deployed"})
}

func TestEachHookHasTheWholeTimeout(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	pod := func(name string) string {
		return hook("pre-install", fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: {containers: [{name: a, image: a}]}", name))
	}
	f.publish("db", templates(pod("first"), pod("second")))
	c.create("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default}")
	f.apply(chartProfile(withOptions(release{name: "db", chart: "db"}, "timeout: 8s"), "maxConsecutiveFailures: 1"))

	// The first hook takes 2 s, and the second never ends. A shared timeout would leave it 6 s.
	c.awaitUnit("db", releaseUnit("db"), api.StateProvisioning, "first")
	begun := time.Now()
	f.eventually(func() error { return unless(time.Since(begun) > 2*time.Second, "the first hook still runs") })
	ended := time.Now()
	c.setStatus("pod", "first", `{"phase": "Succeeded"}`)
	c.awaitUnit("db", releaseUnit("db"), api.StateFailed, "timed out after 8s", "second")
	equal(f, "the second hook had 8 s", time.Since(ended) >= 8*time.Second, true)
}
