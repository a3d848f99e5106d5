package kustomize

import (
	"fmt"
	"io/fs"
	"path"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tenderfleet/tender/internal/content/archive"
)

// tree is the file system of one build. Kustomize's own in-memory one refuses names with spaces, plus signs and the
// like, so it serves only the methods that a build has no use for.
type tree struct {
	filesys.FileSystem
	files   map[string][]byte
	folders map[string]bool
}

func newTree(files []archive.File) *tree {
	t := &tree{FileSystem: filesys.MakeFsInMemory(), files: make(map[string][]byte, len(files)), folders: map[string]bool{"/": true}}
	for _, file := range files {
		name := rooted(file.Path)
		t.files[name] = file.Data
		for folder := path.Dir(name); !t.folders[folder]; folder = path.Dir(folder) {
			t.folders[folder] = true
		}
	}
	return t
}

func rooted(name string) string { return path.Join("/", name) }

func (t *tree) IsDir(name string) bool { return t.folders[rooted(name)] }

func (t *tree) Exists(name string) bool {
	_, isFile := t.files[rooted(name)]
	return isFile || t.IsDir(name)
}

func (t *tree) ReadFile(name string) ([]byte, error) {
	data, found := t.files[rooted(name)]
	if !found {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return data, nil
}

func (t *tree) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = rooted(name)
	if t.IsDir(name) {
		return filesys.ConfirmedDir(name), "", nil
	}
	_, err := t.ReadFile(name)
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), err
}
