package helm

import (
	"cmp"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
)

// renderRequest asks for an install. It comes after learnCapabilities.
func (s *session) renderRequest() renderRequest {
	return renderRequest{
		Name: s.Name, Namespace: s.Namespace, Values: s.Values, Capabilities: s.config.Capabilities,
		SkipSchemaValidation: s.Options.SkipSchemaValidation, SubNotes: s.Options.UpgradeOptions.SubNotes,
	}
}

func (s *session) upgradeRequest() renderRequest {
	request, options, last := s.renderRequest(), s.Options.UpgradeOptions, s.records.last()
	// Left to itself, Helm takes empty values for a wish to keep the old ones.
	request.Upgrade = &upgradeRequest{
		LastRevision: last.Version,
		ResetValues:  !s.reusesValues(), ReuseValues: options.ReuseValues, ResetThenReuseValues: options.ResetThenReuseValues,
	}
	if replaced := cmp.Or(s.deployedRevision(), last); s.reusesValues() && replaced.Chart != nil {
		request.Upgrade.Config, request.Upgrade.Defaults = replaced.Config, replaced.Chart.Values
	}
	return request
}

// runChart has a child run the chart's code.
func (s *session) runChart(request renderRequest) (*rendered, error) {
	job := s.Chart.job()
	job.Answer = s.lookUp
	made, err := renderChart.Run(s.ctx, s.Renderer, job, request)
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
