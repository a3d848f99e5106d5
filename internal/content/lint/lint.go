// Package lint finds the faults in profiles' content that would fail a unit on any cluster: templates, YAML, Lua and
// CEL that do not parse, and encrypted text. It runs none of it, so it says nothing of what a template gives.
//
// Admission stores such content, since a fault in one unit must hold up no other.
package lint

import (
	"slices"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// Check looks at the profiles, promotions and triggers of one change, and at those of its ConfigMaps and Secrets that they refer to.
func Check(change []admission.Admitted) admission.Problems {
	l := &linter{sources: map[sourceName][]admission.Admitted{}, seen: map[usage]bool{}}
	for _, each := range change {
		key := api.KeyOf(each.Object)
		if key.Kind == api.KindConfigMap || key.Kind == api.KindSecret {
			name := sourceName{key.Kind, key.Name}
			l.sources[name] = append(l.sources[name], each)
		}
	}
	for _, each := range change {
		switch object := each.Object.(type) {
		case *api.Profile:
			owner{linter: l, Admitted: each}.checkProfile("spec", &object.Spec)
		case *api.ClusterPromotion:
			owner{linter: l, Admitted: each}.checkPromotion(&object.Spec)
		case *api.EventTrigger:
			owner{linter: l, Admitted: each, isTrigger: true}.checkTrigger(&object.Spec)
		}
	}
	return l.problems
}

type linter struct {
	sources map[sourceName][]admission.Admitted
	// seen keeps a source that many profiles share from being checked for each.
	seen     map[usage]bool
	problems admission.Problems
}

type sourceName struct {
	kind api.Kind
	name string
}

type usage struct {
	source    api.Key
	use       use
	templated bool
}

func (l *linter) report(in admission.Admitted, field string, fault error) {
	if fault == nil || len(l.problems) >= limits.Problems {
		return
	}
	problem := admission.Problem{Origin: in.Origin, Object: api.KeyOf(in.Object), Field: field, Message: fault.Error()}
	if !slices.Contains(l.problems, problem) {
		l.problems = append(l.problems, problem)
	}
}
