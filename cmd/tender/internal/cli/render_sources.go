package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/cmd/tender/internal/checkout"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner"
)

var aRepository = noun{"repository", []api.Kind{api.KindGitRepository, api.KindOCIRepository}}

// findFolders settles which repositories are read from folders: those of --source, and those that the files' own checkout is a clone of.
func (in *renderInput) findFolders() error {
	var settled []api.Key
	for _, flag := range in.sources {
		name, folder, ok := strings.Cut(flag, "=")
		if !ok {
			return fmt.Errorf("--source %q is not NAME=DIR or NAMESPACE/NAME=DIR", flag)
		}
		key, found, err := in.find(aRepository, name)
		switch {
		case err != nil:
		case folder == "" && !found:
			err = fmt.Errorf("the files have no repository %q to fetch", name)
		case folder == "":
		case found:
			err = in.readFrom(key, folder)
		default:
			err = in.addRepositories(key, folder)
		}
		if err != nil {
			return fmt.Errorf("--source %s: %w", flag, err)
		}
		settled = append(settled, key)
	}
	root := in.checkoutRoot()
	for _, key := range in.keys(api.KindGitRepository) {
		spec := in.object(key).(*api.GitRepository).Spec
		followsBranch := spec.Ref == api.GitRef{Branch: spec.Ref.Branch} || isBranchName(spec.Ref)
		if root == "" || slices.Contains(settled, key) || !followsBranch || !checkout.IsCloneOf(root, spec.URL) {
			continue
		}
		in.report.warn(remark{subject: key.String(), message: fmt.Sprintf("is read from its clone in %s; --source %s= fetches it", root, key.Path())})
		if err := in.readFrom(key, root); err != nil {
			return err
		}
	}
	return nil
}

func isBranchName(ref api.GitRef) bool {
	return ref.Commit == "" && (ref.Name == "HEAD" || strings.HasPrefix(ref.Name, "refs/heads/"))
}

// checkoutRoot is the top of the first working tree that any of the files lie in, or "".
func (in *renderInput) checkoutRoot() string {
	for _, path := range in.files.paths {
		if root := checkout.Root(path); root != "" && path != "-" {
			return root
		}
	}
	return ""
}

// addRepositories adds one of each kind under a name, since only the profiles say which it is. Their address is never asked.
func (in *renderInput) addRepositories(key api.Key, folder string) error {
	git, oci := api.New(api.KindGitRepository).(*api.GitRepository), api.New(api.KindOCIRepository).(*api.OCIRepository)
	git.Spec.URL, oci.Spec.URL = "https://folder.invalid/"+key.Name, "oci://folder.invalid/"+key.Name
	for _, repository := range []api.Object{git, oci} {
		repository.SetNamespace(key.Namespace)
		repository.SetName(key.Name)
		if err := listProblems(admitObject(repository)); err != nil {
			return err
		}
		in.fleet.Objects = append(in.fleet.Objects, repository)
		if err := in.readFrom(api.KeyOf(repository), folder); err != nil {
			return err
		}
	}
	return nil
}

func (in *renderInput) readFrom(repository api.Key, folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return cannotRead(folder, err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a folder", folder)
	}
	tracked, err := checkout.Tracked(folder)
	in.fleet.Folders[repository] = planner.Folder{Files: os.DirFS(folder), Tracked: tracked}
	return err
}

// folderHint is the folder that a repository which the files lack most likely is.
func (in *renderInput) folderHint() string { return cmp.Or(in.checkoutRoot(), "DIR") }
