package e2e

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

func TestANewObjectTakesOneRequestAndOneThatExistsIsNotTouchedByTheTry(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.makeNamespace()
	const pod = `template: {metadata: {labels: {a: b}}, spec: {restartPolicy: %s, containers: [{name: a, image: a}]}}`
	kinds := map[string][3]string{
		"configmaps":           {"v1", "ConfigMap", "data: {a: b}"},
		"services":             {"v1", "Service", "spec: {ports: [{port: 80}]}"},
		"deployments":          {"apps/v1", "Deployment", "spec: {selector: {matchLabels: {a: b}}, " + fmt.Sprintf(pod, "Always") + "}"},
		"jobs":                 {"batch/v1", "Job", "spec: {" + fmt.Sprintf(pod, "Never") + "}"},
		"roles":                {"rbac.authorization.k8s.io/v1", "Role", "rules: []"},
		"networkpolicies":      {"networking.k8s.io/v1", "NetworkPolicy", "spec: {podSelector: {}}"},
		"poddisruptionbudgets": {"policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1}"},
		"storageclasses":       {"storage.k8s.io/v1", "StorageClass", "provisioner: example.com/none"},
		"priorityclasses":      {"scheduling.k8s.io/v1", "PriorityClass", "value: 1"},
		"horizontalpodautoscalers": {
			"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}",
		},
	}
	var documents, existing []string
	for resource, kind := range kinds {
		for _, age := range []string{"new", "old"} {
			manifest := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: $NS, name: %s-$NS}, %s}", kind[0], kind[1], age, kind[2])
			documents = append(documents, source(age+"-"+resource, manifest), profile(age+"-"+resource, everywhere, policyRefs(age+"-"+resource)))
			if age == "old" {
				existing = append(existing, manifest)
			}
		}
	}
	c.kubectl(join(existing...), "create", "-f", "-")
	f.deploy(documents...)
	c.settle()
	for resource := range kinds {
		answers := map[string][]string{}
		for _, r := range c.requests().On(resource).Verbs("get", "patch") {
			answers[r.Name] = append(answers[r.Name], fmt.Sprint(r.Verb, " ", r.Code))
		}
		equal(f, "requests for new "+resource, answers["new-"+f.ns], []string{"patch 201"})
		if got := strings.Join(answers["old-"+f.ns], ", "); !strings.HasPrefix(got, "patch 409, get 200") {
			t.Errorf("requests for old %s: %s", resource, got)
		}
	}
}

func TestAUnitOfSeveralObjectsWritesNoneIfOneIsMarkedForAnother(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	c.makeNamespace()
	c.sveltosWrites(c.sveltosMarked("winner", configMap("winner", "winner")))
	f.apply(addon("winner", "winner", everywhere, dependsOn("late")),
		source("loser", configMap("free", "loser"), configMap("winner", "loser")), profile("loser", everywhere, policyRefs("loser")))
	c.awaitUnit("loser", sourceUnit("loser"), api.StateConflict, "ClusterProfile winner")
	c.want(values{"winner": "winner"})
}

// holdUpdates has a webhook keep every update of a ConfigMap waiting. It returns whether one waits, and how to end that.
func (c *cluster) holdUpdates(configMap string) (held func() bool, release func()) {
	f := c.f
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	f.must(err)
	var called, holding, waits atomic.Bool
	go func() {
		for {
			call, err := listener.Accept()
			if err != nil {
				return
			}
			if holding.Load() {
				defer call.Close()
				waits.Store(true)
			} else {
				called.Store(true)
				call.Close()
			}
		}
	}()
	c.kubectl(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
  name: hold.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore, timeoutSeconds: 30,
  clientConfig: {url: "https://%s"}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]}]}`, listener.Addr()), "create", "-f", "-")
	f.eventually(func() error {
		_, _ = c.Client.CoreV1().ConfigMaps(f.ns).Update(f.t.Context(), c.configMap(configMap), metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return unless(called.Load(), "the webhook is not called yet")
	})
	holding.Store(true)
	return waits.Load, func() {
		c.kubectl("", "delete", "mutatingwebhookconfiguration", f.ns)
		listener.Close()
	}
}

func TestAKillDuringATryAtCreatingTakesNothingFromTheOwner(t *testing.T) {
	for name, leaves := range map[string]bool{"the loser runs again": false, "the loser leaves at once": true} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			c := f.addProxiedCluster("a", bare)
			c.makeNamespace()
			c.sveltosWrites(c.sveltosMarked("winner", configMap("winner", "winner")))
			held, release := c.holdUpdates("winner")
			if !leaves {
				f.apply(addon("winner", "winner", everywhere, dependsOn("late")))
			}
			f.apply(source("loser", configMap("winner", "loser")), profile("loser", everywhere, policyRefs("loser")))
			f.eventually(func() error { return unless(held(), "the loser has not tried yet") })
			f.server.Kill()
			release()

			if leaves {
				c.proxy.Set(sandbox.Refuse)
				f.start()
				f.run("delete", "clusterprofile", "loser", "--yes")
				c.proxy.Set(sandbox.Pass)
				f.wait()
			} else {
				f.start()
				c.awaitUnit("loser", sourceUnit("loser"), api.StateConflict, "ClusterProfile winner")
				f.apply(profile("late"))
				c.awaitUnit("winner", sourceUnit("winner"), api.StateProvisioned)
				f.withdraw("loser")
			}
			c.want(values{"winner": "winner"})
			c.wantNoDeletes("configmaps")
		})
	}
}

func TestClustersShareOnlyRendersThatDependOnNothingOfTheirs(t *testing.T) {
	f := newFleet(t)
	a := f.addCluster("a", bare)
	f.publish("random", map[string]string{"templates/a.yaml": rendering(`{{ tpl "{{ randAlpha 20 }}" . }}`)})
	f.publish("lookup", map[string]string{"templates/a.yaml": rendering(`{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}`)})
	f.publish("fixed", map[string]string{"templates/a.yaml": rendering(`fixed`)})
	drawn := strings.Replace(addon("drawn", "{{ randAlpha 20 }}", everywhere), "metadata: {", "metadata: {annotations: {projectsveltos.io/template: ok}, ", 1)
	f.deploy(addon("plain", "plain", everywhere), drawn,
		chartProfile(release{name: "random", chart: "random"}), chartProfile(release{name: "lookup", chart: "lookup"}), chartProfile(release{name: "fixed", chart: "fixed"}))
	b := f.addCluster("b", workloads)
	f.wait()

	first, second := a.values(), b.values()
	for name, same := range map[string]bool{"plain": true, "fixed": true, "drawn": false, "random": false, "lookup": false} {
		equal(f, name+" is the same on both", second[name] != "" && first[name] == second[name], same)
	}
	marks := a.configMap("plain").Annotations
	marks["projectsveltos.io/clustersummary"] = "sveltos-default-b"
	equal(f, "the second cluster's marks", b.configMap("plain").Annotations, marks)
}
