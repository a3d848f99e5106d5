package check

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	prefix  = "health check 'up' for feature Helm failed: "
	ready   = "{kind: Deployment, metadata: {name: a, namespace: shop, labels: {tier: front}}, spec: {replicas: 2}, status: {readyReplicas: 2}}"
	lagging = "{kind: Deployment, metadata: {name: b, namespace: shop}, spec: {replicas: 2}, status: {readyReplicas: 1}}"
	fresh   = "{kind: Deployment, metadata: {name: c, namespace: shop}, spec: {replicas: 2}}"

	allReady = "resource.status.readyReplicas == resource.spec.replicas"
	counts   = `return {healthy = obj.status.readyReplicas == given.spec.replicas, message = obj.status.readyReplicas .. " ready"}`
)

var children = renderer.Renderer{Pool: renderer.NewPool(renderer.DefaultLimits())}

// spec makes a check of Deployments from the body of evaluate, which may be empty, and rules.
func spec(body string, rules ...string) api.Check {
	c := api.Check{Name: "up", FeatureID: api.FeatureHelm, Kind: "Deployment"}
	if body != "" {
		c.Script = "function evaluate(given)\n" + body + "\nend"
	}
	for i, rule := range rules {
		c.EvaluateCEL = append(c.EvaluateCEL, api.CELRule{Name: fmt.Sprint("r", i), Rule: rule})
	}
	return c
}

func judge(ctx context.Context, c api.Check, phase Phase, objects ...string) error {
	compiled, err := Compile(ctx, children, c)
	if err != nil {
		return err
	}
	var all []*unstructured.Unstructured
	for _, text := range objects {
		content, err := document.ReadMap("test", []byte(text))
		if err != nil {
			return err
		}
		all = append(all, &unstructured.Unstructured{Object: content})
	}
	return compiled.Judge(ctx, all, map[string]float64{"errors": 0.5}, phase)
}

func isFault(err error) bool {
	var fault *FaultError
	return errors.As(err, &fault)
}

func TestJudge(t *testing.T) {
	metricsOnly := func(body string) api.Check {
		c := spec(body)
		c.Kind = ""
		return c
	}
	const notB = "resource Deployment shop/b is not healthy"
	for name, c := range map[string]struct {
		check   api.Check
		objects []string
		want    string
	}{
		"existing is enough":      {spec(""), []string{fresh}, ""},
		"nothing found":           {spec(""), nil, "validateHealth: up did not fetch any resource"},
		"both pass":               {spec(counts, allReady), []string{ready}, ""},
		"every object must pass":  {spec(counts), []string{ready, lagging}, notB + ": 1 ready"},
		"CEL must pass too":       {spec("return {healthy = true}", allReady, "false"), []string{ready, lagging}, notB + ": CEL rule r0 is false; CEL rule r1 is false"},
		"healthy is missing":      {spec("return {}", "true"), []string{lagging}, notB},
		"one true rule is enough": {spec("", allReady, "resource.kind", "true"), []string{fresh}, ""},
		"CEL misses a field":      {spec("", allReady), []string{fresh}, "resource Deployment shop/c is not healthy: CEL rule r0: no such key: status"},
		"Lua misses a field": {spec(counts), []string{fresh},
			"resource Deployment shop/c is not healthy: Lua script up, line 2: attempt to index a non-table object(nil) with key 'readyReplicas'"},
		"metrics beside objects": {spec("return {healthy = metrics.errors < 1}"), []string{fresh}, ""},
		"metrics alone pass":     {metricsOnly("return {healthy = obj == nil and metrics.errors < 1}"), nil, ""},
		"metrics alone fail":     {metricsOnly(`return {healthy = false, message = "rate " .. metrics.errors}`), nil, "the metrics are not healthy: rate 0.5"},
	} {
		err := judge(t.Context(), c.check, Deploy, c.objects...)
		if (err == nil) != (c.want == "") || err != nil && (err.Error() != prefix+c.want || isFault(err)) {
			t.Errorf("%s: got %v (fault %t), want %q", name, err, isFault(err), c.want)
		}
	}
}

func TestADeleteCheckPassesOnceNothingIsLeft(t *testing.T) {
	c := spec("return {healthy = false}")
	gone, left := judge(t.Context(), c, Delete), judge(t.Context(), c, Delete, ready)
	if gone != nil || left == nil {
		t.Errorf("got %v with no object and %v with one", gone, left)
	}
}

func TestFaults(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	badFilter := spec("")
	badFilter.LabelFilters = []api.LabelFilter{{Key: "a", Operation: "Like"}}
	for want, c := range map[string]api.Check{
		"Lua script up, line 2: syntax error":  spec("return = 1"),
		"lua script output is not a lua table": spec("return true"),
		"healthy must be true or false":        spec(`return {healthy = "true"}`),
		"defines no function evaluate":         spec("end evaluate = nil do"),
		"limit of 512 MiB":                     spec(`local held = string.rep("x", 2^30) while true do end`),
		"CEL rule r1, line 2: Syntax error":    spec("", "true", "1 ==\n== 2"),
		"undeclared reference to 'obj'":        spec("", "obj.a"),
		"not a value of type int":              spec("", "1 + 1"),
		"not a value of type string":           spec("", "resource.kind"),
		"takes more than the limit":            spec("", strings.Repeat(ten+".all(x, ", 9)+"true"+strings.Repeat(")", 9)),
		"labelFilters[0]":                      badFilter,
	} {
		if err := judge(t.Context(), c, Deploy, ready); !isFault(err) || !strings.HasPrefix(err.Error(), prefix) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault with %q", err, want)
		}
	}
}

func TestAnEndedContextIsNoFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []api.Check{spec("while true do end"), spec("", "false")} {
		if err := judge(ctx, c, Deploy, ready); !errors.Is(err, context.Canceled) || isFault(err) {
			t.Errorf("got %v", err)
		}
	}
}

func TestLabelFilters(t *testing.T) {
	c := spec("", allReady)
	c.LabelFilters = []api.LabelFilter{
		{Key: "a", Operation: api.LabelDifferent, Value: "x"}, {Key: "b", Operation: api.LabelDoesNotHave, Value: "ignored"},
		{Key: "tier", Operation: api.LabelEqual, Value: "front"}, {Key: "tier", Operation: api.LabelHas},
	}
	compiled, err := Compile(t.Context(), children, c)
	if err != nil {
		t.Fatal(err)
	}
	got, want := compiled.Selector().String(), "a!=x,!b,tier=front,tier"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	some, none := judge(t.Context(), c, Deploy, lagging, ready), judge(t.Context(), c, Deploy, lagging)
	if some != nil || none == nil {
		t.Errorf("got %v with a match and %v without", some, none)
	}
}

func TestMessagesHoldNoSecret(t *testing.T) {
	for _, c := range []api.Check{
		spec("return {message = obj.data.key}"), spec("error(obj.data.key)"), spec("", "resource.data[resource.data.key] == ''"), spec("", "resource.data.key"),
	} {
		c.Kind = "Secret"
		if err := judge(t.Context(), c, Deploy, "{kind: Secret, metadata: {name: s}, data: {key: hunter2}}"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
