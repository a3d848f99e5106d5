package change

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// ActFor makes the draft that of a tenant's event. If a tenant may not send the type at all, problem says so.
func (d *Draft) ActFor(tenant api.Tenant, t contract.Type) (problem string) {
	if tenant.IsZero() {
		return "the token names no tenant"
	}
	d.tenant = tenant
	switch t {
	case contract.TypeApply, contract.TypeDelete, contract.TypeLabel, contract.TypeAnnotate, contract.TypeRollback:
		d.Grant = grantOfTenant(d.stored, tenant)
	case contract.TypePause, contract.TypeResume, contract.TypeRetry, contract.TypeRedeploy, contract.TypeApprove, contract.TypePromote, contract.TypeAbort:
		// These name a profile or a promotion, whose owner is checked where they are carried out.
	default:
		if t.IsTenders() {
			return "a tenant's token cannot send " + string(t)
		}
	}
	return ""
}

// Tenant is whose event the draft is for. It is zero for the platform's.
func (d *Draft) Tenant() api.Tenant { return d.tenant }

func grantOfTenant(stored *catalog.Catalog, tenant api.Tenant) *Grant {
	return &Grant{share: tenancy.ShareOf(stored, tenant), anyKind: true, namedLabels: map[api.Key][]string{}}
}

// stamp makes a document its sender's, if that is a tenant.
func (g *Grant) stamp(object api.Object) {
	if g != nil && !g.share.Tenant.IsZero() && admission.TakesTenant(api.KeyOf(object).Kind) {
		tenancy.Stamp(object, g.share.Tenant)
	}
}

// RefuseOthers refuses a tenant's event about an object that is not the tenant's, whether or not that exists, and reports whether it has.
func (d *Draft) RefuseOthers(key api.Key) bool {
	if d.tenant.IsZero() || tenancy.Owner(d.stored, key) == d.tenant {
		return false
	}
	d.Forbid(key, "is no %s of tenant %s", key.Kind, d.tenant)
	return true
}

// Forbid refuses the event for its sender's lack of rights.
func (d *Draft) Forbid(object api.Key, format string, args ...any) {
	d.Verdict.Refusal = contract.Forbidden
	d.Refuse(object, "", format, args...)
}

// mayDisown refuses a document that would take an object from its tenant unawares, and have it act with the platform's rights.
func (d *Draft) mayDisown(object api.Object) bool {
	key := api.KeyOf(object)
	owner := tenancy.Owner(d.stored, key)
	if d.Force || owner.IsZero() || !admission.TakesTenant(key.Kind) || !api.TenantOf(object).IsZero() {
		return true
	}
	d.Refuse(key, "", "belongs to tenant %s; give the document that tenant's labels, or take the object over with --force", owner)
	return false
}

// mayTakeRevisions refuses to take a promotion from its tenant while a stage has, or may go back to, another spec than the
// one that the admin sees. That spec is the tenant's, and would be deployed with the new owner's rights.
func (d *Draft) mayTakeRevisions(promotion *api.ClusterPromotion) bool {
	key := api.KeyOf(promotion)
	owner := tenancy.Owner(d.stored, key)
	if owner.IsZero() || owner == api.TenantOf(promotion) {
		return true
	}
	var unseen []api.RevisionNumber
	for _, entry := range d.stored.All(api.KindPromotionRevision) {
		revision := entry.Object.(*api.PromotionRevision).Spec
		if revision.Promotion == key.Name && !bytes.Equal(wire.Canonical(revision.ProfileSpec), wire.Canonical(promotion.Spec.ProfileSpec)) {
			unseen = append(unseen, revision.Number)
		}
	}
	if unseen != nil {
		d.Refuse(key, "spec.profileSpec", "would deploy revision %d of tenant %s with another owner's rights; first let this spec pass all stages as the tenant's, or delete the promotion",
			slices.Min(unseen), owner)
	}
	return unseen == nil
}

// mayTakeRollback refuses another owner to a profile that is rolled back. It keeps content that was read with the old owner's rights.
func (d *Draft) mayTakeRollback(next *catalog.Entry) bool {
	key := api.KeyOf(next.Object)
	if next.Rollback == nil || tenancy.Owner(d.stored, key) == api.TenantOf(next.Object) {
		return true
	}
	d.Refuse(key, "", "is rolled back to version %d, and would take that version's content to another owner; apply it with the new labels, which ends the rollback", next.Rollback.To)
	return false
}

