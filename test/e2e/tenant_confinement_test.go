package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/client"
	"github.com/tenderfleet/tender/test/sandbox"
	"github.com/tenderfleet/tender/test/sandbox/tools"
)

// movedTo moves documents, and what they refer to, from Tender's namespace default.
func movedTo(namespace string, documents ...string) string {
	return strings.ReplaceAll(join(documents...), "namespace: default", "namespace: "+namespace)
}

func TestATenantStaysWithinItsShareOfThePlanner(t *testing.T) {
	f := newStoppedFleet(t)
	f.tender.Env = append(f.tender.Env, "TENDER_TENANT_SOURCES=")
	f.start()
	c := f.addCluster("a", bare)
	f.pipe(sveltosCluster("private", "hidden"), "apply", "-f", "-")
	roles := document("lib.projectsveltos.io/v1beta1", "RoleRequest", "name: shop", []string{
		"clusterSelector: {matchLabels: {hosts: shop}}", "serviceAccountNamespace: teams", "serviceAccountName: shop",
		"roleRefs: [{kind: ConfigMap, namespace: default, name: roles}]",
	})
	f.run("label", "sveltoscluster", "a", "hosts=shop")
	f.deploy(roles, source("roles", roleIn("$NS", "'*'")), addon("base", "platform", c.ref()), sopsKey("teams", "platforms", sandbox.SOPSKey),
		movedTo("shared", source("common", configMap("common", "shared"))))
	token := strings.TrimSpace(f.run("token", "create", "shop", "--tenant=teams/shop"))
	asShop := func(args ...string) []string {
		return slices.Concat(args, []string{"--server", f.server.HTTP, "--token", token})
	}
	apply := func(documents ...string) { f.pipe(join(documents...), asShop("apply", "-f", "-")...) }

	// Its own work goes as an admin's does. The cluster hidden meets its selector, and is none of its business.
	web := func(value string) string {
		return movedTo("teams", addon("web", value, everywhere, dependsOn("base")))
	}
	f.pipe(web("1"), asShop("apply", "-f", "-", "--wait", timeoutFlag())...)
	equal(f, "the owner", api.TenantOf(new(get[api.Profile](f, "clusterprofile", "web"))).String(), "teams/shop")
	planned := f.try(web("2"), asShop("plan", "-f", "-")...).String()
	f.mentions(planned, "web", `+  value: "2"`)
	f.omits(planned, "hidden", "platform")
	f.pipe(web("2"), asShop("apply", "-f", "-", "--wait", timeoutFlag())...)
	f.mentions(f.run(asShop("history", "web", "--diff")...), "ConfigMap teams/web")
	f.run(asShop("rollback", "web", "--wait", timeoutFlag())...)
	f.run(asShop("pause", "web")...)
	f.run(asShop("resume", "web")...)
	f.run(asShop("approve")...)
	c.want(values{"base": "platform", "web": "1"})

	// Its token.
	f.mentions(f.fail(profile("base", everywhere), asShop("apply", "-f", "-")...), "ClusterProfile base", "does not belong to tenant teams/shop")
	f.mentions(f.fail(profile("base", everywhere), asShop("plan", "-f", "-")...), "does not belong to tenant teams/shop")
	f.mentions(f.fail(source("roles", ""), asShop("apply", "-f", "-")...), "is outside the namespace of tenant teams/shop")
	f.mentions(f.fail(roles, asShop("apply", "-f", "-")...), "only the platform may change")
	f.mentions(f.fail(profile("base"), asShop("delete", "-f", "-")...), "does not belong to tenant teams/shop")
	f.mentions(f.fail("", asShop("label", "sveltoscluster", "a", "env=shop", "--overwrite")...), "only the platform may change")
	f.mentions(f.fail("", asShop("history", "base")...), "not found")
	f.mentions(f.fail("", asShop("rollback", "base")...), "not found")

	// Its profiles and templates.
	const kubeconfig = `templateResourceRefs: [{identifier: k, resource: {apiVersion: v1, kind: Secret, name: '{{ .Cluster.metadata.name }}-sveltos-kubeconfig'}}]`
	apply(movedTo("teams", addon("template", "x", everywhere, kubeconfig), source("sealed", sandbox.SOPSConfigMap.Named("$NS", "sealed")), profile("sealed", everywhere, policyRefs("sealed"))),
		profile("common", everywhere, "policyRefs: [{kind: ConfigMap, namespace: shared, name: common, optional: true}]"))
	c.awaitUnit("template", "ConfigMap/teams/template", api.StateFailed, "tenant teams/shop may not read Secret default/a-sveltos-kubeconfig")
	c.awaitUnit("sealed", "ConfigMap/teams/sealed", api.StateFailed, "in a Secret of tenant teams/shop")
	c.awaitUnit("common", "ConfigMap/shared/common", api.StateFailed, "may not read ConfigMap shared/common", "tender.dev/open-namespaces")
	f.run("annotate", "rolerequest", "shop", "tender.dev/open-namespaces=shared")
	apply(sopsKey("teams", "own", sandbox.SOPSKey))
	deployed := values{"base": "platform", "web": "1", "common": "shared", "sealed": "sealed-setting"}
	c.await(deployed)
	f.run("annotate", "rolerequest", "shop", "tender.dev/open-namespaces-")
	c.awaitUnit("common", "ConfigMap/shared/common", api.StateFailed, "may not read ConfigMap shared/common")

	apply(profile("page", everywhere, "policyRefs: [{remoteURL: {url: '"+f.server.HTTP+"'}}]"))
	f.eventually(func() error {
		return missing(f.run(asShop("get", "clustersummaries", "-A", "-o", "json")...), "no public address is found for 127.0.0.1")
	})

	// Its trigger.
	apply(eventSource("{cloudEventSource: billing}"), tenantTrigger("policyRefs: [{kind: ConfigMap, namespace: default, name: base}]"))
	f.publishEvent(f.tenantEvent("opened", "platforms", nil))
	equal(f, "records of the platform's event", len(list[api.EventRecord](f, "eventrecords")), 0)
	gateway, err := client.New(f.server.HTTP, token, nil)
	f.must(err)
	_, _ = gateway.Send(t.Context(), f.tenantEvent("opened", "own", nil)) // The record says what became of it.
	f.eventually(func() error {
		return missing(f.run("get", "eventrecords", "-o", "json"), "tenant teams/shop may not read ConfigMap default/base")
	})

	// Its repository.
	repo := f.newGit()
	repo.commit(tree{"shop/app.yaml": movedTo("teams", addon("app", "git", everywhere)), "merger.txt": "1"})
	f.run("follow", "shop", f.serveHTTP(repo).URL+sandbox.GitPath, "--tenant=teams/shop", "--path=shop", "--interval=1s", "--wait", timeoutFlag())
	equal(f, "the owner", api.TenantOf(new(get[api.Profile](f, "clusterprofile", "app"))).String(), "teams/shop")
	checkout := filepath.Join(f.tender.Dir, "files", "checkout")
	repo.git("clone", ".", checkout)
	f.file("checkout/shop/app.yaml", movedTo("teams", addon("app", "next", everywhere)))
	f.must(os.Remove(filepath.Join(checkout, "merger.txt")))
	planned = f.try("", asShop("plan", "-f", checkout, "--sync", "shop", "-n", "teams")...).String()
	f.mentions(planned, "shop/app.yaml", "+  value: next")
	f.omits(planned, "merger.txt")
	repo.commit(tree{"shop/base.yaml": profile("base", everywhere), "shop/cluster.yaml": sveltosCluster("teams", "mine")})
	f.eventually(func() error {
		return missing(f.run(asShop("get", "fleetsync", "shop", "-n", "teams", "-o", "json")...), "does not belong to tenant teams/shop", "only the platform may change")
	})

	c.settle()
	deployed["app"] = "git"
	c.want(deployed)
	f.run(asShop("delete", "clusterprofile", "web", "template", "common", "page", "--wait", timeoutFlag())...)
	c.want(values{"base": "platform", "sealed": "sealed-setting", "app": "git"})
}

