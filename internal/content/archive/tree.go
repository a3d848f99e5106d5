package archive

import (
	"fmt"
	"slices"
	"strings"
)

// Tree is files that are sorted by path, for look-ups. Those who share one must not change it.
type Tree []File

// NewTree sorts the files in place.
func NewTree(files []File) Tree {
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

func (t Tree) search(path string) (at int, found bool) {
	return slices.BinarySearchFunc(t, path, func(file File, path string) int { return strings.Compare(file.Path, path) })
}

// File looks a clean path up.
func (t Tree) File(path string) (data []byte, found bool) {
	at, found := t.search(path)
	if !found {
		return nil, false
	}
	return t[at].Data, true
}

// HasFolder reports whether any file lies under a clean path.
func (t Tree) HasFolder(folder string) bool {
	at, _ := t.search(folder + "/")
	return at < len(t) && strings.HasPrefix(t[at].Path, folder+"/")
}

// Size is about the memory that the tree takes.
func (t Tree) Size() (size int) {
	for _, file := range t {
		size += len(file.Path) + len(file.Data)
	}
	return size
}

// FilePath is Clean for the path of one file as a user writes it, which may begin with a slash.
func FilePath(written string) (string, error) {
	cleaned, err := Clean(strings.TrimLeft(written, "/"))
	if err == nil && (cleaned == "." || strings.HasSuffix(written, "/")) {
		return "", fmt.Errorf("path %q names no file", written)
	}
	return cleaned, err
}
