package dashboard

import (
	"strings"
	"testing"
)

// The audit of the tab fails on any question that the tenant may not ask.
func TestATenantSeesItsShareAndNoLinkLeadsNowhere(t *testing.T) {
	f := newFleet(t)
	shop := f.run("token", "create", "ada", "--tenant", "shop/dashboard")
	p := f.open(f.server.HTTP, "")
	p.signIn(shop)
	p.see(".who", "ada", "tenant shop/dashboard")
	p.see("main", "An admin gives a tenant its clusters")

	f.apply(f.cluster("oslo", "env: prod, hosts: shop"), bareCluster("hidden-rome", "env: prod"), group("hidden-group", "env: prod"),
		addon("cni", "env: prod"), failing("hidden-failure", "env: prod", "hidden"), `
apiVersion: lib.projectsveltos.io/v1beta1
kind: RoleRequest
metadata: {name: shop}
spec:
  serviceAccountNamespace: shop
  serviceAccountName: dashboard
  clusterSelector: {matchLabels: {hosts: shop}}
  roleRefs: [{kind: ConfigMap, namespace: default, name: hidden-roles}]`, `
apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: hidden-roles}
data:
  role.yaml: |
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {namespace: $TEST-oslo, name: shop}
    rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`)
	own := addon("cart", "env: prod", "cni") + "\n---\n" + failing("search", "env: prod", "no index")
	own = strings.NewReplacer("namespace: default", "namespace: shop", "$TEST", strings.ToLower(t.Name())).Replace(own)
	f.runWith(own, "apply", "-f", "-", "--server", f.server.HTTP, "--token", shop)
	p.see(card("Profiles"), "cart", "Provisioned", "search", "Failed")
	p.see("h1", "0 of 1 cluster")
	f.run("pause", "cluster", "oslo")
	p.see("main", "Work is paused")

	// Of the links to one page with different filters, the first is followed.
	visited, links := map[string]bool{}, []string{"#/"}
	for ; len(links) > 0; links = links[1:] {
		page, _, _ := strings.Cut(links[0], "?")
		if visited[page] {
			continue
		}
		visited[page] = true
		p.visit("#/nowhere")
		p.see("main", "no such page")
		p.visit(links[0])
		p.await(`document.querySelector('main[aria-busy=false] :is(.card, .loading)') && !/no such page|Loading/.test(document.querySelector('main').innerText)`)
		p.want(`document.querySelector('.refused, .lost') ?? /hidden|cannot be read/.exec(document.body.innerText)`, "null")
		links = append(links, strings.Fields(p.eval(`[...document.querySelectorAll('a[href^="#"]')].map(a => a.getAttribute('href')).join(' ')`))...)
	}
	for _, page := range []string{"#/matrix", "#/graph", "#/releases", "#/units", "#/ClusterProfile/cart", "#/SveltosCluster/default/oslo"} {
		if !visited[page] {
			t.Errorf("no link leads to %s, among %v", page, visited)
		}
	}
	p.visit("#/graph")
	p.see(".node", "cni", "Not yours")
}
