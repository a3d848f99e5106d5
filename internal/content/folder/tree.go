package folder

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// originAnnotation is where Kustomize says which file an object comes from, if it is asked to.
const originAnnotation = "config.kubernetes.io/origin"

// kustomizationIn returns the position of a folder's kustomization among the files, or -1.
func kustomizationIn(files []archive.File, dir string) int {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		name = path.Join(dir, name)
		if at := slices.IndexFunc(files, func(file archive.File) bool { return file.Path == name }); at >= 0 {
			return at
		}
	}
	return -1
}

// readTree builds the kustomization at a position among the files.
func (r *Reader) readTree(ctx context.Context, reading *Reading, written []archive.File, at int) {
	r.parsed = nil
	root := written[at].Path
	files, decoys, problems := r.decryptTree(written, path.Dir(root))
	if problems != nil {
		reading.refuse(problems...)
		return
	}
	built, withDecoys, err := r.buildBoth(ctx, files, decoys, at)
	if err != nil {
		failure, ran := errors.AsType[*renderer.Error](err)
		reading.Interrupted = ran && !failure.Lasting || errors.As(err, new(renderer.DeathError))
		reading.refuse(buildProblem(root, err))
		return
	}
	places := origins{root: root, texts: make(map[string][]byte, len(files)), written: map[string][]document.Document{}}
	for _, file := range written {
		places.texts[file.Path] = file.Data
	}
	var documents []*Document
	if decoys == nil {
		documents, problems = admit(places.documents(built), places.text)
	} else {
		documents, problems = admitBuilt(places.documents(built), withDecoys, places)
	}
	reading.add(documents)
	reading.refuse(problems...)

	// Kustomize takes an emptied file for one with no objects.
	for _, file := range files {
		if _, gave := places.written[file.Path]; !gave && isManifest(file.Path) && document.Empty(file.Data) {
			reading.unread[file.Path] = true
			if within(file.Path, path.Dir(root)) {
				reading.Skipped = append(reading.Skipped, file.Path)
			}
		}
	}
}

func (r *Reader) buildWithOrigins(ctx context.Context, files []archive.File, at int) ([]*unstructured.Unstructured, error) {
	kustomization, err := document.ReadMap(files[at].Path, files[at].Data)
	if err != nil {
		return nil, err
	}
	asked, _ := kustomization["buildMetadata"].([]any)
	kustomization["buildMetadata"] = append(asked, types.OriginAnnotations)
	files = slices.Clone(files)
	files[at].Data = wire.Canonical(kustomization)
	return r.Build(ctx, files, path.Dir(files[at].Path))
}

// placeInMessage finds the words with which package document places a fault. They reach us from a child, as text.
var placeInMessage = regexp.MustCompile(`(?s)^(?:.*?: )??([^:]+), line (\d+): (.*)`)

func buildProblem(root string, err error) api.FileProblem {
	parts := placeInMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return api.FileProblem{File: root, Message: strings.TrimPrefix(err.Error(), root+": ")}
	}
	line, _ := strconv.Atoi(parts[2])
	return api.FileProblem{File: parts[1], Line: line, Message: parts[3]}
}

// origins finds where built objects were written.
type origins struct {
	root  string
	texts map[string][]byte
	// written has the documents of each file that an object has come from.
	written map[string][]document.Document
}

func (o origins) text(file string) []byte { return o.texts[file] }

func (o origins) documents(built []*unstructured.Unstructured) []document.Document {
	docs := make([]document.Document, len(built))
	for i, object := range built {
		docs[i] = document.Document{Origin: o.take(object), Content: object.Object}
	}
	return docs
}

// take removes Kustomize's annotation from an object. One that was generated has the kustomization for its origin.
func (o origins) take(object *unstructured.Unstructured) document.Origin {
	note, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", originAnnotation)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", originAnnotation)
	origin, _ := document.ReadMap("", []byte(note))
	relative, _ := origin["path"].(string)
	if relative == "" {
		return document.Origin{File: o.root}
	}
	file := path.Join(path.Dir(o.root), relative)
	if _, read := o.written[file]; !read {
		o.written[file], _ = document.Read(file, o.texts[file]) // The build has read it.
	}
	found, longest := document.Origin{File: file}, 0
	for _, doc := range o.written[file] {
		// The build may have given the name a prefix and a suffix.
		written := unstructured.Unstructured{Object: doc.Content}
		if name := written.GetName(); len(name) > longest && written.GetKind() == object.GetKind() && strings.Contains(object.GetName(), name) {
			found, longest = doc.Origin, len(name)
		}
	}
	return found
}
