package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	kubefake "helm.sh/helm/v3/pkg/kube/fake"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/renderer"
)

// These are all that opens a chart or runs its code. They run in the renderer's children.
var (
	outlineChart = renderer.Program[struct{}, *outline]{Name: "outline a chart", Main: makeOutline}
	listCRDs     = renderer.Program[map[string]any, []chart.CRD]{Name: "list a chart's CRDs", Main: enabledCRDs}
	renderChart  = renderer.Program[renderRequest, *rendered]{Name: "render a chart", Main: dryRun}
)

func init() { renderer.Register(outlineChart, listCRDs, renderChart) }

// loadChart makes a chart for one job, since Helm edits the one that it is given.
func loadChart(call *renderer.Call) (*chart.Chart, error) {
	files, err := renderer.Content(call, func(archive []byte) (files []*loader.BufferedFile, size int, err error) {
		files, err = loader.LoadArchiveFiles(bytes.NewReader(archive))
		for _, file := range files {
			size += len(file.Data)
		}
		return files, size, err
	})
	if err != nil {
		return nil, err
	}
	return loader.LoadFiles(files)
}

// outline is what is known of a chart whatever its values.
type outline struct {
	// Chart lacks its subcharts, as in Helm's records.
	Chart   *chart.Chart
	HasCRDs bool
	// OutsideSchema says why the chart's values cannot be validated, if so.
	OutsideSchema string
}

func makeOutline(call *renderer.Call, _ struct{}) (*outline, error) {
	loaded, err := loadChart(call)
	if err == nil {
		err = usable(loaded)
	}
	if err != nil {
		return nil, &renderer.Error{Stage: renderer.StageChart, Text: err.Error(), Lasting: true}
	}
	made := &outline{Chart: loaded, HasCRDs: len(loaded.CRDObjects()) > 0}
	if err := selfContained(loaded); err != nil {
		made.OutsideSchema = err.Error()
	}
	// The values come with each render.
	loaded.Values = nil
	return made, nil
}

func usable(c *chart.Chart) error {
	if c.Metadata.Type == "library" {
		return errors.New("it is a library chart")
	}
	if err := action.CheckDependencies(c, c.Metadata.Dependencies); err != nil {
		return fmt.Errorf("%w; for a chart in a repository's tree, options.dependencyUpdate fetches them", err)
	}
	return nil
}

// enabledCRDs leaves out the subcharts that the values switch off.
func enabledCRDs(call *renderer.Call, values map[string]any) ([]chart.CRD, error) {
	loaded, err := loadChart(call)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(loaded, values); err != nil {
		return nil, err
	}
	return loaded.CRDObjects(), nil
}

// renderRequest is all that a chart's output depends on, but for its lookups.
type renderRequest struct {
	Name, Namespace                string
	Values                         map[string]any
	Capabilities                   *chartutil.Capabilities
	SkipSchemaValidation, SubNotes bool
	// IsUpgrade has an install pose as an upgrade, as `helm template --is-upgrade` does.
	IsUpgrade bool
	// Upgrade is nil for an install.
	Upgrade *upgradeRequest
}

type upgradeRequest struct {
	LastRevision                                   int
	ResetValues, ReuseValues, ResetThenReuseValues bool
	// Config and Defaults are the values of the revision that is replaced, and those of its chart.
	Config, Defaults map[string]any
}

// rendered is what a revision has from its chart.
type rendered struct {
	Manifest, Notes string
	Hooks           []*release.Hook
	// Helm rewrites the chart's Metadata and Defaults for its dependencies, and Config for reused values.
	Metadata         *chart.Metadata
	Defaults, Config map[string]any
}

