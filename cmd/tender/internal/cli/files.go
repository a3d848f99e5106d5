package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
)

var manifestExtensions = []string{"yaml", "yml", "json"}

// fileFlags say which documents a command reads.
type fileFlags struct {
	paths     []string
	recursive bool
	namespace namespaceFlag
	// skipsStrays has -R pass over what a FleetSync would. It is only for a command in which nothing follows from an
	// object's absence.
	skipsStrays bool

	decryption decryption
}

func (f *fileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "file, folder, or - for standard input; may be repeated")
	usage := "read the folders within a folder too"
	if f.skipsStrays {
		usage += ", and skip the files that a FleetSync would"
	}
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", f.recursive, usage)
	_ = cmd.MarkFlagFilename("filename", manifestExtensions...) // It fails only for a flag that does not exist.
	f.namespace.register(cmd)
}

// admit reads the documents and checks them.
func (f *fileFlags) admit(cmd *cobra.Command) ([]admission.Admitted, error) {
	docs, err := f.read(cmd)
	if err != nil {
		return nil, err
	}
	admitted, err := admission.Admit(docs, f.namespace.name())
	for _, warning := range admission.Warnings(admitted) {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", oneLine(warning.String()))
	}
	return admitted, listProblems(err)
}

// read returns the documents of all the files, or the faults of all of them.
func (f *fileFlags) read(cmd *cobra.Command) (docs []document.Document, err error) {
	if len(f.paths) == 0 {
		return nil, errors.New("name a file, a folder or - with -f")
	}
	var faults []error
	room := limits.ChangeBytes
	seen := map[string]bool{}
	for _, path := range f.paths {
		if path != "-" && isKustomizeTree(path) {
			built, err := f.readTree(cmd, path)
			docs, faults = append(docs, built...), append(faults, err)
			continue
		}
		files, err := f.expand(path)
		if isFolder := len(files) > 0 && files[0] != path; isFolder && f.recursive && f.skipsStrays {
			files, err = f.withoutStrays(cmd, path, files)
		}
		faults = append(faults, err)
		for _, file := range files {
			if seen[filepath.Clean(file)] {
				continue
			}
			seen[filepath.Clean(file)] = true
			name, data, err := readFile(file, cmd.InOrStdin(), room+1)
			room -= len(data)
			if room < 0 {
				return nil, fmt.Errorf("%s takes the change beyond the limit of %d MiB; split it into several", name, limits.ChangeBytes>>20)
			}
			if err != nil {
				faults = append(faults, cannotRead(name, err))
				continue
			}
			more, err := f.decryption.read(name, data, cmd.ErrOrStderr())
			docs = append(docs, more...)
			faults = append(faults, err)
			if err := admission.CheckCount(docs); err != nil {
				return nil, err
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if len(docs) == 0 && !f.decryption.skipped {
		return nil, fmt.Errorf("no objects in %s; in a folder the .yaml, .yml and .json files count, and those of its folders with -R", strings.Join(f.paths, ", "))
	}
	if cmd.Flags().Changed("namespace") {
		return docs, checkNamespaces(docs, f.namespace.name())
	}
	return docs, nil
}

// expand lists a folder's manifests by name. It skips hidden entries, which editors, Git and macOS leave there.
func (f *fileFlags) expand(path string) (files []string, err error) {
	if path == "-" {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	if err != nil && strings.Contains(path, "://") {
		return nil, errors.New("-f takes no URL; download the file, or pipe it to -f -")
	}
	if err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading the file reports the fault.
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && f.recursive:
			more, err := f.expand(name)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		case !entry.IsDir() && slices.Contains(manifestExtensions, strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))):
			files = append(files, name)
		}
	}
	return files, nil
}

// readFile stops at a number of bytes, since a pipe or a device may have no end.
func readFile(path string, stdin io.Reader, most int) (name string, data []byte, err error) {
	name, from := "stdin", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, err
		}
		defer file.Close()
		name, from = path, file
	}
	data, err = io.ReadAll(io.LimitReader(from, int64(most)))
	return name, data, err
}

func cannotRead(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}

// checkNamespaces refuses, as kubectl does, a document that names another namespace than -n.
func checkNamespaces(docs []document.Document, namespace string) error {
	var problems admission.Problems
	for _, doc := range docs {
		keys, _ := admission.Identify([]document.Document{doc}, namespace) // The caller reports these problems.
		if len(keys) == 1 && keys[0].Kind.Namespaced() && keys[0].Namespace != namespace {
			problems = append(problems, admission.Problem{
				Origin: doc.Origin, Object: keys[0], Field: "metadata.namespace", Message: "differs from -n " + namespace,
			})
		}
	}
	if problems == nil {
		return nil
	}
	return listProblems(problems)
}

// listProblems gives each of admission's problems a line of its own.
func listProblems(err error) error {
	problems, ok := errors.AsType[admission.Problems](err)
	if !ok {
		return err
	}
	var lines []string
	if len(problems) > 1 {
		lines = append(lines, count(len(problems), "problem"))
	}
	for _, problem := range problems {
		lines = append(lines, oneLine(problem.String()))
	}
	return errors.New(strings.Join(lines, "\n  "))
}