// tenantsKeepToTheirLabels is a scenario of TestBridge.
func tenantsKeepToTheirLabels(f *fleet, h *hub) {
	policy := h.helm("template", "tender", tenderChart, "--set", "bridge.enabled=true,bridge.tenantPolicy=true", "--show-only", "templates/tenants.yaml")
	rights := join(
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: teams}, rules: [{apiGroups: [config.projectsveltos.io], resources: ['*'], verbs: ['*']}]}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: teams}, roleRef: {kind: ClusterRole, name: teams}, "+
			"subjects: [{kind: User, name: ann}, {kind: ServiceAccount, namespace: default, name: shop}]}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: default, name: bank}, "+
			"rules: [{apiGroups: [tender.dev], resources: [tenants], resourceNames: [bank], verbs: [use]}]}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: default, name: bank}, roleRef: {kind: Role, name: bank}, subjects: [{kind: User, name: ann}]}",
	)
	h.apply(policy, rights)
	defer h.kubectl(join(policy, rights), "--namespace=", "delete", "-f", "-")
	const shop, mustName, anothers = "system:serviceaccount:default:shop", "must name your own ServiceAccount", "belongs to the platform or to another tenant"
	try := func(user, documents string, args ...string) string {
		return h.tryTool(tools.Kubectl, documents, append(args, "--as", user, "-f", "-")).String()
	}
	f.eventually(func() error { return missing(try(shop, profile("bare"), "create", "--dry-run=server"), mustName) })
	h.apply(profile("base"))
	f.eventually(func() error { return missing(try("ann", actingFor("bank", profile("ledger")), "create"), "created") })
	f.mentions(try(shop, actingFor("bank", profile("web")), "create"), mustName)
	f.mentions(try("ann", actingFor("shop", profile("web")), "create"), mustName)
	f.mentions(try("ann", profile("bare"), "create"), mustName)
	f.mentions(try(shop, actingFor("shop", profile("base")), "apply"), anothers)
	f.mentions(try(shop, profile("ledger"), "delete"), anothers)

	// The bridge is asked for nothing that the tenant may not read.
	web := profile("web", everywhere, "policyRefs: [{kind: Secret, namespace: kube-public, name: vault}, {kind: ConfigMap, namespace: default, name: web}]")
	f.mentions(try(shop, actingFor("shop", web), "create"), "created")
	f.mentions(try(shop, web, "label", api.LabelTenantName+"-", api.LabelTenantNamespace+"-"), mustName)
	vault := movedTo("kube-public", secretSource("vault"))
	defer h.kubectl(vault, "--namespace=", "delete", "-f", "-")
	h.apply(vault, source("web", configMap("web", "1")), rolesFor("shop", "shop", roleIn("$NS", "'*'")))
	h.startBridge()
	c := h.register("a", bare)
	h.awaitReady("web", "Failed", "tenant default/shop may not read Secret")
	f.eventually(func() error { return missing(f.run("get", "configmaps", "-o", "name"), "web") })
	f.omits(f.run("get", "secrets", "-A", "-o", "name"), "vault")
	f.mentions(try(shop, web, "delete"), "deleted")
	c.await(values{})
	h.do("delete", "rolerequest", "shop")
}
