package ledger_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/pkg/api"
)

func of(tenant string) option {
	return func(p *ledger.Party) { p.Tenant = api.Tenant{Namespace: "teams", Name: tenant} }
}

var written option = func(p *ledger.Party) {
	for i := range p.Objects {
		p.Objects[i].Fields = "some"
	}
}

func TestClaimAcrossTenants(t *testing.T) {
	shop := func() *ledger.Party { return party("me", "", "map", of("shop")) }
	for name, c := range map[string]struct {
		me, owner *ledger.Party
		marked    string
		want      string
	}{
		"a tier takes nothing from the platform": {shop(), party("owner", "map", "map", weaker), "", "conflict map"},
		"nor from another tenant":                {shop(), party("owner", "map", "map", weaker, of("blog")), "", "conflict map"},
		"it does within the tenant":              {shop(), party("owner", "map", "map", weaker, of("shop")), "", "map to me by force"},
		"nothing is handed over to a tenant":     {shop(), party("owner", "map", "", leaving), "", "conflict map"},
		"a chart's object is its owner's":        {shop(), party("owner", "release map", "release map"), "", "conflict map"},
		"so is what is only marked":              {shop(), party("owner", "", "", weaker), "owner", "conflict map"},
		"also for a profile that is not here":    {shop(), party("owner", "", ""), "unknown", "conflict map"},
		"a chart's mere claim does not free it":  {shop(), party("owner", "release map", "release map", of("shop")), "unknown", "conflict map"},
		"the tenant's own marks are free":        {shop(), party("owner", "", "", of("shop")), "owner", ""},
		"the platform wins with no rendering":    {party("me", "", "map", weaker), party("owner", "map", "map", unrendered, of("shop")), "owner", "map to me by force"},
		"and passes over a tenant's marks":       {party("me", "", "map", weaker), party("owner", "", "map", of("shop")), "owner", ""},
	} {
		marked := map[api.ObjectID]api.Key{}
		if c.marked != "" {
			marked[things["map"].ObjectID] = api.Key{Kind: api.KindClusterProfile, Name: c.marked}
		}
		result := ledger.Claim(c.me, []*ledger.Party{c.owner}, objects("map"), marked)
		words := describe(result.Render, result.Transfers)
		for id := range result.Conflicts {
			words = append(words, "conflict "+id.Name)
		}
		if got := strings.Join(words, ", "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestATenantNeitherInheritsNorHoldsUpThePlatformsRemoval(t *testing.T) {
	for name, c := range map[string]struct {
		unwanted string
		tenant   *ledger.Party
		want     string
	}{
		"it wants the object":                {"map", party("t", "", "map"), "delete map"},
		"it wants the release":               {"release map", party("t", "", "release"), "delete release, delete map"},
		"it is not rendered":                 {"map", party("t", "", "", unrendered), "delete map"},
		"it is broken":                       {"map", party("t", "", "", broken), "delete map"},
		"it only wishes for the namespace":   {"space", party("t", "map", "map"), "delete space"},
		"what it has written is not deleted": {"space", party("t", "map", "map", written), "abandon space"},
		"it gets no namespace to delete":     {"space", party("t", "map", "", written, leaving), "delete space"},
	} {
		of("shop")(c.tenant)
		d := ledger.Dispose(party("me", c.unwanted, "", leaving), []*ledger.Party{c.tenant}, objects(c.unwanted))
		words := describe(d.Render, d.Transfers)
		for _, object := range d.Unwanted {
			words = append(words, "delete "+object.Name)
		}
		for _, object := range d.Abandon {
			words = append(words, "abandon "+object.Name)
		}
		if got := strings.Join(words, ", ") + d.Postponed; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
