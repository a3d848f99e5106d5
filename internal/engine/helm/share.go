package helm

import (
	"context"
	"reflect"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/tenderfleet/tender/internal/content/blob"
	tendertemplate "github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Renders keeps what charts have rendered to, for the clusters that give a chart the same values and capabilities.
// A render that has drawn a random value, read the clock or looked anything up is never kept.
//
// No cluster waits for another's render, since that may be waiting for a lookup on a cluster that does not answer.
type Renders struct {
	kept *blob.Memo[renderKey, *rendered]
}

type renderKey struct {
	chart   string
	request api.Digest
}

// NewRenders returns an empty cache.
func NewRenders() *Renders { return &Renders{blob.NewMemo[renderKey, *rendered](8 << 20)} }

// renderOrReuse has a child run the chart's code, unless the result is known.
func (r *Release) renderOrReuse(ctx context.Context, request renderRequest) (*rendered, error) {
	key := renderKey{r.Chart.digest, wire.DigestOf(request)}
	if known, found := r.Renders.kept.Get(key); found {
		return known.withOwnHooks(), nil
	}
	job, lookedUp := r.Chart.job(), false
	job.Answer = func(ctx context.Context, path string) ([]byte, error) {
		lookedUp = true
		if r.OnLookup != nil {
			r.OnLookup(path)
		}
		return r.lookUp(ctx, path)
	}
	made, err := renderChart.Run(ctx, r.Renderer, job, request)
	if err == nil && !lookedUp && !made.Varies {
		r.Renders.kept.Put(key, made.withOwnHooks(), len(wire.Canonical(made)))
	}
	return made, err
}

// withOwnHooks copies the one part of a render that an action edits.
func (r *rendered) withOwnHooks() *rendered {
	copied := *r
	copied.Hooks = nil
	for _, hook := range r.Hooks {
		copied.Hooks = append(copied.Hooks, new(*hook))
	}
	return &copied
}

// noteVarying returns the functions whose result changes from call to call. Each sets called.
func noteVarying(called *bool, draw tendertemplate.Draw) template.FuncMap {
	noting := template.FuncMap{}
	for name, function := range sprig.TxtFuncMap() {
		if !tendertemplate.Varies(name) {
			continue
		}
		if standIn := draw.StandIn(name); standIn != nil {
			function = standIn
		}
		original := reflect.ValueOf(function)
		noting[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			*called = true
			return original.Call(args)
		}).Interface()
	}
	return noting
}
