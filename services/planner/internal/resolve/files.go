package resolve

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// fileRead is one file of a source that a result was made from, or would be if it existed.
type fileRead struct {
	source api.Digest
	path   string
}

// valueFile pins one file of a repository, and nothing else of it, so that a commit to other files leaves the revision
// as it is. For the same reason its errors name no commit. It returns nil if the file is optional and absent.
func (r *resolution) valueFile(key api.Key, ref api.ValueFrom) (*wire.Content, error) {
	written, err := r.renderName("the path in "+key.String(), ref.Path)
	if err != nil {
		return nil, err
	}
	path, err := archive.FilePath(written)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	object, err := r.get(key)
	if object == nil {
		return nil, cmp.Or(err, r.missing(key))
	}
	files, err := r.filesOf(object, path)
	if err != nil {
		return nil, err
	}
	data, found := files.file(path)
	switch {
	case !found && files.live.HasFolder(path):
		return nil, redact.Errorf("%s is a folder of %s; name a file", redact.Safe(path), key)
	case !found && ref.Optional:
		return nil, nil
	case !found:
		return nil, redact.Errorf("%s has no file %s", key, redact.Safe(path))
	case len(data) > limits.DataBytes:
		return nil, redact.Errorf("%s, file %s: is larger than %d MiB", key, redact.Safe(path), limits.DataBytes>>20)
	}
	return &wire.Content{Source: key, Blob: r.blob(wire.Canonical(map[string][]byte{path: data})), Template: annotated(object).Template}, nil
}

// filesOf opens a repository for the sake of one file.
func (r *resolution) filesOf(repository api.Object, path string) (seenFiles, error) {
	want, err := r.repositoryWant(repository)
	if err != nil {
		return seenFiles{}, err
	}
	read := fileRead{want.ID(), path}
	r.memo.files = append(r.memo.files, read)
	pin, err := r.fetched(want.Owner.String(), want)
	if err != nil {
		return seenFiles{}, err
	}
	files, err := r.seenFiles(r.rollback, read.source, pin.Blob)
	if err != nil {
		return seenFiles{}, fmt.Errorf("cannot read %s: %w", want.Owner, err)
	}
	if files.keeps(path) {
		pin = r.rollback.Sources[read.source].Source
	}
	return files, r.recheckRepository(repository, want, pin)
}

// seenFiles is a source as one profile's valuesFrom sees it. A rollback keeps each file until a commit edits that very
// file, as it keeps a ConfigMap.
type seenFiles struct {
	live archive.Tree
	// mixed says that the source has moved on since a rollback. Kept is what that brought back, and over what the source had then.
	mixed      bool
	kept, over archive.Tree
}

// seenFiles takes the tree that KeptSource gives. The rollback may be nil.
func (r *Resolver) seenFiles(rollback *wire.Rollback, id, tree api.Digest) (files seenFiles, err error) {
	if files.live, err = r.pins.Tree(tree); err != nil || rollback == nil {
		return files, err
	}
	kept := rollback.Sources[id]
	if kept.Over == "" || kept.Blob == tree {
		return files, nil
	}
	files.mixed = true
	if files.kept, err = r.pins.Tree(kept.Blob); err != nil {
		return files, err
	}
	files.over, err = r.pins.Tree(kept.Over)
	return files, err
}

func (f seenFiles) file(path string) (data []byte, found bool) {
	if f.keeps(path) {
		return f.kept.File(path)
	}
	return f.live.File(path)
}

// keeps reports whether a file comes from the kept tree, though the source has moved on.
func (f seenFiles) keeps(path string) bool {
	data, found := f.live.File(path)
	was, had := f.over.File(path)
	return f.mixed && had == found && bytes.Equal(was, data)
}

// SameFiles reports whether a profile sees some files alike in two trees of a source. It says no if it cannot find out.
func (r *Resolver) SameFiles(rollback *wire.Rollback, id, tree, other api.Digest, paths []string) bool {
	a, errA := r.seenFiles(rollback, id, tree)
	b, errB := r.seenFiles(rollback, id, other)
	return errA == nil && errB == nil && !slices.ContainsFunc(paths, func(path string) bool {
		dataA, inA := a.file(path)
		dataB, inB := b.file(path)
		return inA != inB || !bytes.Equal(dataA, dataB)
	})
}

// MixedTree packs a source as a profile's valuesFrom sees it, if a rollback keeps files in it that the source has since
// moved on from. Otherwise it returns nil.
func (r *Resolver) MixedTree(rollback *wire.Rollback, id, tree api.Digest) []byte {
	if rollback == nil {
		return nil
	}
	files, err := r.seenFiles(rollback, id, tree)
	if err != nil || !files.mixed {
		return nil
	}
	var mixed archive.Tree
	for _, file := range archive.NewTree(slices.Concat(files.live, files.kept)) {
		listed := len(mixed) > 0 && mixed[len(mixed)-1].Path == file.Path
		if data, found := files.file(file.Path); found && !listed {
			mixed = append(mixed, archive.File{Path: file.Path, Data: data})
		}
	}
	if slices.EqualFunc(mixed, files.live, func(a, b archive.File) bool { return a.Path == b.Path && bytes.Equal(a.Data, b.Data) }) {
		return nil
	}
	packed, _ := archive.Pack(mixed) // Only a tree beyond the limits fails, and the source's own then stands for it.
	return packed
}

// filesOnly lists the files that some results read, for each source of which they read nothing else.
func filesOnly(results []*memo) map[api.Digest][]string {
	paths, reads := map[api.Digest][]string{}, map[api.Key]int{}
	for _, m := range results {
		for _, file := range m.files {
			paths[file.source] = append(paths[file.source], file.path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	for _, m := range results {
		for _, key := range m.reads {
			reads[key]++
		}
	}
	// Each file that is read is one read of its source, so any further read is one of the whole tree.
	maps.DeleteFunc(paths, func(id api.Digest, files []string) bool { return reads[SourceKey(id)] > len(files) })
	return paths
}
