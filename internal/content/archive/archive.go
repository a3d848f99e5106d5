// Package archive reads and writes trees of files as tar archives, in memory and within bounds.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"path"
	"slices"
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

// Pack writes a tar.gz sorted by path, so that equal files give equal bytes in whatever order they come.
func Pack(files []File) ([]byte, error) {
	files, err := cleanAll(files)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, byPath)
	return compress(files, true)
}

func byPath(a, b File) int { return strings.Compare(a.Path, b.Path) }

// PackInOrder is Pack for files whose order has a meaning, and keeps it.
func PackInOrder(files []File) ([]byte, error) {
	files, err := cleanAll(files)
	if err != nil {
		return nil, err
	}
	return compress(files, true)
}

// cleanAll returns a copy with clean paths, and refuses what Unpack would not give back.
func cleanAll(files []File) ([]File, error) {
	var quota Quota
	cleaned := make([]File, 0, len(files))
	seen := make(map[string]bool, len(files))
	for _, f := range files {
		name, err := Clean(f.Path)
		if err != nil {
			return nil, err
		}
		if name == "." {
			return nil, errors.New("a file has no name")
		}
		if seen[name] {
			return nil, fmt.Errorf("two files have the path %q", name)
		}
		if err := quota.Add(int64(len(f.Data))); err != nil {
			return nil, err
		}
		seen[name] = true
		cleaned = append(cleaned, File{Path: name, Data: f.Data})
	}
	return cleaned, nil
}

// compress writes one gzip member. Only the last one of an archive ends it.
func compress(files []File, last bool) ([]byte, error) {
	var out bytes.Buffer
	zw := gzip.NewWriter(&out)
	tw := tar.NewWriter(zw)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Path, Mode: 0o644, Size: int64(len(f.Data))}
		if err := tw.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("packing %q: %w", f.Path, err)
		}
		if _, err := tw.Write(f.Data); err != nil {
			return nil, fmt.Errorf("packing %q: %w", f.Path, err)
		}
	}
	finish := tw.Flush
	if last {
		finish = tw.Close
	}
	if err := errors.Join(finish(), zw.Close()); err != nil {
		return nil, fmt.Errorf("ending the archive: %w", err)
	}
	return out.Bytes(), nil
}
