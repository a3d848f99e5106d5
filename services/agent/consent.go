package agent

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
)

// withoutConsent is a plan under which no volume is deleted on a user's yes, or nil if the plan has no such yes.
// The user may have taken it back since the hub was last heard, and a volume's data cannot be deployed again.
func withoutConsent(plan wire.Plan) *wire.Plan {
	coversVolumes := func(job wire.Job) bool {
		return job.Consent != nil && (job.Consent.Volumes || len(job.Consent.Objects) > 0)
	}
	if !slices.ContainsFunc(plan.Jobs, coversVolumes) {
		return nil
	}
	plan.Jobs = slices.Clone(plan.Jobs)
	for i, job := range plan.Jobs {
		if coversVolumes(job) {
			rest := *job.Consent
			rest.Volumes, rest.Objects = false, nil
			plan.Jobs[i].Consent = &rest
		}
	}
	return &plan
}
