package check

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

// listed is a cluster with these objects, which selects by kind and labels.
type listed []string

func (l listed) List(_ context.Context, kind schema.GroupVersionKind, _ string, options metav1.ListOptions, _ int) (objects []*kube.Object, err error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	for _, text := range l {
		content, err := document.ReadMap("test", []byte(text))
		if err != nil {
			return nil, err
		}
		if o := (&kube.Object{Object: content}); o.GetKind() == kind.Kind && selector.Matches(labels.Set(o.GetLabels())) {
			objects = append(objects, o)
		}
	}
	return objects, nil
}

func TestClusterChecks(t *testing.T) {
	const (
		leaving = "{kind: Deployment, metadata: {name: d, deletionTimestamp: '2026-01-01T00:00:00Z'}}"
		secret  = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: hunter2}}"
		names   = `local names = "" for _, o in ipairs(resources) do names = names .. o.metadata.name end return {message = "<" .. names .. ">"}`
		isC     = `evaluate: 'function evaluate() return {matching = obj.metadata.name == "c"} end'`
		isReady = "evaluateCEL: [{name: r, rule: '" + allReady + "'}]"
	)
	for name, c := range map[string]struct{ selectors, body, want string }{
		"what is being deleted is left out": {"{kind: Deployment}", names, "cluster check up failed (message: <abc>)"},
		"an empty pool":                     {"{kind: Pod}", names, "<>"},
		"duplicates stay":                   {"{kind: Deployment, " + isC + "}, {kind: Deployment}", names, "<cabc>"},
		"filters":                           {"{kind: Deployment, labelFilters: [{key: tier, operation: Different, value: front}]}", names, "<bc>"},
		"filters and a selector":            {"{kind: Deployment, labelFilters: [{key: tier, operation: Has}], selector: {matchLabels: {tier: back}}}", names, "<>"},
		"a missing field is false":          {"{kind: Deployment, " + isReady + "}", names, "<a>"},
		"a rule or the script is enough":    {"{kind: Deployment, " + isReady + ", " + isC + "}", names, "<ac>"},
		"a rule that is no boolean":         {"{kind: Deployment, evaluateCEL: [{name: r, rule: resource.kind}]}", names, "must give true or false"},
		"a selector's script fails":         {"{kind: Deployment, evaluate: 'function evaluate() return obj.a.b end'}", names, "resourceSelectors[0], line 1"},
		"a pass":                            {"{kind: Deployment}", "return {pass = #given == 3}", ""},
		"only pass counts":                  {"{kind: Deployment}", "return {result = true}", "did not return pass = true"},
		"a pass of the wrong type":          {"{kind: Deployment}", `return {pass = "yes"}`, "must be true or false"},
		"no table":                          {"{kind: Deployment}", "return true", "not a lua table"},
		"a message made of a Secret":        {"{kind: Secret}", "return {message = resources[1].data.k}", "not shown"},
		"an error made of a Secret":         {"{kind: Secret}", "error(resources[1].data.k)", "not shown"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := api.ClusterCheck{Name: "up", Condition: "function evaluate(given) " + c.body + " end"}
			if err := yaml.UnmarshalStrict([]byte("["+c.selectors+"]"), &spec.ResourceSelectors); err != nil {
				t.Fatal(err)
			}
			err := CompileClusterChecks(children, []api.ClusterCheck{{Name: "empty"}, spec}).Run(t.Context(), listed{ready, lagging, fresh, leaving, secret})
			if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
