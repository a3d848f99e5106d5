package e2e

import (
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// sveltosDefinition stands in for a CRD of a Sveltos that once stored v1alpha1.
func sveltosDefinition(group, kind, plural, scope string, oldIsStored bool) string {
	version := func(name string, stored bool) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: "+
			"{spec: {type: object, x-kubernetes-preserve-unknown-fields: true}, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}", name, stored)
	}
	return document("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: "+plural+"."+group, []string{
		"group: " + group, "scope: " + scope, "names: {kind: " + kind + ", plural: " + plural + "}",
		"versions: [" + version("v1alpha1", oldIsStored) + ", " + version("v1beta1", !oldIsStored) + "]",
	})
}

// sveltosSummary is one as Sveltos leaves it.
func sveltosSummary(profile, cluster string) string {
	return document("config.projectsveltos.io/v1beta1", "ClusterSummary",
		fmt.Sprintf("namespace: default, name: %s-sveltos-%s, finalizers: [clustersummaryfinalizer.projectsveltos.io], labels: {%s: %[1]s}", profile, cluster, api.LabelClusterProfileName),
		[]string{"{clusterNamespace: default, clusterName: " + cluster + ", clusterType: Sveltos, clusterProfileSpec: {setRefs: [some]}}"})
}

func crdsUpgradeSveltosInPlace(f *fleet, h *hub) {
	const config = "config.projectsveltos.io"
	for _, oldIsStored := range []bool{true, false} {
		h.apply(sveltosDefinition(config, "ClusterProfile", "clusterprofiles", "Cluster", oldIsStored),
			sveltosDefinition(config, "ClusterSummary", "clustersummaries", "Namespaced", oldIsStored),
			sveltosDefinition("lib.projectsveltos.io", "SveltosCluster", "sveltosclusters", "Namespaced", oldIsStored))
	}
	h.awaitCRDs()
	h.apply(sveltosSummary("old", "a"), sveltosCluster("default", "a", "consecutiveFailureThreshold: 3", "pullMode: true", "readinessChecks: [{name: up, condition: lua}]"),
		profile("old", "syncMode: OneTime", "tier: 7", "stopMatchingBehavior: LeavePolicies", "setRefs: [some]",
			"validateHealths: [{name: job, featureID: Helm, jobCheck: {timeout: 5m}}]",
			helmCharts(release{name: "db", more: "helmChartAction: Install, signatureVerification: {provider: Keyless}"})))
	h.do("patch", "clusterprofile", "old", "--subresource=status", "--type=merge", "-p", `{"status": {"dependenciesHash": "AA==", "updatedClusters": {"hash": "AA=="}}}`)
	objects := func() string { return h.do("get", "clusterprofiles,clustersummaries,sveltosclusters", "-o", "yaml") }
	before := objects()

	h.do("apply", "--server-side", "--force-conflicts", "-f", crdFolder)
	h.awaitCRDs()
	h.awaitText("get clusterprofiles", "REASON")
	equal(f, "the objects after the upgrade", objects(), before)
	f.mentions(before, "jobCheck", "signatureVerification", "pullMode", "dependenciesHash")
	f.mentions(h.do("get", "crd", "clusterprofiles."+config, "-o", "jsonpath={.status.storedVersions}"), "v1alpha1")

	for spec, cause := range map[string]string{
		`{"syncMode": "Often"}`: "supported values", `{"tier": 0}`: "spec.tier", `{"dependsOn": "a"}`: "array", `{"helmCharts": [{}]}`: "releaseName: Required",
	} {
		f.mentions(fmt.Sprint(h.post(profile("bad", spec))), cause)
	}
}

func selectorLeavesTheRestAlone(f *fleet, h *hub) {
	const sveltosFinalizer = "clusterprofilefinalizer.projectsveltos.io"
	first, other := h.register("a", bare), h.register("b", spare)
	h.do("label", "sveltoscluster", "a", "tender=yes")
	h.apply(strings.Replace(addon("web", "one", everywhere), "metadata: {name: web}", "metadata: {name: web, finalizers: ["+sveltosFinalizer+"]}", 1),
		sveltosSummary("web", "a"), sveltosSummary("web", "b"))
	adopted := fromHub[api.ClusterSummary](h, "clustersummary", "web-sveltos-a").UID
	h.startBridge("--cluster-selector=tender=yes")
	h.awaitUnit("web-sveltos-a", sourceUnit("web"), api.StateProvisioned)
	equal(f, "the summary that was there", fromHub[api.ClusterSummary](h, "clustersummary", "web-sveltos-a").UID, adopted)
	first.want(values{"web": "one"})

	h.awaitReady("web", "Provisioned")
	h.do("delete", "clusterprofile", "web", "--wait=false")
	h.awaitNames("clustersummaries", "web-sveltos-b")
	h.awaitText("get clusterprofile web -o jsonpath={.metadata.finalizers}", `["`+sveltosFinalizer+`"]`)
	first.want(values{})
	equal(f, "requests to the other cluster", other.requests().String(), "")
	equal(f, "writes about the other cluster", h.requests().Writes().Where(func(r sandbox.Request) bool {
		return r.Name == "b" || strings.HasSuffix(r.Name, "-b")
	}).String(), "")

	h.stopBridge()
	h.startBridge()
	h.awaitNames("clusterprofiles,clustersummaries")
}

