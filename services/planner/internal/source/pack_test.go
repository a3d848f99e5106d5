package source

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/content/archive"
)

// subcharts returns the archives in a chart's charts/.
func subcharts(chart []byte) [][]byte {
	var found [][]byte
	for _, file := range must(archive.Unpack(chart)) {
		if strings.Contains(file.Path, "/charts/") {
			found = append(found, file.Data)
		}
	}
	return found
}

func TestPackChart(t *testing.T) {
	const ignore = "*.md\r\n/ci/\r\n!KEEP.md\r\n"
	pairs := []string{
		"deploy/app/Chart.yaml", "name: web", "deploy/app/.helmignore", ignore, "deploy/app/templates/a.yaml", "a", "deploy/app/templates/.a.swp", "",
		"deploy/app/docs/x.md", "", "deploy/app/KEEP.md", "", "deploy/app/ci/values.yaml", "", "deploy/app2/x", "", "web.tgz", string(chartOf("web", "1.0.0")),
	}
	f, tree := NewFetcher(), tarOf(pairs...)
	chart := must(f.PackChart(t.Context(), tree, "deploy/app", Dependencies{}))
	wantFiles(t, chart, "web/.helmignore", ignore, "web/Chart.yaml", "name: web", "web/KEEP.md", "", "web/templates/a.yaml", "a")
	for _, path := range []string{"./deploy/app/", "/deploy/app"} {
		if !bytes.Equal(must(f.PackChart(t.Context(), tarOf(slices.Concat(pairs[4:], pairs[:4])...), path, Dependencies{})), chart) {
			t.Errorf("%s in another order gave other bytes", path)
		}
	}
	if !bytes.Equal(must(f.PackChart(t.Context(), tree, "web.tgz", Dependencies{})), chartOf("web", "1.0.0")) {
		t.Error("a packed chart was changed")
	}
	wantFiles(t, must(f.PackChart(t.Context(), tarOf("Chart.yaml", "\ufeffname: a"), "", Dependencies{})), "a/Chart.yaml", "\ufeffname: a")
	if _, err := f.PackChart(t.Context(), tree, "deploy", Dependencies{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v for a folder without a chart", err)
	}
}

func TestLocalDependencies(t *testing.T) {
	const common = "name: common\ndependencies: [{name: base, repository: 'file://../base'}]"
	chart := must(NewFetcher().PackChart(t.Context(), tarOf(
		"web/Chart.yaml", "name: web\ndependencies: [{name: common, repository: 'file://../lib/common'}, {name: common, alias: b, repository: 'file://../lib/common'}]",
		"web/.helmignore", "*.tgz", "lib/common/Chart.yaml", common, "lib/base/Chart.yaml", "name: base",
	), "web", Dependencies{}))
	found := subcharts(chart)
	if len(found) != 1 || len(subcharts(found[0])) != 1 {
		t.Fatalf("got %d subcharts, want one with one of its own", len(found))
	}
	wantFiles(t, subcharts(found[0])[0], "base/Chart.yaml", "name: base")
}

func TestRemoteDependencies(t *testing.T) {
	s := serve(t, nil)
	publish(s, "1.0.0", "1.0.1", "2.0.0")
	needs := func(version string) string {
		return "\ndependencies: [{name: web, version: '" + version + "', repository: '" + s.URL + "/charts'}]"
	}
	for name, c := range map[string]struct {
		files   []string
		version string
	}{
		"a range":       {[]string{"Chart.yaml", "name: a" + needs("1.x")}, "1.0.1"},
		"a lock":        {[]string{"Chart.yaml", "name: a" + needs("1.x"), "Chart.lock", needs("1.0.0")}, "1.0.0"},
		"an older lock": {[]string{"Chart.yaml", "name: a" + needs("2.x"), "Chart.lock", needs("1.0.0")}, "2.0.0"},
		"apiVersion v1": {[]string{"Chart.yaml", "name: a", "requirements.yaml", needs("1.0.0")}, "1.0.0"},
		"vendored":      {[]string{"Chart.yaml", "name: a" + needs("1.x"), "charts/any.tgz", string(chartOf("web", "1.9.9"))}, "1.9.9"},
	} {
		got := subcharts(must(NewFetcher().PackChart(t.Context(), tarOf(c.files...), ".", Dependencies{Update: true})))
		if len(got) != 1 || !bytes.Equal(got[0], chartOf("web", c.version)) {
			t.Errorf("%s: got %d subcharts, want version %s alone", name, len(got), c.version)
		}
	}
	_, err := NewFetcher().PackChart(t.Context(), tarOf("Chart.yaml", "name: a"+needs("1.x")), ".", Dependencies{})
	wantError(t, err, "Chart.yaml: dependency web: it is not in charts/: put it there, or set options.dependencyUpdate")
	must(NewFetcher().PackChart(t.Context(), tarOf("Chart.yaml", "name: a"+needs("1.x"), "charts/w/Chart.yaml", "name: web"), ".", Dependencies{}))
}

func TestChartsThatCannotBePacked(t *testing.T) {
	needs := func(repository string) string {
		return "name: a\ndependencies: [{name: b, repository: '" + repository + "'}]"
	}
	for metadata, want := range map[string]string{
		"name: a\n x: y":        "a/Chart.yaml: yaml: line 2",
		"name: ../a":            "name is required",
		needs("file://../../b"): "leads out of the tree",
		needs("file:///b"):      "leads out of the tree",
		needs("file://."):       "depend on each other: a -> a",
		needs("file://../b"):    "b/Chart.yaml: not found",
		needs("@stable"):        "not a URL",
	} {
		_, err := NewFetcher().PackChart(t.Context(), tarOf("a/Chart.yaml", metadata), "a", Dependencies{Update: true})
		wantError(t, err, want)
	}
}
