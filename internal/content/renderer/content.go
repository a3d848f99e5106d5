package renderer

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/script"
	"github.com/tenderfleet/tender/internal/content/template"
)

// Charts are missing here, since only the package that imports Helm can define their programs.
func init() {
	Register(renderTemplate, renderValues, substitute, buildTree, applyPatches, generate, compileCheck, judge, matchObjects, passObjects, observe)
}

type templateRequest struct {
	Name, Text string
	Scope      template.Scope
	Variables  map[string]string
}

var (
	renderTemplate = pure("render a template", StageTemplate, func(r templateRequest) (string, error) {
		return template.Render(r.Name, r.Text, r.Scope)
	})
	renderValues = pure("render values", StageTemplate, func(r templateRequest) (string, error) {
		return template.RenderValues(r.Name, r.Text, r.Scope)
	})
	substitute = pure("substitute variables", StageTemplate, func(r templateRequest) (string, error) {
		return template.Substitute(r.Name, r.Text, r.Variables, r.Scope)
	})
)

// Template is template.Render.
func (r Renderer) Template(ctx context.Context, name, text string, scope template.Scope) (string, error) {
	return r.template(ctx, renderTemplate, templateRequest{Name: name, Text: text, Scope: scope})
}

// Values is template.RenderValues.
func (r Renderer) Values(ctx context.Context, name, text string, scope template.Scope) (string, error) {
	return r.template(ctx, renderValues, templateRequest{Name: name, Text: text, Scope: scope})
}

// Substitute is template.Substitute.
func (r Renderer) Substitute(ctx context.Context, name, text string, variables map[string]string, scope template.Scope) (string, error) {
	return r.template(ctx, substitute, templateRequest{Name: name, Text: text, Variables: variables, Scope: template.Scope{Unsealed: scope.Unsealed}})
}

func (r Renderer) template(ctx context.Context, p Program[templateRequest, string], request templateRequest) (string, error) {
	if !template.Has(request.Text) {
		return request.Text, nil
	}
	request.Scope.Draw = r.Draw
	return p.Run(ctx, r, Job{Stage: StageTemplate, File: request.Name}, request)
}

type treeRequest struct {
	Files      []archive.File
	Path       string
	Components []string
}

var buildTree = pure("build a tree", StageKustomize, func(r treeRequest) ([]*unstructured.Unstructured, error) {
	return kustomize.Build(r.Files, r.Path, r.Components)
})

// Kustomize is kustomize.Build. The digest tells one tree from another.
func (r Renderer) Kustomize(ctx context.Context, digest string, files []archive.File, path string, components []string) ([]*unstructured.Unstructured, error) {
	return buildTree.Run(ctx, r, Job{Stage: StageKustomize, Digest: digest}, treeRequest{files, path, components})
}

type patchRequest struct {
	Objects []*unstructured.Unstructured
	Patches []patch.Named
	Options patch.Options
}

var applyPatches = pure("apply patches", StagePatch, func(r patchRequest) ([]*unstructured.Unstructured, error) {
	return patch.Apply(r.Objects, r.Patches, r.Options)
})

// Patch is patch.Apply.
func (r Renderer) Patch(ctx context.Context, objects []*unstructured.Unstructured, patches []patch.Named, options patch.Options) ([]*unstructured.Unstructured, error) {
	if len(patches) == 0 {
		return objects, nil
	}
	return applyPatches.Run(ctx, r, Job{Stage: StagePatch}, patchRequest{objects, patches, options})
}

type scriptRequest struct {
	Name, Code string
	Resources  map[string]map[string]any
	Object     map[string]any
	Metrics    map[string]float64
}

func (s scriptRequest) job() Job { return Job{Stage: StageLua, File: s.Name} }

// Verdict is what a check's script says of an object.
type Verdict struct {
	script.Health
	// Raised is the error that the script met on this object, if any. Another object may pass.
	Raised *Error
}

var (
	generate = pure("generate with Lua", StageLua, func(r scriptRequest) (string, error) {
		return script.Generate(r.Name, r.Code, r.Resources)
	})
	compileCheck = pure("compile Lua", StageLua, func(r scriptRequest) (struct{}, error) {
		_, err := script.Compile(r.Name, r.Code)
		return struct{}{}, err
	})
	judge = pure("judge with Lua", StageLua, func(r scriptRequest) (Verdict, error) {
		compiled, err := script.Compile(r.Name, r.Code)
		if err != nil {
			return Verdict{}, err
		}
		health, err := compiled.Judge(r.Object, r.Metrics)
		if failure, is := errors.AsType[*script.Error](err); is && failure.Raised {
			return Verdict{Raised: describe(StageLua, err)}, nil
		}
		return Verdict{Health: health}, err
	})
)

// Generate is script.Generate.
func (r Renderer) Generate(ctx context.Context, name, code string, resources map[string]map[string]any) (string, error) {
	request := scriptRequest{Name: name, Code: code, Resources: resources}
	return generate.Run(ctx, r, request.job(), request)
}

// CompileCheck fails if a check's script is not valid Lua.
func (r Renderer) CompileCheck(ctx context.Context, name, code string) error {
	request := scriptRequest{Name: name, Code: code}
	_, err := compileCheck.Run(ctx, r, request.job(), request)
	return err
}

// Judge runs a check's script on an object, which is nil for a check of metrics alone.
func (r Renderer) Judge(ctx context.Context, name, code string, object map[string]any, metrics map[string]float64) (Verdict, error) {
	request := scriptRequest{Name: name, Code: code, Object: object, Metrics: metrics}
	return judge.Run(ctx, r, request.job(), request)
}

// pure makes a program of a function that asks the parent nothing. The same input would fail again, so its errors are lasting.
func pure[In, Out any](name string, stage Stage, run func(In) (Out, error)) Program[In, Out] {
	return Program[In, Out]{Name: name, Main: func(_ *Call, in In) (Out, error) {
		out, err := run(in)
		if err != nil {
			return out, describe(stage, err)
		}
		return out, nil
	}}
}

func describe(stage Stage, err error) *Error {
	failure := &Error{Stage: stage, Text: err.Error(), Lasting: true}
	if e, is := errors.AsType[*template.Error](err); is {
		failure.File, failure.Line, failure.Limit = e.Name, e.Line, e.Limit
	}
	if e, is := errors.AsType[*script.Error](err); is {
		failure.File, failure.Line, failure.Limit = e.Name, e.Line, e.Limit
	}
	if errors.Is(err, patch.ErrTooLarge) {
		failure.Limit = patch.ErrTooLarge.Error()
	}
	return failure
}
