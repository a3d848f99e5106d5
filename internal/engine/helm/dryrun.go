package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// DryRun is what Deploy would do.
type DryRun struct {
	// Report lacks its message if its action is to update the values. That is a diff from Deployed to the release's values.
	Report   api.ReleaseReport
	Deployed map[string]any
	// WasConfidential says that the deployed revision may have been made with a Secret's values.
	WasConfidential bool

	// The rest is set only if the details are asked for.
	Objects []*kube.Object
	// CRDs are those of the crds folders that would be written.
	CRDs  []*apply.Item
	Hooks []contract.Hook
	// Admission is nil if Deploy would write nothing.
	Admission *Admission
}

// DryRun writes nothing.
func (r *Release) DryRun(ctx context.Context, details bool) (found DryRun, err error) {
	s, err := r.open(ctx)
	if err != nil {
		return found, err
	}
	loaded, err := s.load()
	if err != nil {
		return found, err
	}
	next, err := s.decide(loaded)
	if err != nil {
		return found, err
	}
	found = s.report(next, loaded.Chart.Metadata)
	writes := found.Report.Action != api.ActionNone
	if !writes && !details {
		return found, nil
	}
	made, err := s.renderOnly()
	if err != nil {
		return found, err
	}
	found.Objects, err = s.finished(made)
	if err != nil || !writes || !details {
		return found, err
	}
	former, err := s.formerObjects()
	if err != nil {
		return found, err
	}
	retriesInstall := next == stepUnlock && !everDeployed(s.records.history) && s.replaces()
	installs := next == stepInstall || next == stepFinishUninstall || retriesInstall
	found.Admission, found.Hooks = r.admission(former, installs), r.hooksToRun(made.Hooks, installs)
	found.CRDs, err = s.crds().due(s.crdPolicy(loaded, installs))
	return found, err
}

// report has Sveltos's words.
func (s *session) report(next step, wanted *chart.Metadata) DryRun {
	found := DryRun{
		Report:          api.ReleaseReport{ChartName: s.Name, ReleaseNamespace: s.Namespace, ChartVersion: wanted.Version},
		WasConfidential: s.records.mayHoldSecrets(),
	}
	report, deployed := &found.Report, s.records.deployed()
	switch {
	case next == stepNone || next == stepAdopt:
		report.Action, report.Message = api.ActionNone, "Already managing this helm release and specified version already installed"
	case deployed == nil:
		report.Action = api.ActionInstall
	case !sameChart(deployed, wanted):
		report.Action = api.ActionUpgrade
		report.Message = fmt.Sprintf("Current version: %q. Would move to version: %q", deployed.Chart.Metadata.Version, wanted.Version)
	case sameValues(deployed.Config, s.Values):
		report.Action, report.Message = api.ActionUpgrade, "The version and values stay; the chart's files, the patches, the options or the release's state differ"
	default:
		report.Action, found.Deployed = api.ActionUpdateValues, deployed.Config
		if found.WasConfidential {
			found.Deployed = redact.Former(deployed.Config, s.Values)
		}
	}
	return found
}

// hooksToRun lists those of an install, or else of an upgrade.
func (r *Release) hooksToRun(all []*release.Hook, installs bool) (hooks []contract.Hook) {
	skips := r.Skips()
	switch {
	case installs && !skips.InstallHooks:
		hooks = hooksOf(all, release.HookPreInstall, release.HookPostInstall)
	case !installs && !skips.UpgradeHooks:
		hooks = hooksOf(all, release.HookPreUpgrade, release.HookPostUpgrade)
	}
	if r.Options.RunTests {
		hooks = append(hooks, hooksOf(all, release.HookTest)...)
	}
	return hooks
}

// Hooks returns those that Uninstall would run.
func (i *Installed) Hooks() []contract.Hook {
	if o := i.session.Options; !i.Exists || o.DisableHooks || o.UninstallOptions.DisableHooks {
		return nil
	}
	if trusted, err := i.session.trusts(i.session.records.last()); !trusted && err == nil {
		return nil
	}
	return hooksOf(i.session.records.last().Hooks, release.HookPreDelete, release.HookPostDelete)
}

// hooksOf lists a revision's hooks in the order in which Helm runs them.
func hooksOf(all []*release.Hook, events ...release.HookEvent) (hooks []contract.Hook) {
	ordered := slices.SortedStableFunc(slices.Values(all), func(a, b *release.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name))
	})
	for _, event := range events {
		for _, hook := range ordered {
			if slices.Contains(hook.Events, event) {
				hooks = append(hooks, contract.Hook{Event: event.String(), Kind: hook.Kind, Name: hook.Name})
			}
		}
	}
	return hooks
}
