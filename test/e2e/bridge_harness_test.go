package e2e

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const (
	crdFolder       = "../../deploy/crds"
	clusterProfiles = "/apis/config.projectsveltos.io/v1beta1/clusterprofiles"
)

// hub is the management cluster as one scenario sees it. Its user in the audit log is the bridge's.
type hub struct {
	*cluster

	bridge *sandbox.Server
}

// TestBridge runs its scenarios in turn, each with its own Tender, since a bridge reads all of its API server.
func TestBridge(t *testing.T) {
	parent := newStoppedFleet(t)
	box, err := sandbox.Start(t.Context(), sandbox.ClusterOptions{Name: "management"})
	parent.must(err)
	t.Cleanup(func() { parent.must(box.Close()) })
	for _, scenario := range []struct {
		name string
		run  func(*fleet, *hub)
	}{
		{"upgrade", crdsUpgradeSveltosInPlace},
		{"graph", graphThroughKubectl},
		{"releases", releasesFailApart},
		{"refusals", refusalsBlockNothingElse},
		{"references", onlyReferencesAreCarried},
		{"checks", checksComeThroughTheBridge},
		{"alerts", alertsReachPeopleThroughTheBridge},
		{"health", healthChecksReportToTheManagementCluster},
		{"roles", rolesComeThroughTheBridge},
		{"capi", clusterAPIIsFoundLate},
		{"triggers", triggersListenThroughTheBridge},
		{"inherit", triggersTakeOver},
		{"join", aTokenComesBackInASecret},
		{"cutover", selectorLeavesTheRestAlone},
		{"chart", chartRoleRenewsAndRidesOutFaults},
		{"labels", tenantsKeepToTheirLabels},
		{"steering", steeringOutlastsTheBridge},
		{"loss", lossRemovesNothing},
	} {
		if !t.Run(scenario.name, func(t *testing.T) {
			f := &fleet{t: t, ns: parent.ns + "-" + scenario.name, repo: parent.repo, tender: sandbox.Tender{Binary: suite.binary, Dir: t.TempDir()}, flags: parent.flags}
			t.Cleanup(f.finish)
			h := &hub{cluster: &cluster{Cluster: box.Clusters[0], f: f, name: "management", user: f.ns + "-bridge"}}
			h.access, err = h.User(h.user)
			f.must(err)
			if scenario.name != "upgrade" {
				h.installCRDs()
			}
			scenario.run(f, h)
			h.clear()
		}) {
			return // What it left behind would fail the rest.
		}
	}
}

// do is kubectl in the namespace default.
func (h *hub) do(args ...string) string {
	h.f.t.Helper()
	return h.kubectl("", append([]string{"--namespace=default"}, args...)...)
}

// apply sends each document to the namespace that it names.
func (h *hub) apply(documents ...string) {
	h.f.t.Helper()
	h.kubectl(join(documents...), "--namespace=", "apply", "--validate=false", "-f", "-")
}

// post creates a ClusterProfile without kubectl.
func (h *hub) post(profile string) error {
	return h.Client.CoreV1().RESTClient().Post().AbsPath(clusterProfiles).SetHeader("Content-Type", "application/yaml").
		Body([]byte(h.f.expand(profile))).Do(h.f.t.Context()).Error()
}

func (h *hub) installCRDs() {
	h.f.t.Helper()
	if h.do("get", "crd", "clusterprofiles.config.projectsveltos.io", "--ignore-not-found") == "" {
		h.do("apply", "--server-side", "-f", crdFolder)
		h.awaitCRDs()
	}
}

// awaitCRDs waits until discovery has them all, which is a little later than their being established.
func (h *hub) awaitCRDs() {
	h.f.t.Helper()
	names := strings.Fields(h.do("get", "crd", "-o", "jsonpath={.items[*].metadata.name}"))
	h.f.eventually(func() error {
		_, lists, err := h.Client.Discovery().ServerGroupsAndResources()
		served := ""
		for _, list := range lists {
			for _, resource := range list.APIResources {
				served += " " + resource.Name + "." + list.GroupVersion
			}
		}
		return errors.Join(err, missing(served, names...))
	})
}

// define installs a stand-in for somebody else's CRD, with no schema.
func (h *hub) define(apiVersion, kind, plural string) {
	h.f.t.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	h.apply(document("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: "+plural+"."+group, []string{
		"group: " + group, "scope: Namespaced", "names: {kind: " + kind + ", plural: " + plural + "}",
		"versions: [{name: " + version + ", served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]",
	}))
}