// chartRoleRenewsAndRidesOutFaults runs the bridge of the chart, with its narrow role, behind a proxy.
func chartRoleRenewsAndRidesOutFaults(f *fleet, h *hub) {
	h.helm("install", "tender", tenderChart, "--create-namespace", "--take-ownership", "--set", "mode=services,bridge.enabled=true,bridge.clusterGroupCRD=true,bridge.registerManagementCluster=false")
	proxy, err := sandbox.NewProxy(h.Address)
	f.must(err)
	f.t.Cleanup(proxy.Close)
	pod := h.deployment("tender-bridge").Spec.Template.Spec
	h.user, h.access.Address = "system:serviceaccount:"+f.ns+":"+pod.ServiceAccountName, proxy.Address()
	h.access.Credentials = clientcmdapi.AuthInfo{Token: strings.TrimSpace(h.kubectl("", "create", "token", pod.ServiceAccountName))}
	h.startBridge(append(pod.Containers[0].Args[2:], "--http=127.0.0.1:0", "--summaries=false")...)

	c := f.newCluster("a", bare)
	c.useToken()
	h.deploy("web", c.secret(), sveltosCluster("default", "a", "tokenRequestRenewalOption: {renewTokenRequestInterval: 2s, tokenDuration: 1h}"), source("web", configMap("web", "one")),
		profile("web", everywhere, "policyRefs: [{kind: ConfigMap, name: web, optional: true}]"))
	seen := map[string]bool{"": true}
	f.eventually(func() error {
		seen[string(fromHub[corev1.Secret](h, "secret", "a-sveltos-kubeconfig").Data["re-kubeconfig"])] = true
		return unless(len(seen) > 2, "two renewed tokens were not written back")
	})
	h.apply(sveltosCluster("default", "a"), sveltosCluster("default", "keyless"))
	h.awaitEvent("keyless", "Warning", "keyless-sveltos-kubeconfig")
	h.do("delete", "sveltoscluster", "keyless")
	h.awaitNames("clustersummaries")
	h.stopBridge()
	h.startBridge()
	h.awaitNames("clustersummaries", "web-sveltos-a")
	equal(f, "what the role lacks", h.requests().Where(func(r sandbox.Request) bool { return r.Code == 403 }).String(), "")

	broken, tries := time.Now(), proxy.Accepted()
	proxy.Set(sandbox.Refuse)
	f.eventually(func() error { return unless(proxy.Accepted() > tries+20, "the bridge does not try again") })
	binding := "tender-bridge:" + f.ns
	h.do("patch", "clusterrolebinding", binding, "--type=json", "-p", `[{"op": "replace", "path": "/subjects/0/name", "value": "nobody"}]`)
	f.eventually(func() error {
		review, err := h.Client.AuthorizationV1().SubjectAccessReviews().Create(f.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: h.user, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "watch", Resource: "configmaps"}},
		}, metav1.CreateOptions{})
		f.must(err)
		return unless(!review.Status.Allowed, "the API server still goes by the old binding")
	})
	proxy.Set(sandbox.Pass)
	f.eventually(func() error { return missing(h.requests().Since(broken).On("configmaps").String(), " 403 ") })
	h.do("patch", "clusterrolebinding", binding, "--type=json", "-p", `[{"op": "replace", "path": "/subjects/0/name", "value": "tender-bridge"}]`)
	h.settle(c)
	c.wantNoWrites(broken)
	c.want(values{"web": "one"})
	f.omits(h.bridge.Log(), c.access.Credentials.Token, h.access.Credentials.Token)

	h.helm("uninstall", "tender")
	h.awaitNames("clusterprofiles", "web")
}

func lossRemovesNothing(f *fleet, h *hub) {
	h.startBridge()
	c := h.register("a", bare)
	web := profile("web", everywhere, "policyRefs: [{kind: ConfigMap, name: web, optional: true}]")
	h.deploy("web", source("web", configMap("web", "one")), web)
	deployed := time.Now()

	// Our finalizer must not keep the CRD from going.
	h.do("delete", "crd", "clusterprofiles.config.projectsveltos.io", timeoutFlag())
	h.do("apply", "--server-side", "-f", crdFolder+"/clusterprofiles.yaml")
	h.awaitCRDs()
	h.settle(c)
	c.wantNoWrites(deployed)
	f.awaitLog(h.bridge, "such as ClusterProfile web", "--force")

	// To the bridge, another API server is a rebuilt and empty one. What it has is carried as ever.
	h.stopBridge()
	empty := &hub{cluster: f.newCluster("empty", spare)}
	empty.startBridge("--register-management-cluster")
	f.eventually(func() error { return missing(f.run("get", "sveltoscluster", "-A"), "mgmt") })
	empty.stopBridge()
	h.startBridge()
	h.settle(c)
	c.wantNoWrites(deployed)
	equal(f, "writes to the empty cluster", empty.requests().Writes().String(), "")

	h.deploy("web", web)
	c.wantNoWrites(deployed)
	h.do("delete", "clusterprofile", "web", timeoutFlag())
	c.want(values{})
}
