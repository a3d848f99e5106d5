package archive

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
)

// maxHops is how many links may lie on the way to one file.
const maxHops = 16

// Entry is a file or, if Link is set, a symbolic link, whose target is relative to its folder.
type Entry struct {
	File
	Link string
}

// Resolve turns entries with clean paths into files: each link becomes a copy of the file or folder that it leads to.
// Links that lead to nothing in the tree are left out and listed as broken.
func Resolve(entries []Entry) (files []File, broken []string, err error) {
	t := tree{entries: make(map[string]Entry, len(entries))}
	var order []string
	for _, e := range entries {
		if e.Path == "." {
			return nil, nil, errors.New("a file has no name")
		}
		if _, seen := t.entries[e.Path]; !seen {
			order = append(order, e.Path)
		}
		t.entries[e.Path] = e
	}
	t.sorted = slices.Sorted(maps.Keys(t.entries))
	for _, name := range order {
		if len(t.below(name)) > 0 {
			return nil, nil, fmt.Errorf("%q is both a folder and a file or link", name)
		}
		if err := t.emit(name, name, nil); err != nil {
			return nil, nil, err
		}
	}
	return t.files, t.broken, nil
}

type tree struct {
	entries map[string]Entry
	sorted  []string

	quota  Quota
	files  []File
	broken []string
}

// emit adds what lies at source under the given name. via holds the links to folders that led here.
func (t *tree) emit(name, source string, via []string) error {
	entry, target, ok := t.entries[source], source, true
	if entry.Link != "" {
		target, ok = t.follow(source)
		entry = t.entries[target]
	}
	if err := t.quota.Add(int64(len(entry.Data))); err != nil {
		return err
	}
	if entry.Path != "" {
		t.files = append(t.files, File{Path: name, Data: entry.Data})
		return nil
	}
	inside := t.below(target)
	circular := slices.Contains(via, source) || strings.HasPrefix(source, target+"/") || len(via) == maxHops
	if !ok || circular || len(inside) == 0 {
		t.broken = append(t.broken, name)
		return nil
	}
	for _, child := range inside {
		if err := t.emit(name+child[len(target):], child, append(via, source)); err != nil {
			return err
		}
	}
	return nil
}

// follow walks a path one step at a time, as a file system would, and returns it free of links.
func (t *tree) follow(name string) (string, bool) {
	at, steps, hops := ".", strings.Split(name, "/"), 0
	for len(steps) > 0 {
		next := path.Join(at, steps[0])
		steps = steps[1:]
		link := t.entries[next].Link
		switch {
		case next == "..", path.IsAbs(link), len(link) > limits.PathBytes, hops > maxHops:
			return "", false
		case link == "":
			at = next
		default:
			hops++
			steps = append(strings.Split(link, "/"), steps...)
		}
	}
	return at, true
}

// below lists the entries under a folder.
func (t *tree) below(folder string) []string {
	from, _ := slices.BinarySearch(t.sorted, folder+"/")
	to, _ := slices.BinarySearch(t.sorted, folder+string('/'+1))
	return t.sorted[from:to]
}
