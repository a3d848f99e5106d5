// Package folder reads Tender's own documents from a folder of a repository: its files, or the Kustomize tree that it is.
package folder

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// Builder builds the Kustomize tree in a folder, as kustomize.Build does.
type Builder func(ctx context.Context, files []archive.File, folder string) ([]*unstructured.Unstructured, error)

// Reader reads one commit after another, and parses only the files that differ from the last commit's. It is not safe
// for concurrent use.
type Reader struct {
	Build Builder
	Keys  Keys
	// Source is the repository that the files come from. What profiles deploy from it is no document. The zero value
	// stands for any repository.
	Source api.Key
	// Gaps are the paths of the commit that give no files: submodules, and links to nothing.
	Gaps []string

	parsed map[string]*parsedFile
}

// Document is a valid object. Later readings share it, so nobody may change it.
type Document struct {
	// The Origin has a path from the repository's root. For what Kustomize has built, the line may be zero.
	admission.Admitted
	Key api.Key
	// Digest is that of the object.
	Digest api.Digest

	// size is that of the object, which aliases may have made larger than its file.
	size int
	// text is that of the file.
	text []byte
}

// Problem places a fault in one of the document's fields, or with no field in the whole document.
func (d *Document) Problem(field, message string) api.FileProblem {
	return placed(admission.Problem{Origin: d.Origin, Object: d.Key, Field: field, Message: message}, d.text)
}

// Reading is what a folder holds. With Problems it is incomplete, and says nothing of what the folder lacks.
type Reading struct {
	Documents []*Document
	// Skipped names the files that hold no documents and, with a slash at the end, whole folders that are passed over.
	Skipped  []string
	Problems []api.FileProblem
	// Interrupted says that a problem is not the files' fault, so that another reading may succeed.
	Interrupted bool

	byKey map[api.Key]*Document
	// unread has the files that exist and have given no document, and stranded the objects that such files define.
	unread   map[string]bool
	stranded map[api.Key]string
	gaps     []string
}

// Find returns nil for an object that the folder does not hold.
func (r *Reading) Find(key api.Key) *Document { return r.byKey[key] }

// StrandedIn tells a slip from a deletion, for an object that came from a file and that the folder now lacks. If that file
// is still there and gives nothing, or the object is in a file that is not read, it returns the file.
func (r *Reading) StrandedIn(key api.Key, formerFile string) string {
	if r.unread[formerFile] {
		return formerFile
	}
	for _, gap := range r.gaps {
		if formerFile == gap || within(formerFile, gap) {
			return gap
		}
	}
	return r.stranded[key]
}

// Read reads the folder dir among all the files of a repository. It keeps the files, which must not change.
func (r *Reader) Read(ctx context.Context, files []archive.File, dir string) *Reading {
	reading := &Reading{byKey: make(map[api.Key]*Document, len(r.parsed)), unread: map[string]bool{}, stranded: map[api.Key]string{}}
	dir, err := archive.Clean(strings.TrimLeft(dir, "/"))
	switch {
	case err != nil:
		reading.refuse(api.FileProblem{Message: err.Error()})
	case !slices.ContainsFunc(files, func(file archive.File) bool { return within(file.Path, dir) }):
		reading.refuse(api.FileProblem{Message: fmt.Sprintf("the repository has no folder %q, or ignores all that is in it", dir)})
	default:
		if at := kustomizationIn(files, dir); at >= 0 {
			r.readTree(ctx, reading, files, at)
		} else {
			r.readPlain(ctx, reading, files, dir)
		}
	}
	switch {
	case len(reading.Documents) > limits.ChangeObjects:
		reading.refuse(api.FileProblem{Message: fmt.Sprintf("the folder has more than the limit of %d objects; split it among several FleetSyncs", limits.ChangeObjects)})
	case len(reading.Documents)+len(reading.Problems) == 0:
		reading.refuse(api.FileProblem{Message: fmt.Sprintf("the folder %q holds no documents; the .yaml, .yml and .json files count", dir)})
	}
	return reading
}

func (r *Reading) refuse(problems ...api.FileProblem) {
	r.Problems = append(r.Problems, problems[:min(len(problems), limits.Problems-len(r.Problems))]...)
}

func (r *Reading) add(docs []*Document) {
	for _, doc := range docs {
		if first := r.byKey[doc.Key]; first != nil {
			r.refuse(doc.Problem("", "is already defined in "+first.Origin.String()))
			continue
		}
		r.byKey[doc.Key] = doc
		r.Documents = append(r.Documents, doc)
	}
}

func within(file, dir string) bool {
	return dir == "." || len(file) > len(dir) && file[len(dir)] == '/' && strings.HasPrefix(file, dir)
}

// isManifest goes by the extensions that `tender apply -f` reads in a folder.
func isManifest(file string) bool {
	extension := strings.ToLower(path.Ext(file))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

// placed gives a problem the line of its field, in a file with the given text.
func placed(problem admission.Problem, text []byte) api.FileProblem {
	origin := problem.Origin
	problem.Origin = document.Origin{}
	return api.FileProblem{File: origin.File, Line: document.FieldLine(text, origin.Line, problem.Field), Message: problem.String()}
}
