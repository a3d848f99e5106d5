package wire

import (
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Withdrawal is when a cluster last lost one of a tenant's add-ons with no approval.
type Withdrawal struct {
	Tenant api.Tenant `json:"tenant"`
	Time   time.Time  `json:"time"`
}

// NoteWithdrawal records a time for a tenant or the platform, unless the plan has a later one.
func (p *Plan) NoteWithdrawal(tenant api.Tenant, at time.Time) {
	if tenant.IsZero() {
		if at.After(p.Withdrew) {
			p.Withdrew = at
		}
		return
	}
	// The list may be the last plan's too, so it is copied before an edit.
	i, found := slices.BinarySearchFunc(p.TenantsWithdrew, tenant.String(), func(w Withdrawal, name string) int { return strings.Compare(w.Tenant.String(), name) })
	switch {
	case !found:
		p.TenantsWithdrew = slices.Insert(slices.Clone(p.TenantsWithdrew), i, Withdrawal{tenant, at})
	case at.After(p.TenantsWithdrew[i].Time):
		p.TenantsWithdrew = slices.Clone(p.TenantsWithdrew)
		p.TenantsWithdrew[i].Time = at
	}
}
