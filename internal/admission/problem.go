package admission

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/limits"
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

// problemsOf places the faults of one document.
func problemsOf(faults []fields.Fault, origin document.Origin, key api.Key) (problems Problems) {
	for _, fault := range faults {
		problems = append(problems, Problem{Origin: origin, Object: key, Field: fault.Field, Message: fault.Message})
	}
	return problems
}
