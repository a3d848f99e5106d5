// Package outdir keeps the files of `tender render` in a folder that may hold other files too.
//
// The first line of each file says that the command wrote it, and under which path. Only a file that still lies at
// that path is ever replaced or deleted, so a copy of one is safe.
package outdir

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// longestName leaves room for a suffix within the 255 bytes that file systems allow.
const longestName = 120

// Name makes any text the name of a file or folder that is safe in a shell, and on a file system that ignores case.
// Texts may give equal names, which Unique tells apart.
func Name(text string) string {
	name := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '.' {
			return c
		}
		return '_'
	}, strings.ToLower(text))
	if name == "" || name[0] == '.' || name[0] == '-' {
		name = "_" + name
	}
	if len(name) > longestName {
		return Unique(name[:longestName], text)
	}
	return name
}

// Unique adds to a name what sets its text apart from others.
func Unique(name, text string) string {
	return fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(text)))
}

func firstLine(name string) string {
	return "# `tender render` wrote this as " + name + ", and may replace or delete it."
}

// Write puts files into a folder by their relative paths, and deletes the others that an earlier call wrote there, if
// covered says that they would be among the files. It changes nothing if any other file is in the way.
func Write(folder string, files map[string][]byte, covered func(name string) bool) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	earlier, err := writtenEarlier(root)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if other := inTheWay(root, name, earlier); other != "" {
			return fmt.Errorf("%s is in the way, and `tender render` did not write it; move it, or name another folder", path.Join(folder, other))
		}
	}
	for _, name := range names {
		if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
			return err
		}
		if err := root.WriteFile(name, slices.Concat([]byte(firstLine(name)+"\n"), files[name]), 0o666); err != nil {
			return err
		}
	}
	for name := range earlier {
		if _, current := files[name]; current || !covered(name) {
			continue
		}
		if err := root.Remove(name); err != nil {
			return err
		}
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			_ = root.Remove(parent) // It fails for a folder that is not empty.
		}
	}
	return nil
}

func inTheWay(root *os.Root, name string, earlier map[string]bool) string {
	if _, err := root.Lstat(name); err == nil && !earlier[name] {
		return name
	}
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if info, err := root.Lstat(parent); err == nil && !info.IsDir() {
			return parent
		}
	}
	return ""
}

func writtenEarlier(root *os.Root) (map[string]bool, error) {
	written := map[string]bool{}
	return written, fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && Name(entry.Name()) != entry.Name() && len(entry.Name()) <= longestName:
			return fs.SkipDir
		case !entry.Type().IsRegular() || path.Ext(name) != ".yaml":
			return nil
		}
		own, err := beginsWith(root, name, firstLine(name))
		if own {
			written[name] = true
		}
		return err
	})
}

func beginsWith(root *os.Root, name, text string) (bool, error) {
	file, err := root.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	start, err := bufio.NewReader(file).Peek(len(text))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return bytes.Equal(start, []byte(text)), err
}
