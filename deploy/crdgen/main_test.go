package main

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
)

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	deploy := os.DirFS("..")
	for path, want := range files {
		if got, err := fs.ReadFile(deploy, path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("deploy/%s is stale: run go generate ./deploy/crdgen", path)
		}
	}
	err = fs.WalkDir(deploy, "crds", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && files[path] == nil {
			t.Errorf("deploy/%s belongs to no kind: delete it", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
