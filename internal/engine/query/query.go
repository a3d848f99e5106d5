// Package query answers the queries of a plan: it follows the objects that each selects, has its scripts judge them, and
// gives the schedule each result.
package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/check"
	"github.com/tenderfleet/tender/internal/engine/observe"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// scriptFields has the field in which each kind of observer has its script. It names the script in errors.
var scriptFields = map[api.Kind]string{
	api.KindEventSource: "aggregatedSelection", api.KindClassifier: "aggregatedClassification",
	api.KindManagementClassifier: "classificationLua", api.KindHealthCheck: "evaluateHealth",
}

// Scripts runs Lua. A renderer.Renderer does.
type Scripts interface {
	Observe(context.Context, renderer.ObserverScript) ([]renderer.Observed, error)
}

// Query is a compiled wire.Query. All its clusters share it.
type Query struct {
	wire.Query
	scripts   Scripts
	selectors check.Selectors
	// filters has what the watches do for each selector. Its rules and its script do the rest.
	filters []observe.Filter
	// bookkeeping says that the objects come with their managedFields and resourceVersion.
	bookkeeping bool
	// fault says why the query does not compile.
	fault string
}

// Compile prepares a query. The answer to one that does not compile is not known.
func Compile(spec wire.Query, scripts Scripts) *Query {
	q := &Query{Query: spec, scripts: scripts, bookkeeping: readsBookkeeping(spec)}
	var err error
	if q.selectors, err = check.CompileSelectors(renderer.Renderer{}, spec.Observer.Name, spec.Selectors); err != nil {
		q.fault = err.Error()
	}
	for i, s := range q.selectors {
		q.filters = append(q.filters, observe.Filter{
			Kind: s.Kind, Namespace: s.Namespace, Name: spec.Selectors[i].Name, Labels: s.Labels,
			Deleting: spec.Observer.Kind == api.KindClassifier,
			Whole:    q.keepsObjects() || s.HasRules() || q.hasSelectorScript(i), Bookkeeping: q.bookkeeping,
			MostObjects: limits.ObservedObjects, MostBytes: limits.ObservedBytes,
		})
	}
	return q
}

// readsBookkeeping reports whether any code names a field that is otherwise left out, since every write changes it.
func readsBookkeeping(spec wire.Query) bool {
	code := []string{spec.Script}
	for _, selector := range spec.Selectors {
		code = append(code, selector.Evaluate)
		for _, rule := range selector.EvaluateCEL {
			code = append(code, rule.Rule)
		}
	}
	return slices.ContainsFunc(code, func(text string) bool {
		return strings.Contains(text, "managedFields") || strings.Contains(text, "resourceVersion")
	})
}

func (q *Query) hasScript() bool { return strings.TrimSpace(q.Script) != "" }

func (q *Query) hasSelectorScript(selector int) bool {
	return strings.TrimSpace(q.Selectors[selector].Evaluate) != ""
}

// keepsObjects reports whether more than the name of a selected object is needed.
func (q *Query) keepsObjects() bool { return q.Collect || q.hasScript() }

// script is the query's own, with no pools yet.
func (q *Query) script() renderer.ObserverScript {
	return renderer.ObserverScript{Name: scriptFields[q.Observer.Kind], Code: q.Script, Observer: q.Observer.Kind, Collect: q.Collect}
}

func (q *Query) selectorScript(selector int) renderer.ObserverScript {
	return renderer.ObserverScript{Name: fmt.Sprintf("evaluate of selector %d", selector+1), Code: q.Selectors[selector].Evaluate}
}

// identify gives the identity of an object that a selector has picked.
func (q *Query) identify(at place) wire.Found {
	kind := q.filters[at.selector].Kind
	return wire.Found{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: at.Namespace, Name: at.Name}
}
