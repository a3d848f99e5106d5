package schedule

import (
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
)

// Roles says where a tenant's roles stand.
func (s *Units) Roles(tenant api.Tenant) progress.Roles {
	s.Pairs()
	return s.assessor.Roles(tenant)
}

// RightsChanged follows a write of a tenant's roles. Its failed units are tried again at once, and so are those that fail
// in an attempt which is under way.
func (c *Cluster) RightsChanged(tenant api.Tenant) {
	var failed []ledger.Key
	for u := range c.AllUnits() {
		switch running := c.Running(u.Key()); {
		case u.Tenant() != tenant:
		case running != nil:
			running.rightsChanged = true
		case u.Outcome != nil && u.Outcome.State == api.StateFailed:
			failed = append(failed, u.Key())
		}
	}
	for _, key := range failed {
		c.Enter(key, record.RightsChanged{})
	}
	c.ReconsiderWaiting()
}

// reconsiderAcrossTenants follows the removal of objects. Nothing is handed over to another tenant, so a unit of that may
// have waited for them to go.
func (c *Cluster) reconsiderAcrossTenants(remover api.Tenant) {
	if !c.assessor.HasRoles() {
		return
	}
	var waiting []ledger.Key
	for u := range c.AllUnits() {
		if u.Tenant() != remover && u.Outcome != nil && (u.Outcome.State == api.StateConflict || hasLeftovers(u.Outcome)) {
			waiting = append(waiting, u.Key())
		}
	}
	for _, key := range waiting {
		c.Reconsider(key)
	}
}
