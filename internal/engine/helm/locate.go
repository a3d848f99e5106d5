package helm

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/tenderfleet/tender/internal/content/renderer"
)

// Helm has only text for its errors, and a test pins these.
var (
	// traceBegins is the first entry of the trace that Helm makes of a template's error.
	traceBegins    = regexp.MustCompile(`^([^:\n]+:\d+(?::\d+)?)\n  (?:(executing .*)\n    )?`)
	templateFailed = regexp.MustCompile(`^(?:template: |(?:parse|execution) error at \()([^:]+):(\d+)`)
	outputFailed   = regexp.MustCompile(`^YAML parse error on ([^:]+): (?:error converting YAML to JSON: yaml: line (\d+))?`)
)

const schemaFailed = "values don't meet the specifications of the schema"

// locate finds the stage and the place of Helm's error. It names only a file that the chart has.
func locate(text string, c *chart4.Chart) *renderer.Error {
	// Package redact knows the place by the words of Go's own templates.
	if trace := traceBegins.FindStringSubmatch(text); trace != nil {
		text = strings.TrimSpace("template: "+trace[1]+": "+trace[2]) + " " + text[len(trace[0]):]
	}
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

func hasTemplate(c *chart4.Chart, name string) bool {
	return slices.ContainsFunc(c.Templates, func(f *common.File) bool { return path.Join(c.ChartFullPath(), f.Name) == name }) ||
		slices.ContainsFunc(c.Dependencies(), func(subchart *chart4.Chart) bool { return hasTemplate(subchart, name) })
}
