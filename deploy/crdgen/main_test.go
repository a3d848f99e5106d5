package main

import (
	"io/fs"
	"maps"
	"os"
	"testing"
)

func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		content, err := fs.ReadFile(os.DirFS(folder), entry.Name())
		if files[entry.Name()] = string(content); err != nil {
			t.Fatal(err)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTheCRDsAreCurrent(t *testing.T) {
	fresh := t.TempDir()
	if err := write(fresh); err != nil {
		t.Fatal(err)
	}
	if !maps.Equal(contents(t, fresh), contents(t, "../crds")) {
		t.Error("deploy/crds is stale: run go generate ./deploy/crdgen")
	}
}
