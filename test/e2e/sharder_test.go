package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// newShardHost is a plane with the test's namespace, for the shards' Deployments. Tender does not know it as a cluster.
func (f *fleet) newShardHost(on plane) *cluster {
	f.t.Helper()
	host := f.newCluster("host", on)
	host.kubectl("", "create", "namespace", f.ns)
	return host
}

func (c *cluster) serveSharder() *sandbox.Server {
	c.f.t.Helper()
	return c.f.serve("sharder", "--kubeconfig", c.kubeconfigFile(), "--namespace", c.f.ns, "--image", "tender:test", "--shard-components-config", "patches")
}

// keyedCluster is a cluster with a shard key, and no kubeconfig.
func keyedCluster(name, key string) string {
	return document("lib.projectsveltos.io/v1beta1", "SveltosCluster", fmt.Sprintf("namespace: default, name: %s, annotations: {%s: %q}", name, api.AnnotationShardKey, key), nil)
}

func (c *cluster) setShardPatches(patches map[string]string) {
	c.f.t.Helper()
	c.kubectl(strings.Replace(sourceOfFiles("patches", patches), "namespace: default", "namespace: $NS", 1), "apply", "-f", "-")
}

func (c *cluster) shardDeployments() map[string]appsv1.Deployment {
	c.f.t.Helper()
	list, err := c.Client.AppsV1().Deployments(c.f.ns).List(c.f.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=tender-sharder"})
	c.f.must(err)
	byKey := map[string]appsv1.Deployment{}
	for _, d := range list.Items {
		byKey[d.Annotations[api.AnnotationShardKey]] = d
	}
	return byKey
}

// shards describes each shard's Deployment by its replicas, its memory limit and its pull secrets.
type shards map[string]string

func (c *cluster) awaitShards(want shards) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		got := shards{}
		for key, d := range c.shardDeployments() {
			pod := d.Spec.Template.Spec
			got[key] = fmt.Sprintf("%d %s", *d.Spec.Replicas, pod.Containers[0].Resources.Limits.Memory())
			for _, secret := range pod.ImagePullSecrets {
				got[key] += " " + secret.Name
			}
		}
		return unless(maps.Equal(got, want), "shards: got %q, want %q", got, want)
	})
}

func (c *cluster) awaitShardEvent(configMap, reason string, parts ...string) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		events, err := c.Client.CoreV1().Events(c.f.ns).List(c.f.t.Context(), metav1.ListOptions{
			FieldSelector: "type=Warning,involvedObject.kind=ConfigMap,involvedObject.name=" + configMap + ",reason=" + reason,
		})
		c.f.must(err)
		var messages strings.Builder
		for _, event := range events.Items {
			messages.WriteString(event.Message + "\n")
		}
		return missing(messages.String(), parts...)
	})
}

const (
	pullSecretPatch = "patch: |\n  {apiVersion: apps/v1, kind: Deployment, metadata: {name: any}, spec: {template: {spec: {imagePullSecrets: [{name: pull}]}}}}\n"
	// The server stores this quantity as 4Gi, which is no difference.
	northMemoryPatch = "target: {kind: Deployment, name: addon-controller-north}\n" +
		"patch: |\n  - {op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4096Mi}\n"
)

func TestSharderKeepsDeploymentsThroughTheLossOfItsLeader(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	host := f.newShardHost(bare)
	host.setShardPatches(map[string]string{"memory": northMemoryPatch})
	host.kubectl("", "create", "deployment", "tender-deployer-mine", "--image=mine")
	first := host.serveSharder()
	f.apply(keyedCluster("a", "north"), keyedCluster("b", "north"), keyedCluster("c", "EU.west"), keyedCluster("d", "default"), keyedCluster("e", "mine"))
	host.awaitShards(shards{"north": "1 4Gi", "EU.west": "1 2Gi"})
	host.awaitShardEvent("patches", "NameTaken", "tender-deployer-mine")

	token, err := os.ReadFile(filepath.Join(f.tender.Home(), "token"))
	f.must(err)
	manifest := host.kubectl("", "get", "deployment", "tender-deployer-north", "-o", "yaml")
	f.mentions(manifest, "--shard-key=north", "image: tender:test", f.server.NATS)
	f.omits(manifest, strings.TrimSpace(string(token)))

	other := f.newCluster("other", bare)
	second := other.serveSharder()
	f.apply(keyedCluster("f", "south"))
	host.awaitShards(shards{"north": "1 4Gi", "EU.west": "1 2Gi", "south": "1 2Gi"})

	// On a loaded machine the lead may have passed already.
	leader := first
	f.eventually(func() error { return missing(first.Log()+second.Log(), "tender-deployer-south") })
	if strings.Contains(second.Log(), "tender-deployer-south") {
		leader = second
	}
	leader.Kill()
	f.pipe(join(keyedCluster("a", ""), keyedCluster("c", ""), keyedCluster("e", "")), "delete", "-f", "-", "--yes")
	host.awaitShards(shards{"north": "1 4Gi", "south": "1 2Gi"})
	f.run("annotate", "sveltoscluster", "b", api.AnnotationShardKey+"-")
	host.awaitShards(shards{"south": "1 2Gi"})
	f.eventually(func() error {
		writes := slices.Concat(host.writes(), other.writes()).On("deployments")
		return unless(len(writes.Verbs("patch")) == 3 && len(writes.Verbs("delete")) == 2, "want each Deployment made once and two deleted, got:\n%s", writes)
	})
	equal(f, "the user's Deployment", host.kubectl("", "get", "deployment", "tender-deployer-mine", "-o", "jsonpath={..image}"), "mine")
}

