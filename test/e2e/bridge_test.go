package e2e

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/fixture"
	"github.com/tenderfleet/tender/test/sandbox"
)

func graphThroughKubectl(f *fleet, h *hub) {
	h.startBridge()
	c := h.register("a", bare)
	h.do("wait", "--for=condition=Ready", "sveltoscluster/a", timeoutFlag())
	h.awaitText("get sveltosclusters", "true", "v1.", "Healthy")
	names, start := fixture.DeepGraph().Names(), time.Now()
	h.apply(deepGraph())
	h.do("wait", "--for=condition=Ready", "clusterprofile/root-1", timeoutFlag())
	f.eventually(func() error {
		table := h.do("get", "clusterprofiles,clustersummaries")
		return unless(strings.Count(table, " Provisioned ") == 2*len(names), "not all are done:\n%s", table)
	})
	equal(f, "what was written", sorted(c.applied(start)), names)
	f.wantPrerequisitesFirst("deployment", c.applied(start))
	h.do("wait", "--for=condition=Ready", "clustersummary/addon-39-sveltos-a", timeoutFlag())
	h.awaitText("get clusterconfiguration sveltos--a -o yaml", "clusterProfileName: addon-39", "kind: ConfigMap")
	identities := func() string { return h.do("get", "clustersummaries", "-o", "jsonpath={.items[*].metadata.uid}") }
	before := identities()
	equal(f, "summaries", len(strings.Fields(before)), len(names))

	h.bridge.Kill()
	restarted := time.Now()
	f.restart()
	h.startBridge()
	h.settle(c)
	c.wantNoWrites(restarted)
	equal(f, "summaries after a restart", identities(), before)
	equal(f, "writes to profiles and summaries after a restart", h.requests().Since(restarted).Writes().Where(func(r sandbox.Request) bool {
		return strings.HasPrefix(r.Name, "addon") || strings.HasPrefix(r.Name, "root")
	}).String(), "")

	h.do("delete", "clustersummary", "addon-1-sveltos-a")
	h.awaitText("get clustersummaries --field-selector=metadata.name=addon-1-sveltos-a", "ClusterProfile/addon-1", "Provisioned")
	c.wantNoWrites(restarted)

	h.stopBridge()
	h.do("delete", "clusterprofiles", "--all", "--wait=false")
	h.do("patch", "clusterprofile", "addon-39", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	equal(f, "profiles that are held", strings.Count(h.do("get", "clusterprofiles", "-o", "name"), "\n"), len(names)-1)
	h.startBridge()
	h.awaitNames("clusterprofiles")
	left := c.values()
	delete(left, "addon-39") // No finalizer has waited for it.
	equal(f, "what has outlasted its profile", left, values{})
	c.await(values{})
	order := c.deleted(restarted)
	slices.Reverse(order)
	f.wantPrerequisitesFirst("removal", order)
	h.awaitNames("clustersummaries,clusterconfigurations")
	f.eventually(func() error {
		return unless(len(list[corev1.ConfigMap](f, "configmaps", "-A")) == 0, "unused ConfigMaps are still stored")
	})
}

func (h *hub) awaitUnit(name, unit string, state api.State, message ...string) (last summary) {
	h.f.t.Helper()
	h.f.eventually(func() error {
		found := fromHub[struct{ Items []api.ClusterSummary }](h, "clustersummaries", "--field-selector=metadata.name="+name).Items
		last = (summary{f: h.f})
		if len(found) > 0 {
			last.ClusterSummaryStatus = found[0].Status
		}
		return unitIs(unit, state, message...)(last)
	})
	return last
}

func releasesFailApart(f *fleet, h *hub) {
	// A failure then stands still for long enough to be written.
	f.flags = []string{"--retry-base=2s", "--kubeconfig", h.kubeconfigFile(), "--register-management-cluster=false"}
	f.start()
	c := h.register("a", bare)
	stack := func(postgres, nginx string, spec ...string) string {
		return profile("stack", append(spec, everywhere, helmCharts(release{name: "postgres", values: postgres}, release{name: "nginx", values: nginx}))...)
	}
	h.deploy("stack", stack("", ""))

	h.apply(stack("", "fail: no such listener"))
	s := h.awaitUnit("stack-sveltos-a", releaseUnit("nginx"), api.StateFailed)
	s.wantOwnError("nginx", "no such listener", "postgres")
	s.wantHealthy("postgres", 1)
	h.awaitReady("stack", "Failed", "default/a", "no such listener")
	h.awaitEvent("stack", "Warning", "Failed", "no such listener")

	h.apply(stack("fail: no such disk", "value: fixed", "continueOnError: true"))
	h.awaitUnit("stack-sveltos-a", releaseUnit("nginx"), api.StateProvisioned).wantHealthy("nginx", 2)
	h.awaitUnit("stack-sveltos-a", releaseUnit("postgres"), api.StateFailed).wantOwnError("postgres", "no such disk", "no such listener")

	h.apply(stack("value: mended", "value: fixed"))
	h.do("wait", "--for=condition=Ready", "clusterprofile/stack", timeoutFlag())
	c.want(values{"postgres": "mended", "nginx": "fixed"})

	// Two runs of kubectl could be further apart than the settling time.
	renamed, client := time.Now(), h.Client.CoreV1().RESTClient()
	f.must(client.Delete().AbsPath(clusterProfiles, "stack").Do(f.t.Context()).Error())
	f.must(h.post(strings.Replace(stack("value: mended", "value: fixed"), "name: stack", "name: renamed", 1)))
	h.awaitReady("renamed", "Provisioned")
	h.awaitNames("clustersummaries", "renamed-sveltos-a")
	equal(f, "deletions in a rename", c.deleted(renamed), []string{})
}

func refusalsBlockNothingElse(f *fleet, h *hub) {
	h.startBridge()
	c := h.register("a", bare)
	f.deploy(addon("mine", "cli", everywhere))
	h.deploy("web", addon("web", "one", everywhere))
	f.mentions(f.fail(profile("web"), "apply", "-f", "-"), "belongs to the bridge")

	h.apply(profile("web", everywhere, "setRefs: [Not_A_Name]"), profile("typo", everywhere, "policyRef: []"), profile("mine", everywhere), addon("db", "one", everywhere))
	h.awaitReady("web", "Refused", "spec.setRefs", "Not_A_Name")
	h.awaitReady("typo", "Refused", `did you mean "policyRefs"`)
	h.awaitReady("mine", "Refused", "tender command")
	h.awaitEvent("web", "Refused", "spec.setRefs")
	c.await(values{"mine": "cli", "web": "one", "db": "one"})

	h.do("delete", "clusterprofile", "typo", timeoutFlag())
	h.deploy("web", addon("web", "two", everywhere))
	f.withdraw("mine")
	h.awaitReady("mine", "Provisioned")
	c.await(values{"web": "two", "db": "one"}) // The bridge may hear of a source after its profile.

	h.do("annotate", "clusterprofile", "db", api.AnnotationProfilePaused+"=true")
	h.do("delete", "clusterprofile", "db", "--wait=false")
	h.awaitReady("db", "Paused")
	h.do("annotate", "clusterprofile", "db", api.AnnotationProfilePaused+"-")
	h.awaitNames("clusterprofiles", "mine", "web")
	c.want(values{"web": "two"})

	h.stopBridge()
	h.apply(addon("web", "two", everywhere, leavesInPlace))
	h.do("delete", "clusterprofile", "web", "--wait=false")
	h.startBridge()
	h.awaitNames("clusterprofiles", "mine")
	c.want(values{"web": "two"})
}

func onlyReferencesAreCarried(f *fleet, h *hub) {
	h.startBridge("--register-management-cluster")
	c := h.register("a", bare)
	account := func(team string) string {
		return "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: owner, labels: {team: " + team + "}}}"
	}
	h.deploy("web", secretSource("unused", "private"), account("red"),
		templated(source("web", configMap("web", "{{ (getResource `Owner`).metadata.labels.team }}"))), source("home", configMap("home", "here")),
		profile("web", everywhere,
			"templateResourceRefs: [{identifier: Owner, resource: {apiVersion: v1, kind: ServiceAccount, name: owner}},"+
				"{identifier: None, optional: true, resource: {apiVersion: example.com/v1, kind: Nothing, name: none}}]",
			"policyRefs: [{kind: ConfigMap, name: web}, {kind: Secret, name: extra, optional: true}, {kind: ConfigMap, name: home, deploymentType: Local}]"))
	c.want(values{"web": "red"})
	h.want(values{"home": "here"})
	h.apply(account("blue"), secretSource("extra", configMap("extra", "one")))
	c.await(values{"web": "blue", "extra": "one"})
	h.do("delete", "secret", "extra")
	c.await(values{"web": "blue"})
	f.omits(f.run("get", "secrets", "-A"), "unused")
	f.omits(h.requests().String(), "unused")

	h.do("annotate", "clustersummary", "web-sveltos-a", api.AnnotationPaused+"=true")
	h.awaitText("get clustersummary web-sveltos-a -o yaml", "reconciliationSuspended: true")
	h.apply(account("green"))
	h.deploy("self", addon("self", "one", "clusterRefs: [{kind: SveltosCluster, namespace: mgmt, name: mgmt}]"))
	h.awaitNames("clustersummaries", "web-sveltos-a", "self-sveltos-mgmt")
	h.want(values{"home": "here", "self": "one"})
	c.want(values{"web": "blue"})
	h.do("annotate", "clustersummary", "web-sveltos-a", api.AnnotationPaused+"-")
	c.await(values{"web": "green"})

	h.stopBridge()
	h.apply(addon("late", "one", everywhere), `apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterSummary
metadata:
  name: late-sveltos-a
  labels: {projectsveltos.io/cluster-profile-name: late}
  annotations: {cluster.x-k8s.io/paused: "true"}
spec: {clusterNamespace: default, clusterName: a, clusterType: Sveltos}`)
	h.startBridge()
	h.awaitText("get clustersummary late-sveltos-a -o yaml", "reconciliationSuspended: true")
	h.settle(c)
	c.want(values{"web": "green"})

	h.apply(source("trial", configMap("trial", "one")), namespacedProfile("default", "trial", everywhere, dryRun, policyRefs("trial")))
	h.awaitText("get clusterreports -o yaml", "p--trial--sveltos--a", "action: Create")
	h.do("delete", "profile", "trial", timeoutFlag())
	h.awaitNames("clusterreports")
}

func clusterAPIIsFoundLate(f *fleet, h *hub) {
	h.startBridge()
	tarball := f.tarball(tree{"a.yaml": configMap("bucket", "one")})
	h.apply(templated(source("web", configMap("web", "{{ .Cluster.spec.topology.version }} {{ .InfrastructureProvider.spec.region }}"))),
		profile("web", everywhere, "policyRefs: [{kind: ConfigMap, name: web}, {kind: Bucket, name: files}]"))
	h.awaitReady("web", "NoClusters")
	h.define("cluster.x-k8s.io/v1beta2", "Cluster", "clusters")
	h.define("infrastructure.cluster.x-k8s.io/v1beta7", "ToyCluster", "toyclusters")
	h.define("source.toolkit.fluxcd.io/v1", "Bucket", "buckets")
	h.define("fleet.cattle.io/v1alpha1", "ClusterGroup", "clustergroups")
	h.awaitCRDs()
	c := f.newCluster("a", spare)
	capi := func(initialised bool, spec ...string) string {
		return document("cluster.x-k8s.io/v1beta2", "Cluster", "namespace: default, name: a, labels: {env: test}", append(spec,
			"topology: {version: v9}", "infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ToyCluster, name: a}",
		)) + fmt.Sprintf("status: {initialization: {controlPlaneInitialized: %t}}", initialised)
	}
	toy := func(region string) string {
		return document("infrastructure.cluster.x-k8s.io/v1beta7", "ToyCluster", "namespace: default, name: a", []string{"region: " + region})
	}
	h.apply(capi(false), toy("north"), credentials("a-kubeconfig", "value", c.kubeconfig()),
		document("source.toolkit.fluxcd.io/v1", "Bucket", "namespace: default, name: files", nil)+
			fmt.Sprintf("status: {artifact: {url: %q, revision: one, digest: 'sha256:%x'}}", f.serveHTTP(newPage(string(tarball))).URL+"/a.tar.gz", sha256.Sum256(tarball)),
		document("fleet.cattle.io/v1alpha1", "ClusterGroup", "namespace: default, name: group", []string{"selector: {}"}))
	equal(f, "requests before the control plane is initialised", c.requests().String(), "")

	h.deploy("web", capi(true))
	c.want(values{"web": "v9 north", "bucket": "one"})
	h.awaitNames("clustersummaries,clusterconfigurations", "web-capi-a", "capi--a")
	h.apply(capi(false), toy("south"))
	c.await(values{"web": "v9 south", "bucket": "one"})
	f.shows("get clustergroups", "group")
	equal(f, "writes to Rancher's groups", h.requests().On("clustergroups").Writes().String(), "")
	h.do("apply", "--server-side", "--force-conflicts", "-f", crdFolder+"/fleet")
	h.awaitText("get clustergroups", "BUNDLES-READY", "1/1")
	h.apply(capi(true, "paused: true"))
	h.awaitText("get clustersummary web-capi-a -o yaml", "reconciliationSuspended: true")

	h.do("delete", "clusters.cluster.x-k8s.io", "a")
	h.awaitNames("clustersummaries,clusterconfigurations")
	c.want(values{"web": "v9 south", "bucket": "one"})
}
