package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// carrier deploys manifests as the profile web, either plainly or as a chart.
type carrier struct {
	*cluster
	asChart bool
	// spec is added to the profile, and options to the release.
	spec     []string
	options  string
	versions int
}

// eachCarrier runs a test for plain manifests and for a chart.
func eachCarrier(t *testing.T, test func(*fleet, *carrier)) {
	t.Parallel()
	for _, name := range []string{"plain", "chart"} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			test(f, &carrier{cluster: f.addCluster("a", bare), asChart: name == "chart", options: "installOptions: {takeOwnership: true}"})
		})
	}
}

// next returns the documents for the next version of the manifests.
func (c *carrier) next(manifests ...string) string {
	c.f.t.Helper()
	if !c.asChart {
		return join(source("web", manifests...), profile("web", append(c.spec, everywhere, policyRefs("web"))...))
	}
	c.versions++
	version := fmt.Sprintf("%d.0.0", c.versions)
	c.f.must(c.f.repo.Publish(sandbox.NewChart("carried", version, map[string]string{"templates/all.yaml": c.f.expand(join(manifests...))})))
	return chartProfile(release{name: "web", chart: "carried", version: version, more: "options: {" + c.options + "}"}, c.spec...)
}

func (c *carrier) unit() string {
	if c.asChart {
		return releaseUnit("web")
	}
	return sourceUnit("web")
}

func (c *cluster) makeNamespace() { c.kubectl("", "create", "namespace", c.f.ns) }

// app is a Deployment with more fields in its spec and in its container.
func app(name, spec, container string) string {
	return strings.Replace(workload("Deployment", name, spec, ""), "image: app", "image: app, "+container, 1)
}

func settings(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: $NS, name: " + name + "}\ndata: {" + data + "}\n"
}

func service(name, ports string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {namespace: $NS, name: " + name + "}\nspec: {ports: [" + ports + "]}\n"
}

func autoscaler(target string) string {
	return fmt.Sprintf("apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {namespace: $NS, name: %s}\n"+
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}\n", target)
}

// defineTypedWidgets serves Widgets with two strings in the spec.
func (c *cluster) defineTypedWidgets() {
	const schema = "type: object, properties: {spec: {type: object, properties: {color: {type: string}, shape: {type: string}}}}"
	c.kubectl(strings.Replace(widgetDefinition(""), "type: object", schema, 1), "apply", "-f", "-")
	c.f.eventually(func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath(c.f.expand("/apis/$NS.example.com/v1")).Do(c.f.t.Context()).Error()
	})
}

const (
	envPath    = ".spec.template.spec.containers[0].env"
	envByValue = "env: [{name: A, value: one}]"
	envByField = "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"
	envTwice   = "env: [{name: A, value: one}, {name: B, value: $(A)}, {name: A, value: two}]"
)

func TestReplicasYieldOnlyToAnAutoscalerThatStays(t *testing.T) {
	eachCarrier(t, func(f *fleet, c *carrier) {
		names := []string{"kept", "dropped", "same", "unseen", "changed"}
		replicas := func() string {
			return c.kubectl("", append([]string{"get", "deployments", "-o", "jsonpath={.items[*].spec.replicas}"}, names...)...)
		}
		version := func(changed, container string, more ...string) string {
			return c.next(append(more, app("kept", changed, ""), app("dropped", changed, ""), app("same", "replicas: 1", ""),
				app("unseen", "replicas: 1", container), app("changed", changed, ""), autoscaler("kept"))...)
		}
		f.deploy(version("replicas: 1", "", autoscaler("dropped"), autoscaler("same")))
		for _, name := range names {
			c.scale(name, "kube-controller-manager", 7)
		}
		f.deploy(version("replicas: 1", envByValue, autoscaler("dropped"), autoscaler("same")))
		equal(f, "replicas while the wanted ones are unchanged", replicas(), "7 7 7 7 7")
		equal(f, "lists of autoscalers", len(c.requests().On("horizontalpodautoscalers").Verbs("list").Where(inNamespace)), 0)

		next := version("replicas: 2", envByField)
		f.mentions(f.plan(1, next), "+  replicas: 2", "+  replicas: 1")
		f.deploy(next)
		equal(f, "replicas", replicas(), "7 2 1 7 2")
	})
}

