package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/test/sandbox"
)

// actingFor gives each document the labels of the tenant default/NAME.
func actingFor(tenant string, documents ...string) string {
	labels := fmt.Sprintf("\nmetadata: {labels: {%s: default, %s: %s}, ", api.LabelTenantNamespace, api.LabelTenantName, tenant)
	return strings.ReplaceAll(join(documents...), "\nmetadata: {", labels)
}

// rolesFor is a RoleRequest for the tenant default/NAME on every cluster, and its source. Both have the given name.
func rolesFor(tenant, name string, roles ...string) string {
	return join(source(name, roles...), document("lib.projectsveltos.io/v1beta1", "RoleRequest", "name: "+name, []string{
		everywhere, "serviceAccountNamespace: default", "serviceAccountName: " + tenant,
		"roleRefs: [{kind: ConfigMap, namespace: default, name: " + name + "}]",
	}))
}

// roleIn allows everything on some resources of a namespace.
func roleIn(namespace, resources string) string {
	return "apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {namespace: " + namespace + ", name: deployer}\n" +
		"rules: [{apiGroups: ['*'], resources: [" + resources + "], verbs: ['*']}]\n"
}

// noBackoff has a failed unit wait longer than any test, so that only a change of the roles can make it run again.
const noBackoff = "--retry-base=1h"

// outsideMap is a ConfigMap in a namespace where the tenants begin with no rights.
func outsideMap(name string) string {
	return strings.Replace(configMap(name, "tenant"), "$NS", "$NS-other", 1)
}

