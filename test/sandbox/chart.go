package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"sigs.k8s.io/yaml"
)

// Chart is a Helm chart in memory.
type Chart struct {
	Metadata ChartMetadata
	// Files has the content of every file but Chart.yaml, by its path within the chart.
	Files map[string]string
}

// ChartMetadata is the content of Chart.yaml.
type ChartMetadata struct {
	APIVersion   string            `json:"apiVersion"`
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	AppVersion   string            `json:"appVersion,omitempty"`
	Description  string            `json:"description,omitempty"`
	Dependencies []ChartDependency `json:"dependencies,omitempty"`
}

// ChartDependency names a chart under charts/.
type ChartDependency struct {
	Name      string `json:"name"`
	Version   string `json:"version"`
	Condition string `json:"condition,omitempty"`
}

// NewChart returns a chart of the given files.
func NewChart(name, version string, files map[string]string) Chart {
	return Chart{Metadata: ChartMetadata{APIVersion: "v2", Name: name, Version: version}, Files: files}
}

// LoadChart reads the chart in the directory dir of files.
func LoadChart(files fs.FS, dir string) (Chart, error) {
	chart := Chart{Files: map[string]string{}}
	err := fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		chart.Files[name[len(dir)+1:]] = string(content)
		return err
	})
	if err == nil {
		err = yaml.UnmarshalStrict([]byte(chart.Files["Chart.yaml"]), &chart.Metadata)
	}
	if err != nil {
		return Chart{}, fmt.Errorf("load chart %s: %w", dir, err)
	}
	delete(chart.Files, "Chart.yaml")
	return chart, nil
}

// At returns a copy of the chart under another version.
func (c Chart) At(version string) Chart {
	c.Metadata.Version, c.Files = version, maps.Clone(c.Files)
	return c
}

// Archive packs the chart as helm package does. Equal charts give equal bytes.
func (c Chart) Archive() ([]byte, error) {
	metadata, err := yaml.Marshal(c.Metadata)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"Chart.yaml": string(metadata)}
	maps.Copy(files, c.Files)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := tar.Header{Name: path.Join(c.Metadata.Name, name), Mode: 0o644, Size: int64(len(files[name]))}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}
