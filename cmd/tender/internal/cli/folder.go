package cli

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/checkout"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/services/planner"
)

// localFolder is a folder on disk as a FleetSync would see it: at a path in a repository.
type localFolder struct {
	// given is the folder as the user wrote it, and path the same from the root.
	given, root, path string
}

// locateFolder takes for the repository the folder's checkout or, if it has none, the first of some others that it lies in.
func locateFolder(given string, others ...string) (localFolder, error) {
	resolved, err := realPath(given)
	if err != nil {
		return localFolder{}, cannotRead(given, err)
	}
	for _, root := range append([]string{checkout.Root(resolved)}, others...) {
		if root == "" {
			continue
		}
		root, _ = realPath(root) // A folder that cannot be reached is no root.
		if below, err := filepath.Rel(root, resolved); err == nil && filepath.IsLocal(below) {
			return localFolder{given, root, filepath.ToSlash(below)}, nil
		}
	}
	return localFolder{given, resolved, "."}, nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// onDisk turns a path from the root into one that the user can open.
func (l localFolder) onDisk(name string) string {
	relative, _ := filepath.Rel(filepath.FromSlash(l.path), filepath.FromSlash(name)) // Both begin at the root.
	return filepath.Join(l.given, relative)
}

// inRepository undoes onDisk.
func (l localFolder) inRepository(file string) string {
	relative, _ := filepath.Rel(l.given, file) // The file lies in the folder.
	return path.Join(l.path, filepath.ToSlash(relative))
}

func (l localFolder) ignores(name string) bool {
	return planner.Folder{Files: os.DirFS(l.root)}.Ignores(name)
}

// withoutStrays drops from the files of a folder those that a FleetSync would pass over, and names them.
func (f *fileFlags) withoutStrays(cmd *cobra.Command, dir string, names []string) ([]string, error) {
	local, err := locateFolder(dir, ".")
	if err != nil {
		return nil, err
	}
	var files []archive.File
	var ignored []string
	room := limits.TreeBytes
	for _, name := range names {
		_, data, err := readFile(name, nil, room+1)
		if room -= len(data); room < 0 {
			return nil, fmt.Errorf("%s takes the folder beyond the limit of %d MiB; split the change into several", name, limits.TreeBytes>>20)
		}
		switch file := (archive.File{Path: local.inRepository(name), Data: data}); {
		case err != nil: // The caller reports it, with the faults of the other files.
		case local.ignores(file.Path):
			ignored = append(ignored, file.Path)
		default:
			files = append(files, file)
		}
	}
	// A file that no key opens is no stray one, so the caller reports it.
	reader := folder.Reader{Build: buildTree, Keys: folder.Keys{Decrypt: f.decryption.open}}
	skipped := slices.Concat(reader.Read(cmd.Context(), files, local.path).Skipped, ignored)
	if len(skipped) == 0 {
		return names, nil
	}
	isSkipped := func(name string) bool {
		return slices.ContainsFunc(skipped, func(each string) bool {
			return name == each || strings.HasSuffix(each, "/") && strings.HasPrefix(name, each)
		})
	}
	const mostNamed = 10
	var named []string
	for _, each := range skipped[:min(len(skipped), mostNamed)] {
		named = append(named, local.onDisk(each))
	}
	if more := len(skipped) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "warning: skipped, as a FleetSync would:", oneLine(strings.Join(named, ", ")))
	return slices.DeleteFunc(names, func(name string) bool { return isSkipped(local.inRepository(name)) }), nil
}
