package tenancy_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var platform, shop, bank = api.Tenant{}, api.Tenant{Namespace: "teams", Name: "shop"}, api.Tenant{Namespace: "teams", Name: "bank"}

func keyOf(t *testing.T, text string) (key api.Key) {
	if err := key.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return key
}

func TestWhatATenantMayReadAndChange(t *testing.T) {
	var entries []*catalog.Entry
	store := func(text string, owner api.Tenant) api.Object {
		key := keyOf(t, text)
		object := api.New(key.Kind)
		object.SetNamespace(key.Namespace)
		object.SetName(key.Name)
		tenancy.Stamp(object, owner)
		entries = append(entries, &catalog.Entry{Object: object})
		return object
	}
	for text, owner := range map[string]api.Tenant{
		"ClusterProfile/own": shop, "ClusterProfile/banks": bank, "ClusterProfile/cni": platform, "EventTrigger/own": shop, "EventTrigger/platforms": platform,
		"ConfigMap/teams/own": shop, "ConfigMap/teams/banks": bank, "ConfigMap/teams/roles": platform, "ConfigMap/shared/values": platform,
		"ConfigMap/banking/values": platform, "Secret/projectsveltos/copy": shop, "Secret/teams/b-sveltos-kubeconfig": shop,
		"SveltosCluster/teams/a": platform, "SveltosCluster/teams/b": platform, "Secret/teams/a-sveltos-kubeconfig": platform, "SveltosCluster/teams/c": platform,
	} {
		store(text, owner)
	}
	store("Secret/shared/key", platform).SetLabels(map[string]string{api.LabelSOPSKey: "true"})
	store("Secret/teams/key", shop).GetLabels()[api.LabelSOPSKey] = "true"
	store("Secret/teams/a-ca", platform).(*corev1.Secret).Type = "cluster.x-k8s.io/secret"
	store("EventRecord/own", platform).(*api.EventRecord).Spec.Trigger = "own"
	store("EventRecord/platforms", platform).(*api.EventRecord).Spec.Trigger = "platforms"
	store("FleetSync/teams/own", platform).(*api.FleetSync).Spec.Tenant = shop
	for tenant, opened := range map[api.Tenant]string{shop: "charts, shared", bank: "banking"} {
		request := store("RoleRequest/"+tenant.Name, platform).(*api.RoleRequest)
		request.Annotations = map[string]string{admission.AnnotationOpenNamespaces: opened}
		request.Spec = api.RoleRequestSpec{
			ServiceAccountNamespace: tenant.Namespace, ServiceAccountName: tenant.Name,
			ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"hosts": tenant.Name}},
		}
	}
	var stored catalog.Catalog
	stored.FoldEntries(&wire.Change{Number: 1}, entries)
	share := tenancy.ShareOf(&stored, shop)

	for text, want := range map[string]string{
		"ClusterProfile/own": "read change", "ClusterProfile/new": "change", "ClusterProfile/banks": "", "ClusterProfile/cni": "",
		"Profile/teams/new": "change", "Profile/shared/new": "",
		"ConfigMap/teams/own": "read change", "ConfigMap/teams/new": "read change", "ConfigMap/teams/banks": "", "ConfigMap/teams/roles": "read",
		"ConfigMap/shared/values": "read", "GitRepository/charts/new": "read", "ConfigMap/banking/values": "", "ConfigMap/banking/new": "",
		"Secret/projectsveltos/copy": "read change", "Secret/projectsveltos/new": "",
		"Secret/teams/a-sveltos-kubeconfig": "", "Secret/teams/b-sveltos-kubeconfig": "", "Secret/teams/c-sveltos-kubeconfig": "", "Secret/teams/a-ca": "",
		"Secret/shared/key": "", "Secret/teams/key": "read change",
		"EventRecord/own": "read change", "EventRecord/platforms": "", "FleetSync/teams/own": "read",
		"SveltosCluster/teams/a": "", "RoleRequest/shop": "", "Token/new": "", "Classifier/new": "", "Namespace/teams": "", "ClusterHealthCheck/new": "",
	} {
		key := keyOf(t, text)
		var may []string
		if share.MayRead(key) {
			may = append(may, "read")
		}
		if share.CheckChange(key) == nil {
			may = append(may, "change")
		}
		if got := strings.Join(may, " "); got != want {
			t.Errorf("%s: the tenant may %q, want %q", key, got, want)
		}
		if all := tenancy.ShareOf(&stored, platform); !all.MayRead(key) || all.CheckChange(key) != nil {
			t.Errorf("%s is beyond the platform", key)
		}
	}
	for hosts, want := range map[string]bool{"shop": true, "bank": false} {
		if got := share.Reaches(&api.Cluster{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"hosts": hosts}}}); got != want {
			t.Errorf("the tenant reaches a cluster that hosts %s: %t", hosts, got)
		}
	}
}