func inNamespace(r sandbox.Request) bool {
	return strings.Contains(r.URI, "/namespaces/") && !strings.Contains(r.URI, "Selector")
}

func TestAnAdoptedObjectFollowsItsManifest(t *testing.T) {
	eachCarrier(t, func(f *fleet, c *carrier) {
		c.makeNamespace()
		ways := map[string][]string{
			"create": {"create"}, "saved": {"create", "--save-config"}, "client": {"apply"}, "server": {"apply", "--server-side"},
			"program": {"create", "--field-manager=installer"}, "helm-client": nil, "helm-server": nil,
		}
		const probe = ", livenessProbe: {httpGet: {port: 80}}"
		var first, second []string
		for name, verb := range ways {
			made := join(settings(name, "kept: a, dropped: b"), app(name, "", envByValue+probe))
			if verb != nil {
				c.kubectl(made, append(verb, "-f", "-")...)
			} else {
				f.publish(name, tree{"templates/all.yaml": made})
				c.helm("install", name, f.repo.URL()+"/"+name+"-1.0.0.tgz", fmt.Sprintf("--server-side=%t", name == "helm-server"))
			}
			first, second = append(first, made), append(second, settings(name, "kept: a"), app(name, "", envByField))
		}
		f.deploy(c.next(first...))
		for name := range ways {
			c.patchMap(name, `{"data": {"added": "c"}}`)
		}
		c.kubectl(settings("server", "applied: d"), "apply", "--server-side", "-f", "-")
		c.kubectl(settings("client", "dropped: b"), "apply", "--server-side", "--field-manager=operator", "-f", "-")

		next := c.next(second...)
		planned := f.plan(1, next)
		f.mentions(planned, "-  dropped: b")
		f.omits(planned, "is invalid")
		f.deploy(next)
		for name := range ways {
			want := map[string]string{"kept": "a", "added": "c"}
			switch name {
			case "server":
				want["applied"] = "d"
			case "client":
				want["dropped"] = "b"
			}
			equal(f, "data of "+name, c.configMap(name).Data, want)
			container := c.deployment(name).Spec.Template.Spec.Containers[0]
			equal(f, "value, valueFrom and probe of "+name, fmt.Sprint(container.Env[0].Value == "", container.Env[0].ValueFrom != nil, container.LivenessProbe == nil), "true true true")
		}
	})
}

func TestAdoptionStandsInForTheNextKubectlApply(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare)}
	c.kubectl(join("{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {team: a}}}",
		settings("applied", "kept: a, dropped: b"), app("added-to", "", envByValue)), "apply", "-f", "-")
	c.kubectl(join(settings("created", "kept: a, theirs: b"), app("created", "", envByValue)), "create", "-f", "-")
	others := join(namespace("$NS"), settings("applied", "kept: a"), settings("created", "kept: a"), app("created", "", envByField))
	const addition = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {namespace: $NS, name: added-to}\n"

	next := c.next(others, addition+"spec: {template: {spec: {containers: [{name: app, env: [{name: B, value: two}]}]}}}")
	f.mentions(f.plan(1, next), "-  dropped: b")
	f.deploy(next)
	equal(f, "what kubectl applied", c.configMap("applied").Data, map[string]string{"kept": "a"})
	equal(f, "what kubectl created", c.configMap("created").Data, map[string]string{"kept": "a", "theirs": "b"})
	equal(f, "the value beside valueFrom", c.field("deployment", "created", envPath+"[0].value"), "")
	equal(f, "the Namespace's label", c.field("namespace", "$NS", ".metadata.labels.team"), "a")
	equal(f, "env with an addition", len(c.deployment("added-to").Spec.Template.Spec.Containers[0].Env), 2)

	f.deploy(c.next(others, addition))
	equal(f, "env without it", c.field("deployment", "added-to", envPath+"[*].name"), "A")
}

