package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

// Selector is a compiled api.ResourceSelector. It is safe for concurrent use.
//
// The API server applies Kind, Namespace and Options, in a listing or a watch, and Narrow does the rest.
type Selector struct {
	Kind      schema.GroupVersionKind
	Namespace string
	Options   metav1.ListOptions
	// Labels is the label selector of Options.
	Labels labels.Selector

	name, script string
	rules        []rule
	renderer     renderer.Renderer
}

// Selectors are the resourceSelectors of one object.
type Selectors []*Selector

// CompileSelectors prepares a list of resourceSelectors. The owner names their scripts in errors.
func CompileSelectors(r renderer.Renderer, owner string, specs []api.ResourceSelector) (Selectors, error) {
	selectors := make(Selectors, len(specs))
	for i, spec := range specs {
		s := &Selector{
			Kind: schema.GroupVersionKind{Group: spec.Group, Version: spec.Version, Kind: spec.Kind}, Namespace: spec.Namespace,
			name: fmt.Sprintf("%s, resourceSelectors[%d]", owner, i), script: spec.Evaluate, renderer: r,
		}
		var err error
		if s.Labels, err = labelsOf(spec); err == nil {
			s.rules, err = compileRules(spec.EvaluateCEL)
		}
		if err != nil {
			return nil, fmt.Errorf("resourceSelectors[%d]: %w", i, err)
		}
		s.Options.LabelSelector = s.Labels.String()
		if spec.Name != "" {
			s.Options.FieldSelector = fields.OneTermEqualSelector("metadata.name", spec.Name).String()
		}
		selectors[i] = s
	}
	return selectors, nil
}

func labelsOf(spec api.ResourceSelector) (labels.Selector, error) {
	byFilters, err := compileFilters(spec.LabelFilters)
	if err != nil || spec.Selector == nil {
		return byFilters, err
	}
	more, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return nil, err
	}
	requirements, _ := more.Requirements()
	return byFilters.Add(requirements...), nil
}

// Lister is the part of a kube.Client that selectors need.
type Lister interface {
	List(ctx context.Context, kind schema.GroupVersionKind, namespace string, selector metav1.ListOptions, most int) ([]*kube.Object, error)
}

// Pool returns what the selectors pick, in their order. An object that two of them pick is there twice.
func (all Selectors) Pool(ctx context.Context, cluster Lister) (pool []*kube.Object, err error) {
	for _, s := range all {
		objects, err := cluster.List(ctx, s.Kind, s.Namespace, s.Options, limits.SelectedObjects)
		if err == nil {
			objects, err = s.Narrow(ctx, objects)
		}
		if err != nil {
			return nil, err
		}
		pool = append(pool, objects...)
	}
	return pool, nil
}

// Narrow keeps the objects that are not being deleted, and that a rule or the script picks, if there is either.
func (s *Selector) Narrow(ctx context.Context, objects []*kube.Object) ([]*kube.Object, error) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return o.GetDeletionTimestamp() != nil })
	hasScript := strings.TrimSpace(s.script) != ""
	if !hasScript && !s.HasRules() {
		return objects, nil
	}
	picked := map[*kube.Object]bool{}
	var rest []*kube.Object
	for _, o := range objects {
		holds, err := s.AnyRuleHolds(ctx, o.Object)
		if err != nil {
			return nil, err
		}
		picked[o] = holds
		if !holds {
			rest = append(rest, o)
		}
	}
	if hasScript && len(rest) > 0 {
		matches, err := s.renderer.Matches(ctx, scriptOn(s.name, s.script, rest))
		if err != nil {
			return nil, classify(err)
		}
		for i, o := range rest {
			picked[o] = matches[i]
		}
	}
	return slices.DeleteFunc(objects, func(o *kube.Object) bool { return !picked[o] }), nil
}

// HasRules reports whether the selector has any CEL.
func (s *Selector) HasRules() bool { return len(s.rules) > 0 }

// AnyRuleHolds takes a rule for false if the object lacks one of its fields. Its error holds nothing of the object.
func (s *Selector) AnyRuleHolds(ctx context.Context, object map[string]any) (bool, error) {
	for _, r := range s.rules {
		if holds, _, fault := r.run(ctx, object); holds || fault != nil {
			return holds, fault
		}
	}
	return false, nil
}

func scriptOn(name, code string, objects []*kube.Object) renderer.ObjectScript {
	s := renderer.ObjectScript{Name: name, Code: code, Secret: slices.ContainsFunc(objects, HoldsSecret)}
	for _, o := range objects {
		s.Objects = append(s.Objects, o.Object)
	}
	return s
}

// HoldsSecret reports whether an object is a Secret, or is marked as made with one's values.
func HoldsSecret(o *kube.Object) bool { return KindHoldsSecret(o.GroupVersionKind(), o) }

// KindHoldsSecret is HoldsSecret for an object of which only the metadata is at hand.
func KindHoldsSecret(kind schema.GroupVersionKind, o metav1.Object) bool {
	return kind.GroupKind() == schema.GroupKind{Kind: "Secret"} || o.GetAnnotations()[apply.MarkConfidential] != ""
}