func TestTenantCannotLeaveItsShareOfACluster(t *testing.T) {
	f := newFleet(t, noBackoff)
	c := f.newCluster("a", bare)
	// The kubeconfig impersonates by itself, with a group that has all rights.
	c.access.Credentials.Impersonate, c.access.Credentials.ImpersonateGroups = "operator", []string{"system:masters"}
	c.add()
	c.kubectl("", "create", "namespace", f.ns+"-other")
	c.kubectl("", "create", "secret", "generic", "vault", "--from-literal=key=hunter2", "-n", f.ns+"-other")
	f.publish("outside", map[string]string{"templates/a.yaml": join(configMap("in-chart", "tenant"), outsideMap("of-chart"))})
	f.publish("hook", map[string]string{"templates/a.yaml": strings.Replace(outsideMap("of-hook"), "metadata: {", "metadata: {annotations: {helm.sh/hook: pre-install}, ", 1)})
	f.publish("lookup", map[string]string{"templates/a.yaml": `# {{ lookup "v1" "Secret" "$NS-other" "vault" }}`})
	f.publish("crds", map[string]string{"crds/a.yaml": widgetDefinition("the tenant's")})

	const drift = "syncMode: ContinuousWithDriftDetection"
	f.apply(actingFor("shop", source("own", configMap("own", "1")), profile("own", everywhere, drift, policyRefs("own"), helmCharts(release{name: "chart"}))))
	c.awaitSummary("own", func(s summary) error {
		return missing(s.Conditions[0].Message, "waits for a RoleRequest", "default/shop")
	})
	f.mentions(f.try("", "explain", "own", "a").String(), "no RoleRequest gives the tenant default/shop rights on this cluster")
	f.mentions(f.try("", "status").String(), "waits for a RoleRequest")
	equal(f, "writes with no RoleRequest", len(c.writes()), 0)

	f.deploy(rolesFor("shop", "shop", roleIn("$NS", "'*'")), rolesFor("blog", "of-blog", roleIn("$NS", "configmaps")),
		addon("platform", "platform", everywhere, "tier: 500"), chartProfile(release{name: "base"}, "tier: 500"))
	f.deploy(actingFor("blog", addon("blog", "blog", everywhere, drift)))
	f.wait()
	mine := values{"own": "1", "chart": "default", "platform": "platform", "base": "default", "blog": "blog"}
	c.want(mine)
	request := get[api.RoleRequest](f, "rolerequest", "shop").Status
	equal(f, "the request's clusters", fmt.Sprint(len(request.MatchingClusters), " ", request.ClusterInfo[0].Status), "1 Provisioned")
	c.setValue("own", "drifted")
	c.await(mine)

	const denied, taken = "denied to the tenant default/shop: ", "the tenant default/shop cannot take "
	const binding = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {namespace: $NS-other, name: all}\n" +
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\n"
	const ownership = "options: {installOptions: {takeOwnership: true}}"
	chart := func(name string) string { return helmCharts(release{name: name, chart: name}) }
	check := func(fields string) string {
		return policyRefs("nothing") + "\npreDeployChecks: [{name: peek, featureID: Resources, " + fields + "}]"
	}
	c.sveltosWrites(c.sveltosMarked("of-sveltos", configMap("marked", "sveltos")))
	mine["marked"] = "sveltos"
	tries := []struct {
		name, spec, content string
		says                []string
	}{
		{"manifest", "", outsideMap("of-manifest"), []string{denied, "$NS-other"}},
		{"namespace", "", "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-new}", []string{denied, "namespaces"}},
		{"binding", "", binding, []string{denied, "rolebindings"}},
		{"outside", chart("outside"), "", []string{denied, "of-chart"}},
		{"record", strings.Replace(helmCharts(release{name: "record"}), "$NS", "$NS-other", 1), "", []string{denied, "secrets"}},
		{"hook", chart("hook"), "", []string{denied, "of-hook"}},
		{"lookup", chart("lookup"), "", []string{denied, "secrets"}},
		{"crds", chart("crds"), "", []string{denied, "customresourcedefinitions"}},
		{"check", check("version: v1, kind: Secret, namespace: $NS-other"), "", []string{denied, "secrets"}},
		{"job", check("jobCheck: {jobRef: {kind: ConfigMap, namespace: default, name: job}}"), strings.Replace(job("job"), "$NS", "$NS-other", 1), []string{denied, "jobs"}},
		{"tier", "", configMap("platform", "tenant"), []string{taken + "ConfigMap $NS/platform"}},
		{"neighbour", "", configMap("blog", "tenant"), []string{taken + "ConfigMap $NS/blog"}},
		{"of-release", "", configMap("base", "tenant"), []string{taken + "ConfigMap $NS/base"}},
		{"marks", "", configMap("marked", "tenant"), []string{taken + "ConfigMap $NS/marked"}},
		{"release", helmCharts(release{name: "base", values: "value: tenant"}), "", []string{taken + "Release $NS/base"}},
		{"ownership", helmCharts(release{name: "platform", more: ownership}), "", []string{taken + "ConfigMap $NS/platform"}},
		{"adoption", helmCharts(release{name: "marked", more: ownership}), "", []string{"a tenant's takeOwnership takes only what has no owner"}},
	}
	documents, names := []string{source("nothing")}, []string{}
	for _, try := range tries {
		if try.spec == "" {
			try.spec = "policyRefs: [{kind: ConfigMap, namespace: default, name: " + try.name + ", force: true}]"
		}
		documents, names = append(documents, source(try.name, try.content), profile(try.name, everywhere, "tier: 1", try.spec)), append(names, try.name)
	}
	began := time.Now()
	// The other tenant's role has the same name, and gives it nothing of this one's.
	f.apply(actingFor("shop", documents...), actingFor("blog", chartProfile(release{name: "no-secrets"})))
	for _, try := range tries {
		c.awaitSummary(try.name, func(s summary) error {
			return missing(s.Conditions[0].Message, strings.Split(f.expand(strings.Join(try.says, "\n")), "\n")...)
		})
	}
	c.awaitUnit("no-secrets", releaseUnit("no-secrets"), api.StateFailed, "denied to the tenant default/blog", "secrets")
	c.want(mine)
	f.omits(f.run("get", "clustersummaries", "-A", "-o", "json"), "aHVudGVyMg", "ClusterProfile platform is")

	// Another request adds to the rights, and what was denied goes on with no backoff.
	f.apply(rolesFor("shop", "more", roleIn("$NS-other", "configmaps")))
	for _, name := range []string{"manifest", "outside", "hook"} {
		c.awaitSummary(name, func(s summary) error { return unless(s.State == api.StateProvisioned, "%s is %s", name, s.State) })
	}
	f.withdraw(append(names, "no-secrets")...)
	c.want(mine)
	for _, r := range c.requests().Since(began) {
		ofTender := r.Resource == "" || r.Name == "kube-system" || strings.Contains(r.Name, ":roles-") || r.Verb == "watch" || r.Verb == "list" && r.Namespace == ""
		if !ofTender && !strings.HasPrefix(r.As, "system:serviceaccount:projectsveltos:default--") {
			t.Errorf("a request of a tenant's was sent as %q: %s", r.As, sandbox.Requests{r})
		}
	}

	// The platform takes what a tenant has, whatever the tiers, and hands nothing over when it leaves.
	f.deploy(source("claim", configMap("own", "platform"), configMap("chart", "platform")), profile("claim", everywhere, "tier: 900", policyRefs("claim")))
	c.awaitUnit("own", sourceUnit("own"), api.StateConflict, taken)
	c.awaitUnit("own", releaseUnit("chart"), api.StateConflict, taken)
	held := c.configMap("own")
	equal(f, "the value", held.Data["value"], "platform")
	f.withdraw("claim")
	c.await(mine)
	equal(f, "the object is the platform's still", c.configMap("own").UID == held.UID, false)
}

