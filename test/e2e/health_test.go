package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// awaitHealth waits until a unit is Provisioned and has the health, with all the parts in its message.
func (c *cluster) awaitHealth(profile, unit string, state api.HealthState, message ...string) api.Health {
	c.f.t.Helper()
	return *c.awaitSummary(profile, func(s summary) error {
		u := s.unit(unit)
		is := u.State == api.StateProvisioned && u.Health != nil && u.Health.State == state && missing(u.Health.Message, message...) == nil
		return unless(is, "want %s to be %s with %q, got %s and %+v", unit, state, message, u.State, u.Health)
	}).unit(unit).Health
}

// lastOutcome returns the number of the last outcome that any worker has stored.
func (f *fleet) lastOutcome() uint64 {
	f.t.Helper()
	token, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	conn, err := nats.Connect(f.server.NATS, nats.Token(strings.TrimSpace(string(token))))
	f.must(err)
	defer conn.Close()
	js, err := conn.JetStream()
	f.must(err)
	last, err := js.GetLastMsg("TENDER_OUTCOMES", "tender.record.>")
	f.must(err)
	return last.Sequence
}

// gadgetDefinition is a CRD whose objects have a status, which the test writes in place of a controller.
const gadgetDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

func gadget(name, spec string) string {
	return fmt.Sprintf("apiVersion: $NS.example.com/v1\nkind: Gadget\nmetadata: {namespace: $NS, name: %s}\nspec: {%s}\n", name, spec)
}

