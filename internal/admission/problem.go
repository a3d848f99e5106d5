package admission

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// Problem is one reason to refuse a document. It holds no value of a ConfigMap or Secret, and no URL.
type Problem struct {
	Origin document.Origin
	// Object is as much of the key as the document gave.
	Object api.Key
	// Field is a path such as spec.helmCharts[0].chartName, or empty for the whole object.
	Field   string
	Message string
}

// String joins the parts that are known into one line.
func (p Problem) String() string {
	object := string(p.Object.Kind)
	if p.Object.Name != "" {
		object = strings.TrimSpace(p.Object.String())
	}
	parts := []string{p.Origin.String(), object, p.Field, p.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Problems is the error of this package.
type Problems []Problem

// Error has one line for each problem.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// abridged keeps a refusal from outgrowing what it refuses.
func (p Problems) abridged() Problems {
	if len(p) <= limits.Problems {
		return p
	}
	return append(p[:limits.Problems-1], Problem{Message: "there are more problems, which are not listed"})
}

// review gathers the problems of one document.
type review struct {
	origin   document.Origin
	key      api.Key
	problems Problems
	// mirrored is set for an object of a management cluster.
	mirrored bool
	// deleting is set for a document that only names an object.
	deleting bool
	// unreadable holds the paths that were misspelt or of the wrong type. To call them missing too would be noise.
	unreadable map[string]bool
}

func (r *review) refuse(at *field.Path, format string, args ...any) {
	if len(r.problems) > limits.Problems {
		return
	}
	path := ""
	if at != nil {
		path = at.String()
	}
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if r.unreadable[path[:end]] {
			return
		}
	}
	r.problems = append(r.problems, Problem{Origin: r.origin, Object: r.key, Field: path, Message: fmt.Sprintf(format, args...)})
}

func (r *review) markUnreadable(at *field.Path) {
	if r.unreadable == nil {
		r.unreadable = map[string]bool{}
	}
	if len(r.problems) <= limits.Problems {
		r.unreadable[at.String()] = true
	}
}

func (r *review) unsupported(at *field.Path, what string) {
	r.refuse(at, "%s", notSupported(what))
}

func notSupported(what string) string { return "not supported yet: " + what }

// nearest returns the candidate that a word is most likely a misspelling of, or "" if none is close.
func nearest[S ~string](word S, candidates []S) S { return wording.Nearest(word, candidates) }

// suggest names the nearest candidate or, failing that, all of them.
func suggest[S ~string](word S, candidates []S) string {
	if near := nearest(word, candidates); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "use one of " + join(candidates)
}

func join[S ~string](words []S) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}
