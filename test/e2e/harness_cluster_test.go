package e2e

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// cluster is a shared control plane as one test sees it: through its own namespace, and its own user in the audit log.
type cluster struct {
	*sandbox.Cluster

	f               *fleet
	namespace, name string
	user            string
	access          sandbox.Access
	// proxy is set by addProxiedCluster.
	proxy *sandbox.Proxy
	// agent is set in pull mode.
	agent *sandbox.Agent
}

// newCluster makes credentials, and tells Tender nothing.
func (f *fleet) newCluster(name string, on plane) *cluster {
	f.t.Helper()
	c := &cluster{Cluster: suite.box.Clusters[on], f: f, namespace: "default", name: name, user: f.ns + "-" + name}
	var err error
	c.access, err = c.User(c.user)
	f.must(err)
	return c
}

// addCluster is tender cluster add with the label env=test and the flags.
func (f *fleet) addCluster(name string, on plane, flags ...string) *cluster {
	f.t.Helper()
	c := f.newCluster(name, on)
	c.add(flags...)
	return c
}

// addProxiedCluster is addCluster behind a proxy that the test can break.
func (f *fleet) addProxiedCluster(name string, on plane) *cluster {
	f.t.Helper()
	c := f.newProxiedCluster(name, on)
	c.add()
	return c
}

// newProxiedCluster is newCluster behind a proxy that the test can cut.
func (f *fleet) newProxiedCluster(name string, on plane) *cluster {
	f.t.Helper()
	c := f.newCluster(name, on)
	var err error
	c.proxy, err = sandbox.NewProxy(c.Address)
	f.must(err)
	f.t.Cleanup(c.proxy.Close)
	c.access.Address = c.proxy.Address()
	return c
}

func (c *cluster) add(flags ...string) {
	c.f.t.Helper()
	if c.f.pulls() {
		c.invite(flags)
		c.startAgent()
		c.awaitStatus("heard from", func(s api.ClusterStatus) bool { return s.Agent != nil && s.Agent.State == api.AgentConnected })
		return
	}
	c.f.run(append([]string{"cluster", "add", c.name, "-n", c.namespace, "--kubeconfig", c.kubeconfigFile(), "--label", "env=test"}, flags...)...)
}

func (c *cluster) kubeconfig() string {
	c.f.t.Helper()
	content, err := c.access.Kubeconfig()
	c.f.must(err)
	return string(content)
}

func (c *cluster) kubeconfigFile() string { return c.f.file(c.name+".kubeconfig", c.kubeconfig()) }

// secret is the document from which Tender reads the cluster's kubeconfig by default.
func (c *cluster) secret() string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s-sveltos-kubeconfig}\nstringData: {kubeconfig: %q}\n",
		c.namespace, c.name, c.kubeconfig())
}

// ref is a part of a profile's spec that names this cluster alone.
func (c *cluster) ref() string {
	return fmt.Sprintf("clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: %s, name: %s}]", c.namespace, c.name)
}

// requests is all that Tender has asked of the cluster.
func (c *cluster) requests() sandbox.Requests {
	c.f.t.Helper()
	requests, err := c.Audit.By(c.user)
	c.f.must(err)
	if c.agent != nil {
		return requests.WithoutLeases()
	}
	return requests
}

// writes is every write that Tender has tried, but for those of settle.
func (c *cluster) writes() sandbox.Requests {
	return c.requests().Writes().Where(func(r sandbox.Request) bool { return r.Name != c.f.ns+"-marker" })
}

// settle sends a marker through all of Tender to the cluster and back, and takes it away again. Work that was due
// before has begun by then, so a test calls it before it says that something did not happen.
func (c *cluster) settle() {
	c.f.t.Helper()
	marker := "apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: default, name: $NS-marker}"
	c.f.deploy(source("marker", marker), profile("marker", c.ref(), policyRefs("marker")))
	c.f.withdraw("marker")
}

// wantNoWrites fails the test if Tender has tried to write since the moment.
func (c *cluster) wantNoWrites(since time.Time) {
	c.f.t.Helper()
	if writes := c.writes().Since(since); len(writes) > 0 {
		c.f.t.Errorf("want no write to %s, got:\n%s", c.name, writes)
	}
}

// wantNoDeletes fails the test if Tender has ever tried to delete an object of the resource.
func (c *cluster) wantNoDeletes(resource string) {
	c.f.t.Helper()
	if deletes := c.writes().On(resource).Verbs("delete", "deletecollection"); len(deletes) > 0 {
		c.f.t.Errorf("want no delete on %s, got:\n%s", c.name, deletes)
	}
}

