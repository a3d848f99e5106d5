package run

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// isDenied reports whether an error tells of rights that the unit's tenant lacks. It goes by the API server's text, since
// nothing else of an error comes back from a chart's lookup.
func (u *unit) isDenied(err error) bool {
	if u.client == nil || u.client.User() == "" {
		return false
	}
	text, user := err.Error(), strconv.Quote(u.client.User())
	return strings.Contains(text, "User "+user+" cannot ") || strings.Contains(text, "user "+user+" (groups=")
}

// wasRefused reports whether a tenant's attempt has been denied, or its release has failed before any write.
func (d *deployer) wasRefused(err error) bool {
	u := d.unit
	return u.isDenied(err) || !u.Revision.Tenant.IsZero() && u.isHelm() && !d.wroteRelease && stateAfter(err) == api.StateFailed
}

// withdrawUnwritten takes off the record what a refused attempt has claimed and not written. Otherwise a tenant could keep
// others from objects that it has no rights to, and its own removal would fail on them.
func (d *deployer) withdrawUnwritten() {
	before := ledger.ByID(d.unit.before.Objects)
	unwritten := slices.DeleteFunc(slices.Clone(d.attempt.outcome().Objects), func(object wire.OwnedObject) bool {
		_, had := before[object.ObjectID]
		return had || object.Fields != "" || object.Former != "" || object.IsRelease() && d.wroteRelease
	})
	if len(unwritten) > 0 {
		d.attempt.withdraw(unwritten)
	}
}

// hasOnlyClaims reports whether a unit has objects on record, and no sign that it has written or adopted any.
func hasOnlyClaims(outcome *wire.Outcome) bool {
	written := func(object wire.OwnedObject) bool {
		return object.Fields != "" || object.Former != "" || object.Hash != ""
	}
	return len(outcome.Objects) > 0 && outcome.Applied == "" && outcome.Release == nil && !slices.ContainsFunc(outcome.Objects, written)
}

// isExposed reports whether a tenant other than the owner may write Secrets in a namespace. One that may in all namespaces
// does not count, since it can get any ServiceAccount's token.
func (c *Cluster) isExposed(ctx context.Context, namespace string, owner api.Tenant) (bool, error) {
	for _, other := range c.tenants() {
		client := c.Connection.ClientFor(tenant.Actor{Tenant: other})
		if other == owner || client.ReadOnly {
			continue
		}
		here, err := client.MayWriteSecrets(ctx, namespace)
		everywhere := false
		if here {
			everywhere, err = client.MayWriteSecrets(ctx, "")
		}
		if err != nil {
			return false, redact.Errorf("ask whether a tenant may write the release's records: %w", err)
		}
		if here && !everywhere {
			return true, nil
		}
	}
	return false, nil
}

// tenants lists those that have roles on the cluster.
func (c *Cluster) tenants() (tenants []api.Tenant) {
	defer c.State.Unlock()
	for _, job := range c.State.Lock().Plan.Jobs {
		if !job.RolesOf.IsZero() && !slices.Contains(tenants, job.RolesOf) {
			tenants = append(tenants, job.RolesOf)
		}
	}
	return tenants
}

// refuseForeignRoles keeps a RoleRequest from taking over a role or binding that it has not made.
func (u *unit) refuseForeignRoles(items []*apply.Item) error {
	if u.Revision.RolesOf.IsZero() {
		return nil
	}
	recorded := ledger.ByID(u.before.Objects)
	for _, item := range items {
		id := kube.IDOf(item.Wanted)
		if item.Live != nil && recorded[id].Fields == "" && apply.ProfileOf(item.Live, "") != u.Profile {
			return redact.Errorf("%s exists and is not this RoleRequest's, so it is left alone; delete it, or rename the role", id)
		}
	}
	return nil
}