func (c *cluster) setGadget(name, ready, message string) {
	c.f.t.Helper()
	c.kubectl("", "patch", "gadgets."+c.f.ns+".example.com", name, "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": %q, "reason": "LoginRefused", "message": %q}]}}`, ready, message))
}

func TestHealthFollowsWorkloads(t *testing.T) {
	f := newFleet(t, fastProbes)
	c, web := f.addCluster("a", workloads), releaseUnit("web")
	// Nothing waits for the Deployment, so the dependent is deployed while it is not ready.
	f.deploy(chartProfile(release{name: "web", values: "{gate: first, port: 80}"}), addon("after", "1", everywhere, dependsOn("web")))
	health := c.summary("web").unit(web).Health
	if health == nil || health.State != api.HealthNotReady || health.Ready != 2 || len(health.Unready) != 1 || health.Unready[0].Kind != "Deployment" {
		t.Fatalf("health as soon as the unit is Provisioned: got %+v, want its Deployment alone to be NotReady", health)
	}
	equal(f, "health of a ConfigMap", c.summary("after").unit(sourceUnit("after")).Health, &api.Health{State: api.HealthReady, Ready: 1})
	f.mentions(f.run("get", "units"), "HEALTH", "NotReady", "Deployment "+f.ns+"/web: ")

	deployed := time.Now()
	c.open("first")
	equal(f, "health", c.awaitHealth("web", web, api.HealthReady), api.Health{State: api.HealthReady, Ready: 3})
	watch := c.awaitOneWatch("deployments")
	f.mentions(c.awaitOneWatch("secrets").URI, "labelSelector=owner%3Dhelm")
	other := func(r sandbox.Request) bool { return r.Resource != "deployments" && r.Resource != "secrets" }
	equal(f, "other watches", c.requests().Verbs("watch").Where(other).String(), "")
	f.mentions(watch.URI, "/namespaces/"+f.ns+"/deployments?", "labelSelector=")

	stored := f.lastOutcome()
	restarted := f.restart()
	f.eventually(func() error { return missing(c.requests().Since(restarted).Verbs("watch").String(), "deployments") })
	c.awaitProbes(time.Now(), 8)
	equal(f, "last outcome after a restart", f.lastOutcome(), stored)

	// Without its label the object leaves the watch, and is not missing for that.
	c.kubectl("", "label", "deployment", "web", "app.kubernetes.io/managed-by-")
	f.eventually(func() error {
		wide := c.requests().Verbs("watch").Where(func(r sandbox.Request) bool { return !strings.Contains(r.URI, "labelSelector") })
		return unless(len(wide) > 0, "there is no watch without a selector")
	})
	equal(f, "last outcome after the label has gone", f.lastOutcome(), stored)

	c.kubectl("", "delete", "deployment", "web")
	c.awaitHealth("web", web, api.HealthMissing, "Deployment "+f.ns+"/web: it does not exist")
	c.wantNoWrites(deployed)
	equal(f, "history after a first success", len(c.pastOf("web").History), 1)
}

func TestHealthSharesTheDriftWatches(t *testing.T) {
	f := newFleet(t)
	c, web := f.addCluster("a", workloads), releaseUnit("web")
	c.open("first")
	f.deploy(chartProfile(release{name: "web", values: "{gate: first}"}, driftMode))
	c.awaitHealth("web", web, api.HealthReady)
	c.scale("web", "kubectl", 3)
	c.awaitRepairs("web", web, 1)

	f.deploy(chartProfile(release{name: "web", values: "{gate: second}"}, driftMode))
	equal(f, "health straight after an upgrade", c.summary("web").unit(web).Health.State, api.HealthNotReady)
	c.open("second")
	c.awaitHealth("web", web, api.HealthReady)
	c.awaitOneWatch("deployments")
	for _, watch := range c.requests().Verbs("watch").On("secrets") {
		f.mentions(watch.URI, "labelSelector=owner%3Dhelm")
	}

	f.deploy(chartProfile(release{name: "web", values: "{gate: second}"}, "syncMode: DryRun"))
	equal(f, "health in DryRun", c.summary("web").unit(web).Health, nil)
}

func TestHealthOfCustomResources(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	plain, secret := sourceUnit("plain"), "Secret/default/secret"
	f.deploy(source("plain", gadgetDefinition, widgetDefinition(""), gadget("open", ""), widget("dumb")), secretSource("secret", gadget("closed", "password: hunter2-hunter2")),
		profile("web", everywhere, "syncMode: OneTime", "policyRefs: [{kind: ConfigMap, namespace: default, name: plain}, {kind: Secret, namespace: default, name: secret}]"))
	c.setGadget("open", "False", "the database is away")
	c.setGadget("closed", "False", "hunter2-hunter2 is wrong")
	equal(f, "ready objects", c.awaitHealth("web", plain, api.HealthNotReady, "Gadget "+f.ns+"/open: the database is away").Ready, 3)
	c.awaitHealth("web", secret, api.HealthNotReady, "LoginRefused")
	f.omits(f.run("get", "clustersummary", "-o", "json")+f.server.Log(), "hunter2")

	c.setGadget("open", "True", "")
	c.awaitHealth("web", plain, api.HealthReady)
	c.awaitOneWatch("gadgets")
	equal(f, "watches on a kind with no status", c.requests().Verbs("watch", "list").On("widgets").String(), "")

	c.kubectl("", "delete", "crd", "gadgets."+f.ns+".example.com")
	c.awaitHealth("web", plain, api.HealthMissing, "Gadget "+f.ns+"/open")
}

func TestHealthOfLocalUnitsTakesOneWatch(t *testing.T) {
	f := newFleet(t)
	a, b, mgmt := f.addCluster("a", bare), f.addCluster("b", spare), f.addManagementCluster(workloads)
	gadgets := source("gadgets", gadget("'of-{{ .Cluster.metadata.name }}'", ""))
	mgmt.kubectl(gadgetDefinition, "apply", "-f", "-")
	mgmt.kubectl("", "wait", "--for=condition=Established", "crd/gadgets."+f.ns+".example.com")
	f.deploy(strings.Replace(gadgets, "name: gadgets}", "name: gadgets, annotations: {projectsveltos.io/template: ok}}", 1),
		profile("web", everywhere, "policyRefs: ["+localRef("gadgets")+"]"))
	mgmt.setGadget("of-b", "False", "it is being made")
	b.awaitHealth("web", localUnit("gadgets"), api.HealthNotReady, "it is being made")
	a.awaitHealth("web", localUnit("gadgets"), api.HealthReady)
	mgmt.awaitOneWatch("gadgets")
}

func TestHealthIsUnknownWithoutAWatch(t *testing.T) {
	f := newFleet(t, fastProbes)
	c, web := f.newCluster("a", workloads), releaseUnit("web")
	role := func(verbs string) string {
		return join("apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS}",
			"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: tender}",
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: tender}\nrules: [{apiGroups: ['*'], resources: ['*'], verbs: ["+verbs+"]}]",
			"apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: tender}\nroleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tender}\n"+
				"subjects: [{kind: ServiceAccount, namespace: $NS, name: tender}]")
	}
	const writing = "get, list, create, update, patch, delete"
	c.kubectl(role(writing), "apply", "-f", "-")
	c.access.Credentials = clientcmdapi.AuthInfo{Token: strings.TrimSpace(c.kubectl("", "create", "token", "tender"))}
	var err error
	c.proxy, err = sandbox.NewProxy(c.Address)
	f.must(err)
	t.Cleanup(c.proxy.Close)
	c.access.Address = c.proxy.Address()
	c.add()
	c.open("first")
	f.deploy(chartProfile(release{name: "web", values: "{gate: first}"}))
	c.awaitHealth("web", web, api.HealthUnknown, "cannot be watched", `cannot watch resource "deployments"`)

	c.kubectl(role(writing+", watch"), "apply", "-f", "-")
	c.awaitHealth("web", web, api.HealthReady)

	stored := f.lastOutcome()
	c.proxy.Close()
	c.awaitHealth("web", web, api.HealthUnknown, "the cluster is unreachable")
	equal(f, "last outcome once the cluster is away", f.lastOutcome(), stored)
}

// past is a unit as tender history shows it.
type past struct {
	api.UnitStatus
	History []api.Conclusion
}

// pastOf is that of a profile's first unit.
func (c *cluster) pastOf(profile string) past {
	c.f.t.Helper()
	var units struct{ Items []past }
	c.f.must(json.Unmarshal([]byte(c.f.run("history", profile, c.name, "-o", "json")), &units))
	return units.Items[0]
}

func TestUnitKeepsItsLastConclusions(t *testing.T) {
	f := newFleet(t)
	c, web := f.addCluster("a", bare), releaseUnit("web")
	f.deploy(chartProfile(release{name: "web"}))
	first := c.summary("web").unit(web).TraceID
	f.apply(chartProfile(release{name: "web", values: "{port: 70000}"}))
	c.awaitSummary("web", func(s summary) error {
		return unless(s.unit(web).Attempts >= 3, "want three failures, got %+v", s.Units)
	})
	f.deploy(chartProfile(release{name: "web", values: "{value: mended}"}))

	unit := c.pastOf("web")
	var states []api.State
	for _, each := range unit.History {
		states = append(states, each.State)
	}
	equal(f, "states", states, []api.State{api.StateProvisioned, api.StateFailed, api.StateProvisioned})
	if t.Failed() {
		t.Fatalf("history: %+v", unit.History)
	}
	mended, failed, installed := unit.History[0], unit.History[1], unit.History[2]
	f.mentions(failed.Message, "70000")
	equal(f, "the failures are folded", failed.Repeats >= 2, true)
	equal(f, "revisions", []int{mended.Revision, installed.Revision}, []int{unit.Revision, 1})
	equal(f, "traces", []string{mended.TraceID, installed.TraceID}, []string{unit.TraceID, first})
	equal(f, "the changes rise", installed.Change < failed.Change && failed.Change < mended.Change, true)
	// With no collector too, a change has an ID by which its log lines are found.
	f.mentions(f.server.Log(), "trace_id="+first, "trace_id="+failed.TraceID)
	equal(f, "length of a trace ID", len(first), 32)
}
