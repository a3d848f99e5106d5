package e2e

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// shows waits until a command prints all the parts. Columns may be of any width.
func (f *fleet) shows(command string, parts ...string) {
	f.t.Helper()
	f.eventually(func() error {
		return missing(strings.Join(strings.Fields(f.run(strings.Fields(command)...)), " "), parts...)
	})
}

func TestAnOperatorFindsTheFirstCause(t *testing.T) {
	f := newFleet(t, fastProbes, "--retry-base=1h")
	oslo, riga := f.addCluster("oslo", bare, "--label", "zone=north"), f.addProxiedCluster("riga", spare)
	group := func(name, selector string) string {
		return document("fleet.cattle.io/v1alpha1", "ClusterGroup", "name: "+name, []string{"selector: " + selector})
	}
	const north = "clusterSelector: {matchLabels: {zone: north}}"
	f.apply(
		group("all", "{}"), group("north", "{matchLabels: {zone: north}}"), addon("base", "1", everywhere),
		chartProfile(release{name: "db", values: `fail: "no disk on {{ .Cluster.metadata.name }}"`}, dependsOn("base")),
		addon("cache", "1", dependsOn("db")), addon("shop", "1", north, dependsOn("cache")),
	)
	oslo.awaitUnit("db", releaseUnit("db"), api.StateFailed)
	riga.awaitUnit("db", releaseUnit("db"), api.StateFailed)

	f.shows("status", "Clusters 0 of 2 ready, 2 failed", "2 clusters: ", "no disk on <cluster>", "on oslo, riga", "north Failed 0/1", "base Provisioned 2/2", "tender explain db oslo")
	f.shows("status group north", "ClusterGroup default/north: Failed", "1 cluster: ", "no disk on oslo")
	f.shows("status profile db", "ClusterProfile db: Failed", "all Failed 0/2")
	f.shows("status cluster riga", "Groups all Worker", "db Failed")
	f.shows("explain shop oslo", "met zone=north the cluster has zone=north", "shop is Blocked", "cache is Blocked", "First cause: "+f.expand(releaseUnit("db"))+" of db has Failed", "no disk on oslo", "The next retry is in")
	f.shows("explain shop riga", "not deployed", "unmet zone=north the cluster has no label zone")
	f.shows("explain db oslo -o wide", "Also needed by cache, which is pulled in by shop.", "Chart app 1.0.0")
	f.shows("graph", "shop [Blocked, 0/1 ready] └─ cache [Blocked, 0/1 ready] └─ db [Failed, 0/2 ready] └─ base [Provisioned, 2/2 ready]")
	f.shows("graph riga -o mermaid", `n1["db<br>Failed"]:::failed n0 --> n1`)
	f.mentions(f.fail("", "explain", "shpo", "olso"), `did you mean "shop"?`, `did you mean "oslo"?`)
	f.mentions(f.fail("", "get", "clusterprofile", "cahce"), `did you mean "cache"?`)

	f.shows("events", "of ClusterProfile db failed on", "ClusterProfile base is ready on all its clusters (2)")

	f.deploy(chartProfile(release{name: "db"}, dependsOn("base")))
	f.wait()
	f.run("label", "cluster", "riga", "zone=north")
	f.wait()
	equal(f, "the group", get[api.ClusterGroup](f, "clustergroup", "north").Status.Display, api.GroupDisplay{ReadyClusters: "2/2", ReadyBundles: "8/8"})
	f.shows("explain db oslo -o wide", "Provisioned", "Object ConfigMap")
	riga.proxy.Set(sandbox.Refuse)
	f.shows("status", "2 of 2 ready; 1 unreachable", "Unreachable 1 cluster: ")
	f.shows("events", "of ClusterProfile db recovered on", "default/riga went down")
	f.run("delete", "cluster", "riga", "--yes")
	f.shows("status group all", "Clusters 1 of 1 ready Units")
}
