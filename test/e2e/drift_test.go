package e2e

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const driftMode = "syncMode: ContinuousWithDriftDetection"

func (c *cluster) awaitRepairs(profile, unit string, repairs int) api.Drift {
	c.f.t.Helper()
	return c.awaitSummary(profile, func(s summary) error {
		return unless(s.unit(unit).Drift.Repairs == repairs && s.State == api.StateProvisioned, "want %d repairs of %s, got %+v", repairs, unit, s.Units)
	}).unit(unit).Drift
}

// scale sets replicas as an autoscaler or kubectl scale does.
func (c *cluster) scale(name, manager string, replicas int) {
	c.f.t.Helper()
	_, err := c.Client.AppsV1().Deployments(c.f.ns).Patch(c.f.t.Context(), name, types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{FieldManager: manager}, "scale")
	c.f.must(err)
}

func (c *cluster) awaitReplicas(name string, want int32) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		got := *c.deployment(name).Spec.Replicas
		return unless(got == want, "replicas of %s: got %d, want %d", name, got, want)
	})
}

func TestDriftIsRepairedObjectByObject(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.deploy(source("plain", configMap("plain", "one"), configMap("plain-too", "one")), f.treeSource("built", kustomized(configMap("built", "one"))),
		chartProfile(release{name: "web", values: "{value: one, extra: [web-too]}"}, driftMode, policyRefs("plain"), kustomizationRef("built", "")))
	wanted := c.values()
	for name, unit := range map[string]string{"web": releaseUnit("web"), "plain": sourceUnit("plain"), "built": sourceUnit("built")} {
		before := time.Now()
		for i, drift := range []func(){
			func() { c.setValue(name, "edited") },
			func() { c.setValue(name, "edited again") },
			func() { c.patchMap(name, `{"data": {"value": null}}`) },
			func() { c.deleteMap(name) },
		} {
			drift()
			f.mentions(c.awaitRepairs("web", unit, i+1).LastObject, name)
			c.want(wanted)
		}
		equal(f, "objects written", slices.Compact(c.writes().Since(before).Names()), []string{name})
	}
	equal(f, "history", c.history("web"), history{1: "deployed"})
	c.awaitOneWatch("configmaps")

	before := time.Now()
	c.patchMap("plain", `{"metadata": {"labels": {"added": "later"}}, "data": {"added": "by hand"}}`)
	c.settle()
	f.restart()
	c.settle()
	c.wantNoWrites(before)

	f.server.Kill()
	c.setValue("web", "while down")
	c.deleteMap("plain-too")
	f.start()
	c.await(wanted)

	c.helm("uninstall", "web")
	c.await(wanted)
	f.wait()
	equal(f, "history after helm uninstall", c.history("web"), history{1: "deployed"})
}

func TestDriftThatIsExcludedOrIgnoredStays(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(value string) string {
		return join(source("plain", configMap("excluded", value), annotated(api.AnnotationIgnoreDrift, configMap("ignored", value)), configMap("watched", value)),
			f.treeSource("built", kustomized(annotated(api.AnnotationIgnoreDrift, configMap("built", value)))),
			chartProfile(release{name: "web", values: "value: " + value}, driftMode, policyRefs("plain"), kustomizationRef("built", ""),
				"driftExclusions: [{paths: [/data/value], target: {kind: ConfigMap, name: excluded|web}}]"))
	}
	f.deploy(web("one"))
	before := time.Now()
	for _, name := range []string{"excluded", "ignored", "built", "web", "watched"} {
		c.setValue(name, "edited")
	}
	c.awaitRepairs("web", sourceUnit("plain"), 1)
	c.settle()
	c.want(values{"excluded": "edited", "ignored": "edited", "built": "edited", "web": "edited", "watched": "one"})
	equal(f, "writes", c.writes().Since(before).Names(), []string{"watched"})

	c.patchMap("web", `{"data": {"version": "edited"}}`)
	c.awaitRepairs("web", releaseUnit("web"), 1)
	equal(f, "data after a repair beside an exclusion", c.configMap("web").Data, map[string]string{"value": "edited", "version": "1.0.0"})

	f.deploy(web("two"))
	c.want(values{"excluded": "edited", "ignored": "two", "built": "two", "web": "edited", "watched": "two"})
}

func TestDriftDoesNotFightControllers(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.publish("busy", tree{"crds/a.yaml": strings.Replace(widgetDefinition(""), "type: object", "type: object, x-kubernetes-preserve-unknown-fields: true", 1),
		"templates/a.yaml": join(workload("Deployment", "scaled", "replicas: 1", ""), workload("Deployment", "by-hand", "replicas: 1", ""), job("migrate"),
			widget("custom")+"spec: {size: 1}", `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- {name: none.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: $NS, name: none}}}`)})
	f.deploy(chartProfile(release{name: "web", chart: "busy"}, driftMode))
	before := time.Now()
	bundle := base64.StdEncoding.EncodeToString(c.access.Authority)
	c.scale("scaled", "kube-controller-manager", 5)
	c.kubectl("", "patch", "validatingwebhookconfiguration", f.ns, "--field-manager=injector", "--type=json",
		"-p", `[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "`+bundle+`"}]`)
	c.kubectl("", "delete", "job", "migrate")

	c.scale("by-hand", "kubectl", 5)
	c.awaitRepairs("web", releaseUnit("web"), 1)
	c.awaitReplicas("by-hand", 1)
	c.kubectl("", "patch", "widgets."+f.ns+".example.com", "custom", "--type=merge", "-p", `{"spec": {"size": 2}}`)
	c.awaitRepairs("web", releaseUnit("web"), 2)
	equal(f, "size", c.kubectl("", "get", "widgets."+f.ns+".example.com", "custom", "-o", "jsonpath={.spec.size}"), "1")
	c.settle()
	equal(f, "writes", c.writes().Since(before).Names(), []string{"by-hand", "custom"})

	c.kubectl("", "set", "image", "deployment/scaled", "app=edited")
	c.awaitRepairs("web", releaseUnit("web"), 3)
	repaired := c.deployment("scaled").Spec
	equal(f, "image and replicas", fmt.Sprintln(repaired.Template.Spec.Containers[0].Image, *repaired.Replicas), "app 5\n")
	equal(f, "history", c.history("web"), history{1: "deployed"})
}

