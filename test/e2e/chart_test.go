package e2e

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

const tenderChart = "../../deploy/chart"

// installTender installs the release tender where the strictest pod security holds, and waits for its simulated pods.
func (f *fleet) installTender(volumes int, values string) *cluster {
	f.t.Helper()
	host := f.newShardHost(workloads)
	host.kubectl("", "label", "namespace", f.ns, "pod-security.kubernetes.io/enforce=restricted")
	for i := range volumes {
		host.kubectl(document("v1", "PersistentVolume", fmt.Sprint("name: $NS-", i), []string{
			"{storageClassName: $NS, capacity: {storage: 10Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /unused}}",
		}), "create", "-f", "-")
	}
	certificate := f.t.TempDir()
	f.must(sandbox.WriteCertificate(certificate))
	host.kubectl("", "create", "secret", "generic", "certificate", "--from-file", certificate)
	host.kubectl("", "create", "secret", "generic", "store", "--from-literal", "key=1"+rand.Text())
	host.helm("install", "tender", tenderChart, "--set", "storage.className="+f.ns, "--values", f.file("values.yaml", values))
	f.eventually(func() error {
		for line := range strings.Lines(host.kubectl("", "get", "deployments,statefulsets", "--no-headers")) {
			if ready, wanted, _ := strings.Cut(strings.Fields(line)[1], "/"); ready != wanted {
				return fmt.Errorf("not ready: %s", line)
			}
		}
		return nil
	})
	return host
}

func (c *cluster) podsOf(component string) []corev1.Pod {
	c.f.t.Helper()
	pods, err := c.Client.CoreV1().Pods(c.f.ns).List(c.f.t.Context(), metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/instance=tender,app.kubernetes.io/component=" + component,
	})
	c.f.must(err)
	return pods.Items
}

// wantEndpoints waits until a Service leads to that many pods, on that port.
func (c *cluster) wantEndpoints(service string, pods int, port string) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		got := c.kubectl("", "get", "endpointslices", "-l", "kubernetes.io/service-name="+service, "-o", "jsonpath={..ports[*].port} {..targetRef.kind}")
		return unless(got == port+strings.Repeat(" Pod", pods), "endpoints of %s: %s", service, got)
	})
}

// deployThroughAShard runs the worker that the sharder asks for, and has it deploy a profile.
func (c *cluster) deployThroughAShard(natsAddress string, want shards) {
	f := c.f
	f.t.Helper()
	f.useNATS("nats://"+natsAddress, c.secretData("tender-nats")["TENDER_NATS_TOKEN"])
	target := f.addCluster("a", bare)
	f.run("annotate", "sveltoscluster", "a", api.AnnotationShardKey+"=north")
	c.awaitShards(want)
	c.kubectl("", "rollout", "status", "deployment/tender-deployer-north", timeoutFlag())

	worker := c.newLocalPod("north", c.shardDeployments()["north"].Spec.Template.Spec)
	worker.start("tender-nats:4222", natsAddress)
	worker.awaitProbes()
	f.deploy(addon("web", "1", everywhere))
	target.want(values{"web": "1"})
}

func TestChartAllInOne(t *testing.T) {
	f := newStoppedFleet(t)
	host := f.installTender(1, `
imagePullSecrets: [{name: pull}]
env: [{name: TENDER_CONCURRENCY, value: "8"}]
deployer: {resources: {limits: {memory: 3Gi}}}
expose: {kind: Ingress, host: hub.example, tlsSecret: certificate, annotations: {a: b}}
networkPolicy: {enabled: true}
shards:
  patches:
    replicas: {patch: "spec: {replicas: 2}", target: {name: addon-controller-north}}
    stray: "{patch: 'spec: {replicas: 5}', target: {name: none}}"
`)
	host.wantEndpoints("tender-nats", 1, "4222")
	host.wantEndpoints("tender-gateway", 1, "8080")
	pod := host.newLocalPod("all", host.podsOf("all")[0].Spec)
	pod.start()
	pod.awaitProbes()
	host.deployThroughAShard(pod.addresses[4222], shards{"north": "2 3Gi pull"})
	f.mentions(host.kubectl("", "get", "deployment/tender-deployer-north", "-o", "yaml"), "TENDER_CONCURRENCY")
	host.wantAllowed("stranger>all:8080", "all>all:4222", "all>all:8080", "shard>all:4222", "shard>all:8080")
	equal(f, "the Ingress", host.kubectl("", "get", "ingress", "-o", "jsonpath={..rules[*].host}{..path} {..service.name}"), "hub.example/agent tender-gateway")
	host.awaitShardEvent("tender-shard-patches", "UnmatchedPatch", `patch "stray"`)
	f.run("annotate", "sveltoscluster", "a", api.AnnotationShardKey+"-")
	host.awaitShards(shards{})
	host.wantRoleFits("tender-sharder")

	secret := host.secretData("tender-nats")
	host.helm("upgrade", "tender", tenderChart, "--reuse-values")
	equal(f, "the token after an upgrade", host.secretData("tender-nats"), secret)
}

