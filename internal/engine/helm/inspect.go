package helm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// Render returns the objects that Deploy would write, and writes nothing.
func (r *Release) Render(ctx context.Context) ([]*kube.Object, error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.load(); err != nil {
		return nil, err
	}
	return s.render()
}

func (s *session) render() ([]*kube.Object, error) {
	made, err := s.rehearse()
	if err != nil {
		return nil, err
	}
	return s.finished(made)
}

// rehearse returns what the chart and the values would make.
func (s *session) rehearse() (*rendered, error) {
	if err := s.learnCapabilities(); err != nil {
		return nil, err
	}
	request, deployed := s.renderRequest(), s.deployedRevision()
	request.Release.IsInstall, request.Release.IsUpgrade = deployed == nil, deployed != nil
	if deployed != nil && s.reusesValues() {
		request.Values = chartutil.CoalesceTables(runtime.DeepCopyJSON(s.Values), deployed.Config)
	}
	return s.runChart(request)
}

// Stored returns the objects of a revision that is still the deployed one. It lets a helm command finish first.
func (r *Release) Stored(ctx context.Context, revision int) ([]*kube.Object, error) {
	s, err := r.open(ctx)
	for looks := 1; err == nil && s.inOtherHands(); looks++ {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(clock.Backoff(looks, 100*time.Millisecond), time.Second)):
			err = s.records.load()
		}
	}
	if err != nil {
		return nil, err
	}
	rel := s.deployedRevision()
	if rel == nil || rel.Version != revision {
		return nil, ErrNotDeployed
	}
	return s.storedObjects(rel)
}

// inOtherHands takes an action for dead once it has had the release's timeout, by its own clock or by the session's.
func (s *session) inOtherHands() bool {
	last := s.records.last()
	if last == nil || !last.Info.Status.IsPending() && last.Info.Status != release.StatusUninstalling {
		return false
	}
	sinceBegun := min(time.Since(last.Info.LastDeployed.Time), time.Since(last.Info.Deleted.Time))
	return sinceBegun < s.timeout() && time.Since(s.opened) < s.timeout()
}

// RecordLabel selects the Secrets that hold revisions.
const RecordLabel = "owner=helm"

// RecordOf is the Secret that holds a revision. Helm writes to it when it replaces or uninstalls the revision.
func RecordOf(id api.ObjectID, revision int) api.ObjectID {
	return api.ObjectID{Kind: string(api.KindSecret), Namespace: id.Namespace, Name: recordKey(&release.Release{Name: id.Name, Version: revision})}
}

// ErrNotDeployed says that a revision has been replaced or uninstalled.
var ErrNotDeployed = errors.New("the revision is no longer deployed")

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
	report.ChartVersion = loaded.Chart.Metadata.Version
	next, err := s.decide(loaded)
	if err != nil {
		return report, err
	}
	switch deployed := s.deployedRevision(); {
	case next == stepNone || next == stepAdopt:
		report.Action, report.Message = api.ActionNone, "Already managing this helm release and specified version already installed"
		return report, nil
	case deployed == nil:
		report.Action = api.ActionInstall
	case !sameChart(deployed, loaded.Chart.Metadata):
		report.Action = api.ActionUpgrade
		report.Message = fmt.Sprintf("Current version: %q. Would move to version: %q", deployed.Chart.Metadata.Version, loaded.Chart.Metadata.Version)
	case sameValues(deployed.Config, r.Values):
		report.Action, report.Message = api.ActionUpgrade, "The version and values stay; the chart's files, the patches, the options or the release's state differ"
	default:
		before := deployed.Config
		if s.deployedInConfidence() {
			before = redact.Former(before, r.Values)
		}
		report.Action, report.Message = api.ActionUpdateValues, apply.DiffYAML(r.Conceal(before, r.Values))
	}
	_, err = s.render()
	return report, err
}
