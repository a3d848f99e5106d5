package folder

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// parsedFile is what one file comes to, whatever else the folder holds. A stray file has neither documents nor problems.
type parsedFile struct {
	data []byte
	// keys has the ID of those that an encrypted file was read with.
	keys      api.Digest
	documents []*Document
	problems  []api.FileProblem
	// defines has the objects that the file names, even if it is a stray one.
	defines []api.Key
	// deploys has the paths in repositories that its documents take content from.
	deploys []contentPath
}

// parse tries a faulty file again each time, since the cause may lie outside it.
func (r *Reader) parse(file archive.File) *parsedFile {
	last := r.parsed[file.Path]
	if last != nil && last.problems == nil && (last.keys == "" || last.keys == r.Keys.ID) && bytes.Equal(last.data, file.Data) {
		return last
	}
	parsed := &parsedFile{data: file.Data}
	if !isManifest(file.Path) {
		if len(file.Data) <= limits.DataBytes && !strings.HasSuffix(strings.ToLower(file.Path), ".md") {
			docs, _ := document.Read(file.Path, file.Data) // Most such files are no YAML.
			parsed.defines = keysOf(docs)
		}
		return parsed
	}
	if r.Keys.areFor(file) {
		r.parseEncrypted(file, parsed)
		return parsed
	}
	docs, err := document.Read(file.Path, file.Data)
	parsed.defines = keysOf(docs)
	switch {
	case err != nil && !isForeignTemplate(file.Data):
		line, message := document.Locate(err)
		parsed.problems = []api.FileProblem{{File: file.Path, Line: line, Message: strings.TrimPrefix(message, file.Path+": ")}}
	case err == nil && areForTender(docs):
		parsed.documents, parsed.problems = admit(docs, func(string) []byte { return file.Data })
		parsed.deploys = contentPaths(parsed.documents)
	}
	return parsed
}

// admit checks documents as `tender apply` does. textOf gives the text of a file that they come from.
func admit(docs []document.Document, textOf func(file string) []byte) (documents []*Document, problems []api.FileProblem) {
	admitted, err := admission.Admit(docs, "")
	found, _ := errors.AsType[admission.Problems](err)
	for _, problem := range found {
		problems = append(problems, placed(problem, textOf(problem.Origin.File)))
	}
	for _, each := range admitted {
		encoded := wire.Canonical(each.Object)
		documents = append(documents, &Document{Admitted: each, Key: api.KeyOf(each.Object), Digest: wire.Sum(encoded), size: len(encoded), text: textOf(each.Origin.File)})
	}
	return documents, problems
}

func keysOf(docs []document.Document) (keys []api.Key) {
	for i := range docs {
		found, _ := admission.Identify(docs[i:i+1], "") // What is not Tender's has no key.
		keys = append(keys, found...)
	}
	return keys
}

// areForTender tells a file of documents, sound or not, from one of values or of manifests for a cluster. ConfigMaps,
// Secrets and Namespaces can be either, and go by the company that they keep.
func areForTender(docs []document.Document) bool {
	has := func(purpose admission.Purpose) bool {
		return slices.ContainsFunc(docs, func(doc document.Document) bool { return admission.PurposeOf(doc.Content) == purpose })
	}
	return has(admission.ForTender) || has(admission.ForEither) && !has(admission.ForClusters)
}

var kindLine = regexp.MustCompile(`(?m)^kind:\s*["']?(\w+)`)

// isForeignTemplate reports whether a text that is no YAML is a template, and of nothing that Tender stores.
func isForeignTemplate(data []byte) bool {
	text, err := document.Text(data)
	return err == nil && strings.Contains(text, "{{") && !slices.ContainsFunc(kindLine.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return api.Kind(match[1]).Info().Author == api.ByUsers
	})
}
