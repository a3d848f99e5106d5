package helm

import (
	"bytes"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/pkg/api"
)

// labelHooks says whether a revision's hooks went through the profile's patches before they were stored.
const labelHooks = "tender.dev/hooks"

// hookForm is a value of labelHooks.
type hookForm string

const (
	hooksPatched   hookForm = "patched"
	hooksUnpatched hookForm = "unpatched"
)

func (r *Release) patchesHooks() bool {
	return r.Alters && r.Options.PostRenderStrategy != api.PostRenderNoHooks
}

func (r *Release) hookForm() hookForm {
	if r.patchesHooks() {
		return hooksPatched
	}
	return hooksUnpatched
}

// storesRawHooks tells a revision from before labelHooks, whose hooks are patched as they run.
func storesRawHooks(rel *release.Release) bool {
	return rel != nil && rel.Labels[labelDigest] != "" && rel.Labels[labelHooks] == "" && rel.Labels[labelAdopted] != revisionOf(rel)
}

// patched applies the profile's patches to a chart's output, and returns the objects that are no hooks. It leaves in made
// what is to be stored, so that the hooks of a later rollback or uninstall need no profile. As in Helm 4, an annotation that
// a patch adds or removes decides what is a hook.
func (r *Release) patched(made *rendered) ([]*kube.Object, error) {
	objects, err := read("the chart's output", made.Manifest)
	if err == nil {
		objects, err = r.Finish(objects)
	}
	if err != nil || !r.Alters {
		return objects, err
	}
	if r.patchesHooks() {
		if objects, err = r.patchHooks(made, objects); err != nil {
			return nil, err
		}
	}
	made.Manifest, err = manifestOf(objects)
	return objects, err
}

// patchHooks patches each hook by itself, since several may have one name. It returns the objects that are no hooks.
func (r *Release) patchHooks(made *rendered, objects []*kube.Object) (plain []*kube.Object, err error) {
	var hooks []*release.Hook
	sort := func(source string, objects []*kube.Object) error {
		for _, o := range objects {
			if _, annotated := o.GetAnnotations()[release.HookAnnotation]; !annotated {
				plain = append(plain, o)
				continue
			}
			text, err := yaml.Marshal(o.Object)
			if err != nil {
				return err
			}
			found, _, err := releaseutil.SortManifests(map[string]string{source: string(text)}, nil, releaseutil.InstallOrder)
			if err != nil {
				return err
			}
			hooks = append(hooks, found...)
		}
		return nil
	}
	if err := sort(made.Metadata.Name, objects); err != nil {
		return nil, err
	}
	for _, hook := range made.Hooks {
		objects, err := r.patchHook(hook)
		if err == nil {
			err = sort(hook.Path, objects)
		}
		if err != nil {
			return nil, redact.Errorf("patch the hook in %s: %w", redact.Safe(hook.Path), err)
		}
	}
	made.Hooks = hooks
	return plain, nil
}

// patchHook returns what the patches make of a hook. A List stays one, since it has the hook's annotations.
func (r *Release) patchHook(hook *release.Hook) ([]*kube.Object, error) {
	objects, err := read(hook.Path, hook.Manifest)
	if err != nil {
		return nil, err
	}
	isList := strings.HasSuffix(hook.Kind, "List") && !slices.ContainsFunc(objects, func(o *kube.Object) bool { return o.GetKind() == hook.Kind })
	if objects, err = r.Finish(objects); err != nil || !isList {
		return objects, err
	}
	list := &kube.Object{}
	if err := yaml.Unmarshal([]byte(hook.Manifest), &list.Object); err != nil {
		return nil, err
	}
	items := make([]any, len(objects))
	for i, o := range objects {
		items[i] = o.Object
	}
	list.Object["items"] = items
	return []*kube.Object{list}, nil
}

func manifestOf(objects []*kube.Object) (string, error) {
	var text bytes.Buffer
	for _, o := range objects {
		encoded, err := yaml.Marshal(o.Object)
		if err != nil {
			return "", err
		}
		text.WriteString("---\n")
		text.Write(encoded)
	}
	return text.String(), nil
}
