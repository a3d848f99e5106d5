// Package fields checks the fields of one document, and gathers what is wrong with them. It knows no kind.
package fields

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wording"
)

// Fault is one thing that is wrong with a field, or with the whole document if Field is empty.
type Fault struct{ Field, Message string }

// Checker gathers faults, up to one more than limits.Problems. The zero value is ready to use.
type Checker struct {
	Faults []Fault
	// unreadable holds the paths that were misspelt or of the wrong type. To call them missing too would be noise.
	unreadable map[string]bool
}

// Refuse adds a fault, unless the field or one that holds it has been found unreadable.
func (c *Checker) Refuse(at *field.Path, format string, args ...any) {
	if len(c.Faults) > limits.Problems {
		return
	}
	path := ""
	if at != nil {
		path = at.String()
	}
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if c.unreadable[path[:end]] {
			return
		}
	}
	c.Faults = append(c.Faults, Fault{Field: path, Message: fmt.Sprintf(format, args...)})
}

// Unsupported refuses what Sveltos or Flux can do, and Tender cannot.
func (c *Checker) Unsupported(at *field.Path, what string) {
	c.Refuse(at, "not supported yet: %s", what)
}

// Unreadable reports whether the field was written, but misspelt or of the wrong type.
func (c *Checker) Unreadable(at *field.Path) bool { return c.unreadable[at.String()] }

func (c *Checker) markUnreadable(at *field.Path) {
	if c.unreadable == nil {
		c.unreadable = map[string]bool{}
	}
	if len(c.Faults) <= limits.Problems {
		c.unreadable[at.String()] = true
	}
}

// suggest names the nearest candidate or, failing that, all of them.
func suggest[S ~string](word S, candidates []S) string {
	if near := wording.Nearest(word, candidates); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of " + Join(candidates)
}

// Join lists words for a message.
func Join[S ~string](words []S) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}