func TestRolesOutlastWhatTheyHaveDeployed(t *testing.T) {
	f := newFleet(t, noBackoff)
	c, mgmt := f.addCluster("a", bare), f.addManagementCluster(spare)
	roles := func() int { return len(strings.Fields(c.kubectl("", "get", "roles,rolebindings", "-o", "name"))) }
	awaitRequest := func(parts ...string) {
		t.Helper()
		f.eventually(func() error {
			return missing(get[api.RoleRequest](f, "rolerequest", "shop").Status.FailureMessage, parts...)
		})
	}
	observer := strings.Replace(stateCheck(`{group: "", version: v1, kind: ConfigMap, namespace: $NS, name: web}`), "\nmetadata: {", strings.TrimPrefix(actingFor("shop", "x\nmetadata: {"), "x"), 1)
	f.apply(observer)
	f.awaitFact(api.KindHealthCheck, "states", "no finding", "no RoleRequest gives the tenant default/shop")

	granted := rolesFor("shop", "shop", roleIn("$NS", "configmaps"))
	f.deploy(granted, actingFor("shop", addon("web", "Healthy", everywhere)))
	f.awaitFact(api.KindHealthCheck, "states", "web=Healthy")
	f.mentions(f.run("get", "rolerequests"), "shop", "True")
	generated := strings.TrimPrefix(strings.Fields(f.run("get", "clusterprofiles", "-o", "name"))[0], "clusterprofile/")
	f.mentions(f.fail("", "delete", "clusterprofile", generated), "is generated by RoleRequest shop")

	// A reference that is wrong, missing or a tenant's removes nothing.
	f.apply(source("shop", roleIn("$NS", "configmaps"), configMap("stray", "1")))
	awaitRequest("takes only Roles and ClusterRoles")
	f.run("delete", "configmap", "shop")
	awaitRequest("does not exist")
	f.apply(actingFor("shop", source("shop", roleIn("$NS", "'*'"))))
	awaitRequest("belongs to tenant default/shop")
	equal(f, "roles and bindings", roles(), 2)

	// A watch that is refused is told, also if it had been granted before.
	f.run("delete", "configmap", "shop")
	f.deploy(rolesFor("shop", "shop", strings.Replace(roleIn("$NS", "configmaps"), "verbs: ['*']", "verbs: [get, create, patch, delete]", 1)),
		actingFor("shop", addon("web", "Healthy", everywhere, "syncMode: ContinuousWithDriftDetection")))
	f.awaitFact(api.KindHealthCheck, "states", "web=Healthy", "cannot be watched")
	c.awaitUnit("web", sourceUnit("web"), api.StateProvisioned, "drift cannot be watched", "default--shop")

	// In the management cluster the tenant is its own ServiceAccount.
	f.apply(granted, actingFor("shop", source("local", configMap("local", "1")), profile("local", everywhere, "policyRefs: ["+localRef("local")+"]")))
	c.awaitUnit("local", localUnit("local"), api.StateFailed, "denied to the tenant default/shop", "system:serviceaccount:default:shop")
	mgmt.want(values{})
	f.withdraw("local")

	// With its last request deleted the tenant deploys nothing more, and its roles stay for the removal.
	f.mentions(f.fail("", "delete", "rolerequest", "shop", "--wait", timeoutFlag()), "the roles of the tenant default/shop stay until its ClusterProfile web has left")
	f.apply(actingFor("shop", addon("web", "2", everywhere)))
	c.awaitUnit("web", sourceUnit("web"), api.StateBlocked, "waits for a RoleRequest")
	c.want(values{"web": "Healthy"})
	f.restart()
	f.withdraw("web")
	f.wait()
	c.want(values{})
	equal(f, "roles and bindings at the end", roles(), 0)
	equal(f, "who has removed it", c.writes().On("configmaps").Verbs("delete")[0].As, "system:serviceaccount:projectsveltos:default--shop")
}

func rolesComeThroughTheBridge(f *fleet, h *hub) {
	f.start()
	a := h.register("a", bare)
	h.apply(rolesFor("shop", "shop", roleIn("$NS", "configmaps")), actingFor("shop", addon("web", "1", everywhere)))
	rehearsed := h.preflight().stdout
	f.mentions(rehearsed, "Create RoleBinding.rbac.authorization.k8s.io "+f.ns+"/deployer:roles-shop-", "denied to the tenant default/shop")
	equal(f, "writes of the preflight", len(a.writes().Where(func(r sandbox.Request) bool { return r.Resource != "selfsubjectreviews" })), 0)

	h.startBridge()
	a.await(values{"web": "1"})
	h.awaitText("get rolerequest shop -o jsonpath={.status.clusterInfo[0].status},{.status.matchingClusters[0].name}", "Provisioned,a")
	h.do("delete", "rolerequest", "shop")
	h.do("delete", "clusterprofile", "web")
	a.await(values{})
}
