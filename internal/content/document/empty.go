package document

import (
	"bytes"
	"strings"
)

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
