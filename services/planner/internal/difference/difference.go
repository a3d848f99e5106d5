// Package difference says how two stored documents differ, in words that a viewer may see.
package difference

import (
	"bytes"
	"fmt"

	"github.com/rogpeppe/go-internal/diff"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// A diff is for people to read, so it has at most so many items of so many bytes.
const (
	mostDifferences = 100
	longestDiff     = 32 << 10
)

// Of compares the JSON of two documents, of which one may be nil.
func Of(name string, kind api.Kind, old, next []byte) contract.RevisionDifference {
	item := contract.RevisionDifference{Name: name, Summary: "changed"}
	switch {
	case old == nil:
		item.Summary = "added"
	case next == nil:
		item.Summary = "removed"
	}
	if kind.Confidential() {
		return item
	}
	text := func(document []byte) []byte {
		if document == nil {
			return nil
		}
		shown, _ := redact.Addresses(kind, document)
		converted, _ := yaml.JSONToYAML(shown) // It is the JSON of a stored object.
		return converted
	}
	_, unified, _ := bytes.Cut(diff.Diff("before", text(old), "after", text(next)), []byte("\n"))
	item.Diff = string(unified)
	if len(unified) > longestDiff {
		item.Diff = string(unified[:bytes.LastIndexByte(unified[:longestDiff], '\n')+1]) + "(the diff is cut short)\n"
	}
	return item
}

// Cut counts the items that are too many to read, and never returns nil.
func Cut(items []contract.RevisionDifference) []contract.RevisionDifference {
	if more := len(items) - mostDifferences; more > 0 {
		return append(items[:mostDifferences], contract.RevisionDifference{Name: "others", Summary: fmt.Sprintf("%d more differ", more)})
	}
	return append([]contract.RevisionDifference{}, items...)
}
