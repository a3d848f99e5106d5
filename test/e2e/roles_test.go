package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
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

func TestTenantFirst(t *testing.T) {
	f := newFleet(t)
	c := f.addCluster("a", bare)
	f.apply(actingFor("shop", addon("web", "1", everywhere), chartProfile(release{name: "chart"})))
	c.settle()
	t.Log(f.try("", "status"), f.try("", "get", "clusterprofiles"), f.try("", "explain", "web", "--cluster", "a"), f.try("", "wait", "--timeout=2s"))
	f.deploy(rolesFor("shop", "shop", roleIn("$NS", "'*'")))
	c.want(values{"web": "1", "chart": "default"})
	t.Log(c.requests())
	f.run("delete", "rolerequest", "shop")
	t.Log(f.try("", "status"), f.try("", "get", "clusterprofiles"), f.try("", "explain", "web", "--cluster", "a"), f.try("", "wait", "--timeout=2s"))
	f.withdraw("web", "chart")
	f.wait()
	c.want(values{})
	equal(f, "roles", c.kubectl("", "get", "roles,rolebindings", "-o", "name"), "")
}