// wantRoleFits fails the test unless the account has used all that its Role allows, and has been refused nothing.
func (c *cluster) wantRoleFits(name string) {
	f := c.f
	f.t.Helper()
	role, err := c.Client.RbacV1().Roles(f.ns).Get(f.t.Context(), name, metav1.GetOptions{})
	f.must(err)
	var requests sandbox.Requests
	f.eventually(func() error {
		requests, err = c.Audit.By("system:serviceaccount:" + f.ns + ":" + name)
		f.must(err)
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				// An apply that creates needs both verbs, and is recorded as a patch.
				used := requests.On(rule.Resources[0]).Succeeded()
				if !slices.ContainsFunc(used, func(r sandbox.Request) bool { return r.Verb == verb || verb == "create" && r.Code == 201 }) {
					return fmt.Errorf("the Role allows %s on %s, which was never used", verb, rule.Resources)
				}
			}
		}
		return nil
	})
	if refused := requests.Where(func(r sandbox.Request) bool { return r.Code == 403 }); len(refused) > 0 {
		f.t.Errorf("the Role lacks something:\n%s", refused)
	}
}

func TestChartServices(t *testing.T) {
	f := newStoppedFleet(t)
	host := f.installTender(3, "{mode: services, tls: {existingSecret: certificate}, storage: {keySecret: store}, networkPolicy: {enabled: true, gatewayFrom: [{podSelector: {matchLabels: {name: stranger}}}]}}")
	f.tender.Env = []string{"TENDER_NATS_CA=" + f.file("ca.crt", host.secretData("certificate")["ca.crt"])}
	host.wantEndpoints("tender-nats", 3, "4222")
	host.wantEndpoints("tender-nats-routes", 3, "6222")
	host.wantEndpoints("tender-gateway", 2, "8080")
	f.eventually(func() error {
		got := host.kubectl("", "get", "pdb", "-o", "jsonpath={range .items[*]}{.metadata.name}={.status.expectedPods} {end}")
		return missing(got, "deployer=2", "gateway=2", "nats=3", "planner=2", "sharder=2", "status=2")
	})

	var nodes, services []*localPod
	var routes []string
	for _, pod := range host.podsOf("nats") {
		node := host.newLocalPod(pod.Name, pod.Spec)
		nodes, routes = append(nodes, node), append(routes, pod.Spec.Hostname+"."+pod.Spec.Subdomain+":6222", node.addresses[6222])
	}
	for _, node := range nodes {
		node.start(routes...)
	}
	for _, node := range nodes {
		node.awaitProbes()
	}
	for _, name := range []string{"planner", "deployer", "status", "sharder", "gateway"} {
		service := host.newLocalPod(name, host.podsOf(name)[0].Spec)
		// The sharder's flags keep the Service's name, for the workers.
		service.start("--worker-nats=nats://tender-nats:4222", "--worker-nats=nats://tender-nats:4222", "tender-nats:4222", nodes[0].addresses[4222])
		services = append(services, service)
	}
	for _, service := range services {
		service.awaitProbes()
	}
	host.deployThroughAShard(nodes[1].addresses[4222], shards{"north": "1 2Gi"})

	host.wantAllowed("stranger>gateway:8080", "nats>nats:6222",
		"nats>nats:4222", "planner>nats:4222", "deployer>nats:4222", "status>nats:4222", "sharder>nats:4222", "gateway>nats:4222", "shard>nats:4222")

	sealed, err := filepath.Glob(filepath.Join(nodes[0].folder("data"), "jetstream", "TENDER", "streams", "TENDER_DESIRED", "meta.key"))
	f.must(err)
	equal(f, "keys of the encrypted stream", len(sealed), 1)
	f.tender.Env = nil
	f.mentions(f.fail("", "workers"), "certificate")
}

