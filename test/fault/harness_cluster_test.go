package fault

import (
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// cluster is a namespace of the same name on one of the API servers. The documents below deploy into it.
type cluster struct {
	f      *fleet
	name   string
	server *sandbox.Cluster
}

func (f *fleet) addClusters(count int) []*cluster {
	f.t.Helper()
	var documents []string
	for range count {
		at := len(f.clusters)
		c := &cluster{f, fmt.Sprintf("%s-c%d", f.name, at), suite.box.Clusters[at%len(suite.box.Clusters)]}
		document, err := f.ClusterDocuments(c.name, c.server.Address)
		f.must(err)
		f.clusters, documents = append(f.clusters, c), append(documents, document)
	}
	f.apply(documents...)
	return f.clusters[len(f.clusters)-count:]
}

const ownNamespace = "{{ .Cluster.metadata.name }}"

func profile(name, content string, prerequisites []string) string {
	return fmt.Sprintf(`apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata: {name: %s}
spec: {clusterSelector: {matchLabels: {env: test}}, dependsOn: [%s], %s}`, name, strings.Join(prerequisites, ", "), content)
}

// addon is a profile whose manifest is a ConfigMap of the same name.
func addon(name, value string, prerequisites ...string) string {
	manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: '%s', name: %s}, data: {value: '%s'}}", ownNamespace, name, value)
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: %s, annotations: {%s: ok}}
data: {content.yaml: %q}
---
`, name, api.AnnotationTemplate, manifest) + profile(name, "policyRefs: [{kind: ConfigMap, namespace: default, name: "+name+"}]", prerequisites)
}

// release is a profile of testdata/app, which makes a ConfigMap of the same name.
func release(name, values string) string {
	return profile(name, fmt.Sprintf("helmCharts: [{repositoryURL: %q, repositoryName: test, chartName: app, chartVersion: 1.0.0, "+
		"releaseNamespace: %q, releaseName: %s, values: %q, options: {wait: true}}]", suite.charts.URL(), ownNamespace, name, values), nil)
}

// values has the key "value" of each ConfigMap, by its name.
type values map[string]string

func (c *cluster) values() values {
	c.f.t.Helper()
	list, err := c.server.Client.CoreV1().ConfigMaps(c.name).List(c.f.t.Context(), metav1.ListOptions{})
	c.f.must(err)
	found := values{}
	for _, item := range list.Items {
		found[item.Name] = item.Data["value"]
	}
	return found
}

// want fails the test unless every cluster holds exactly these ConfigMaps.
func (f *fleet) want(want values) {
	f.t.Helper()
	for _, c := range f.clusters {
		f.equal("on "+c.name, c.values(), want)
	}
}

func (c *cluster) await(want values) {
	c.f.t.Helper()
	c.f.await(fmt.Sprint(want, " on ", c.name), func() (any, bool) { got := c.values(); return got, maps.Equal(got, want) })
}

// history has the status of each revision of the release db.
type history map[string]string

func (c *cluster) history() history {
	c.f.t.Helper()
	list, err := c.server.Client.CoreV1().Secrets(c.name).List(c.f.t.Context(), metav1.ListOptions{LabelSelector: "owner=helm,name=db"})
	c.f.must(err)
	found := history{}
	for _, item := range list.Items {
		found[item.Labels["version"]] = item.Labels["status"]
	}
	return found
}

// gated is a release db that stays pending until the gate opens, and an add-on web that waits for it.
func gated(value string) string {
	return release("db", "{gated: true, value: "+value+"}") + "\n---\n" + addon("web", value, "db")
}

// awaitGate returns once one of the workers watches the gate, with nothing else to ask of the cluster, and returns it.
func (c *cluster) awaitGate(workers ...*sandbox.Member) (waiting *sandbox.Member) {
	c.f.t.Helper()
	c.f.await("a worker to wait at the gate of "+c.name, func() (any, bool) {
		watches := c.requests(time.Time{}).On("persistentvolumeclaims").Verbs("watch")
		for _, worker := range workers {
			if len(watches) > 0 && watches[len(watches)-1].User == worker.User {
				waiting = worker
			}
		}
		return c.history(), waiting != nil
	})
	return waiting
}

func (c *cluster) openGate() {
	c.f.t.Helper()
	_, err := c.server.Client.CoreV1().PersistentVolumeClaims(c.name).Patch(c.f.t.Context(), "gate", types.MergePatchType,
		[]byte(`{"status": {"phase": "Bound"}}`), metav1.PatchOptions{}, "status")
	c.f.must(err)
}

func (c *cluster) requests(since time.Time) sandbox.Requests {
	c.f.t.Helper()
	return c.f.requests(since).In(c.name)
}

// setShard takes the key away if it is empty.
func (c *cluster) setShard(key string) {
	c.f.t.Helper()
	edit := api.AnnotationShardKey + "=" + key
	if key == "" {
		edit = api.AnnotationShardKey + "-"
	}
	c.f.run("", "annotate", "sveltoscluster", c.name, edit, "--overwrite")
}

func (c *cluster) awaitWorker(worker *sandbox.Member) {
	c.f.t.Helper()
	c.f.awaitPlacement(c.f.Members(), func(p sandbox.Placement) bool { return p[c.name] == worker })
}