func TestShardPatches(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	host := f.newShardHost(spare)
	sharder := host.serveSharder()
	f.apply(keyedCluster("a", "north"), keyedCluster("b", "south"))
	host.awaitShards(shards{"north": "1 2Gi", "south": "1 2Gi"})

	patches := map[string]string{"pull": pullSecretPatch, "memory": northMemoryPatch, "stray": pullSecretPatch + "target: {name: sc-manager.*}"}
	host.setShardPatches(patches)
	patched := shards{"north": "1 4Gi pull", "south": "1 2Gi pull"}
	host.awaitShards(patched)
	host.awaitShardEvent("patches", "UnmatchedPatch", `patch "stray" matches nothing`)

	// Only the server finds fault with the second, and only for one shard. Each comes with a sound edit, which must wait.
	since := time.Now()
	for cause, bad := range map[string]string{
		"spec.replica":                  "patch: 'spec: {replica: 2}'",
		"must be greater than or equal": "patch: 'spec: {replicas: -1}'\ntarget: {name: .*-south}",
	} {
		host.setShardPatches(map[string]string{"bad": bad, "pull": pullSecretPatch})
		host.awaitShardEvent("patches", "BadPatch", `patch "bad"`, cause)
		f.awaitLog(sharder, `patch \"bad\"`, cause)
	}
	host.awaitShards(patched)
	equal(f, "writes under a bad patch", len(host.writes().On("deployments").Since(since)), 0)

	host.setShardPatches(map[string]string{"memory": northMemoryPatch, "strategy": "patch: 'spec: {strategy: {type: Recreate}}'"})
	host.awaitShards(shards{"north": "1 4Gi", "south": "1 2Gi"})
	equal(f, "strategy", host.shardDeployments()["north"].Spec.Strategy.Type, appsv1.RecreateDeploymentStrategyType)
	host.kubectl("", "delete", "configmap", "patches")
	host.awaitShards(shards{"north": "1 2Gi", "south": "1 2Gi"})
}

func TestShardReplicas(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	host := f.newShardHost(spare)
	host.serveSharder()
	var clusters []string
	for i := range 501 {
		clusters = append(clusters, keyedCluster(fmt.Sprint("c", i), "north"))
	}
	f.apply(clusters...)
	host.awaitShards(shards{"north": "2 2Gi"})
	for _, byHand := range [][]string{{"scale", "--replicas=5"}, {"delete"}} {
		host.kubectl("", slices.Concat(byHand, []string{"deployment/tender-deployer-north"})...)
		host.awaitShards(shards{"north": "2 2Gi"})
	}

	// The plane has no controllers, so the test scales in the autoscaler's place.
	host.kubectl("", "autoscale", "deployment/tender-deployer-north", "--max=9")
	host.setShardPatches(map[string]string{"memory": northMemoryPatch})
	host.awaitShards(shards{"north": "2 4Gi"})
	host.kubectl("", "scale", "--replicas=7", "deployment/tender-deployer-north")
	host.setShardPatches(map[string]string{"replicas": "patch: 'spec: {replicas: 3}'"})
	host.awaitShards(shards{"north": "7 2Gi"})
	host.kubectl("", "delete", "hpa", "tender-deployer-north")
	host.awaitShards(shards{"north": "3 2Gi"})
}

func TestSharderOnAnEmptyStoreRemovesNothing(t *testing.T) {
	f := newFleet(t, "--services=planner,status")
	host := f.newShardHost(bare)
	sharder := host.serveSharder()
	f.apply(keyedCluster("a", "north"))
	host.awaitShards(shards{"north": "1 2Gi"})
	sharder.Kill()
	f.server.Kill()
	f.must(os.RemoveAll(filepath.Join(f.tender.Home(), "store")))

	f.start()
	sharder = host.serveSharder()
	f.awaitLog(sharder, "nothing is stored yet")
	f.apply(keyedCluster("a", "north"), keyedCluster("b", "south"))
	host.awaitShards(shards{"north": "1 2Gi", "south": "1 2Gi"})
	host.wantNoDeletes("deployments")
}
