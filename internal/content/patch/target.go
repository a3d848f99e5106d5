package patch

import (
	"fmt"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/pkg/api"
)

// Matches reports whether an object meets every field of a target. A nil target matches all.
func Matches(target *api.Target, o *unstructured.Unstructured) (bool, error) {
	compiled, err := compileTarget(target)
	return err == nil && compiled.matches(o), err
}

type target struct {
	group, version, kind, namespace, name pattern
	labels, annotations                   labels.Selector
}

// pattern matches a whole text. The zero value matches any.
type pattern struct{ expression *regexp.Regexp }

func (p pattern) matches(text string) bool {
	return p.expression == nil || p.expression.MatchString(text)
}

func compileTarget(spec *api.Target) (*target, error) {
	if spec == nil {
		return nil, nil
	}
	var (
		t   target
		err error
	)
	for _, field := range []struct {
		name, text string
		into       *pattern
	}{
		{"group", spec.Group, &t.group}, {"version", spec.Version, &t.version}, {"kind", spec.Kind, &t.kind},
		{"namespace", spec.Namespace, &t.namespace}, {"name", spec.Name, &t.name},
	} {
		if field.text == "" {
			continue
		}
		if field.into.expression, err = regexp.Compile("^(?:" + field.text + ")$"); err != nil {
			return nil, fmt.Errorf("target.%s: %w", field.name, err)
		}
	}
	if t.labels, err = labels.Parse(spec.LabelSelector); err != nil {
		return nil, fmt.Errorf("target.labelSelector: %w", err)
	}
	if t.annotations, err = labels.Parse(spec.AnnotationSelector); err != nil {
		return nil, fmt.Errorf("target.annotationSelector: %w", err)
	}
	return &t, nil
}

func (t *target) matches(o *unstructured.Unstructured) bool {
	if t == nil {
		return true
	}
	kind := o.GroupVersionKind()
	return t.group.matches(kind.Group) && t.version.matches(kind.Version) && t.kind.matches(kind.Kind) &&
		t.name.matches(o.GetName()) && t.matchesNamespace(o) &&
		t.labels.Matches(labels.Set(o.GetLabels())) && t.annotations.Matches(labels.Set(o.GetAnnotations()))
}

// matchesNamespace takes an object that lacks its namespace to be in default, as Kustomize does.
func (t *target) matchesNamespace(o *unstructured.Unstructured) bool {
	return t.namespace.matches(o.GetNamespace()) ||
		o.GetNamespace() == "" && t.namespace.matches(metav1.NamespaceDefault) && !kustomize.ClusterScoped(o.GroupVersionKind())
}
