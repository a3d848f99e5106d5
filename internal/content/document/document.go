// Package document reads YAML and JSON as people write and save them. It is the only place that does, so that a file
// means the same on the command line, in a ConfigMap, in a source and in a chart's output.
//
// Errors name a file and a line and never quote the text, which may be a secret.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/tenderfleet/tender/internal/redact"
)

// Origin is where a document was written.
type Origin struct {
	File string
	// Index counts the objects of the file from 1. Empty documents do not count; each item of a list does.
	Index int
	Line  int
}

// String is the form for messages, such as "a.yaml, document 2 (line 14)".
func (o Origin) String() string {
	if o.Index == 0 {
		return o.File
	}
	return fmt.Sprintf("%s, document %d (line %d)", o.File, o.Index, o.Line)
}

// Document is one object of a file.
type Document struct {
	Origin Origin
	// Content holds only nil, bool, int64, float64, string, []any and map[string]any, and shares no map or list
	// with any other value.
	Content map[string]any
	// Duplicates lists the first keys that were written twice. Content has the last value of each.
	Duplicates []Duplicate
}

// Duplicate is the second appearance of a key in one map.
type Duplicate struct {
	// Path is the key with its parents, such as spec.helmCharts[0].values.
	Path string
	Line int
}

// Read returns the objects in a file, in the order in which they are written. Lists are replaced by their items:
// a List or SomethingList object, a bare list of objects, and a bare list of strings that each hold manifests.
// Scalars resolve as in kubectl, so yes is a boolean and a date is a string.
func Read(file string, data []byte) ([]Document, error) {
	text, err := boundedText(data)
	if err != nil {
		return nil, inFile(file, err)
	}
	objects := collector{file: file}
	if err := objects.addText(text); err != nil {
		return nil, inFile(file, err)
	}
	return objects.documents, nil
}

// ReadMap reads a file that holds one map. An empty file gives an empty map.
func ReadMap(file string, data []byte) (map[string]any, error) {
	found, lines, err := readMaps(data)
	switch {
	case err != nil:
		return nil, inFile(file, err)
	case len(found) > 1:
		return nil, inFile(file, &lineError{lines[1], "a second document begins here, but only one is allowed"})
	case len(found) == 0:
		return map[string]any{}, nil
	}
	return found[0], nil
}

// ReadMaps reads a file whose documents are maps, such as Helm values. It passes over empty documents.
func ReadMaps(file string, data []byte) ([]map[string]any, error) {
	found, _, err := readMaps(data)
	if err != nil {
		return nil, inFile(file, err)
	}
	return found, nil
}

// readMaps also returns the line on which each map begins.
func readMaps(data []byte) (found []map[string]any, lines []int, err error) {
	text, err := boundedText(data)
	if err != nil {
		return nil, nil, err
	}
	var values converter
	roots, err := parse(text, &values.values)
	if err != nil {
		return nil, nil, err
	}
	for _, root := range roots {
		value, err := values.convert(root)
		if err != nil {
			return nil, nil, err
		}
		fields, isMap := value.(map[string]any)
		switch {
		case isMap:
			found, lines = append(found, fields), append(lines, root.Line)
		case value != nil:
			return nil, nil, &lineError{root.Line, "expected a map of key: value, found " + Describe(value)}
		}
	}
	return found, lines, nil
}

// Describe names the type of a value of a Document for a message, as in "a list".
func Describe(value any) string {
	switch value.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	case nil:
		return "null"
	}
	return "a number"
}

// StripServerFields removes the metadata that an API server or kubectl adds, so that an exported object can be
// applied elsewhere. It leaves the status.
func StripServerFields(content map[string]any) {
	metadata, _ := content["metadata"].(map[string]any)
	for _, field := range []string{
		"uid", "resourceVersion", "managedFields", "creationTimestamp", "generation", "selfLink",
		"deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		delete(metadata, field)
	}
	if annotations, ok := metadata["annotations"].(map[string]any); ok {
		delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
		if len(annotations) == 0 {
			delete(metadata, "annotations")
		}
	}
}

type lineError struct {
	line    int
	problem string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.problem) }

// Public implements the interface of package redact.
func (e *lineError) Public() string { return e.Error() }

func inFile(file string, err error) error {
	if _, hasLine := errors.AsType[*lineError](err); hasLine {
		return redact.Errorf("%s, %w", redact.Safe(file), err)
	}
	return redact.Errorf("%s: %w", redact.Safe(file), err)
}

// Empty reports whether a text has only comments, separators or a List with no items, as when the command that was to
// write it has found nothing. A text with a fault or a template action is not empty.
func Empty(data []byte) bool {
	// Every object has a name, so a text that holds one is seldom parsed.
	for line := range bytes.Lines(data) {
		if before, _, _ := bytes.Cut(line, []byte("#")); bytes.Contains(before, []byte("name")) {
			return false
		}
	}
	if text, err := Text(data); err != nil || strings.Contains(text, "{{") {
		return false
	}
	docs, err := Read("", data)
	return err == nil && len(docs) == 0
}
