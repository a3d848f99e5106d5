package renderer

import (
	"context"

	"github.com/tenderfleet/tender/internal/content/script"
)

// ObjectScript is Lua with the objects of a cluster that it is to look at.
type ObjectScript struct {
	Name, Code string
	Objects    []map[string]any
	// Secret says that the objects may hold a Secret's values, so that no text which the script computes may be shown.
	Secret bool
}

var (
	matchObjects = pure("select with Lua", StageLua, func(r ObjectScript) ([]bool, error) {
		compiled, err := script.Compile(r.Name, r.Code)
		matches := make([]bool, len(r.Objects))
		for i := 0; i < len(matches) && err == nil; i++ {
			matches[i], err = compiled.Matches(r.Objects[i], r.Secret)
		}
		return matches, err
	})
	passObjects = pure("judge a cluster with Lua", StageLua, func(r ObjectScript) (script.Health, error) {
		compiled, err := script.Compile(r.Name, r.Code)
		if err != nil {
			return script.Health{}, err
		}
		return compiled.Passes(r.Objects, r.Secret)
	})
)

// Matches is script.Program.Matches for each object.
func (r Renderer) Matches(ctx context.Context, s ObjectScript) ([]bool, error) {
	return matchObjects.Run(ctx, r, Job{Stage: StageLua, File: s.Name}, s)
}

// Passes is script.Program.Passes.
func (r Renderer) Passes(ctx context.Context, s ObjectScript) (script.Health, error) {
	return passObjects.Run(ctx, r, Job{Stage: StageLua, File: s.Name}, s)
}
