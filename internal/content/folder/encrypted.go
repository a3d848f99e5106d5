package folder

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// Keys open the files that SOPS has encrypted. With the zero value those stay encrypted, and admission refuses them.
type Keys struct {
	// ID tells one set of keys from another.
	ID api.Digest
	// Decrypt also returns the file with decoys for its encrypted values. Its error is worded to follow the file's name.
	Decrypt func(name string, data []byte) (plain, decoy []byte, err error)
}

func (k Keys) areFor(file archive.File) bool {
	return k.Decrypt != nil && document.SOPSFormatOf(file.Path, file.Data) != document.NotSOPS
}

// withheld takes the place of a problem's words that depend on an encrypted value.
const withheld = "is not valid (the rest may quote an encrypted value; `tender validate` with the key shows it)"

// parseEncrypted needs no key for a file that is plainly not Tender's, such as one of values.
func (r *Reader) parseEncrypted(file archive.File, parsed *parsedFile) {
	parsed.keys = r.Keys.ID
	written, _ := document.Read(file.Path, file.Data) // A dotenv file has no documents.
	parsed.defines = keysOf(written)
	if !areForTender(written) && !slices.ContainsFunc(written, admission.HidesIdentity) {
		return
	}
	plain, decoy, err := r.Keys.Decrypt(file.Path, file.Data)
	if err != nil {
		parsed.problems = []api.FileProblem{{File: file.Path, Message: err.Error()}}
		return
	}
	docs, err := admission.ReadDecrypted(file.Path, file.Data, plain)
	parsed.defines = keysOf(docs)
	viewable, isViewable := errors.AsType[admission.Problems](err)
	switch {
	case err != nil && !isViewable:
		parsed.problems = []api.FileProblem{{File: file.Path, Message: redact.Public(err)}}
	case !areForTender(docs):
	case isViewable:
		for _, problem := range viewable {
			parsed.problems = append(parsed.problems, placed(problem, file.Data))
		}
	default:
		decoys, _ := admission.ReadDecrypted(file.Path, file.Data, decoy) // Without decoys, all is withheld.
		parsed.documents, parsed.problems = admitDecrypted(docs, decoys, func(string) []byte { return file.Data })
		parsed.deploys = contentPaths(parsed.documents)
	}
}

// admitDecrypted is admit for viewers' eyes: it gives a problem's words only if the decoys have the same problem.
func admitDecrypted(docs, decoys []document.Document, textOf func(file string) []byte) ([]*Document, []api.FileProblem) {
	documents, problems := admit(docs, textOf)
	if problems == nil {
		return documents, nil
	}
	_, public := admit(decoys, textOf)
	for i, problem := range problems {
		if !slices.Contains(public, problem) {
			problems[i].Message = withheld
		}
	}
	return documents, problems
}

// decryptTree returns the files with those decrypted that the build of a folder reads. decoys is nil if there are none such.
func (r *Reader) decryptTree(files []archive.File, dir string) (plain, decoys []archive.File, problems []api.FileProblem) {
	if !slices.ContainsFunc(files, func(file archive.File) bool { return document.MayHoldSOPS(file.Data) }) {
		return files, nil, nil
	}
	places := make(map[string]int, len(files))
	for i, file := range files {
		places[file.Path] = i
	}
	plain, decoys = slices.Clone(files), slices.Clone(files)
	opened := map[int]bool{}
	kustomize.Reads(dir, nil, func(in kustomize.Input) ([]byte, bool) {
		at, isFile := places[in.Path]
		if !isFile {
			return nil, false
		}
		// A ConfigMap keeps such a file as it is, for the profiles that read it.
		if !opened[at] && !in.InConfigMap && r.Keys.areFor(files[at]) {
			opened[at] = true
			var err error
			plain[at].Data, decoys[at].Data, err = r.Keys.Decrypt(in.Path, files[at].Data)
			if err != nil {
				problems = append(problems, api.FileProblem{File: in.Path, Message: err.Error()})
			}
		}
		return plain[at].Data, true
	})
	if len(opened) == 0 {
		return files, nil, nil
	}
	return plain, decoys, problems
}

// buildBoth also builds the files with decoys, if there are any. Its error then has Kustomize's words only if both builds
// fail alike.
func (r *Reader) buildBoth(ctx context.Context, files, decoys []archive.File, at int) (built, withDecoys []*unstructured.Unstructured, err error) {
	built, err = r.buildWithOrigins(ctx, files, at)
	if decoys == nil {
		return built, nil, err
	}
	withDecoys, errDecoys := r.buildWithOrigins(ctx, decoys, at)
	switch {
	case err == nil && errDecoys != nil:
		return nil, nil, fmt.Errorf("the tree builds only with the real encrypted values, so they may reach what viewers read; with others: %w", withheldError{errDecoys})
	case err != nil && (errDecoys == nil || errDecoys.Error() != err.Error()):
		return nil, nil, withheldError{err}
	}
	return built, withDecoys, err
}

type withheldError struct{ cause error }

func (e withheldError) Unwrap() error { return e.cause }

func (e withheldError) Error() string {
	return "building fails: " + redact.Public(e.cause) + " (the rest may quote an encrypted value)"
}

// admitBuilt takes the documents of a build with decrypted files, and the objects of the same build with decoys. Kustomize
// can carry a value anywhere, so an object that viewers read must be the same in both.
func admitBuilt(docs []document.Document, withDecoys []*unstructured.Unstructured, places origins) ([]*Document, []api.FileProblem) {
	decoys := places.documents(withDecoys)
	var problems []api.FileProblem
	for i, doc := range docs {
		kind, _ := doc.Content["kind"].(string)
		if !api.Kind(kind).Confidential() && (i >= len(decoys) || !reflect.DeepEqual(doc.Content, decoys[i].Content)) {
			problems = append(problems, placed(admission.ViewableProblem(doc), places.text(doc.Origin.File)))
		}
	}
	if problems != nil {
		return nil, problems
	}
	return admitDecrypted(docs, decoys, places.text)
}
