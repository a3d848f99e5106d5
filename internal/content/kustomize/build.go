// Package kustomize builds Kustomize trees in memory, with no plugins, no Helm and no network. It is safe for
// concurrent use, which Kustomize itself is not.
package kustomize

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tenderfleet/tender/internal/content/archive"
)

// Build returns the objects of the kustomization in a folder of a tree, in build order. components are relative to
// that folder. The files are left as they are.
func Build(files []archive.File, path string, components []string) ([]*unstructured.Unstructured, error) {
	root, err := archive.Clean(strings.TrimLeft(path, "/"))
	if err != nil {
		return nil, err
	}
	s := &inspection{tree: newTree(files)}
	top, err := s.addComponents(root, components)
	if err != nil {
		return nil, err
	}
	if err := s.visit(root, nil, forObjects); err != nil {
		return nil, err
	}

	options := krusty.MakeDefaultOptions()
	// The tree is all that there is to load.
	options.LoadRestrictions = types.LoadRestrictionsNone
	if top.SortOptions != nil {
		options.Reorder = krusty.ReorderOptionUnspecified
	}
	hold := shareSchema
	if s.ownSchema {
		hold = replaceSchema
	}
	defer hold()()
	objects, err := run(options, s.tree, root)
	if err != nil {
		return nil, fmt.Errorf("building %s: %s", root, withoutContent(err.Error(), s.secrets))
	}
	return objects, nil
}

func run(options *krusty.Options, t *tree, root string) (objects []*unstructured.Unstructured, err error) {
	defer recovered(&err)
	built, err := krusty.MakeKustomizer(options).Run(t, "/"+root)
	if err != nil {
		return nil, err
	}
	for _, resource := range built.Resources() {
		object := &unstructured.Unstructured{}
		data, err := resource.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(data, &object.Object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s cannot be written as JSON: quote keys that are not text, and placeholders", resource.GetKind(), resource.GetName())
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// recovered turns the panics with which Kustomize meets some bad input, such as a broken schema, into an error.
func recovered(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = errors.New("a field has a form that Kustomize cannot handle")
	default:
		*err = fmt.Errorf("%v", cause)
	}
}

// minSecretLength keeps a value such as "1" from being cut out of every message.
const minSecretLength = 4

// quotations are the places where Kustomize's errors repeat a patch, a configuration or an object. Tests pin them.
var quotations = []*regexp.Regexp{
	regexp.MustCompile("(?s) with config: `.*`"),
	regexp.MustCompile("(?s) ?`.*`"),
	regexp.MustCompile(` ?\[patch: "(?:[^"\\]|\\.)*"\]`),
	regexp.MustCompile(`(?s)(?:map\[|[{\n]).*`),
}

// withoutContent shortens an error of Kustomize's to what holds no user's data. secrets have the form key=value.
func withoutContent(message string, secrets []string) string {
	message = strings.ReplaceAll(message, "errors:\n", "errors:")
	for _, secret := range secrets {
		if _, value, found := strings.Cut(secret, "="); found {
			secret = value
		}
		secret = strings.Trim(secret, `"' `)
		if len(secret) >= minSecretLength {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	for _, quotation := range quotations {
		message = quotation.ReplaceAllString(message, "")
	}
	return strings.TrimRight(message, ": ")
}
