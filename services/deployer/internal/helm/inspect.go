package helm

import (
	"context"
	"errors"
	"fmt"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// Render returns the objects that Deploy would write, and writes nothing.
func (r *Release) Render(ctx context.Context) ([]*kube.Object, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	loaded, err := s.load()
	if err != nil {
		return nil, err
	}
	return s.render(loaded)
}

func (s *session) render(loaded *chart.Chart) ([]*kube.Object, error) {
	if err := s.learnCapabilities(); err != nil {
		return nil, err
	}
	values, deployed := s.Values, s.deployedRevision()
	if deployed != nil && s.reusesValues() {
		values = chartutil.CoalesceTables(runtime.DeepCopyJSON(values), deployed.Config)
	}
	trial := action.NewInstall(s.config)
	trial.ReleaseName, trial.Namespace, trial.DryRunOption, trial.IsUpgrade = s.Name, s.Namespace, "server", deployed != nil
	trial.SkipCRDs, trial.SkipSchemaValidation = true, s.Options.SkipSchemaValidation
	rel, err := trial.Run(loaded, values)
	if err != nil {
		return nil, s.explain(err)
	}
	_, objects, err := s.finished(rel.Manifest)
	return objects, err
}

// Stored returns the objects of the deployed revision.
func (r *Release) Stored(ctx context.Context) ([]*kube.Object, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	rel := s.deployedRevision()
	if rel == nil {
		return nil, ErrNotDeployed
	}
	return s.storedObjects(rel)
}

// ErrNotDeployed says that the release has no deployed revision.
var ErrNotDeployed = errors.New("the release is no longer deployed")

// Preview says what Deploy would do, and writes nothing.
func (r *Release) Preview(ctx context.Context) (api.ReleaseReport, error) {
	report := api.ReleaseReport{ChartName: r.Name, ReleaseNamespace: r.Namespace}
	s, err := r.open(ctx)
	if err != nil {
		return report, err
	}
	loaded, err := s.load()
	if err != nil {
		return report, err
	}
	report.ChartVersion = loaded.Metadata.Version
	switch next, deployed := s.nextStep(s.records.history, loaded.Metadata), s.deployedRevision(); {
	case next == stepNone || next == stepAdopt:
		report.Action, report.Message = api.ActionNone, "Already managing this helm release and specified version already installed"
		return report, nil
	case deployed == nil:
		report.Action = api.ActionInstall
	case !sameChart(deployed, loaded.Metadata):
		report.Action = api.ActionUpgrade
		report.Message = fmt.Sprintf("Current version: %q. Would move to version: %q", deployed.Chart.Metadata.Version, loaded.Metadata.Version)
	case sameValues(deployed.Config, r.Values):
		report.Action, report.Message = api.ActionUpgrade, "The version and values stay; the chart's files, the patches or the release's state differ"
	default:
		before := deployed.Config
		if deployed.Labels[apply.MarkConfidential] != "" {
			before = redact.Former(before, r.Values)
		}
		report.Action, report.Message = api.ActionUpdateValues, apply.DiffYAML(r.Conceal(before, r.Values))
	}
	_, err = s.render(loaded)
	return report, err
}
