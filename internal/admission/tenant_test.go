package admission_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestTenants(t *testing.T) {
	const name, namespace = api.LabelTenantName, api.LabelTenantNamespace
	labelled := func(document, labels string) string { return renamed(document, "name: x, labels: {"+labels+"}") }
	token := func(spec string) string {
		return "{apiVersion: tender.dev/v1, kind: Token, metadata: {name: x}, spec: {sha256: " + strings.Repeat("a", 64) + ", " + spec + "}}"
	}
	wantRefusals(t, [][2]string{
		{labelled(profile(""), name+": shop"), "metadata.labels[" + namespace + "]: is required"},
		{labelled(profile(""), namespace+": teams, "+name+": ''"), "metadata.labels[" + name + "]: is required"},
		{labelled(profile(""), namespace+": teams, "+name+": Shop"), "metadata.labels[" + name + `]: "Shop" is not a valid name`},
		{labelled(profile(""), namespace+": a--b, "+name+": c"), "metadata.labels[" + namespace + "]: must not hold --"},
		{labelled(cluster(""), namespace+": teams, "+name+": shop"), "metadata.labels[" + name + "]: means nothing on a SveltosCluster"},
		{renamed(profile(""), "name: x, annotations: {tender.dev/open-namespaces: a}"), "metadata.annotations[tender.dev/open-namespaces]: means nothing here"},
		{token("role: tenant, tenant: {namespace: teams}"), "spec.tenant.name: is required"},
		{token("role: viewer, tenant: {namespace: teams, name: shop}"), "spec.tenant: is only for the role tenant"},
		{
			"{apiVersion: lib.projectsveltos.io/v1beta1, kind: Classifier, metadata: {name: x}, spec: {classifierLabels: [{key: " + name + ", value: a}]}}",
			"spec.classifierLabels[0].key: means nothing on a cluster",
		},
	})
}
