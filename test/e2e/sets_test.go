package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

const atHome = "setRefs: [home]"

func homeSet(spec ...string) string {
	return document("lib.projectsveltos.io/v1beta1", "ClusterSet", "name: home", spec)
}

func describeSet(set api.Set) string {
	var words []string
	for _, key := range set.Chosen() {
		words = append(words, key.Name)
	}
	for _, condition := range set.Status.Conditions {
		words = append(words, condition.Reason)
	}
	return strings.Join(words, " ")
}

// awaitHome takes the chosen clusters and the reason of the condition, such as "a Chosen".
func (f *fleet) awaitHome(want string) {
	f.t.Helper()
	f.eventually(func() error {
		got := describeSet(get[api.Set](f, "clusterset", "home"))
		return unless(got == want, "the set is %q, want %q", got, want)
	})
}

// addHosts registers the clusters a and b behind proxies, and deploys an addon on the one that a set of one chooses.
func (f *fleet) addHosts(name string) (a, b *cluster) {
	f.t.Helper()
	a, b = f.addProxiedCluster("a", bare), f.addProxiedCluster("b", spare)
	f.wait()
	f.deploy(homeSet(everywhere, "maxReplicas: 1"), addon(name, "1", atHome))
	a.want(values{name: "1"})
	b.want(values{})
	return a, b
}

func TestSetFailsOverAndItsChoiceOutlastsTender(t *testing.T) {
	f := newFleet(t, fastProbes)
	// A restore finds marks in all namespaces, so no other test may deploy a profile of this name.
	a, b := f.addHosts("ledger")
	f.mentions(f.run("get", "clustersets"), "1/1", "Chosen")
	f.mentions(f.run("explain", "ledger", "a"), "ClusterSet home has chosen the cluster")
	f.mentions(f.run("explain", "ledger", "b"), "no set in its setRefs has chosen the cluster")

	a.proxy.Set(sandbox.Refuse)
	b.await(values{"ledger": "1"})
	a.proxy.Set(sandbox.Pass)
	a.await(values{})
	f.wait()

	since := f.restart()
	f.mentions(f.pipe(homeSet(everywhere, "maxReplicas: 1"), "apply", "-f", "-"), "unchanged")
	file := f.backUp()
	f.loseStore()
	f.start()
	f.run("restore", file)
	f.awaitHome("b Chosen")

	f.mentions(f.try("", "delete", "clusterset", "home", "--yes").stderr, "keep their clusters")
	f.mentions(f.run("get", "clusterprofile", "ledger"), api.ReasonSetMissing)
	f.deploy(homeSet(everywhere, "maxReplicas: 1"))
	f.awaitHome("b Chosen")
	b.wantNoWrites(since)
	a.wantNoWrites(since)

	f.deploy(homeSet(everywhere, "maxReplicas: 0"))
	b.want(values{})
}

// The probes are an hour apart, so the report of b says "reachable" long after the way to b is cut.
func TestSetStaysWhenTheWayToAllIsCut(t *testing.T) {
	f := newFleet(t, "--probe-interval=1h")
	a, b := f.addHosts("journal")
	b.settle()
	since := time.Now()
	b.proxy.Set(sandbox.Hang)
	a.proxy.Set(sandbox.Refuse)
	f.apply(source("journal", configMap("journal", "2")))
	f.awaitHome("a " + api.ReasonFailingOver)
	b.awaitStatus("a failed probe", func(s api.ClusterStatus) bool { return s.ConnectionFailures > 0 })
	f.awaitHome("a " + api.ReasonMostSilent)

	b.proxy.Set(sandbox.Pass)
	b.awaitConnection(api.ConnectionHealthy)
	a.proxy.Set(sandbox.Pass)
	f.run("retry")
	a.await(values{"journal": "2"})
	f.awaitHome("a Chosen")
	b.wantNoWrites(since)
}

func TestTakeoverKeepsTheChoiceOfASet(t *testing.T) {
	f := newStoppedFleet(t, fastProbes)
	h, _ := f.startHub("sets")
	h.installCRDs()
	a, b := h.register("a", bare), h.register("b", spare)
	h.do("label", "sveltoscluster", "a", "b", "host=books")
	b.kubectl(namespace("$NS"), "apply", "-f", "-")
	b.sveltosWrites(b.sveltosMarked("books", configMap("books", "1")))
	h.apply(homeSet("clusterSelector: {matchLabels: {host: books}}", "maxReplicas: 1"), addon("books", "1", atHome))
	choose := func(name string) {
		h.do("patch", "clusterset", "home", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
			`{"status": {"selectedClusterRefs": [{"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "namespace": "default", "name": %q}]}}`, name))
	}
	awaitOnHub := func(want string) {
		f.t.Helper()
		f.eventually(func() error {
			got := describeSet(fromHub[api.Set](h, "clusterset", "home"))
			return unless(got == want, "the management cluster has %q, want %q", got, want)
		})
	}
	choose("b")
	r := h.preflight("--register-management-cluster=false")
	equal(f, "exit code of:\n"+r.String(), r.code, 0)
	f.mentions(r.stdout, "0 writes would follow; 1 object")

	// Beside Sveltos, Tender has only a. It leaves the choice and the status alone.
	h.do("label", "sveltoscluster", "a", "tender=yes")
	h.startBridge("--cluster-selector=tender=yes")
	h.settle(a)
	f.awaitHome("b Chosen")
	awaitOnHub("b")
	h.stopBridge()

	h.startBridge()
	h.awaitReady("books", "Provisioned")
	awaitOnHub("b Chosen")
	a.want(values{})
	b.want(values{"books": "1"})

	h.do("label", "sveltoscluster", "b", "host-")
	a.await(values{"books": "1"})
	b.await(values{})
	awaitOnHub("a Chosen")
}

func TestRolloutTakesClustersInTheStatedOrder(t *testing.T) {
	f := newFleet(t)
	production, staging := f.addCluster("production", bare), f.addCluster("staging", spare)
	f.deploy(addon("web", "1", everywhere, "maxUpdate: 1"))
	f.mentions(f.fail("", "annotate", "cluster", "production", api.AnnotationRolloutOrder+"=last"), "metadata.annotations["+api.AnnotationRolloutOrder+"]", "whole number")
	f.run("annotate", "cluster", "production", api.AnnotationRolloutOrder+"=10")

	broken := source("web", configMap("web", "2"), "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: Not_A_Name}}")
	f.mentions(f.try(broken, "plan", "--diff=false", "-f", "-").stdout, "web would update 1 at a time, in this order: staging, production")
	f.apply(broken)
	staging.awaitUnit("web", sourceUnit("web"), api.StateFailed)
	production.settle()
	production.want(values{"web": "1"})
}