// startBridge runs one beside the fleet's Tender, with no mgmt/mgmt unless the flags ask for it.
func (h *hub) startBridge(flags ...string) {
	h.f.t.Helper()
	if h.f.server == nil {
		h.f.start()
	}
	h.bridge = h.f.serve("bridge", slices.Concat(
		[]string{"--kubeconfig", h.kubeconfigFile(), "--settle-deletions=200ms", "--register-management-cluster=false"}, flags)...)
}

// stopBridge lets it give up its lease, so that the next need not wait.
func (h *hub) stopBridge() {
	h.f.t.Helper()
	h.f.must(h.bridge.Stop())
}

// register applies a SveltosCluster and its Secret.
func (h *hub) register(name string, on plane, spec ...string) *cluster {
	h.f.t.Helper()
	c := h.f.newCluster(name, on)
	h.apply(c.secret(), sveltosCluster("default", name, spec...))
	return c
}

// deploy applies one ClusterProfile with what it needs, and waits as a user would.
func (h *hub) deploy(name string, documents ...string) {
	h.f.t.Helper()
	h.apply(documents...)
	h.do("wait", "--for=jsonpath={.status.conditions[0].reason}=Provisioned", "clusterprofile/"+name, timeoutFlag())
}

// settle sends a marker through the bridge to the cluster, and deletes it again. Whatever else the bridge took for
// deleted has gone with it.
func (h *hub) settle(c *cluster) {
	h.f.t.Helper()
	h.deploy("marker", source("marker", "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: $NS-marker}"), profile("marker", c.ref(), policyRefs("marker")))
	h.do("delete", "clusterprofile", "marker", timeoutFlag())
}

// awaitText waits until kubectl's output has every part.
func (h *hub) awaitText(args string, parts ...string) {
	h.f.t.Helper()
	h.f.eventually(func() error { return missing(h.do(strings.Fields(args)...), parts...) })
}

func (h *hub) awaitEvent(name string, parts ...string) {
	h.f.t.Helper()
	h.awaitText("get events --field-selector=involvedObject.name="+name, parts...)
}

// awaitNames waits until exactly these objects of the kind exist.
func (h *hub) awaitNames(kind string, want ...string) {
	h.f.t.Helper()
	h.f.eventually(func() error {
		got := strings.Fields(h.do("get", kind, "-A", "-o", "jsonpath={.items[*].metadata.name}"))
		return unless(slices.Equal(got, want), "%s: got %v, want %v", kind, got, want)
	})
}

func fromHub[T any](h *hub, args ...string) (object T) {
	h.f.t.Helper()
	h.f.must(json.Unmarshal([]byte(h.do(slices.Concat([]string{"get", "-o", "json"}, args)...)), &object))
	return object
}

// awaitReady waits until the Ready condition of a ClusterProfile speaks of its last generation, with that reason.
func (h *hub) awaitReady(name, reason string, message ...string) {
	h.f.t.Helper()
	h.f.eventually(func() error {
		p := fromHub[api.Profile](h, "clusterprofile", name)
		return unless(p.Status.ObservedGeneration == p.Generation && slices.ContainsFunc(p.Status.Conditions, func(c metav1.Condition) bool {
			return c.Reason == reason && c.ObservedGeneration == p.Generation && missing(c.Message, message...) == nil
		}), "want generation %d of %s to be %s with %q, got %+v", p.Generation, name, reason, message, p.Status)
	})
}

// clear empties the management cluster for the next scenario.
func (h *hub) clear() {
	h.f.t.Helper()
	for _, server := range h.f.servers {
		server.Kill()
	}
	const kinds = "clusterprofiles,profiles,sveltosclusters,clustersummaries,clusterconfigurations,clusterreports"
	if held := h.do("get", kinds, "-o", "json"); strings.Contains(held, `"finalizers"`) {
		h.kubectl(held, "--namespace=default", "patch", "-f", "-", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	}
	h.do("delete", kinds, "--all", "--wait=false")
	h.f.must(h.Client.CoreV1().ConfigMaps("default").DeleteCollection(h.f.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	h.f.must(h.Client.CoreV1().Secrets("default").DeleteCollection(h.f.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}
