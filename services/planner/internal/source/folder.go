package source

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/tenderfleet/tender/internal/content/archive"
)

// Folder is a working tree that stands in for a repository.
type Folder struct {
	Files fs.FS
	// Tracked has the files that Git tracks, and their folders. No .gitignore leaves those out.
	Tracked map[string]bool
}

// Pack returns what a fetch would give if all of the folder were committed.
func (f Folder) Pack(selection Selection) ([]byte, error) {
	names, err := f.list(".", nil, selection)
	if err == nil {
		err = selection.check(names)
	}
	if err != nil {
		return nil, err
	}
	ruleFiles, err := f.read(names, func(name string) bool { return path.Base(name) == sourceIgnoreFile })
	if err != nil {
		return nil, err
	}
	rules := sourceRules(ruleFiles, selection.Ignore)
	files, err := f.read(names, func(name string) bool { return !rules.ignores(name) && selection.takes(name) })
	if err != nil {
		return nil, err
	}
	return archive.Pack(files)
}

// Ignores reports whether a fetch would leave a file out, by the .sourceignore files in the folders around it.
func (f Folder) Ignores(name string) bool {
	var ruleFiles []archive.File
	for folder := name; folder != "."; {
		folder = path.Dir(folder)
		file := path.Join(folder, sourceIgnoreFile)
		if data, err := fs.ReadFile(f.Files, file); err == nil {
			ruleFiles = append(ruleFiles, archive.File{Path: file, Data: data})
		}
	}
	return sourceRules(ruleFiles, nil).ignores(name)
}

// list returns the files and links that `git add` would take. It takes those submodules that a fetch does.
func (f Folder) list(folder string, rules ignoreRules, selection Selection) (names []string, err error) {
	if _, err := fs.Lstat(f.Files, path.Join(folder, ".git")); err == nil && folder != "." {
		if !selection.RecurseSubmodules {
			return nil, nil
		}
		rules = nil // A .gitignore does not reach into a submodule.
	}
	text, err := fs.ReadFile(f.Files, path.Join(folder, ".gitignore"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules = append(rules[:len(rules):len(rules)], parseRules(text, folder)...)
	entries, err := fs.ReadDir(f.Files, folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case entry.Name() == ".git":
		case !f.Tracked[name] && gitignore.NewMatcher(rules).Match(strings.Split(name, "/"), entry.IsDir()):
		case entry.IsDir():
			below, err := f.list(name, rules, selection)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
			names = append(names, name)
		}
	}
	return names, nil
}

// read follows a link only to another of the files, so nothing outside the folder is read.
func (f Folder) read(names []string, wanted func(name string) bool) ([]archive.File, error) {
	var (
		entries []archive.Entry
		quota   archive.Quota
	)
	for _, name := range names {
		if !wanted(name) {
			continue
		}
		info, err := fs.Lstat(f.Files, name)
		if err != nil {
			return nil, err
		}
		if err := quota.Add(info.Size()); err != nil {
			return nil, fmt.Errorf("%s: %w: leave out what is not needed with %s", name, err, sourceIgnoreFile)
		}
		entry := archive.Entry{File: archive.File{Path: name}}
		if info.Mode().IsRegular() {
			entry.Data, err = fs.ReadFile(f.Files, name)
		} else {
			entry.Link, err = fs.ReadLink(f.Files, name)
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	files, _, err := archive.Resolve(entries)
	return files, err
}
