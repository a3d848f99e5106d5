package wire

import (
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Steering is the part of a change that acts on plans, and not on objects.
type Steering struct {
	// Approves says that the change's own removals are approved.
	Approves bool `json:"approves,omitempty"`
	// DeletesVolumes says that this goes for their volumes too.
	DeletesVolumes bool               `json:"deletesVolumes,omitempty"`
	Approval       *contract.Approval `json:"approval,omitempty"`
	Grants         []contract.Grant   `json:"grants,omitempty"`
	// Retry lists the pairs to try again now. One with no profile is a cluster to probe.
	Retry []api.Scope `json:"retry,omitempty"`
	// Redeploy lists the pairs to write again.
	Redeploy []api.Scope `json:"redeploy,omitempty"`
}

// Acts reports whether the steering does anything without a change to objects.
func (s Steering) Acts() bool {
	return s.Approval != nil || len(s.Grants)+len(s.Retry)+len(s.Redeploy) > 0
}