func TestLeavingDriftModeStopsTheWatches(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	web := func(spec ...string) string {
		return join(source("web", widgetDefinition(""), widget("custom"), configMap("web", "one")), profile("web", append(spec, everywhere, policyRefs("web"))...))
	}
	awaitWatches := func(count int) {
		t.Helper()
		gauge := fmt.Sprintf(`apiserver_longrunning_requests{component="apiserver",group="%s.example.com",resource="widgets",scope="cluster",subresource="",verb="WATCH",version="v1"} %d`, f.ns, count)
		f.eventually(func() error {
			metrics, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			f.must(err)
			return unless(strings.Contains(string(metrics), gauge), "want the API server to show %s", gauge)
		})
	}
	f.deploy(web(driftMode))
	awaitWatches(1)
	equal(f, "resourceSummaryDeployed", c.summary("web").FeatureSummaries[0].ResourceSummaryDeployed, true)
	f.deploy(web())
	awaitWatches(0)
	c.setValue("web", "edited")
	c.settle()
	c.want(values{"web": "edited"})

	f.deploy(web(driftMode))
	c.await(values{"web": "one"})
}

func TestDriftModeUndoesTheHelmCommand(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	byHand := func(value string) {
		c.helm("upgrade", "--install", "web", f.repo.URL()+"/app-1.0.0.tgz", "--create-namespace", "--disable-openapi-validation", "--set", "value="+value)
	}
	byHand("one")
	f.deploy(chartProfile(release{name: "web", values: "value: one"}, driftMode))
	c.settle()
	c.setValue("web", "edited")
	c.await(values{"web": "one"})
	equal(f, "history of an adopted release", c.history("web"), history{1: "deployed"})

	byHand("upgraded")
	c.awaitSummary("web", func(s summary) error {
		return unless(s.unit(releaseUnit("web")).Revision == 3 && s.State == api.StateProvisioned, "want revision 3, got %+v", s.Units)
	})
	c.want(values{"web": "one"})
	f.mentions(c.helm("get", "values", "web"), "value: one")

	byHand("one")
	c.setValue("web", "edited")
	c.await(values{"web": "one"})
	equal(f, "a revision by hand that is as wanted", c.history("web")[4], "deployed")

	f.deploy(chartProfile(release{name: "web", values: "value: two"}, driftMode))
	c.helm("rollback", "web", "4")
	f.eventually(func() error { return unless(c.history("web")[7] == "deployed", "history: %v", c.history("web")) })
	c.want(values{"web": "two"})
}

func TestDriftModeBringsBackANamespaceAndADefinition(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", workloads)
	f.deploy(source("plain", widgetDefinition(""), widget("custom"), configMap("plain", "one"), "{apiVersion: v1, kind: Secret, metadata: {namespace: $NS, name: key}, stringData: {key: one}}"),
		chartProfile(release{name: "web"}, driftMode, policyRefs("plain")))
	awaitField := func(object, field, want string) {
		t.Helper()
		f.eventually(func() error {
			raw, err := c.Client.CoreV1().RESTClient().Get().AbsPath(f.expand(object)).DoRaw(t.Context())
			return cmp.Or(err, missing(string(raw), `"`+field+`":"`+want+`"`))
		})
	}
	const custom = "/apis/$NS.example.com/v1/namespaces/$NS/widgets/custom"
	c.kubectl("", "patch", "secret", "key", "-p", `{"stringData": {"key": "two"}}`)
	awaitField("/api/v1/namespaces/$NS/secrets/key", "key", base64.StdEncoding.EncodeToString([]byte("one")))
	c.kubectl("", "delete", "crd", "widgets."+f.ns+".example.com")
	awaitField(custom, "name", "custom")
	c.kubectl("", "delete", "namespace", f.ns)
	c.await(values{"plain": "one", "web": "default"})
	awaitField(custom, "name", "custom")
	f.wait()
	equal(f, "history", c.history("web"), history{1: "deployed"})
}

func TestDriftIsRepairedAfterAnOutageAndATakeover(t *testing.T) {
	f := newFleet(t, "--probe-interval=300ms")
	c := f.addProxiedCluster("a", bare)
	f.deploy(rival("first", driftMode))
	c.proxy.Set(sandbox.Refuse)
	c.awaitConnection(api.ConnectionDown)
	c.setValue("chart", "edited")
	c.deleteMap("plain")
	c.proxy.Set(sandbox.Pass)
	c.await(wonBy("first"))

	f.deploy(rival("second", driftMode, "tier: 1"))
	c.awaitConflict("first", "second")
	before := time.Now()
	c.setValue("chart", "edited")
	c.setValue("plain", "edited")
	c.await(wonBy("second"))
	c.settle()
	equal(f, "writes", sorted(c.writes().Since(before).Names()), []string{"chart", "plain"})
}
