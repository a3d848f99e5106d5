package helm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil4 "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/tenderfleet/tender/internal/content/renderer"
)

// These are all that opens a chart or runs its code. They run in the renderer's children, on Helm 4's library.
var (
	outlineChart = renderer.Program[struct{}, *outline]{Name: "outline a chart", Main: makeOutline}
	listCRDs     = renderer.Program[map[string]any, []chart4.CRD]{Name: "list a chart's CRDs", Main: enabledCRDs}
	renderChart  = renderer.Program[renderRequest, *rendered]{Name: "render a chart", Main: renderInChild}
)

func init() { renderer.Register(outlineChart, listCRDs, renderChart) }

// loadChart makes a chart for one job, since Helm edits the one that it is given.
func loadChart(call *renderer.Call) (*chart4.Chart, error) {
	files, err := renderer.Content(call, func(packed []byte) (files []*archive.BufferedFile, size int, err error) {
		files, err = archive.LoadArchiveFiles(bytes.NewReader(packed))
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

// forRecord turns a value of Helm 4 into its like in Helm 3, whose actions keep the records. Both store the same JSON.
func forRecord[From, To any](from From, to *To) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to)
}

// outline is what is known of a chart whatever its values.
type outline struct {
	// Chart lacks its subcharts, as in Helm's records.
	Chart   *chart.Chart
	HasCRDs bool
	// AsksForAPIs says that the chart's output may depend on which APIs the cluster serves.
	AsksForAPIs bool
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
	made := &outline{HasCRDs: len(loaded.CRDObjects()) > 0, AsksForAPIs: asksForAPIs(loaded)}
	if err := selfContained(loaded); err != nil {
		made.OutsideSchema = err.Error()
	}
	// The values come with each render.
	loaded.Values = nil
	return made, forRecord(loaded, &made.Chart)
}

func usable(c *chart4.Chart) error {
	if format := c.Metadata.APIVersion; format != chart4.APIVersionV1 && format != chart4.APIVersionV2 {
		return fmt.Errorf("its Chart.yaml has apiVersion: %s, and only v1 and v2 can be installed", format)
	}
	if c.Metadata.Type == "library" {
		return errors.New("it is a library chart")
	}
	for _, needed := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(subchart *chart4.Chart) bool { return subchart.Name() == needed.Name }) {
			return fmt.Errorf("found in Chart.yaml, but missing in charts/ directory: %s; for a chart in a repository's tree, options.dependencyUpdate fetches them", needed.Name)
		}
	}
	return nil
}

// mentionsAPIs reports whether a text, if it is run as a template, may read .Capabilities.APIVersions.
func mentionsAPIs(text []byte) bool { return bytes.Contains(text, []byte("APIVersions")) }

// asksForAPIs reads every file, since tpl can run any of them.
func asksForAPIs(c *chart4.Chart) bool {
	return slices.ContainsFunc(c.Raw, func(file *common.File) bool { return mentionsAPIs(file.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), asksForAPIs)
}

// enabledCRDs leaves out the subcharts that the values switch off.
func enabledCRDs(call *renderer.Call, values map[string]any) ([]chart4.CRD, error) {
	loaded, err := loadChart(call)
	if err != nil {
		return nil, err
	}
	if err := chartutil4.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}
	return loaded.CRDObjects(), nil
}
