package triggers_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

const hubsForShop = `{apiVersion: lib.projectsveltos.io/v1beta1, kind: RoleRequest, metadata: {name: shop},
  spec: {serviceAccountNamespace: default, serviceAccountName: shop, clusterSelector: {matchLabels: {role: hub}}}}`

var (
	shopTenant = api.Tenant{Namespace: "default", Name: "shop"}
	spaceKey   = api.Key{Kind: api.KindEventTrigger, Name: "space"}
)

func (s *store) giveToShop(key api.Key) {
	s.step(func(d *change.Draft) {
		d.Label(contract.MetadataEdit{Object: key, Set: map[string]string{api.LabelTenantNamespace: shopTenant.Namespace, api.LabelTenantName: shopTenant.Name}})
	})
}

func TestMatchesAreRenderedOnlyForTheOwnerWhoHasReadThem(t *testing.T) {
	s := shop(t)
	s.apply(hubsForShop)
	owner := func() api.Tenant {
		return api.TenantOf(s.Get(api.Key{Kind: api.KindClusterProfile, Name: "p-web"}).Object)
	}
	for _, key := range []api.Key{spaceKey, billingKey} {
		s.giveToShop(key)
		same(t, api.TenantOf(s.Get(key).Object), shopTenant)
		same(t, s.generated(), wholeShop)
		same(t, owner(), api.Tenant{})
	}
	if got := s.answer("h", service("web", 80), service("db", 5432)); strings.Contains(got, "deleted") {
		t.Error(got)
	}
	same(t, s.generated(), wholeShop)
	same(t, owner(), shopTenant)
}

func TestASetTakesATenantsEventsOnlyToItsClusters(t *testing.T) {
	s := &store{t: t}
	choose := func(cluster string) {
		s.step(func(d *change.Draft) {
			set := api.New(api.KindClusterSet).(*api.Set)
			set.Name, set.Status.SelectedClusterRefs = "home", api.ClusterReferences([]api.Key{hubKey(cluster)})
			d.Put(&catalog.Entry{Object: set})
		})
	}
	s.apply(billing, hubsForShop, hub("a", "role: hub"), hub("b", "role: hub"), hub("other", ""), kit("{{ .Cluster.metadata.name }}"),
		eventTrigger("clusterSetRefs: [home], "+withKit))
	s.giveToShop(spaceKey)
	s.giveToShop(billingKey)
	choose("a")
	s.step(func(d *change.Draft) {
		d.ActFor(shopTenant, "com.example.tenant.opened")
		d.Receive(change.ForeignEvent{NATSSubject: "tender.event.tenants", Event: tenantEvent("opened", "acme", `{}`)})
	})
	choose("b")
	same(t, s.generated(), "space-b; space-b=b")
	choose("other")
	same(t, s.generated(), "")
}
