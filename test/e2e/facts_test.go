package e2e

import (
	"encoding/json"
	"errors"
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
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// storedFact is what a worker has stored of one observer.
type storedFact struct {
	Unknown string
	Finding *struct {
		Matching, Confidential bool
		Objects                []struct {
			Name, Health string
			Object       json.RawMessage
		}
	}
}

// String names the objects of the last finding, each with its health if it has one.
func (fact storedFact) String() string {
	if fact.Finding == nil {
		return "no finding"
	}
	var names []string
	for _, object := range fact.Finding.Objects {
		names = append(names, strings.TrimSuffix(object.Name+"="+object.Health, "="))
	}
	return strings.Join(names, " ")
}

// readStore calls read with the fleet's streams.
func (f *fleet) readStore(read func(nats.JetStreamContext) error) {
	f.t.Helper()
	token, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	conn, err := nats.Connect(f.server.NATS, nats.Token(strings.TrimSpace(string(token))))
	f.must(err)
	defer conn.Close()
	js, err := conn.JetStream()
	f.must(err)
	f.must(read(js))
}

// storedFacts reads the report of the fleet's one cluster from the store, with the number of its message.
func (f *fleet) storedFacts() (map[api.Key]storedFact, uint64) {
	f.t.Helper()
	var last *nats.RawStreamMsg
	f.readStore(func(js nats.JetStreamContext) (err error) {
		last, err = js.GetLastMsg("TENDER_OUTCOMES", "tender.report.>")
		return err
	})
	var report struct{ Facts map[api.Key]storedFact }
	f.must(json.Unmarshal(last.Data, &report))
	return report.Facts, last.Sequence
}

// awaitFact waits until an observer's last finding names the objects. With parts of a reason, the present one must be
// unknown for that reason, and otherwise known.
func (f *fleet) awaitFact(kind api.Kind, name, objects string, reason ...string) (fact storedFact) {
	f.t.Helper()
	f.eventually(func() error {
		facts, _ := f.storedFacts()
		fact = facts[api.Key{Kind: kind, Name: name}]
		is := fact.String() == objects && (fact.Unknown == "") == (len(reason) == 0) && missing(fact.Unknown, reason...) == nil
		return unless(is, "%s: got %q, unknown for %q; want %q, unknown for %q", name, fact, fact.Unknown, objects, reason)
	})
	return fact
}

func classifierOn(name, selector string) string {
	return document("lib.projectsveltos.io/v1beta1", "Classifier", "name: "+name,
		[]string{"classifierLabels: [{key: " + name + ", value: seen}]", "deployedResourceConstraint: {resourceSelectors: [" + selector + "]}"})
}

// stateCheck reports each selected ConfigMap with the health that its value names, on all clusters.
func stateCheck(selector string) string {
	const script = `function evaluate()
		local entries = {}
		for _, map in ipairs(resources) do table.insert(entries, {resource = map, status = map.data.value}) end
		return {resources = entries}
	end`
	return join(
		document("lib.projectsveltos.io/v1beta1", "HealthCheck", "name: states",
			[]string{"collectResources: true", "resourceSelectors: [" + selector + "]", fmt.Sprintf("evaluateHealth: %q", script)}),
		document("lib.projectsveltos.io/v1beta1", "ClusterHealthCheck", "name: states", []string{
			everywhere, "notifications: []", "livenessChecks: [{name: states, type: HealthCheck, livenessSourceRef: {name: states}}]",
		}))
}

func TestFactsFollowACluster(t *testing.T) {
	const maps = "{group: '', version: v1, kind: ConfigMap, namespace: $NS"
	f := newFleet(t, fastProbes)
	c := f.addProxiedCluster("a", bare)
	c.create(configMap("b", "Healthy"), configMap("unselected", "1"))
	c.kubectl("", "label", "configmap", "b", "checked=yes")
	f.apply(
		stateCheck(maps+", labelFilters: [{key: checked, operation: Has}]}"),
		classifierOn("degraded", maps+`, evaluateCEL: [{name: bad, rule: 'resource.data.value == "Degraded"'}]}`),
		classifierOn("any", maps+", labelFilters: [{key: checked, operation: Has}]}"),
		classifierOn("widgets", "{group: $NS.example.com, version: v1, kind: Widget}"),
		classifierOn("old-widgets", "{group: $NS.example.com, version: v1beta1, kind: Widget}"),
	)
	collected := f.awaitFact(api.KindHealthCheck, "states", "b=Healthy").Finding.Objects[0].Object
	f.omits(string(collected), "managedFields", "resourceVersion")
	f.awaitFact(api.KindClassifier, "any", "b")
	for _, name := range []string{"degraded", "widgets", "old-widgets"} {
		f.awaitFact(api.KindClassifier, name, "")
	}
	c.awaitOneWatch("configmaps")

	t.Log("A kind comes and goes.")
	c.kubectl(widgetDefinition("first"), "apply", "-f", "-")
	c.kubectl("", "wait", "--for=condition=Established", "crd/widgets."+f.ns+".example.com")
	c.kubectl(widget("w"), "apply", "-f", "-")
	f.awaitFact(api.KindClassifier, "widgets", "w")
	f.awaitFact(api.KindClassifier, "old-widgets", "", "only in other versions")
	c.kubectl(widgetDefinition("first"), "delete", "-f", "-")
	f.awaitFact(api.KindClassifier, "widgets", "")
	f.awaitFact(api.KindClassifier, "old-widgets", "")

	t.Log("The watch also serves drift, and a Classifier keeps the object that it has named.")
	f.deploy(addon("web", "1", everywhere, "syncMode: ContinuousWithDriftDetection"))
	c.create(configMap("a", "Healthy"))
	c.kubectl("", "label", "configmap", "a", "checked=yes")
	f.awaitFact(api.KindHealthCheck, "states", "a=Healthy b=Healthy")
	f.awaitFact(api.KindClassifier, "any", "b")
	c.setValue("web", "edited")
	c.await(values{"a": "Healthy", "b": "Healthy", "unselected": "1", "web": "1"})

	t.Log("Neither a restart nor an update that changes no answer causes a message.")
	factsBefore, before := f.storedFacts()
	down := f.restart()
	f.eventually(func() error {
		return unless(len(c.requests().Since(down).On("configmaps").Verbs("watch")) > 0, "there is no watch")
	})
	c.setValue("unselected", "2")
	c.kubectl(configMap("b", "Healthy"), "apply", "--server-side", "--field-manager=another", "-f", "-")
	c.setValue("web", "edited last") // Its repair shows that the watch has got past the others.
	c.await(values{"a": "Healthy", "b": "Healthy", "unselected": "2", "web": "1"})
	factsAfter, after := f.storedFacts()
	equal(f, "the facts", factsAfter, factsBefore)
	// An agent that takes more than a few seconds to come back is rightly reported as away.
	if !f.pulls() {
		equal(f, "the report's message", after, before)
	}

	t.Log("A script's error keeps the last finding.")
	c.setValue("a", "Splendid")
	f.awaitFact(api.KindHealthCheck, "states", "a=Healthy b=Healthy", "evaluateHealth", `not "Splendid"`)
	c.setValue("a", "Degraded")
	f.awaitFact(api.KindHealthCheck, "states", "a=Degraded b=Healthy")
	f.awaitFact(api.KindClassifier, "degraded", "a")

	t.Log("So does an unreachable cluster, and what has changed meanwhile is found.")
	c.proxy.Set(sandbox.Refuse)
	f.awaitFact(api.KindClassifier, "any", "b", "unreachable")
	c.kubectl("", "delete", "configmap", "b")
	c.proxy.Set(sandbox.Pass)
	f.awaitFact(api.KindClassifier, "any", "a")
	f.awaitFact(api.KindHealthCheck, "states", "a=Degraded")

	f.run("delete", "classifier", "any", "--yes")
	f.awaitFact(api.KindClassifier, "any", "no finding")
}

func TestFactsOfManyMegabytes(t *testing.T) {
	const filler = 950 << 10
	f := newFleet(t, "--collect-interval=1s")
	c := f.addCluster("a", bare)
	large := func(name string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {value: Healthy, filler: " + strings.Repeat("x", filler) + "}}"
	}
	awaitReport := func(health api.HealthStatus, phase api.ReportPhase, reason ...string) {
		t.Helper()
		f.eventually(func() error {
			reports := list[api.HealthCheckReport](f, "healthcheckreports")
			if len(reports) != 1 || len(reports[0].Spec.ResourceStatuses) != 1 {
				return errors.New("there is no report with one entry")
			}
			entry, status := reports[0].Spec.ResourceStatuses[0], reports[0].Status
			is := entry.HealthStatus == health && status.Phase == phase && missing(status.FailureMessage, reason...) == nil
			return unless(is, "the entry is %s, and the status %+v", entry.HealthStatus, status)
		})
	}
	awaitBlobsOfOneReport := func() {
		t.Helper()
		f.eventually(func() error {
			var blobs *nats.StreamInfo
			f.readStore(func(js nats.JetStreamContext) (err error) {
				blobs, err = js.StreamInfo("TENDER_BLOBS")
				return err
			})
			return unless(blobs.State.Bytes > filler && blobs.State.Bytes < 2*filler, "the blobs take %d bytes", blobs.State.Bytes)
		})
	}
	c.create(large("a"))
	f.apply(stateCheck("{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: a}"))
	awaitReport(api.StatusHealthy, api.ReportProcessed)
	// The planner writes nothing for these, and must collect the earlier reports even so.
	for _, status := range []api.HealthStatus{api.StatusDegraded, api.StatusSuspended} {
		c.setValue("a", string(status))
		awaitReport(status, api.ReportProcessed)
		awaitBlobsOfOneReport()
	}
	c.create(large("b"), large("c"), large("d"), large("e"))
	f.apply(stateCheck("{group: '', version: v1, kind: ConfigMap, namespace: $NS}"))
	awaitReport(api.StatusSuspended, api.ReportWaiting, "the answer is larger than the limit of 4 MiB")
}

