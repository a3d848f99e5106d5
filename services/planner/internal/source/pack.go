package source

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/content/archive"
)

const chartFile = "Chart.yaml"

// Dependencies says whether a chart's remote dependencies are fetched, and whether that is as Access.Confined has it.
type Dependencies struct{ Update, Confined bool }

// PackChart makes a chart's .tgz from a folder of a fetched tree, or returns the .tgz that the path names. Dependencies
// that charts/ lacks are added: file:// ones from the tree, and remote ones, without credentials, as remote
// allows. Equal files give equal bytes.
func (f *Fetcher) PackChart(ctx context.Context, tree []byte, path string, remote Dependencies) ([]byte, error) {
	files, err := archive.Unpack(tree)
	if err != nil {
		return nil, err
	}
	p := packer{fetcher: f, tree: files, remote: remote}
	return p.pack(ctx, strings.TrimLeft(path, "/"), nil)
}

type packer struct {
	fetcher *Fetcher
	tree    []archive.File
	remote  Dependencies
	packed  int
}

// pack packs the chart at a path. via holds the charts that depend on it.
func (p *packer) pack(ctx context.Context, at string, via []string) ([]byte, error) {
	at, err := archive.Clean(at)
	if err != nil {
		return nil, err
	}
	if slices.Contains(via, at) {
		return nil, fmt.Errorf("charts depend on each other: %s", strings.Join(append(via, at), " -> "))
	}
	if data, isFile := fileAt(p.tree, at); isFile {
		if data, err = asChart(data); err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return data, nil
	}

	files := filesUnder(p.tree, at)
	text, found := fileAt(files, chartFile)
	if !found {
		return nil, fmt.Errorf("%s: %w", path.Join(at, chartFile), ErrNotFound)
	}
	chart, err := parseMetadata(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(at, chartFile), err)
	}
	files = withoutHelmIgnored(files)
	added, err := p.missingDependencies(ctx, chart, files, append(via, at))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Join(at, chartFile), err)
	}
	files = append(files, added...)
	for i := range files {
		files[i].Path = chart.Name + "/" + files[i].Path
	}
	return archive.Pack(files)
}

func withoutHelmIgnored(files []archive.File) []archive.File {
	text, _ := fileAt(files, ".helmignore")
	rules := append(parseRules(text, "."), builtInRules("templates/.?*")...)
	return slices.DeleteFunc(files, func(f archive.File) bool { return f.Path != chartFile && rules.ignores(f.Path) })
}

// metadata is the part of a Chart.yaml that packing needs.
type metadata struct {
	Name         string       `yaml:"name"`
	Version      string       `yaml:"version"`
	Dependencies []dependency `yaml:"dependencies"`
}

func parseMetadata(text []byte) (metadata, error) {
	var chart metadata
	if err := yaml.Unmarshal(asText(text), &chart); err != nil {
		return chart, err
	}
	if chart.Name == "" || chart.Name == "." || chart.Name == ".." || strings.Contains(chart.Name, "/") {
		return chart, errors.New("name is required, and must not be a path")
	}
	return chart, nil
}

func fileAt(files []archive.File, name string) ([]byte, bool) {
	i := slices.IndexFunc(files, func(f archive.File) bool { return f.Path == name })
	if i < 0 {
		return nil, false
	}
	return files[i].Data, true
}

// filesUnder returns the files in a folder, with paths relative to it.
func filesUnder(files []archive.File, folder string) []archive.File {
	var under []archive.File
	for _, file := range files {
		if name, inside := strings.CutPrefix(file.Path, folder+"/"); inside || folder == "." {
			under = append(under, archive.File{Path: name, Data: file.Data})
		}
	}
	return under
}
