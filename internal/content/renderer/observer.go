package renderer

import (
	"context"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/pkg/api"
)

// ObserverScript is an observer's Lua with the pools to call it on, each in a state of its own.
type ObserverScript struct {
	Name, Code string
	// Observer says how the script is called. It is empty for a selector's evaluate, whose pools have one object each.
	Observer api.Kind
	Collect  bool
	Pools    []EncodedPool
}

// EncodedPool has the JSON of each object. Secret is that of a script.Pool.
type EncodedPool struct {
	Objects [][]byte
	Secret  bool
}

// Observed is what a script has said of one pool.
type Observed struct {
	script.Judgement
	// Fault is the script's error, if it has failed. It is free of Secrets.
	Fault string
}

var observe = pure("observe with Lua", StageLua, func(r ObserverScript) ([]Observed, error) {
	compiled, syntaxErr := script.Compile(r.Name, r.Code)
	all := make([]Observed, len(r.Pools))
	for i, encoded := range r.Pools {
		pool := script.Pool{Objects: make([]map[string]any, len(encoded.Objects)), Secret: encoded.Secret, Collect: r.Collect}
		for j, object := range encoded.Objects {
			if err := kjson.Unmarshal(object, &pool.Objects[j]); err != nil {
				return nil, err
			}
		}
		err := syntaxErr
		switch {
		case err != nil:
		case r.Observer == "":
			all[i].Matching, err = compiled.Matches(pool.Objects[0], pool.Secret)
		default:
			all[i].Judgement, err = compiled.Observe(r.Observer, pool)
		}
		if err != nil {
			all[i] = Observed{Fault: err.Error()}
		}
	}
	return all, nil
})

// Observe returns what the script says of each pool. Its error is of the whole job, as when that passes a limit.
func (r Renderer) Observe(ctx context.Context, s ObserverScript) ([]Observed, error) {
	return observe.Run(ctx, r, Job{Stage: StageLua, File: s.Name}, s)
}