func TestChartValues(t *testing.T) {
	f := newStoppedFleet(t)
	helm, err := suite.box.Tools.Path(t.Context(), tools.Helm)
	f.must(err)
	render := func(values string) result {
		cmd := exec.CommandContext(t.Context(), helm, "template", "tender", tenderChart, "--kube-version=1.34.0", "--values=-")
		cmd.Env = []string{"HOME=" + f.tender.Dir}
		return execute(cmd, values)
	}
	for values, cause := range map[string]string{
		"mode: both":                           "mode",
		"deployer: {replica: 3}":               "replica",
		"shards: {patches: {a: {target: {}}}}": "patch",
		"nats: {url: 'nats://a'}":              "mode: services",
		"{mode: services, nats: {url: 'a'}}":   "nats.existingSecret",
		"{mode: services, nats: {url: 'b@a'}}": "credentials in it",
		"expose: {kind: Ingress}":              "expose.host",
		"expose: {kind: HTTPRoute, host: a}":   "expose.parentRefs",
	} {
		r := render(values)
		equal(f, "exit code for "+values, r.code, 1)
		f.mentions(r.stderr, cause)
	}
	f.mentions(render("{tls: {existingSecret: a}, storage: {keySecret: b}}").stdout, "--tls-key=", "scheme: HTTPS", "TENDER_STORE_KEY")
	f.mentions(render("").stdout, "--allow-plaintext", "--chart-check-interval=1h", "--dashboard-url=http://127.0.0.1:8080", "--alert-delay=2m")
	f.mentions(render("{mode: services, dashboardURL: 'https://tender.example', alertDelay: 5m}").stdout, "--dashboard-url=https://tender.example", "--alert-delay=5m")
	for _, mode := range []string{"services", "allInOne"} {
		f.mentions(render("{mode: "+mode+", shards: {enabled: false}, credentialHelpers: [{name: a, registries: [b, c/d], tenants: [e/f], reviewers: true}], tenantSources: [g]}").stdout,
			"--credential-helper=name=a registry=b registry=c/d tenant=e/f reviewers=true", "--tenant-sources=g", "serviceAccountName: tender-planner", "kind: ServiceAccount\nmetadata:\n  name: tender-planner")
	}
	f.mentions(render("{mode: services, chartCheckInterval: 0}").stdout, "--chart-check-interval=0\n")
	f.mentions(render("{mode: services, nats: {tokenAccounts: token-viewer-a}}").stdout, "--allow-plaintext", "auth_callout", "guest-256")
	f.omits(render("").stdout, "kind: Ingress", "HTTPRoute", "kind: NetworkPolicy", "TENDER_HUB")
	f.mentions(render("expose: {kind: HTTPRoute, host: hub.example, parentRefs: [{name: edge}]}").stdout,
		"kind: HTTPRoute", `parentRefs: [{"name":"edge"}]`, `value: "/agent"`, `{name: TENDER_HUB, value: "https://hub.example"}`)
	f.omits(render("{bridge: {enabled: true}}").stdout, "portforward", "services/proxy")
	f.mentions(render("{bridge: {enabled: true, fluxNamespace: flux}}").stdout, "kind: Role\nmetadata: {name: \"tender-bridge:default\", namespace: \"flux\"}", "portforward")
	r := render("{mode: services, nats: {url: 'tls://mine:4222', existingSecret: mine}, shards: {enabled: false}}")
	f.mentions(r.String(), "tls://mine:4222", `secretRef: {name: "mine"}`)
	f.omits(r.String(), "StatefulSet", "kind: Secret", "kind: Role", "automountServiceAccountToken: true", "--image")
}
