package triggers

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const labelFromGenerator = labelPrefix + "fromgenerator"

// use says what next reads the text of a copy.
type use int

const (
	parsed use = iota
	templated
)

// instance is a ConfigMap or Secret as rendered with the event.
type instance struct {
	key  api.Key
	head metav1.ObjectMeta
	use  use
	// text has the keys that are text, and binary a ConfigMap's others.
	text, binary map[string][]byte
}

func (r *rendering) generate(list string, kind api.Kind, generators []api.Generator) {
	for i, g := range generators {
		at := fmt.Sprintf("%s[%d]", list, i)
		r.namespace(at, &g.Namespace)
		r.name(at+".name", &g.Name)
		r.name(at+".nameFormat", &g.NameFormat)
		from := api.Key{Kind: kind, Namespace: g.Namespace, Name: g.Name}
		entry := r.lookUp(at, from, g.Optional)
		switch {
		case entry == nil:
		case entry.Generated != nil:
			r.fail("%s: %s is generated itself, so it is no template", at, from)
		case r.instance(copyKey(kind, g.NameFormat)) != nil:
			r.fail("%s: an earlier generator has the name %s too", at, g.NameFormat)
		default:
			r.instantiate(entry.Object, copyKey(kind, g.NameFormat), templated).head.Labels[labelFromGenerator] = "ok"
		}
	}
}

// refer renders a reference, and points it at a rendered copy if its object asks for that.
func (r *rendering) refer(at string, kind *api.Kind, namespace, name *string, optional bool, how use) {
	r.namespace(at, namespace)
	r.name(at+".name", name)
	from := api.Key{Kind: *kind, Namespace: *namespace, Name: *name}
	// A name that the second stage completes is not known yet.
	if from.Kind != api.KindConfigMap && from.Kind != api.KindSecret || template.Has(from.Path()) || r.instance(from) != nil {
		return
	}
	entry := r.lookUp(at, from, optional)
	// What holds an event's text is never a template for another.
	if entry == nil || entry.Generated != nil {
		return
	}
	if _, asked := entry.Object.GetAnnotations()[api.AnnotationInstantiate]; !asked {
		return
	}
	origin := from.Path()
	if r.decoys != nil && from.Kind == api.KindConfigMap {
		// The copy becomes a Secret, and needs another name than that of a Secret's copy.
		*kind, origin = api.KindSecret, from.String()
	}
	*namespace, *name = api.SveltosNamespace, r.record.Name+"-"+string(wire.Sum([]byte(origin))[:8])
	if made := r.instance(copyKey(*kind, *name)); made != nil {
		made.use = max(made.use, how)
	} else {
		r.instantiate(entry.Object, copyKey(*kind, *name), how)
	}
}

func copyKey(kind api.Kind, name string) api.Key {
	return api.Key{Kind: kind, Namespace: api.SveltosNamespace, Name: name}
}

func (r *rendering) instance(key api.Key) *instance {
	if at := slices.IndexFunc(r.copies, func(each *instance) bool { return each.key == key }); at >= 0 {
		return r.copies[at]
	}
	return nil
}

func (r *rendering) lookUp(at string, key api.Key, optional bool) *catalog.Entry {
	if r.err != nil {
		return nil
	}
	entry, err := r.read(key)
	if err != nil {
		r.fail("%s: %w", at, err)
	} else if entry == nil && !optional {
		r.fail("%s: %.400s does not exist", at, key)
	}
	return entry
}

func (r *rendering) instantiate(original api.Object, to api.Key, how use) *instance {
	from := api.KeyOf(original)
	made := &instance{key: to, use: how, text: map[string][]byte{}}
	made.head = metav1.ObjectMeta{Namespace: to.Namespace, Name: to.Name, Labels: maps.Clone(r.record.Labels), Annotations: original.GetAnnotations()}
	made.head.Labels[labelPrefix+"refnamespace"], made.head.Labels[labelPrefix+"refname"] = from.Namespace, catalog.LabelValue(from.Name)
	if metav1.HasAnnotation(made.head, api.AnnotationTemplate) || metav1.HasAnnotation(made.head, api.AnnotationLua) {
		made.use = templated
	}
	switch original := original.(type) {
	case *corev1.Secret:
		if original.Type != api.SecretTypeProfile {
			r.fail("%s has type %s, and a trigger may read it only with type %s", from, original.Type, api.SecretTypeProfile)
		}
		maps.Copy(made.text, original.Data)
	case *corev1.ConfigMap:
		made.binary = maps.Clone(original.BinaryData)
		for key, value := range original.Data {
			made.text[key] = []byte(value)
		}
		// kubectl files text in UTF-16 under binaryData. A Secret has no such field.
		for key, value := range original.BinaryData {
			isUTF16 := bytes.HasPrefix(value, []byte{0xFF, 0xFE}) || bytes.HasPrefix(value, []byte{0xFE, 0xFF})
			if text, err := document.Text(value); err == nil && template.Has(text) || isUTF16 && to.Kind == api.KindSecret {
				made.text[key] = value
				delete(made.binary, key)
			}
		}
	}
	noErrorBefore := r.err == nil
	for _, key := range slices.Sorted(maps.Keys(made.text)) {
		text, err := document.Text(made.text[key])
		if err != nil || !template.Has(text) {
			continue
		}
		at := fmt.Sprintf("%s, key %s", from, key)
		rendered := r.content(at, text)
		made.text[key] = []byte(rendered)
		if to.Kind == api.KindConfigMap && r.showsSecret(template.EventScope.Render, at, text, rendered) {
			r.fail("%s would put what comes from a Secret into a ConfigMap, which viewers read; use secretGenerator", at)
		}
	}
	if noErrorBefore && r.err != nil && from.Kind == api.KindSecret {
		// A template's error may quote the template.
		r.err = errors.New(redact.Public(r.err))
	}
	r.copies = append(r.copies, made)
	return made
}

func (i *instance) object() api.Object {
	if i.key.Kind == api.KindSecret {
		return &corev1.Secret{TypeMeta: i.key.Kind.TypeMeta(), ObjectMeta: i.head, Type: api.SecretTypeProfile, Data: i.text}
	}
	data := make(map[string]string, len(i.text))
	for key, value := range i.text {
		data[key] = string(value)
		if i.use == parsed {
			data[key] = seal.Relax(data[key])
		}
	}
	return &corev1.ConfigMap{TypeMeta: i.key.Kind.TypeMeta(), ObjectMeta: i.head, Data: data, BinaryData: i.binary}
}
