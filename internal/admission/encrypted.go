package admission

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// ReadDecrypted is document.Read for a file that SOPS has encrypted, given its plain text. Beside the documents it returns
// Problems for those whose encrypted values viewers would get to read.
func ReadDecrypted(name string, encrypted, plain []byte) ([]document.Document, error) {
	docs, err := document.Read(name, plain)
	if err != nil {
		return nil, err
	}
	written, _ := readWithoutSOPSBlocks(name, encrypted)
	var problems Problems
	for i := range docs {
		// An encrypted List shows its documents only now, and they all count as encrypted.
		wasEncrypted := true
		if len(written) == len(docs) {
			docs[i].Origin = written[i].Origin
			wasEncrypted = document.SOPSInOwnFields(written[i].Content) != ""
		}
		if wasEncrypted && !kindOf(docs[i]).Confidential() {
			problems = append(problems, ViewableProblem(docs[i]))
		}
	}
	if problems != nil {
		return docs, problems
	}
	return docs, nil
}

// ViewableProblem refuses a document of a kind that viewers read, for the encrypted values in it.
func ViewableProblem(doc document.Document) Problem {
	kind, advice := kindOf(doc), "put the values into a Secret, and refer to that"
	if kind == api.KindConfigMap {
		advice = "make it a Secret, of type " + api.SecretTypeProfile + " if profiles read it"
	}
	return Problem{
		Origin: doc.Origin, Object: api.Key{Kind: kind},
		Message: fmt.Sprintf("has values that are encrypted with SOPS, and viewers may read every %s; %s", kind, advice),
	}
}

// ReadMasked stands in for ReadDecrypted where there is no key. Each Secret with encrypted values gets api.AnnotationMasked.
func ReadMasked(name string, encrypted []byte) ([]document.Document, error) {
	docs, err := readWithoutSOPSBlocks(name, encrypted)
	if err != nil {
		return nil, err
	}
	var problems Problems
	for i, doc := range docs {
		switch {
		case document.SOPSInOwnFields(doc.Content) == "":
		case !kindOf(doc).Confidential():
			problems = append(problems, ViewableProblem(doc))
		case kindOf(doc) != api.KindSecret || HidesIdentity(doc):
			return nil, redact.Errorf("%s %w", redact.Safe(name), document.ErrUnmaskable)
		default:
			docs[i].Content = maskedSecret(doc.Content)
		}
	}
	if problems != nil {
		return nil, problems
	}
	return docs, nil
}

// HidesIdentity reports whether a document is an object, and only its key can tell which.
func HidesIdentity(doc document.Document) bool {
	o := unstructured.Unstructured{Object: doc.Content}
	identity := []string{o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetNamespace()}
	return o.GetAPIVersion() != "" && o.GetKind() != "" && slices.ContainsFunc(identity, document.SOPSInText)
}

func readWithoutSOPSBlocks(name string, encrypted []byte) ([]document.Document, error) {
	docs, err := document.Read(name, encrypted)
	for _, doc := range docs {
		delete(doc.Content, document.SOPSBlock)
	}
	// SOPS gives its block to an empty document too.
	return slices.DeleteFunc(docs, func(doc document.Document) bool { return len(doc.Content) == 0 }), err
}

func kindOf(doc document.Document) api.Kind {
	kind, _ := doc.Content["kind"].(string)
	return api.Kind(kind)
}

// maskedSecret leaves out all that is encrypted but the entries' names.
func maskedSecret(secret map[string]any) map[string]any {
	entries := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		values, _ := secret[field].(map[string]any)
		for name := range values {
			entries[name] = redact.Hidden
		}
	}
	delete(secret, "data")
	dropEncrypted(secret)
	secret["stringData"] = entries
	// Admission refuses metadata or annotations that are no map.
	if metadata, isMap := secret["metadata"].(map[string]any); isMap {
		if metadata["annotations"] == nil {
			metadata["annotations"] = map[string]any{}
		}
		if annotations, isMap := metadata["annotations"].(map[string]any); isMap {
			annotations[api.AnnotationMasked] = "true"
		}
	}
	return secret
}

func dropEncrypted(fields map[string]any) {
	for name, value := range fields {
		if below, isMap := value.(map[string]any); isMap {
			dropEncrypted(below)
		} else if document.SOPSInOwnFields(map[string]any{name: value}) != "" {
			delete(fields, name)
		}
	}
}
