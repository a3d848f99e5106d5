package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/tenderfleet/tender/cmd/tender/internal/checkout"
	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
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

func isKustomizeTree(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	})
}

// newFolderReader returns the reader that a FleetSync has.
func (f *fileFlags) newFolderReader() *folder.Reader {
	return &folder.Reader{Build: func(ctx context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
		children := renderer.Renderer{Pool: renderer.NewPool(renderer.DefaultLimits())}
		return children.Kustomize(ctx, dir, files, dir, nil)
	}}
}

// readTree builds a folder that has a kustomization. It opens only the files that the build names.
func (f *fileFlags) readTree(cmd *cobra.Command, dir string) (docs []document.Document, err error) {
	local, err := locateFolder(dir, string(filepath.Separator))
	if err != nil {
		return nil, err
	}
	files, err := local.treeFiles()
	if err != nil {
		return nil, err
	}
	reading := f.newFolderReader().Read(cmd.Context(), files, local.path)
	var problems admission.Problems
	for _, problem := range reading.Problems {
		place := local.onDisk(cmp.Or(problem.File, local.path))
		if problem.Line > 0 {
			place += fmt.Sprint(", line ", problem.Line)
		}
		problems = append(problems, admission.Problem{Origin: document.Origin{File: place}, Message: problem.Message})
	}
	if problems != nil {
		return nil, listProblems(problems)
	}
	for _, doc := range reading.Documents {
		origin := doc.Origin
		origin.File = local.onDisk(origin.File)
		docs = append(docs, document.Document{Origin: origin, Content: catalog.AsMap(wire.Canonical(doc.Object))})
	}
	return docs, nil
}

func (l localFolder) treeFiles() (files []archive.File, failure error) {
	root, err := os.OpenRoot(l.root)
	if err != nil {
		return nil, cannotRead(l.root, err)
	}
	defer root.Close()
	var quota archive.Quota
	known := map[string][]byte{}
	kustomize.Reads(l.path, nil, func(in kustomize.Input) ([]byte, bool) {
		if data, found := known[in.Path]; found {
			return data, true
		}
		// The build says what it lacks.
		info, err := fs.Stat(root.FS(), in.Path)
		if failure != nil || err != nil || !info.Mode().IsRegular() || l.ignores(in.Path) {
			return nil, false
		}
		var data []byte
		if err = quota.Add(info.Size()); err == nil {
			data, err = root.ReadFile(in.Path)
		}
		if err != nil {
			failure = cannotRead(l.onDisk(in.Path), err)
			return nil, false
		}
		known[in.Path], files = data, append(files, archive.File{Path: in.Path, Data: data})
		return data, true
	})
	return files, failure
}

// withoutStrays drops from the files of a folder those that a FleetSync would pass over, and names them.
func (f *fileFlags) withoutStrays(cmd *cobra.Command, dir string, names []string) ([]string, error) {
	local, err := locateFolder(dir, ".")
	if err != nil {
		return nil, err
	}
	var files, ignored []archive.File
	room := limits.TreeBytes
	for _, name := range names {
		_, data, err := readFile(name, nil, room+1)
		if room -= len(data); room < 0 {
			return nil, fmt.Errorf("%s takes the folder beyond the limit of %d MiB; split the change into several", name, limits.TreeBytes>>20)
		}
		switch file := (archive.File{Path: local.inRepository(name), Data: data}); {
		case err != nil: // The caller reports it, with the faults of the other files.
		case local.ignores(file.Path):
			ignored = append(ignored, file)
		default:
			files = append(files, file)
		}
	}
	skipped := f.newFolderReader().Read(cmd.Context(), files, local.path).Skipped
	for _, file := range ignored {
		skipped = append(skipped, file.Path)
	}
	if len(skipped) == 0 {
		return names, nil
	}
	isSkipped := func(name string) bool {
		return slices.ContainsFunc(skipped, func(each string) bool {
			return name == each || strings.HasSuffix(each, "/") && strings.HasPrefix(name, each)
		})
	}
	for _, file := range slices.Concat(files, ignored) {
		name := local.onDisk(file.Path)
		if !isSkipped(file.Path) || slices.ContainsFunc(f.paths, func(given string) bool { return filepath.Clean(given) == name }) {
			continue
		}
		if err := checkNotPruned(cmd, name, file.Data); err != nil {
			return nil, err
		}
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

// checkNotPruned keeps --prune from deleting an object only because its file is skipped.
func checkNotPruned(cmd *cobra.Command, name string, data []byte) error {
	prunes, _ := cmd.Flags().GetBool("prune") // Not every command has these two.
	text, _ := cmd.Flags().GetString("selector")
	if !prunes {
		return nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return err
	}
	docs, _ := document.Read(name, data) // A skipped file need not be YAML.
	for i, doc := range docs {
		keys, err := admission.Identify(docs[i:i+1], "")
		if err == nil && selector.Matches(labels.Set((&unstructured.Unstructured{Object: doc.Content}).GetLabels())) {
			return errors.New(oneLine(fmt.Sprintf("%s is skipped, so --prune would delete its %s; name the file with -f, or take the label off", name, keys[0])))
		}
	}
	return nil
}