// mayTakeEvents refuses another owner to a trigger that keeps events. The new owner could read them, and would deploy them with
// its own rights. To drop them instead would remove their add-ons.
func (d *Draft) mayTakeEvents(object api.Object) bool {
	key := api.KeyOf(object)
	if key.Kind != api.KindEventTrigger || tenancy.Owner(d.stored, key) == api.TenantOf(object) {
		return true
	}
	for _, linked := range d.stored.Linked(key) {
		if record := catalog.Lookup[*api.EventRecord](d.stored, linked); record != nil && record.Spec.Trigger == key.Name && len(record.Spec.Events) > 0 {
			d.Refuse(key, "", "keeps events, which cannot pass to another owner; give that owner a trigger of another name, or first delete the records, such as %s, with their add-ons", linked)
			return false
		}
	}
	return true
}

// IsReserved reports whether a profile's name is closed to a tenant though nothing is stored under it. A RoleRequest may need it.
// Or another owner's deleted profile is still on some cluster, and the new one could hold up that removal.
func (d *Draft) IsReserved(key api.Key, tenant api.Tenant) bool {
	switch {
	case tenant.IsZero() || !key.Kind.IsProfile() || d.stored.Get(key) != nil:
		return false
	case catalog.MayBeRolesProfile(key):
		return true
	case d.Deployed == nil:
		return false
	}
	owner, deployed := d.Deployed(key)
	return deployed && owner != tenant
}

// Objects is the catalog as the change would leave it.
func (d *Draft) Objects() tenancy.Objects { return draftObjects{d} }

type draftObjects struct{ draft *Draft }

func (o draftObjects) Get(key api.Key) *catalog.Entry { return o.draft.Current(key) }

func (o draftObjects) IsKubeconfig(secret api.Key) bool { return o.draft.stored.IsKubeconfig(secret) }

func (o draftObjects) All(kinds ...api.Kind) iter.Seq2[api.Key, *catalog.Entry] {
	return func(yield func(api.Key, *catalog.Entry) bool) {
		for key, entry := range o.draft.stored.All(kinds...) {
			if o.draft.Current(key) == entry && o.draft.put[key] == nil && !yield(key, entry) {
				return
			}
		}
		for key, entry := range o.draft.put {
			if slices.Contains(kinds, key.Kind) && !yield(key, entry) {
				return
			}
		}
	}
}

// hideOthers takes out of a tenant's verdict what the derivations have said of others' objects. The first results are the event's own.
func (d *Draft) hideOthers(ownResults int) {
	if d.tenant.IsZero() {
		return
	}
	ofAnother := func(key api.Key) bool {
		return tenancy.Owner(d.Objects(), key) != d.tenant && tenancy.Owner(d.stored, key) != d.tenant
	}
	v := &d.Verdict
	derived := slices.DeleteFunc(v.Results[ownResults:], func(result contract.Result) bool { return ofAnother(result.Object) })
	v.Results = v.Results[:ownResults+len(derived)]
	v.Warnings = slices.DeleteFunc(v.Warnings, func(warning contract.Problem) bool { return ofAnother(warning.Object) })
}

// warnOfNoRoles tells the sender of a tenant's profile, promotion or trigger that can reach no cluster yet.
func (d *Draft) warnOfNoRoles() {
	seen := map[api.Tenant]bool{{}: true}
	for _, result := range d.Verdict.Results {
		kind := result.Object.Kind
		if !kind.IsProfile() && kind != api.KindClusterPromotion && kind != api.KindEventTrigger {
			continue
		}
		if tenant := tenancy.Owner(d.Objects(), result.Object); !seen[tenant] {
			seen[tenant] = true
			if wait := tenancy.ShareOf(d.Objects(), tenant).Wait(); wait != "" {
				d.Verdict.Warnings = append(d.Verdict.Warnings, contract.Problem{Object: result.Object, Message: wait})
			}
		}
	}
}

// prunableBy is admission.Prunable, but spares the objects of each tenant of whom the change has none. A tenant chooses its
// own labels, which may well meet the platform's selector.
func (d *Draft) prunableBy(applied []admission.Admitted) func(api.Key) bool {
	prunable, owners := admission.Prunable(applied), map[api.Tenant]bool{d.tenant: true}
	for _, each := range applied {
		owners[api.TenantOf(each.Object)] = true
	}
	return func(key api.Key) bool { return prunable(key) && owners[api.TenantOf(d.stored.Get(key).Object)] }
}
