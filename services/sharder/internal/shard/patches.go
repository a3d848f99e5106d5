package shard

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"

	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/pkg/api"
)

// What Sveltos calls the parts of the Deployment that a shard's workers replace.
const (
	sveltosPrefix        = "addon-controller-"
	sveltosNamespace     = "projectsveltos"
	sveltosInitContainer = "initialization"
)

// parsePatches returns the valid patches in the order of their keys, and a problem for each of the others.
func parsePatches(texts map[string]string) (patches []patch.Named, problems []Problem) {
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		named, err := patch.Parse(fmt.Sprintf("patch %q", key), []byte(texts[key]))
		if err == nil {
			named.Target = cmp.Or(named.Target, &api.Target{})
			_, err = patch.Apply(nil, []patch.Named{named}, patch.Options{})
		}
		if err != nil {
			problems = append(problems, BadPatch(err))
			continue
		}
		patches = append(patches, named)
	}
	return patches, problems
}

// addresses reports whether a target is for a shard's Deployment, under its own name or as Sveltos would have made it.
func addresses(target *api.Target, key api.Shard, d *unstructured.Unstructured) bool {
	alias := d.DeepCopy()
	labels := alias.GetLabels()
	labels["control-plane"] = "addon-controller"
	alias.SetLabels(labels)
	for _, name := range []string{d.GetName(), sveltosPrefix + string(key)} {
		for _, namespace := range []string{d.GetNamespace(), sveltosNamespace} {
			alias.SetName(name)
			alias.SetNamespace(namespace)
			if matches, _ := patch.Matches(target, alias); matches { // parsePatches has compiled the target.
				return true
			}
		}
	}
	return false
}

// applyPatch returns a patched copy, whatever the patch's target.
func applyPatch(named patch.Named, key api.Shard, d *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	named.Target = &api.Target{}
	results, err := patch.Apply([]*unstructured.Unstructured{d}, []patch.Named{named}, patch.Options{})
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, fmt.Errorf("%s: it would delete %s; to stop a shard's workers, set spec.replicas to 0", named.Source, d.GetName())
	}
	patched := results[0].DeepCopy()
	dropSveltosInit(patched)
	strategy, _, _ := unstructured.NestedString(patched.Object, "spec", "strategy", "type")
	if strategy == string(appsv1.RecreateDeploymentStrategyType) {
		unstructured.RemoveNestedField(patched.Object, "spec", "strategy", "rollingUpdate")
	}
	if err = checkPatched(d, patched, key); err == nil {
		err = mark(patched, key)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: patching %s: %w", named.Source, d.GetName(), err)
	}
	return patched, nil
}

// dropSveltosInit undoes a patch's merge into Sveltos's init container. Tender has no such container, so the merge
// would add one.
func dropSveltosInit(d *unstructured.Unstructured) {
	found, _, _ := unstructured.NestedFieldNoCopy(d.Object, "spec", "template", "spec")
	pod, _ := found.(map[string]any)
	containers, isList := pod["initContainers"].([]any)
	if !isList {
		return
	}
	containers = slices.DeleteFunc(containers, func(item any) bool {
		container, _ := item.(map[string]any)
		return container["name"] == sveltosInitContainer
	})
	pod["initContainers"] = containers
	if len(containers) == 0 {
		delete(pod, "initContainers")
	}
}

// checkPatched refuses what is no Deployment, or no longer that of the shard's workers.
func checkPatched(before, after *unstructured.Unstructured, key api.Shard) error {
	d, err := decode(after)
	if err != nil {
		return err
	}
	switch {
	case d.GroupVersionKind() != before.GroupVersionKind() || d.Name != before.GetName() || d.Namespace != before.GetNamespace():
		return errors.New("the kind, the name and the namespace cannot change")
	case d.Spec.Selector == nil || len(d.Spec.Selector.MatchExpressions) > 0 || !maps.Equal(d.Spec.Selector.MatchLabels, selector(key)):
		return errors.New("spec.selector cannot change")
	case !slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return servesShard(c, key) }):
		return fmt.Errorf("the container %s must keep the arguments run, deployer and %s", containerName, keyFlag(key))
	}
	return nil
}

func servesShard(c corev1.Container, key api.Shard) bool {
	return c.Name == containerName && slices.Contains(c.Args, "run") && slices.Contains(c.Args, "deployer") && slices.Contains(c.Args, keyFlag(key))
}

// decode goes through JSON because its errors, unlike those of the converter, name the field.
func decode(object runtime.Unstructured) (*appsv1.Deployment, error) {
	encoded, err := json.Marshal(object.UnstructuredContent())
	if err != nil {
		return nil, err
	}
	var d appsv1.Deployment
	unknown, err := strictjson.UnmarshalStrict(encoded, &d)
	return &d, cmp.Or(err, cmp.Or(unknown...))
}