func TestAnObjectFollowsAfterEachOfTendersOwnWaysOfWriting(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare), options: "disableOpenAPIValidation: true"}
	follows := func(after, keys, more string) {
		t.Helper()
		f.deploy(c.next(settings("web", keys) + more))
		equal(f, "data after "+after, c.field("configmap", "web", ".data"), `{"`+strings.NewReplacer(": ", `":"`, ", ", `","`).Replace(keys)+`"}`)
	}
	follows("a plain unit", "a: x, b: x", "")
	c.asChart, c.options = true, "disableOpenAPIValidation: true, installOptions: {takeOwnership: true}"
	follows("passing to a release", "a: x, b: x, c: x", "")
	follows("an unknown field", "b: x, c: x, d: x", "unknown: x")
	follows("another unknown field", "c: x, d: x", "unknown: x")
	c.options = "upgradeOptions: {force: true}"
	follows("force", "d: x, e: x", "")
	c.options = ""
	follows("force is unset", "f: x", "")
	equal(f, "Helm's label on the namespace", c.field("namespace", "$NS", ".metadata.labels.name"), f.ns)
}

func TestWhatOnlyServerSideApplyRefusesIsWritten(t *testing.T) {
	eachCarrier(t, func(f *fleet, c *carrier) {
		c.spec = []string{driftMode}
		c.defineTypedWidgets()
		const ports = "{name: web, port: 80}"
		version := func(container, spec, color string) string {
			forced := func(manifest string) string { return annotated(api.AnnotationForceRecreate, manifest) }
			return c.next(forced(app("twice", "", container)), forced(app("recreated", spec, "")), forced(widget("null-key")+"spec: {shape: round, color: "+color+"}"),
				forced(service("named", ports)), forced(service("unnamed", "{port: 80}")))
		}
		env := func() string { return c.field("deployment", "twice", envPath+"[*].value") }
		color := func() string { return c.field("widgets.$NS.example.com", "null-key", ".spec.color") }
		planAndDeploy := func(next string, diffs ...string) {
			f.t.Helper()
			planned := f.plan(1, next)
			f.mentions(planned, diffs...)
			f.omits(planned, "invalid", "duplicate", "replace ")
			f.deploy(next)
		}
		planAndDeploy(version(envTwice, "", "null"))
		equal(f, "env", env(), "one $(A) two")

		c.kubectl("", "patch", "deployment", "twice", "--type=json", "-p", `[{"op": "replace", "path": "/spec/template/spec/containers/0/env/2/value", "value": "edited"}]`)
		c.awaitRepairs("web", c.unit(), 1)
		equal(f, "env after a repair", env(), "one $(A) two")
		c.kubectl("", "patch", "service", "named", "--type=json", "-p",
			`[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}, {"op": "add", "path": "/spec/ports/-", "value": {"name": "added", "port": 90}}]`)
		c.awaitRepairs("web", c.unit(), 2)
		equal(f, "ports", c.field("service", "named", ".spec.ports[*].port"), "80 90")
		for repairs := 3; repairs <= 4; repairs++ {
			c.kubectl("", "patch", "service", "unnamed", "--type=json", "-p", `[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`)
			c.awaitRepairs("web", c.unit(), repairs)
			equal(f, "the unnamed port", c.field("service", "unnamed", ".spec.ports[*].port"), "80")
		}
		repaired := time.Now()
		f.restart()
		c.settle()
		c.wantNoWrites(repaired)

		planAndDeploy(version(strings.Replace(envTwice, "two", "three", 1), "strategy: {type: Recreate}", "red"), "value: three", "+    type: Recreate")
		equal(f, "env, strategy and color", []string{env(), c.field("deployment", "recreated", ".spec.strategy"), color()}, []string{"one $(A) three", `{"type":"Recreate"}`, "red"})
		planAndDeploy(version(envByValue, "", "null"), "-  color: red")
		equal(f, "env, strategy and color", []string{env(), c.field("deployment", "recreated", ".spec.strategy.type"), color()}, []string{"one", "RollingUpdate", ""})
		f.deploy(version(envTwice, "", "null"))
		f.deploy(version("", "", "null"))
		equal(f, "env once it is dropped", env(), "")
		for _, resource := range []string{"deployments", "services", "widgets"} {
			c.wantNoDeletes(resource)
		}
	})
}