// awaitOneWatch waits for a watch on the resource and returns it, and fails the test if Tender follows the resource twice.
// A busy API server may end a watch, which Tender resumes with no list, or turn one away, for which Tender lists again.
func (c *cluster) awaitOneWatch(resource string) sandbox.Request {
	c.f.t.Helper()
	var granted sandbox.Requests
	c.f.eventually(func() error {
		granted = c.requests().On(resource).Succeeded()
		return unless(len(granted.Verbs("watch")) > 0, "there is no watch on %s", resource)
	})
	watches := granted.Verbs("watch")
	lists := granted.Verbs("list").Where(func(r sandbox.Request) bool { return !strings.Contains(r.URI, "continue=") })
	if len(watches) > 1 && len(lists) > 1 {
		c.f.t.Errorf("want one watch on %s, got:\n%s", resource, granted.Verbs("list", "watch"))
	}
	return watches[0]
}

// values has the key "value" of each ConfigMap in the test's namespace, by the ConfigMap's name.
type values map[string]string

func (v values) names() []string { return slices.Sorted(maps.Keys(v)) }

func (c *cluster) values() values {
	c.f.t.Helper()
	list, err := c.Client.CoreV1().ConfigMaps(c.f.ns).List(c.f.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
	c.f.must(err)
	found := values{}
	for _, item := range list.Items {
		found[item.Name] = item.Data["value"]
	}
	return found
}

// want fails the test unless the namespace has exactly these ConfigMaps now.
func (c *cluster) want(want values) {
	c.f.t.Helper()
	equal(c.f, "ConfigMaps on "+c.name, c.values(), want)
}

// await waits until the namespace has exactly these ConfigMaps.
func (c *cluster) await(want values) {
	c.f.t.Helper()
	c.f.eventually(func() error {
		got := c.values()
		return unless(maps.Equal(got, want), "ConfigMaps on %s: got %v, want %v", c.name, got, want)
	})
}

func (c *cluster) configMap(name string) *corev1.ConfigMap {
	c.f.t.Helper()
	found, err := c.Client.CoreV1().ConfigMaps(c.f.ns).Get(c.f.t.Context(), name, metav1.GetOptions{})
	c.f.must(err)
	return found
}

// history has the status of each stored revision of a release.
type history map[int]string

func (c *cluster) history(release string) history {
	c.f.t.Helper()
	list, err := c.Client.CoreV1().Secrets(c.f.ns).List(c.f.t.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=" + release})
	c.f.must(err)
	found := history{}
	for _, item := range list.Items {
		revision, err := strconv.Atoi(item.Labels["version"])
		c.f.must(err)
		found[revision] = item.Labels["status"]
	}
	return found
}

// open lets the pods of testdata/app that wait at the gate start. Only the plane workloads has a node.
func (c *cluster) open(gate string) {
	c.f.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {"%s/%s": "open"}}}`, c.f.ns, gate)
	_, err := c.Client.CoreV1().Nodes().Patch(c.f.t.Context(), sandbox.NodeName, types.MergePatchType, patch, metav1.PatchOptions{})
	c.f.must(err)
}

// kubectl runs in the test's namespace as an administrator whom the audit log leaves out. It must succeed.
func (c *cluster) kubectl(stdin string, args ...string) string {
	c.f.t.Helper()
	// Before 1.33, kubectl takes YAML that begins with a brace for JSON.
	return c.tool(tools.Kubectl, "# YAML\n"+stdin, args)
}

// helm is as kubectl.
func (c *cluster) helm(args ...string) string {
	c.f.t.Helper()
	return c.tool(tools.Helm, "", args)
}

func (c *cluster) tool(tool tools.Tool, stdin string, args []string) string {
	c.f.t.Helper()
	r := c.tryTool(tool, stdin, args)
	if r.code != 0 {
		c.f.t.Fatalf("%s %s: exit code %d\n%s", tool, strings.Join(args, " "), r.code, r)
	}
	return r.stdout
}

// tryTool leaves it to the caller whether the command has failed.
func (c *cluster) tryTool(tool tools.Tool, stdin string, args []string) result {
	c.f.t.Helper()
	path, err := suite.box.Tools.Path(c.f.t.Context(), tool)
	c.f.must(err)
	cmd := exec.CommandContext(c.f.t.Context(), path, append([]string{"--namespace", c.f.ns}, args...)...)
	cmd.Env = []string{"HOME=" + c.f.tender.Dir, "KUBECONFIG=" + c.AdminKubeconfig}
	return execute(cmd, c.f.expand(stdin))
}
