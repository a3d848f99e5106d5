package triggers

import (
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// roleRequestsLink is a key that no object has. A tenant's record links to it once it has asked for a template.
func roleRequestsLink() api.Key { return api.Key{Kind: api.KindRoleRequest, Namespace: "any"} }

// shareOf is that of a trigger's owner, as the change would leave it.
func (g *derivation) shareOf(t *api.EventTrigger) tenancy.Share {
	tenant := api.TenantOf(t)
	share, known := g.shares[tenant]
	if !known {
		share = tenancy.ShareOf(g.draft.Objects(), tenant)
		g.shares[tenant] = share
	}
	return share
}

// isOthersSource reports whether an EventSource exists, and has another owner than a trigger.
func (g *derivation) isOthersSource(t *api.EventTrigger, name string) bool {
	source := g.current(sourceKey(name))
	return source != nil && api.TenantOf(source.Object) != api.TenantOf(t)
}

// warnOfOthersSource tells the sender of a trigger that its EventSource will give it nothing.
func (g *derivation) warnOfOthersSource(t *api.EventTrigger, n news) {
	if n.edited[api.KeyOf(t)] && g.isOthersSource(t, t.Spec.EventSourceName) {
		message := "gets nothing from EventSource " + t.Spec.EventSourceName + ", which has another owner; give it an EventSource of its own"
		g.draft.Verdict.Warnings = append(g.draft.Verdict.Warnings, contract.Problem{Object: api.KeyOf(t), Message: message})
	}
}
