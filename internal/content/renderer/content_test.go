package renderer

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

func errorOf[T any](_ T, err error) error { return err }

func TestErrorsSayWhereAndWhichLimit(t *testing.T) {
	const overMemory = "Lua script s: used more than the limit of 160 MiB of memory"
	ctx, l := t.Context(), DefaultLimits()
	l.Heavy.Memory = 160 << 20
	r := newRenderer(l)
	lua := func(body string) error {
		return errorOf(r.Generate(ctx, "s", "function evaluate()\n"+body+"\nend", nil))
	}
	tree := []archive.File{{Path: "kustomization.yaml", Data: []byte("resources: [absent.yaml]")}}
	untargeted := []patch.Named{{Source: "p", Patch: api.Patch{Patch: "- {op: remove, path: /a}"}}}
	for _, c := range []struct {
		err  error
		want string
	}{
		{errorOf(r.Template(ctx, "t", "\n{{ .Absent }}", template.Scope{})), "template t, line 2"},
		{errorOf(r.Template(ctx, "t", `{{ fail "more than the limit of 1" }}`, template.Scope{})), "template t, line 1"},
		{errorOf(r.Values(ctx, "v", `{{ repeat 99999999 "x" }}`, template.Scope{})), "template v, line 1: a value would be larger than the limit of 16 MiB"},
		{errorOf(r.Substitute(ctx, "o", "{{ .A }}", nil, template.Scope{})), "template o, line 1"},
		{lua(`error("no")`), "Lua script s, line 2"},
		{lua(`local s = "x" while true do s = s .. s end`), overMemory},
		{lua(`local _, held = pcall(string.rep, "x", 2^32) while true do end`), overMemory},
		{lua(`local held = require("sprig").indent(2^31, "a") while true do end`), overMemory},
		{lua(strings.Repeat(" ", limits.LuaCode)), "Lua script s: is longer than the limit of 1 MiB"},
		{lua(`local s, t = ("x"):rep(2^20), {} for i = 1, 1000 do t[i] = s .. i end`), overMemory},
		{errorOf(r.Kustomize(ctx, "tree", tree, "", nil)), "kustomization"},
		{errorOf(r.Patch(ctx, nil, untargeted, patch.Options{})), "patch"},
	} {
		if failure, is := errors.AsType[*Error](c.err); !is || !failure.Lasting || failure.Summary() != c.want {
			t.Errorf("got %#v, want a lasting %q", failure, c.want)
		}
	}
}

func TestEndlessCodeRunsOutOfTime(t *testing.T) {
	l := DefaultLimits()
	l.Heavy.Time = 200 * time.Millisecond
	r := newRenderer(l)
	lua := func(body string) error {
		return errorOf(r.Generate(t.Context(), "s", "function evaluate() "+body+" end", nil))
	}
	// Each kustomization includes the next one twice.
	var tree []archive.File
	for depth := range 30 {
		tree = append(tree, archive.File{Path: strings.Repeat("a/", depth) + "kustomization.yaml", Data: []byte("resources: [a, ./a]")})
	}
	tree = append(tree, archive.File{Path: strings.Repeat("a/", 30) + "kustomization.yaml", Data: []byte("namePrefix: a")})
	for i, err := range []error{
		lua("while true do pcall(function() while true do end end) end"),
		lua(`("a"):rep(200):find((".-"):rep(20) .. "b")`),
		errorOf(r.Kustomize(t.Context(), "tree", tree, "", nil)),
	} {
		if failure, is := errors.AsType[*Error](err); !is || !failure.Lasting || failure.Limit != "used more than the limit of 200ms of processor time" {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

func TestGarbageDoesNotCountAsMemory(t *testing.T) {
	const code = `function evaluate() local s, last = ("x"):rep(2^20) for i = 1, 1000 do last = s .. i end return {resources = "ok"} end`
	if got, err := newRenderer(DefaultLimits()).Generate(t.Context(), "s", code, nil); got != "ok" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPlainContentNeedsNoChild(t *testing.T) {
	var noPool Renderer
	text, err := noPool.Template(t.Context(), "t", "kind: A", template.Scope{})
	if err != nil || !strings.HasPrefix(text, "kind") {
		t.Errorf("got %q, %v", text, err)
	}
	objects, err := noPool.Patch(t.Context(), []*unstructured.Unstructured{{}}, nil, patch.Options{})
	if err != nil || len(objects) != 1 {
		t.Errorf("got %v, %v", objects, err)
	}
}
