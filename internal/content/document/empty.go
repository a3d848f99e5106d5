package document

import (
	"bytes"
	"strings"
)

// Empty reports whether Read finds no document and no fault in a text, and would not once it is rendered as a template:
// it has only comments, separators or a List with no items, as when the command that was to write it has found nothing.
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
