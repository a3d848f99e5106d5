package guard

import "fmt"

// Failure says where a template or a script has failed, and why.
type Failure struct {
	Name    string
	Line    int
	Message string
	// Limit says which limit it has passed, if any.
	Limit LimitError
}

// Place is the name, and the line if that is known.
func (f Failure) Place() string {
	if f.Line == 0 {
		return f.Name
	}
	return fmt.Sprintf("%s, line %d", f.Name, f.Line)
}