// dryRun has Helm's own action render, so that the result is just what the helm command would store.
func dryRun(call *renderer.Call, r renderRequest) (*rendered, error) {
	loaded, err := loadChart(call)
	if err != nil {
		return nil, err
	}
	config := &action.Configuration{
		RESTClientGetter: lookups{call}, KubeClient: &kubefake.PrintingKubeClient{Out: io.Discard},
		Releases: storage.Init(driver.NewMemory()), Capabilities: r.Capabilities, Log: func(string, ...any) {},
	}
	run := r.install
	if r.Upgrade != nil {
		run = r.upgrade
	}
	rel, err := run(config, loaded)
	if err != nil {
		return nil, locate(strings.TrimSpace(err.Error()), loaded)
	}
	size := len(rel.Manifest) + len(rel.Info.Notes)
	for _, hook := range rel.Hooks {
		size += len(hook.Manifest)
	}
	if size > limits.ChartOutput {
		limit := fmt.Sprintf("made more than the limit of %d MiB of output", limits.ChartOutput>>20)
		return nil, &renderer.Error{Stage: renderer.StageChart, File: loaded.Name(), Limit: limit, Lasting: true}
	}
	return &rendered{
		Manifest: rel.Manifest, Notes: rel.Info.Notes, Hooks: rel.Hooks,
		Metadata: rel.Chart.Metadata, Defaults: rel.Chart.Values, Config: rel.Config,
	}, nil
}

func (r renderRequest) install(config *action.Configuration, loaded *chart.Chart) (*release.Release, error) {
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.IsUpgrade = r.Name, r.Namespace, r.IsUpgrade
	install.DryRunOption, install.SkipCRDs = "server", true
	install.SkipSchemaValidation, install.SubNotes = r.SkipSchemaValidation, r.SubNotes
	return install.Run(loaded, r.Values)
}

func (r renderRequest) upgrade(config *action.Configuration, loaded *chart.Chart) (*release.Release, error) {
	u := r.Upgrade
	replaced := &release.Release{
		Name: r.Name, Namespace: r.Namespace, Version: u.LastRevision, Info: &release.Info{Status: release.StatusDeployed},
		Chart: &chart.Chart{Metadata: &chart.Metadata{}, Values: u.Defaults}, Config: u.Config,
	}
	if err := config.Releases.Create(replaced); err != nil {
		return nil, err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.DryRunOption = r.Namespace, "server"
	upgrade.SkipSchemaValidation, upgrade.SubNotes = r.SkipSchemaValidation, r.SubNotes
	upgrade.ResetValues, upgrade.ReuseValues, upgrade.ResetThenReuseValues = u.ResetValues, u.ReuseValues, u.ResetThenReuseValues
	return upgrade.Run(r.Name, loaded, r.Values)
}

// Helm has only text for its errors, and a test pins these.
var (
	templateFailed = regexp.MustCompile(`^(?:template: |(?:parse|execution) error at \()([^:]+):(\d+)`)
	outputFailed   = regexp.MustCompile(`^YAML parse error on ([^:]+): (?:error converting YAML to JSON: yaml: line (\d+))?`)
)

const schemaFailed = "values don't meet the specifications of the schema"

// locate finds the stage and the place of Helm's error. It names only a file that the chart has.
func locate(text string, c *chart.Chart) *renderer.Error {
	failure := &renderer.Error{Stage: renderer.StageChart, Text: text}
	place := templateFailed.FindStringSubmatch(text)
	switch {
	case place != nil:
		failure.Stage = renderer.StageChartTemplate
	case outputFailed.MatchString(text):
		failure.Stage, place = renderer.StageOutput, outputFailed.FindStringSubmatch(text)
	case strings.HasPrefix(text, schemaFailed):
		failure.Stage = renderer.StageSchema
	}
	if place != nil && hasTemplate(c, place[1]) {
		failure.File = place[1]
		failure.Line, _ = strconv.Atoi(place[2])
	}
	return failure
}

func hasTemplate(c *chart.Chart, name string) bool {
	return slices.ContainsFunc(c.Templates, func(f *chart.File) bool { return path.Join(c.ChartFullPath(), f.Name) == name }) ||
		slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return hasTemplate(subchart, name) })
}
