package plan

import (
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// diverged lists the units of a job that wait since a restore, if an approval would release them. The report may be nil.
func diverged(approval contract.Approval, report *wire.Report, job *wire.Job) (units []wire.Divergence) {
	if report == nil || job.DryRun && !job.AwaitsSlot() || job.Approved > report.Compared ||
		!approval.Covers(job.Profile, report.Cluster) || approval.Through != 0 && approval.Through < report.Compared {
		return nil
	}
	for _, d := range report.Diverged {
		if d.Profile == job.Profile {
			units = append(units, d)
		}
	}
	return units
}

// surveyed is the cluster's report, unless what that says of diverged units has itself come from a backup.
func (f *Fleet) surveyed(cluster api.Key) *wire.Report {
	if report := f.report(cluster); report != nil && !f.plans[cluster].AwaitsComparison(report) {
		return report
	}
	return nil
}

// approval is what a job has as Approved.
func (d *drafting) approval(profile api.Key) api.ChangeNumber {
	last := d.last[profile]
	if slices.ContainsFunc(d.guard.approvals, func(a contract.Approval) bool { return len(diverged(a, d.surveyed(d.key), &last)) > 0 }) {
		return d.stored.Number()
	}
	return last.Approved
}
