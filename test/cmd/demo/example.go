package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/tenderfleet/tender/test/sandbox"
)

// placeholder stands in the example's profiles for the repository, whose port is not known before it starts.
const placeholder = "http://charts.example"

func serveCharts(dir string) (*sandbox.Repository, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	charts := make([]sandbox.Chart, len(entries))
	for i, entry := range entries {
		if charts[i], err = sandbox.LoadChart(os.DirFS(dir), entry.Name()); err != nil {
			return nil, err
		}
	}
	return sandbox.NewRepository("127.0.0.1:0", charts...)
}

func copyProfiles(from, to, repository string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err != nil {
			return err
		}
		content = bytes.ReplaceAll(content, []byte(placeholder), []byte(repository))
		if err := os.WriteFile(filepath.Join(to, entry.Name()), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