func TestFactsNeedRightsOnlyWhereTheyLook(t *testing.T) {
	f := newFleet(t, fastProbes)
	c := f.newCluster("a", bare)
	role := func(resources string) string {
		return "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: tender}, rules: [{apiGroups: [''], resources: [" + resources + "], verbs: [list, watch]}]}"
	}
	c.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tender}}", role("secrets"),
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tender}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tender}, "+
			"subjects: [{kind: ServiceAccount, namespace: $NS, name: tender}]}",
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")
	c.access.Credentials = clientcmdapi.AuthInfo{Token: strings.TrimSpace(c.kubectl("", "create", "token", "tender"))}
	var err error
	c.proxy, err = sandbox.NewProxy(c.Address)
	f.must(err)
	t.Cleanup(c.proxy.Close)
	c.access.Address = c.proxy.Address()
	c.add()

	const secrets = "{group: '', version: v1, kind: Secret"
	f.apply(
		classifierOn("here", secrets+", namespace: $NS}"), classifierOn("anywhere", secrets+"}"),
		classifierOn("raises", secrets+", namespace: $NS, evaluate: 'function evaluate() error(base64Decode(obj.data.password)) end'}"),
	)
	equal(f, "confidential", f.awaitFact(api.KindClassifier, "here", "db").Finding.Confidential, true)
	f.awaitFact(api.KindClassifier, "anywhere", "no finding", "selector 1 (Secret)", "Forbidden")
	f.omits(f.awaitFact(api.KindClassifier, "raises", "no finding", "Secret "+f.ns+"/db", "line 1").Unknown, "hunter2")

	// An open watch outlives the rights that it was granted with.
	c.kubectl(role("pods"), "apply", "-f", "-")
	f.eventually(func() error {
		return unless(c.tryTool(tools.Kubectl, "", []string{"auth", "can-i", "watch", "secrets", "--as=system:serviceaccount:" + f.ns + ":tender"}).code != 0, "the rights stay")
	})
	c.proxy.Set(sandbox.Pass)
	f.awaitFact(api.KindClassifier, "here", "db", "Forbidden")
	c.kubectl("", "delete", "secret", "db")
	c.kubectl(role("secrets"), "apply", "-f", "-")
	f.mentions(f.run("retry", "cluster", c.name), "1 cluster that cannot be reached or observed")
	f.awaitFact(api.KindClassifier, "here", "")
	f.awaitFact(api.KindClassifier, "raises", "")
}

func TestAMoveBetweenWorkersKeepsWhatIsDerived(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.create(configMap("cause", "1"))
	f.deploy(
		classifierOn("caused", "{group: '', version: v1, kind: ConfigMap, namespace: $NS, name: cause}"),
		addon("web", "1", "clusterSelector: {matchLabels: {caused: seen}}"),
	)
	c.await(values{"cause": "1", "web": "1"})

	f.serve("deployer", "--shard-key", "north")
	moved := time.Now()
	f.run("annotate", "sveltoscluster", "a", api.AnnotationShardKey+"=north")
	f.eventually(func() error {
		return unless(len(c.requests().Since(moved).On("configmaps").Verbs("watch")) > 0, "the second worker has no watch")
	})
	f.wait()
	equal(f, "writes", c.writes().Since(moved).String(), "")

	c.kubectl("", "delete", "configmap", "cause")
	c.await(values{})
}