func TestAPodBeforeItsServiceAccountLands(t *testing.T) {
	f := newFleet(t)
	box, err := sandbox.Start(t.Context(), sandbox.ClusterOptions{Name: "accounts", RequireAccounts: true})
	f.must(err)
	t.Cleanup(func() { f.must(box.Close()) })
	c := f.newCluster("a", bare)
	c.Cluster = box.Clusters[0]
	c.access, err = c.User(c.user)
	f.must(err)
	c.add()
	f.deploy(sourceOfFiles("web", map[string]string{
		"pod.yaml":            "{apiVersion: v1, kind: Pod, metadata: {namespace: $NS, name: web}, spec: {serviceAccountName: web, containers: [{name: app, image: app}]}}",
		"serviceaccount.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: $NS, name: web}}",
	}), profile("web", everywhere, "maxConsecutiveFailures: 1", policyRefs("web")))
	equal(f, "the pod's account", c.field("pod", "web", ".spec.serviceAccountName"), "web")
}

// deadWebhook guards a resource in the test's namespace, and calls the Service hook, which has no server.
func deadWebhook(group, resource string) string {
	return fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: dead.example.com
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 1
  clientConfig: {service: {namespace: $NS, name: hook}}
  objectSelector: {matchExpressions: [{key: owner, operator: DoesNotExist}]}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
  rules: [{operations: [CREATE, UPDATE], apiGroups: [%q], apiVersions: [v1], resources: [%s]}]
`, group, resource)
}

func TestADeadWebhookDoesNotStopItsOwnMending(t *testing.T) {
	eachCarrier(t, func(f *fleet, c *carrier) {
		f.deploy(c.next(configMap("guarded", "one"), app("hook", "", ""), deadWebhook("", "configmaps")))
		c.awaitGuarded("guarded")
		f.apply(c.next(configMap("guarded", "two"), app("hook", "", envByValue), deadWebhook("", "configmaps")))
		c.awaitUnit("web", c.unit(), api.StateFailed, "guarded", "dead.example.com")
		equal(f, "the webhook's Deployment", c.field("deployment", "hook", envPath+"[0].value"), "one")
	})
}

func TestANewWebhookComesAfterItsOwnServer(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare)}
	f.deploy(c.next(deadWebhook("apps", "deployments"), service("hook", "{port: 443}"), app("hook", "", "")))
	var order []string
	for _, write := range c.writes().Succeeded() {
		order = append(order, write.Resource)
	}
	equal(f, "writes", order, []string{"namespaces", "services", "deployments", "validatingwebhookconfigurations"})
}

func TestADeadConversionWebhookDoesNotStopItsOwnMending(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare)}
	f.deploy(c.next(widgetDefinition(""), widget("custom"), app("hook", "", "")))
	converted := widgetDefinition("") + `  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: hook}}}}`
	c.kubectl(converted, "apply", "--server-side", "--force-conflicts", "-f", "-")
	f.t.Cleanup(func() { // Discovery and the garbage collector of other tests must not meet it.
		_ = c.Client.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets." + f.ns + ".example.com").
			Body([]byte(`{"spec": {"conversion": null}}`)).Do(context.WithoutCancel(t.Context()))
	})
	f.eventually(func() error {
		err := c.Client.CoreV1().RESTClient().Get().AbsPath(f.expand("/apis/$NS.example.com/v2/namespaces/$NS/widgets/custom")).Do(t.Context()).Error()
		return missing(fmt.Sprint(err), "conversion webhook")
	})
	f.apply(c.next(converted, strings.Replace(widget("custom"), "/v1", "/v2", 1), app("hook", "", envByValue)))
	c.awaitUnit("web", c.unit(), api.StateFailed, "custom", "conversion webhook")
	equal(f, "the webhook's Deployment", c.field("deployment", "hook", envPath+"[0].value"), "one")
}

func (c *cluster) awaitGuarded(configMap string) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		_, err := c.Client.CoreV1().ConfigMaps(c.f.ns).Update(c.f.t.Context(), c.configMap(configMap), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(err != nil, "the webhook is not called yet")
	})
}

func TestAnObjectThatChangesAfterItWasReadIsWrittenAtOnce(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare), spec: []string{"maxConsecutiveFailures: 1"}}
	c.makeNamespace()
	// The unit reads all, and then waits for its CRD to go.
	crd := "crd/widgets." + f.ns + ".example.com"
	c.kubectl(join(widgetDefinition(""), configMap("raced", "one")), "apply", "-f", "-")
	c.kubectl("", "patch", crd, "--type=merge", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	c.kubectl("", "delete", crd, "--wait=false")
	f.apply(c.next(widgetDefinition(""), configMap("raced", "two")))
	f.eventually(func() error {
		waits := c.requests().On("customresourcedefinitions").Verbs("watch")
		return unless(len(waits) > 0 && len(c.requests().On("configmaps").Verbs("get")) > 0, "the unit does not wait yet")
	})
	c.patchMap("raced", `{"data": {"added": "meanwhile"}}`)
	c.kubectl("", "patch", crd, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	f.wait()
	equal(f, "data", c.configMap("raced").Data, map[string]string{"value": "two", "added": "meanwhile"})
	equal(f, "conflicts", len(c.writes().Where(func(r sandbox.Request) bool { return r.Code == http.StatusConflict })), 1)
}

func TestAnAdoptedObjectThatCannotBeAppliedFollowsAndIsWatched(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare), spec: []string{driftMode}}
	c.makeNamespace()
	first := app("web", "minReadySeconds: 5", envTwice)
	c.kubectl(first, "create", "-f", "-")
	f.deploy(c.next(first))
	c.kubectl("", "set", "image", "deployment/web", "app=edited")
	c.awaitRepairs("web", c.unit(), 1)
	c.kubectl("", "patch", "deployment", "web", "--type=json", "-p", `[{"op": "remove", "path": "/spec/template/spec/containers/0/env/2"}]`)
	c.awaitRepairs("web", c.unit(), 2)
	equal(f, "env", c.field("deployment", "web", envPath+"[*].value"), "one $(A) two")
	f.deploy(c.next(app("web", "", envTwice)))
	equal(f, "a dropped field", c.deployment("web").Spec.MinReadySeconds, 0)

	reselected := strings.ReplaceAll(app("web", "", envTwice), "app: web", "app: other")
	f.apply(c.next(reselected))
	c.awaitUnit("web", c.unit(), api.StateFailed, "immutable", "force")
	f.deploy(c.next(annotated(api.AnnotationForceRecreate, reselected)))
	equal(f, "the selector after force", c.field("deployment", "web", ".spec.selector.matchLabels.app"), "other")
}

func TestAKeyThatHelmAppliedAsStringDataCanBeDropped(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare), asChart: true}
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {kept: a, %s}}"
	c.next(fmt.Sprintf(secret, "dropped: b"))
	c.helm("install", "web", f.repo.URL()+"/carried-1.0.0.tgz", "--create-namespace")
	f.deploy(c.next(fmt.Sprintf(secret, "")))
	equal(f, "data", c.secretData("keys"), map[string]string{"kept": "a"})
}

func TestNoBareNamespaceTakesThePlaceOfOneThatIsRefused(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare)}
	f.apply(c.next("{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {team: not valid}}}", configMap("inside", "one"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}"))
	c.awaitUnit("web", c.unit(), api.StateFailed, "Namespace", "not valid")
	equal(f, "the Namespace", c.uid("namespace", "$NS"), "")
	equal(f, "the ClusterRole exists", c.uid("clusterrole", "$NS") != "", true)
}

func TestAnObjectThatIsBeingDeletedHoldsUpNoOther(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", bare)}
	f.deploy(c.next(configMap("held", "one")))
	c.patchMap("held", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	c.deleteMap("held")
	f.apply(c.next(configMap("held", "two"), app("operator", "", "")))
	f.eventually(func() error { return unless(c.uid("deployment", "operator") != "", "the operator is not written") })
	c.patchMap("held", `{"metadata": {"finalizers": null}}`)
	f.wait()
	c.want(values{"held": "two"})
}

func TestAnAtomicUpgradeWaitsForTheWebhookThatItMends(t *testing.T) {
	f := newFleet(t)
	c := &carrier{cluster: f.addCluster("a", workloads), asChart: true, options: "atomic: true"}
	f.deploy(c.next(configMap("guarded", "one"), app("hook", "", "")))
	c.kubectl(deadWebhook("", "configmaps"), "apply", "-f", "-")
	c.awaitGuarded("guarded")
	f.apply(c.next(configMap("guarded", "two"), app("hook", "", envByValue)))
	c.awaitUnit("web", c.unit(), api.StateProvisioning, "waits for a webhook")
	// No pod runs here, so the webhook goes in place of coming back.
	c.kubectl("", "delete", "validatingwebhookconfiguration", f.ns)
	f.wait()
	c.want(values{"guarded": "two"})
	equal(f, "history", c.history("web"), history{1: "superseded", 2: "deployed"})
}
