package run

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// recordReport makes the dry run of a unit in DryRun, and puts it on record in the form of Sveltos's ClusterReport.
func (d *dryRunner) recordReport(ctx context.Context) error {
	found, err := d.run(ctx)
	var report *wire.DryRunReport
	conflict, inConflict := errors.AsType[Conflict](err)
	switch {
	case inConflict:
		report, err = &wire.DryRunReport{Release: d.releaseReport(api.ActionConflict)}, nil
		report.Release.Message = string(conflict)
	case err != nil:
	case !d.unit.isHelm():
		report = &wire.DryRunReport{Objects: d.objectReports(found)}
	case found.release != nil:
		report = &wire.DryRunReport{Release: found.release}
	case found.uninstalls():
		report = &wire.DryRunReport{Release: d.releaseReport(api.ActionDelete)}
	default:
		report = &wire.DryRunReport{Release: d.releaseReport(api.ActionNone)}
	}
	d.attempt.enter(record.DryRun{Report: report})
	return err
}

func (d *dryRunner) objectReports(found dryRun) (reports []api.ResourceReport) {
	for _, w := range found.writes {
		report := api.ResourceReport{Resource: d.resource(w.ObjectID, w.wanted.GroupVersionKind().Version), Action: w.Action, Message: w.Message}
		if w.Action == contract.ActionReplace {
			report.Action, report.Message = api.ActionUpdate, "force deletes it and makes it again"
		}
		reports = append(reports, report)
	}
	for _, step := range found.deletions {
		if step.Goes() {
			reports = append(reports, api.ResourceReport{Resource: d.resource(step.ObjectID, step.Version), Action: api.ActionDelete})
		}
	}
	return reports
}

func (d *dryRunner) resource(id api.ObjectID, version string) api.Resource {
	resource := api.Resource{Group: id.Group, Version: version, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
	if d.unit.isLocal() {
		resource.DeploymentType = api.DeploymentLocal
	}
	return resource
}
