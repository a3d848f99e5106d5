package source

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Selection is the part of a repository's spec that says which of its files count.
type Selection struct {
	Ignore            *string  `json:"ignore,omitempty"`
	SparseCheckout    []string `json:"sparseCheckout,omitempty"`
	RecurseSubmodules bool     `json:"recurseSubmodules,omitempty"`
}

// Selection is zero for a request that is for no repository.
func (r Request) Selection() Selection {
	switch {
	case r.Git != nil:
		return Selection{Ignore: r.Git.Ignore, SparseCheckout: r.Git.SparseCheckout, RecurseSubmodules: r.Git.RecurseSubmodules}
	case r.OCI != nil:
		return Selection{Ignore: r.OCI.Ignore}
	}
	return Selection{}
}

// takes reports whether a path is within the sparse checkout, if there is one.
func (s Selection) takes(name string) bool {
	return len(s.SparseCheckout) == 0 || slices.ContainsFunc(s.SparseCheckout, func(folder string) bool { return within(folder, name) })
}

// reaches reports whether anything in a folder is taken.
func (s Selection) reaches(folder string) bool {
	return s.takes(folder) || slices.ContainsFunc(s.SparseCheckout, func(taken string) bool { return within(folder, taken) })
}

// check refuses a folder that has none of the paths. A misspelt one would otherwise prune what it was to supply.
func (s Selection) check(names []string) error {
	for _, folder := range s.SparseCheckout {
		if !slices.ContainsFunc(names, func(name string) bool { return within(folder, name) }) {
			return fmt.Errorf("the folder %s of sparseCheckout: %w", folder, ErrNotFound)
		}
	}
	return nil
}

func within(folder, name string) bool {
	folder, name = path.Join("/", folder), path.Join("/", name)
	return folder == "/" || name == folder || strings.HasPrefix(name, folder+"/")
}
