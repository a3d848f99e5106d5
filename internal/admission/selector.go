package admission

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/pkg/api"
)

// checkResourceSelectors compiles the selectors' Lua and CEL too.
func checkResourceSelectors(c *fields.Checker, list *field.Path, selectors []api.ResourceSelector) {
	for i, selector := range selectors {
		at := list.Index(i)
		c.Name(at.Child("group"), selector.Group)
		c.Required(at.Child("version"), selector.Version)
		if strings.Contains(selector.Version, "/") {
			c.Refuse(at.Child("version"), "must be the version alone, such as v1; the rest goes in group")
		}
		c.Required(at.Child("kind"), selector.Kind)
		c.Namespace(at.Child("namespace"), selector.Namespace)
		checkLabelFilters(c, at.Child("labelFilters"), selector.LabelFilters)
		c.Selector(at.Child("selector"), selector.Selector)
		checkRules(c, at.Child("evaluateCEL"), selector.EvaluateCEL)
		for j, rule := range selector.EvaluateCEL {
			if _, err := script.CompileCEL(rule); err != nil && strings.TrimSpace(rule.Rule) != "" {
				c.Refuse(at.Child("evaluateCEL").Index(j).Child("rule"), "%v", err)
			}
		}
		checkLua(c, at.Child("evaluate"), selector.Evaluate)
	}
}

func checkLua(c *fields.Checker, at *field.Path, code string) {
	if strings.TrimSpace(code) == "" {
		return
	}
	if _, err := script.Compile("code", code); err != nil {
		c.Refuse(at, "%v", err)
	} else if !strings.Contains(code, "evaluate") {
		c.Refuse(at, "must define the function evaluate")
	}
}

func checkLabelFilters(c *fields.Checker, list *field.Path, filters []api.LabelFilter) {
	for i, filter := range filters {
		at := list.Index(i)
		c.LabelKey(at.Child("key"), filter.Key)
		c.LabelValue(at.Child("value"), filter.Value)
		c.Required(at.Child("operation"), string(filter.Operation))
		fields.OneOf(c, at.Child("operation"), filter.Operation, api.LabelEqual, api.LabelDifferent, api.LabelHas, api.LabelDoesNotHave)
	}
}

func checkRules(c *fields.Checker, list *field.Path, rules []api.CELRule) {
	for i, rule := range rules {
		c.Required(list.Index(i).Child("name"), rule.Name)
		c.Required(list.Index(i).Child("rule"), rule.Rule)
	}
}
