package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil4 "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/limits"
)

// renderRequest is all that a chart's output depends on, but for its lookups.
type renderRequest struct {
	Release                        common.ReleaseOptions
	Values                         map[string]any
	KubeVersion                    common.KubeVersion
	APIVersions                    common.VersionSet
	SkipSchemaValidation, SubNotes bool
	// Reused is nil unless an upgrade builds on the values of the revision that it replaces.
	Reused *reusedValues
	Draw   template.Draw
}

type reusedValues struct {
	// Config has the revision's own values.
	Config map[string]any
	// KeepsDefaults has the Defaults of the revision's chart replace those of the new chart, as reuseValues does.
	KeepsDefaults bool
	Defaults      map[string]any
}

// rendered is what a revision has from its chart.
type rendered struct {
	Manifest, Notes string
	Hooks           []*release.Hook
	// Helm rewrites the chart's Metadata and Defaults for its dependencies, and Config for reused values.
	Metadata         *chart.Metadata
	Defaults, Config map[string]any
	// Varies says that the chart has drawn a random value or read the clock.
	Varies bool
}

func renderInChild(call *renderer.Call, r renderRequest) (*rendered, error) {
	loaded, err := loadChart(call)
	if err != nil {
		return nil, err
	}
	templates, varies := engine.New(&rest.Config{Host: lookupHost, Transport: lookups{call}, QPS: -1}), false
	templates.CustomTemplateFuncs = noteVarying(&varies, r.Draw)
	maps.Copy(templates.CustomTemplateFuncs, template.NumberFunctions())
	made, err := r.render(loaded, templates)
	if err != nil {
		return nil, locate(strings.TrimSpace(err.Error()), loaded)
	}
	made.Varies = varies
	size := len(made.Manifest) + len(made.Notes)
	for _, hook := range made.Hooks {
		size += len(hook.Manifest)
	}
	if size > limits.ChartOutput {
		limit := fmt.Sprintf("made more than the limit of %d MiB of output", limits.ChartOutput>>20)
		return nil, &renderer.Error{Stage: renderer.StageChart, File: loaded.Name(), Limit: limit, Lasting: true}
	}
	return made, nil
}

// render takes the steps of Helm 4's install and upgrade, up to their first write. Its package action is not used, since
// that would bring a plugin runtime into the binary.
func (r renderRequest) render(c *chart4.Chart, templates engine.Engine) (*rendered, error) {
	if err := chartutil4.ValidateReleaseName(r.Release.Name); err != nil {
		return nil, fmt.Errorf("release name %q: %w", r.Release.Name, err)
	}
	if needed := c.Metadata.KubeVersion; needed != "" && !chartutil4.IsCompatibleRange(needed, r.KubeVersion.String()) {
		return nil, fmt.Errorf("chart requires kubeVersion: %s which is incompatible with Kubernetes %s", needed, r.KubeVersion.Version)
	}
	config, err := r.Reused.under(r.Values, c)
	if err != nil {
		return nil, err
	}
	if err := chartutil4.ProcessDependencies(c, config); err != nil {
		return nil, err
	}
	capabilities := &common.Capabilities{KubeVersion: r.KubeVersion, APIVersions: r.APIVersions, HelmVersion: common.DefaultCapabilities.HelmVersion}
	scope, err := valuesutil.ToRenderValuesWithSchemaValidation(c, config, r.Release, capabilities, r.SkipSchemaValidation)
	if err != nil {
		return nil, err
	}
	files, err := templates.RenderWithContext(context.Background(), c, scope)
	if err != nil {
		return nil, err
	}
	made := &rendered{Notes: r.takeNotes(files, c.Name()), Defaults: c.Values, Config: config}
	hooks, objects, err := releaseutil4.SortManifests(files, nil, releaseutil4.InstallOrder)
	if err != nil {
		return nil, err
	}
	var manifest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&manifest, "---\n# Source: %s\n%s\n", object.Name, object.Content)
	}
	made.Manifest = manifest.String()
	return made, errors.Join(forRecord(hooks, &made.Hooks), forRecord(c.Metadata, &made.Metadata))
}

// under returns the values with the reused ones beneath them. It may replace the chart's defaults.
func (old *reusedValues) under(values map[string]any, c *chart4.Chart) (map[string]any, error) {
	if old == nil {
		return values, nil
	}
	if old.KeepsDefaults {
		defaults, err := valuesutil.CoalesceValues(&chart4.Chart{Metadata: c.Metadata, Values: old.Defaults}, old.Config)
		if err != nil {
			return nil, err
		}
		c.Values = defaults
	}
	return valuesutil.CoalesceTables(values, old.Config), nil
}

// takeNotes removes all notes from the rendered files, and returns those that the release keeps.
func (r renderRequest) takeNotes(files map[string]string, chartName string) string {
	const notesFile = "NOTES.txt"
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, notesFile) {
			continue
		}
		if r.SubNotes || name == path.Join(chartName, "templates", notesFile) {
			notes = append(notes, files[name])
		}
		delete(files, name)
	}
	return strings.Join(notes, "\n")
}
