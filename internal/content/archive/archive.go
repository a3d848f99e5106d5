// Package archive reads and writes trees of files as tar archives, in memory and within bounds.
package archive

import (
	"fmt"
	"path"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
)

// File is a regular file. Path is relative and separated by slashes.
type File struct {
	Path string
	Data []byte
}

// Quota counts the entries of a tree against limits.TreeFiles and limits.TreeBytes. The zero value is ready.
type Quota struct {
	files int
	bytes int64
}

// Add counts one more entry, before it is read, and fails if the tree would be too large.
func (q *Quota) Add(size int64) error {
	q.files++
	if q.files > limits.TreeFiles {
		return fmt.Errorf("the tree has more than %d files", limits.TreeFiles)
	}
	if size > limits.TreeBytes-q.bytes {
		return fmt.Errorf("the tree is larger than %d MiB unpacked", limits.TreeBytes>>20)
	}
	q.bytes += size
	return nil
}

// Clean gives the shortest form of a path in a tree, "." for its root, and refuses one that leaves it.
func Clean(name string) (string, error) {
	if len(name) > limits.PathBytes {
		return "", fmt.Errorf("path %.60q... is longer than %d bytes", name, limits.PathBytes)
	}
	cleaned := path.Clean(name)
	if path.IsAbs(cleaned) || cleaned == ".." || strings.HasPrefix(cleaned, "../") {
		return "", fmt.Errorf("path %q leads out of the tree", name)
	}
	return cleaned, nil
}
