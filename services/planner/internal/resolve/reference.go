package resolve

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// clusterView returns the cluster as templates see it. From then on the result holds for this cluster only.
func (r *resolution) clusterView() map[string]any {
	if r.view == nil {
		r.view = catalog.AsMap(catalog.View(r.cluster))
		r.memo.scope.namespace, r.memo.scope.cluster = r.cluster.Namespace, api.KeyOf(r.cluster)
		r.memo.reads = append(r.memo.reads, api.KeyOf(r.cluster))
	}
	return r.view
}

func (r *resolution) templateScope() template.Scope {
	return template.Scope{Cluster: r.clusterView(), Resources: r.resources}
}

func (r *resolution) renderText(field, text string) (string, error) {
	if !template.Has(text) {
		return text, nil
	}
	rendered, _, err := renderTwice(r, func(scope template.Scope) (string, error) { return template.Render(field, text, scope) })
	return rendered, err
}

// shownPath is a rendered path as a unit's name has it.
func (r *resolution) shownPath(written, rendered string) string {
	if !template.Has(written) {
		return rendered
	}
	return r.secrets.maskPath(rendered)
}

func (r *resolution) renderName(field, text string) (string, error) {
	if !template.Has(text) {
		return text, nil
	}
	if err := r.review.checkTime(); err != nil {
		return "", err
	}
	return template.RenderName(field, text, r.clusterView())
}

// locate gives the key that a reference means. A Profile reads only its own namespace, whatever is written.
func (r *resolution) locate(kind api.Kind, namespace, name string) (key api.Key, err error) {
	key.Kind, key.Namespace = kind, r.profile.Namespace
	if key.Name, err = r.renderName("the name of a "+string(kind), name); err != nil {
		return key, err
	}
	switch {
	case !kind.Namespaced() && key.Namespace != "":
		return key, fmt.Errorf("a Profile cannot read %s %s, which is outside its namespace", kind, key.Name)
	case !kind.Namespaced() || key.Namespace != "":
		return key, nil
	}
	key.Namespace, err = r.renderName("the namespace of a "+string(kind), namespace)
	if key.Namespace == "" {
		key.Namespace, r.memo.scope.namespace = r.cluster.Namespace, r.cluster.Namespace
	}
	return key, err
}

// offered returns an object whose content profiles may deploy, or nil if it is optional and missing.
func (r *resolution) offered(key api.Key, optional bool) (api.Object, error) {
	return r.offeredBy(r.get, key, optional)
}

func (r *resolution) offeredBy(get func(api.Key) (api.Object, error), key api.Key, optional bool) (api.Object, error) {
	object, err := get(key)
	if err != nil {
		return nil, err
	}
	if secret, ok := object.(*corev1.Secret); ok && secret.Type != api.SecretTypeProfile {
		// Counting it as missing would prune what an optional one supplied, for a slip of the type.
		return nil, fmt.Errorf("%s has type %s, and a profile may read it only with type %s", key, secret.Type, api.SecretTypeProfile)
	}
	if object == nil && !optional {
		return nil, r.missing(key)
	}
	return object, nil
}

func (r *resolution) valuesFrom(refs []api.ValueFrom) (contents []wire.Content, failure error) {
	for _, ref := range refs {
		content, err := r.valueFrom(ref)
		failure = cmp.Or(failure, err)
		if content != nil {
			contents = append(contents, *content)
		}
	}
	return contents, failure
}

// valueFrom returns nil for what is optional and absent.
func (r *resolution) valueFrom(ref api.ValueFrom) (*wire.Content, error) {
	key, err := r.locate(ref.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	if ref.IsFile() {
		return r.valueFile(key, ref)
	}
	object, err := r.offered(key, ref.Optional)
	if object == nil {
		return nil, err
	}
	return new(r.dataContent(object)), nil
}

// dataContent pins the keys of a ConfigMap or Secret.
func (r *resolution) dataContent(object api.Object) wire.Content {
	content := annotated(object)
	if api.IsMasked(object) {
		content.Blob = r.emptyContent()
		return content
	}
	// What a rollback or a pin keeps is not the stored object, whose digest is remembered.
	if stored := r.stored.Get(content.Source); stored == nil || stored.Object != object {
		content.Blob = r.blob(wire.Canonical(textOf(object)))
		return content
	}
	if r.content[content.Source] == "" {
		r.content[content.Source] = r.blob(wire.Canonical(textOf(object)))
	}
	content.Blob = r.content[content.Source]
	return content
}

func annotated(object api.Object) wire.Content {
	content := wire.Content{Source: api.KeyOf(object)}
	_, content.Template = object.GetAnnotations()[api.AnnotationTemplate]
	_, content.Lua = object.GetAnnotations()[api.AnnotationLua]
	content.Lua = content.Lua && !content.Template
	return content
}

func textOf(object api.Object) map[string][]byte {
	data := map[string][]byte{}
	switch object := object.(type) {
	case *corev1.Secret:
		maps.Copy(data, object.Data)
	case *corev1.ConfigMap:
		for key, value := range object.Data {
			data[key] = []byte(value)
		}
		// kubectl files text in UTF-16 under binaryData.
		for key, value := range object.BinaryData {
			if bytes.HasPrefix(value, []byte{0xFF, 0xFE}) || bytes.HasPrefix(value, []byte{0xFE, 0xFF}) {
				data[key] = value
			}
		}
	}
	return data
}

// secret returns the Secret of a credential, whatever its type.
func (r *resolution) secret(namespace, name string) (*corev1.Secret, error) {
	key, err := r.locate(api.KindSecret, namespace, name)
	if err != nil {
		return nil, err
	}
	object, err := r.getCredential(key)
	secret, ok := object.(*corev1.Secret)
	if !ok {
		return nil, cmp.Or(err, r.missing(key))
	}
	return r.credential(secret), nil
}
