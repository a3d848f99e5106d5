package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
)

type dependency struct {
	Name       string `yaml:"name"`
	Version    string `yaml:"version"`
	Repository string `yaml:"repository"`
}

// missingDependencies returns an archive in charts/ for each dependency that is not there yet. The chart is the last of via.
func (p *packer) missingDependencies(ctx context.Context, chart metadata, files []archive.File, via []string) ([]archive.File, error) {
	// Charts of apiVersion v1 keep their dependencies in files of their own.
	older, err := dependenciesIn(files, "requirements.yaml")
	if err != nil {
		return nil, err
	}
	locked, err := dependenciesIn(files, "Chart.lock", "requirements.lock")
	if err != nil {
		return nil, err
	}
	var added []archive.File
	present := vendored(files)
	for _, dep := range append(chart.Dependencies, older...) {
		if present[dep.Name] {
			continue
		}
		data, err := p.dependency(ctx, dep.pinned(locked), via)
		if err != nil {
			return nil, fmt.Errorf("dependency %s: %w", dep.Name, err)
		}
		// Aliases of one chart share its archive, and two versions of it get one each.
		name := fmt.Sprintf("charts/%s-%.6x.tgz", path.Base(dep.Name), sha256.Sum256(data))
		if _, shared := fileAt(added, name); !shared {
			added = append(added, archive.File{Path: name, Data: data})
		}
	}
	return added, nil
}

func (p *packer) dependency(ctx context.Context, dep dependency, via []string) ([]byte, error) {
	p.packed++
	if p.packed > limits.Dependencies {
		return nil, fmt.Errorf("the chart has more than %d dependencies", limits.Dependencies)
	}
	folder, local := strings.CutPrefix(dep.Repository, "file://")
	switch {
	case local && path.IsAbs(folder):
		return nil, fmt.Errorf("path %q leads out of the tree", folder)
	case local:
		return p.pack(ctx, path.Join(via[len(via)-1], folder), via)
	case !strings.Contains(dep.Repository, "://"):
		return nil, errors.New("it is not in charts/, and its repository is not a URL")
	case !p.remote.Update:
		return nil, errors.New("it is not in charts/: put it there, or set options.dependencyUpdate if the repository has no verify")
	}
	// Whoever can push names the dependency, so it gets no credential helper.
	req := Request{Chart: &ChartRequest{RepositoryURL: dep.Repository, Name: dep.Name, Version: dep.Version}}
	req.Access = Access{Confined: p.remote.Confined, reach: p.fetcher.Reach}
	artifact, err := p.fetcher.fetchChart(ctx, req, "")
	if err != nil {
		return nil, explain(ctx, req, err)
	}
	return artifact.Data, nil
}

// pinned takes the version from a lock file, unless Chart.yaml has moved on.
func (d dependency) pinned(locked []dependency) dependency {
	for _, lock := range locked {
		if lock.Name != d.Name || lock.Repository != d.Repository {
			continue
		}
		if version, err := pickVersion(d.Version, []string{lock.Version}); err == nil {
			d.Version = version
			break
		}
	}
	return d
}

func dependenciesIn(files []archive.File, names ...string) ([]dependency, error) {
	var all []dependency
	for _, name := range names {
		var listed metadata
		text, _ := fileAt(files, name)
		if err := yaml.Unmarshal(asText(text), &listed); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		all = append(all, listed.Dependencies...)
	}
	return all, nil
}

// vendored returns the names of the charts in charts/. What cannot be read there is left for Helm to report.
func vendored(files []archive.File) map[string]bool {
	names := map[string]bool{}
	for _, file := range filesUnder(files, "charts") {
		candidates := []archive.File{file}
		if path.Ext(file.Path) == ".tgz" && path.Dir(file.Path) == "." {
			candidates, _ = archive.Unpack(file.Data)
		}
		if text, found := packedMetadata(candidates); found {
			if chart, err := parseMetadata(text); err == nil {
				names[chart.Name] = true
			}
		}
	}
	return names
}
