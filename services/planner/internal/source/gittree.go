package source

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
)

func findCommit(store *memory.Storage, prefix string) (*object.Commit, error) {
	var found []plumbing.Hash
	for hash := range store.Commits {
		if strings.HasPrefix(hash.String(), prefix) {
			found = append(found, hash)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("commit %s: %w", prefix, ErrNotFound)
	case 1:
		return object.GetCommit(store, found[0])
	}
	return nil, fmt.Errorf("%d commits begin with %s: give the whole hash", len(found), prefix)
}

// treeCache has what was worked out for the last commit of a repository, and mostly holds for the next.
type treeCache struct {
	// ignored says of each path whether the rules leave it out. It holds for as long as the ruleFiles do.
	ignored   map[string]bool
	ruleFiles []archive.File
	contents  map[plumbing.Hash][]byte
}

// commitFiles returns the Files and Gaps of a commit that are not ignored, and all the objects of its tree.
func commitFiles(ctx context.Context, store *memory.Storage, commit *object.Commit, req Request, cache *treeCache) (Artifact, map[plumbing.Hash]bool, error) {
	size := len(cache.ignored)
	next := treeCache{ignored: make(map[string]bool, size), contents: make(map[plumbing.Hash][]byte, size)}
	selection := req.Selection()
	home, err := url.Parse(req.Git.URL)
	if err != nil {
		return Artifact{}, nil, err
	}
	walk := treeWalk{store: store, selection: selection, reached: make(map[plumbing.Hash]bool, size), known: cache.contents, contents: next.contents}
	if selection.RecurseSubmodules {
		walk.modules = &submodules{home: home, access: req.Access, store: store}
	}
	err = walk.list(ctx, module{address: home, folder: ".", tree: commit.TreeHash}, ".", commit.TreeHash)
	if err == nil {
		err = selection.check(walk.folders)
	}
	if err == nil {
		next.ruleFiles, _, err = walk.read(func(name string) bool { return path.Base(name) == sourceIgnoreFile })
	}
	if err != nil {
		return Artifact{}, nil, err
	}
	rules, sameRules := sourceRules(next.ruleFiles, selection.Ignore), reflect.DeepEqual(next.ruleFiles, cache.ruleFiles)
	files, broken, err := walk.read(func(name string) bool {
		ignored, known := cache.ignored[name]
		if !known || !sameRules {
			ignored = rules.ignores(name) || !selection.takes(name)
		}
		next.ignored[name] = ignored
		return !ignored
	})
	*cache = next
	return Artifact{Files: files, Gaps: append(broken, slices.DeleteFunc(walk.submodules, rules.ignores)...)}, walk.reached, err
}

type treeWalk struct {
	store     *memory.Storage
	selection Selection
	// modules is nil if submodules are left out.
	modules *submodules
	folders []string
	// blobs have their whole path for a name.
	blobs []object.TreeEntry
	// submodules are those that are left out.
	submodules []string
	visited    int
	reached    map[plumbing.Hash]bool
	// known has the blobs that an earlier walk has read, and contents those of this one.
	known, contents map[plumbing.Hash][]byte
}

func (w *treeWalk) list(ctx context.Context, in module, folder string, hash plumbing.Hash) error {
	tree, err := object.GetTree(w.store, hash)
	if err != nil {
		return fmt.Errorf("folder %s: %w", folder, err)
	}
	w.reached[hash] = true
	w.folders = append(w.folders, folder)
	for _, entry := range tree.Entries {
		// A few trees that hold each other many times make a vast one.
		w.visited++
		if w.visited > limits.GitObjects {
			return fmt.Errorf("there are more than %d files and folders", limits.GitObjects)
		}
		if entry.Name, err = archive.Clean(folder + "/" + entry.Name); err != nil {
			return err
		}
		switch entry.Mode {
		case filemode.Submodule:
			if err := w.listSubmodule(ctx, in, entry); err != nil {
				return err
			}
		case filemode.Dir:
			if err := w.list(ctx, in, entry.Name, entry.Hash); err != nil {
				return err
			}
		default:
			w.blobs = append(w.blobs, entry)
			w.reached[entry.Hash] = true
		}
	}
	return nil
}

func (w *treeWalk) listSubmodule(ctx context.Context, parent module, entry object.TreeEntry) (err error) {
	if !w.selection.reaches(entry.Name) {
		return nil
	}
	var entered *module
	if w.modules != nil {
		if entered, err = w.modules.enter(ctx, parent, entry.Name, entry.Hash); err != nil {
			return fmt.Errorf("submodule %s: %w", entry.Name, err)
		}
	}
	if entered == nil {
		w.submodules = append(w.submodules, entry.Name)
		return nil
	}
	w.reached[entry.Hash] = true
	return w.list(ctx, *entered, entry.Name, entered.tree)
}

func (w *treeWalk) read(wanted func(name string) bool) (files []archive.File, brokenLinks []string, err error) {
	var (
		entries []archive.Entry
		quota   archive.Quota
	)
	for _, blob := range w.blobs {
		if !wanted(blob.Name) {
			continue
		}
		data, err := w.readBlob(blob.Hash, &quota)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", blob.Name, err)
		}
		w.contents[blob.Hash] = data
		entry := archive.Entry{File: archive.File{Path: blob.Name, Data: data}}
		if blob.Mode == filemode.Symlink {
			entry.Link, entry.Data = string(data), nil
		}
		entries = append(entries, entry)
	}
	return archive.Resolve(entries)
}

func (w *treeWalk) readBlob(hash plumbing.Hash, quota *archive.Quota) ([]byte, error) {
	blob, err := w.store.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	if err := quota.Add(blob.Size()); err != nil {
		return nil, fmt.Errorf("%w: leave out what is not needed with spec.ignore", err)
	}
	if data, known := w.known[hash]; known {
		return data, nil
	}
	return rawObject(w.store, plumbing.BlobObject, hash)
}
