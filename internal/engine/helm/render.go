package helm

import (
	"cmp"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/tenderfleet/tender/internal/wire"
)

// renderRequest asks for an install. It comes after learnCapabilities.
func (s *session) renderRequest() renderRequest {
	served := s.config.Capabilities
	return renderRequest{
		Release: common.ReleaseOptions{Name: s.Name, Namespace: s.Namespace, Revision: 1, IsInstall: true}, Values: s.Values,
		KubeVersion:          common.KubeVersion{Version: served.KubeVersion.Version, Major: served.KubeVersion.Major, Minor: served.KubeVersion.Minor},
		APIVersions:          common.VersionSet(served.APIVersions),
		SkipSchemaValidation: s.Options.SkipSchemaValidation, SubNotes: s.Options.UpgradeOptions.SubNotes, Draw: s.Renderer.Draw,
	}
}

func (s *session) upgradeRequest() renderRequest {
	request, last := s.renderRequest(), s.records.last()
	request.Release.Revision, request.Release.IsInstall, request.Release.IsUpgrade = last.Version+1, false, true
	replaced := cmp.Or(s.records.deployed(), last)
	if s.reusesValues() && replaced.Chart != nil {
		request.Reused = &reusedValues{Config: replaced.Config, KeepsDefaults: s.Options.UpgradeOptions.ReuseValues, Defaults: replaced.Chart.Values}
	}
	return request
}

// learnCapabilities asks the cluster anew for a chart that looks at its APIs, since anybody may have added a CRD. Other
// charts make do with the list that the cluster's client has.
func (s *session) learnCapabilities() error {
	loaded, err := s.load()
	if err != nil {
		return err
	}
	var since time.Time
	if loaded.AsksForAPIs || mentionsAPIs(wire.Canonical(s.Values)) {
		since = s.opened
	}
	version, served, err := s.Cluster.Served(s.ctx, since)
	s.config.Capabilities = &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}, APIVersions: served,
	}
	return err
}

func (s *session) runChart(request renderRequest) (*rendered, error) {
	made, err := s.renderOrReuse(s.ctx, request)
	return made, s.fail(err)
}

// standIn is the empty chart that an action in this process gets, since Helm would run the real one's code. The gate
// hands Helm the manifest, and complete adds the rest when Helm first stores the revision, before it runs any hook.
type standIn struct {
	*rendered
	empty, recorded *chart.Chart
}

func (s *session) renderStandIn(loaded *outline, request renderRequest) error {
	made, err := s.runChart(request)
	if err != nil {
		return err
	}
	if err := refuseEncryptedHooks(made.Hooks); err != nil {
		return err
	}
	recorded := *loaded.Chart
	recorded.Metadata, recorded.Values = made.Metadata, made.Defaults
	s.standIn = &standIn{rendered: made, recorded: &recorded, empty: &chart.Chart{Metadata: &chart.Metadata{Name: recorded.Name()}}}
	return nil
}

// complete leaves other revisions as they are, such as that of a rollback.
func (in *standIn) complete(rel *release.Release) {
	if in != nil && rel.Chart == in.empty {
		rel.Chart, rel.Config, rel.Hooks, rel.Info.Notes = in.recorded, in.Config, in.Hooks, in.Notes
	}
}
