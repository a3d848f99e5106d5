package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
)

const (
	blockSize = 512
	// maxStream leaves room for headers and padding, which no file's size accounts for.
	maxStream = limits.TreeBytes + limits.TreeFiles*4*blockSize

	gzipMagic        = "\x1f\x8b"
	appleDoubleMagic = "\x00\x05\x16\x07"
)

var errNotArchive = errors.New("not a tar or tar.gz archive")

// Is reports whether data begins as a tar archive, gzipped or not.
func Is(data []byte) bool {
	stream, err := open(data)
	if err != nil {
		return false
	}
	_, err = tar.NewReader(stream).Next()
	return err == nil || errors.Is(err, io.EOF) || errors.Is(err, tar.ErrInsecurePath)
}

// Unpack returns the files of a tar archive, gzipped or not, in the archive's order. A link becomes a copy of the file or
// folder that it leads to; one that leads nowhere in the tree is an error. Of two entries with one path, the later counts.
func Unpack(data []byte) ([]File, error) {
	if !Is(data) {
		return nil, errNotArchive
	}
	stream, err := open(data)
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: stream, N: maxStream}
	entries, err := readEntries(limited)
	if limited.N == 0 {
		return nil, fmt.Errorf("the archive is larger than %d MiB unpacked", limits.TreeBytes>>20)
	}
	if err != nil {
		return nil, err
	}
	files, broken, err := Resolve(entries)
	if len(broken) > 0 {
		return nil, fmt.Errorf("link %q leads to no file in the tree: it points outside, at nothing or in a circle", broken[0])
	}
	return files, err
}

func open(data []byte) (io.Reader, error) {
	var stream io.Reader = bytes.NewReader(data)
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		unzipped, err := gzip.NewReader(stream)
		if err != nil {
			return nil, errNotArchive
		}
		stream = unzipped
	}
	// The tar reader takes no bytes at all for an empty archive.
	buffered := bufio.NewReader(stream)
	if _, err := buffered.Peek(blockSize); err != nil {
		return nil, errNotArchive
	}
	return buffered, nil
}

func readEntries(stream io.Reader) ([]Entry, error) {
	var (
		entries []Entry
		quota   Quota
	)
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// Gzip's checksum is compared only at the very end.
			if _, err := io.Copy(io.Discard, stream); err != nil {
				return nil, fmt.Errorf("the archive is damaged: %w", err)
			}
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}
		if err := quota.Add(max(header.Size, 0)); err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		entry, err := readEntry(header, reader)
		if err != nil {
			return nil, err
		}
		if !isAppleDouble(entry.File) {
			entries = append(entries, entry)
		}
	}
}

func readEntry(header *tar.Header, body io.Reader) (Entry, error) {
	name, err := Clean(header.Name)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{File: File{Path: name}}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		entry.Data = make([]byte, header.Size)
		if _, err := io.ReadFull(body, entry.Data); err != nil {
			return Entry{}, fmt.Errorf("the archive is damaged at %q: %w", name, err)
		}
	case tar.TypeSymlink:
		entry.Link = header.Linkname
		if entry.Link == "" {
			return Entry{}, fmt.Errorf("link %q has no target", name)
		}
	case tar.TypeLink:
		// A hard link names its target from the root.
		target, err := Clean(header.Linkname)
		if err != nil {
			return Entry{}, fmt.Errorf("link %q: %w", name, err)
		}
		entry.Link = strings.Repeat("../", strings.Count(name, "/")) + target
	default:
		return Entry{}, fmt.Errorf("%q is neither a file, a folder nor a link", name)
	}
	return entry, nil
}

// isAppleDouble spots the companions in which tar on macOS keeps a file's attributes.
func isAppleDouble(f File) bool {
	return strings.HasPrefix(path.Base(f.Path), "._") && bytes.HasPrefix(f.Data, []byte(appleDoubleMagic))
}
