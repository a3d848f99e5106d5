package folder

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

const chartFile = "Chart.yaml"

// readPlain reads the files in a folder and in its folders.
func (r *Reader) readPlain(ctx context.Context, reading *Reading, all []archive.File, dir string) {
	files := make([]archive.File, 0, len(all))
	parsed := make(map[string]*parsedFile, len(r.parsed))
	// content has the files and folders that are for clusters.
	content := map[string]bool{}
	room := limits.ChangeBytes
	for _, file := range all {
		if !within(file.Path, dir) || isHidden(file.Path, dir) {
			continue
		}
		one := r.parse(file)
		for _, doc := range one.documents {
			room -= doc.size
		}
		switch {
		case room < 0:
			reading.refuse(api.FileProblem{File: file.Path, Message: fmt.Sprintf("takes the folder beyond the limit of %d MiB; split it among several FleetSyncs", limits.ChangeBytes>>20)})
			return
		case ctx.Err() != nil:
			reading.Interrupted = true
			reading.refuse(api.FileProblem{Message: "the folder was not read to its end"})
			return
		}
		files = append(files, file)
		parsed[file.Path] = one
		if path.Base(file.Path) == chartFile {
			content[path.Dir(file.Path)] = true
		}
		for _, deployed := range one.deploys {
			if deployed.isIn(r.Source) && !within(file.Path, deployed.path) {
				content[deployed.path] = true
			}
		}
	}
	r.parsed = parsed

	for _, file := range files {
		one, skipped := parsed[file.Path], contentAround(file.Path, dir, content)
		if skipped == "" && len(one.documents)+len(one.problems) > 0 {
			reading.add(one.documents)
			reading.refuse(one.problems...)
			continue
		}
		if skipped == "" {
			skipped = file.Path
		}
		reading.Skipped = append(reading.Skipped, skipped)
		reading.unread[file.Path] = true
		for _, key := range one.defines {
			reading.stranded[key] = file.Path
		}
	}
	for _, gap := range r.Gaps {
		if within(gap, dir) && !isHidden(gap, dir) {
			reading.gaps = append(reading.gaps, gap)
			reading.Skipped = append(reading.Skipped, cmp.Or(contentAround(gap, dir, content), gap))
		}
	}
	reading.refuseUnbuiltTrees(all, dir)
	slices.Sort(reading.Skipped)
	reading.Skipped = slices.Compact(reading.Skipped)
}

// refuseUnbuiltTrees refuses a kustomization that was meant for the documents of a plain folder. They would be stored without
// its names, namespaces and patches, and what it takes from elsewhere would be deleted.
func (r *Reading) refuseUnbuiltTrees(files []archive.File, dir string) {
	for _, file := range r.Skipped {
		name := strings.ToLower(path.Base(file))
		switch {
		case strings.TrimSuffix(name, path.Ext(name)) != "kustomization" || !r.unread[file] || path.Ext(name) == ".md":
		case path.Dir(file) == dir:
			r.refuse(api.FileProblem{File: file, Message: "is not a name that Kustomize knows, so the folder would be read as plain files; name it kustomization.yaml, or delete it"})
		case r.listsOwnKinds(files, path.Dir(file)):
			r.refuse(api.FileProblem{File: file, Message: fmt.Sprintf("lists Tender's documents, and would not be built, since the folder %q has no kustomization.yaml; add one there, or follow %q", dir, path.Dir(file))})
		}
	}
}

// listsOwnKinds reports whether the tree in a folder has one of the documents, of a kind that no cluster would be given.
func (r *Reading) listsOwnKinds(files []archive.File, dir string) bool {
	listed := map[string]bool{}
	kustomize.Reads(dir, nil, func(in kustomize.Input) ([]byte, bool) {
		at := slices.IndexFunc(files, func(file archive.File) bool { return file.Path == in.Path })
		if at < 0 {
			return nil, false
		}
		listed[in.Path] = true
		return files[at].Data, true
	})
	return slices.ContainsFunc(r.Documents, func(doc *Document) bool { return doc.Key.Kind.Group() != "" && listed[doc.Origin.File] })
}

// isHidden is true of what editors, Git and macOS leave within a folder. `tender apply` passes over that too.
func isHidden(file, dir string) bool {
	below := strings.TrimPrefix(file, dir+"/")
	return below[0] == '.' || strings.Contains(below, "/.")
}

// contentAround returns the outermost folder of content below dir that holds a file, or the file if it is content itself.
func contentAround(file, dir string, content map[string]bool) string {
	for end := 0; end < len(file) && len(content) > 0; end++ {
		if file[end] == '/' && within(file[:end], dir) && content[file[:end]] {
			return file[:end+1]
		}
	}
	if content[file] {
		return file
	}
	return ""
}

// contentPath is a file or folder that a profile takes from a repository. The namespace is empty if it depends on the cluster.
type contentPath struct {
	repository api.Key
	path       string
}

func (c contentPath) isIn(source api.Key) bool {
	from := c.repository
	return source == api.Key{} || from.Kind == source.Kind && from.Name == source.Name && (from.Namespace == "" || from.Namespace == source.Namespace)
}

func contentPaths(docs []*Document) (paths []contentPath) {
	add := func(kind api.Kind, namespace, name, written string) {
		if kind != api.KindGitRepository && kind != api.KindOCIRepository {
			return
		}
		if strings.Contains(namespace, "{{") {
			namespace = ""
		}
		// Of a template, only the folders before its first action are known.
		if fixed, _, templated := strings.Cut(written, "{{"); templated {
			written, _ = path.Split(fixed)
		}
		paths = append(paths, contentPath{api.Key{Kind: kind, Namespace: namespace, Name: name}, path.Clean(strings.TrimLeft(written, "/"))})
	}
	for _, doc := range docs {
		spec := profileSpecOf(doc.Object)
		if spec == nil {
			continue
		}
		for _, ref := range spec.PolicyRefs {
			add(ref.Kind, ref.Namespace, ref.Name, ref.Path)
		}
		for _, ref := range spec.KustomizationRefs {
			add(ref.Kind, ref.Namespace, ref.Name, ref.Path)
		}
	}
	return paths
}

func profileSpecOf(object api.Object) *api.ProfileSpec {
	switch object := object.(type) {
	case *api.Profile:
		return &object.Spec
	case *api.ClusterPromotion:
		return &object.Spec.ProfileSpec
	case *api.EventTrigger:
		return &object.Spec.ProfileSpec
	}
	return nil
}
