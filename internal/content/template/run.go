package template

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/tenderfleet/tender/internal/limits"
)

// run is one render, of one text or of several that see each other's edits.
type run struct {
	environment
	budget *budget
	// owned says that root is a copy, which functions may edit.
	owned        bool
	steps, depth int
}

func newRun(env environment) *run {
	return &run{environment: env, budget: newBudget(limits.TemplateTime)}
}

func (r *run) render(name, text string) (string, error) {
	if !Has(text) {
		return text, nil
	}
	p, err := compileCached(text)
	if err != nil {
		return "", explain(name, err)
	}
	out, err := r.execute(p, text)
	if err != nil {
		return "", explain(name, err)
	}
	return out, nil
}

// functions returns the functions that a program calls, each within the budget.
func (r *run) functions(p *program, text string) (template.FuncMap, error) {
	funcs := template.FuncMap{funcStep: r.step, funcEnter: r.enter, funcLeave: r.leave, funcMeasure: r.measure, funcOpen: r.opened}
	if r.event {
		funcs["index"] = index
	}
	inOrder := func(a, b string) int { return cmp.Compare(p.calls[a], p.calls[b]) }
	for _, name := range slices.SortedFunc(maps.Keys(p.calls), inOrder) {
		if isBuiltIn(name) {
			continue
		}
		fn := r.function(name, p)
		if fn == nil {
			line := 1 + strings.Count(text[:p.calls[name]], "\n")
			return nil, &Error{Line: line, Message: fmt.Sprintf("function %q is not defined here", name)}
		}
		if _, refused := fn.(refusal); !refused {
			fn = r.keepSealed(name, r.budget.wrap(name, fn))
		}
		funcs[name] = fn
		if edits(name) && !r.owned {
			r.root = deepCopy(r.root)
			r.owned = true
		}
	}
	return funcs, nil
}

func (r *run) execute(p *program, text string) (string, error) {
	funcs, err := r.functions(p, text)
	if err != nil {
		return "", err
	}
	t := template.New(rootName).Option("missingkey=error").Funcs(funcs)
	for name, tree := range p.trees {
		if _, err := t.AddParseTree(name, tree); err != nil {
			return "", err
		}
	}
	var out output
	if err := t.Execute(&out, r.root); err != nil {
		return "", err
	}
	return out.text.String(), nil
}

func (r *run) step() (string, error) {
	r.steps++
	if r.steps > limits.TemplateSteps {
		return "", exceeded("loops and template calls took more than the limit of %d steps", limits.TemplateSteps)
	}
	return "", r.budget.checkTime()
}

func (r *run) enter() (string, error) {
	r.depth++
	if r.depth > limits.TemplateDepth {
		return "", exceeded("templates call each other deeper than the limit of %d", limits.TemplateDepth)
	}
	return r.step()
}

func (r *run) leave() string {
	r.depth--
	return ""
}

// measure passes on a value that is about to be printed, if it can be.
func (r *run) measure(value reflect.Value) (reflect.Value, error) {
	if value.IsValid() {
		if _, err := r.budget.measure(value.Interface()); err != nil {
			return value, err
		}
		if r.event {
			value = withFlatMaps(value)
		}
	}
	return value, r.budget.checkTime()
}

var blockStart = regexp.MustCompile(`\{\{-?\s*(?:else\s+)?(?:if|with|range|block)\b`)

// checkBlocks refuses text on which the parser, which recurses for each block, could run out of stack.
func checkBlocks(text string) error {
	actions := strings.Count(text, "{{")
	if actions > limits.TemplateActions {
		return exceeded("has more than the limit of %d actions", limits.TemplateActions)
	}
	if actions > limits.TemplateBlocks && len(blockStart.FindAllStringIndex(text, limits.TemplateBlocks+1)) > limits.TemplateBlocks {
		return exceeded("has more than the limit of %d blocks", limits.TemplateBlocks)
	}
	return nil
}

type output struct{ text strings.Builder }

func (o *output) Write(p []byte) (int, error) {
	if o.text.Len()+len(p) > limits.TemplateOutput {
		return 0, exceeded("the output is larger than the limit of %d MiB", limits.TemplateOutput>>20)
	}
	return o.text.Write(p)
}
