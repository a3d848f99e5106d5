package render

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

func (r *Rendering) kustomized(ctx context.Context, files []archive.File) (objects []*kube.Object, err error) {
	m := r.unit.Manifests
	variables, err := r.variables(ctx)
	if err != nil {
		return nil, err
	}
	built, err := r.build(ctx, m, files)
	if err != nil {
		return nil, redact.Errorf("%s: %w", m.Content.Source, err)
	}
	for _, o := range built {
		name := fmt.Sprintf("%s, built %s %s", m.Content.Source, o.GetKind(), o.GetName())
		encoded, err := yaml.Marshal(o.Object)
		text := string(encoded)
		if err == nil && len(variables) > 0 {
			r.RanCode = r.RanCode || template.Has(text)
			text, err = r.renderer.Substitute(ctx, name, text, variables, r.scope)
		}
		if err != nil {
			return nil, err
		}
		read, err := r.read(name, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, read...)
	}
	if namespace := m.Kustomization.TargetNamespace; namespace != "" {
		for _, o := range objects {
			o.SetNamespace(namespace)
		}
	}
	return objects, nil
}

// build returns objects that all clusters share. One cluster builds them while the others wait, and if its work ends
// first, the next takes over.
func (r *Rendering) build(ctx context.Context, m *wire.Manifests, files []archive.File) ([]*kube.Object, error) {
	s, key := r.store, string(wire.DigestOf(append([]string{string(r.blobOf(m.Content)), m.Path}, m.Kustomization.Components...)))
	done := make(chan struct{})
	for {
		if known, ok := s.builds.Get(key); ok {
			return known.([]*kube.Object), nil
		}
		other, busy := s.building.LoadOrStore(key, done)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer close(done)
	defer s.building.Delete(key)
	objects, err := r.renderer.Kustomize(ctx, key, files, m.Path, m.Kustomization.Components)
	if err == nil {
		s.builds.Add(key, objects)
	}
	return objects, err
}

// variables gathers the substitutions in Sveltos's order: values, the valuesFrom that are templates, and the others.
func (r *Rendering) variables(ctx context.Context) (variables map[string]string, err error) {
	k := r.unit.Manifests.Kustomization
	variables = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(k.Values)) {
		if variables[name], err = r.template(ctx, "values."+name, k.Values[name]); err != nil {
			return nil, err
		}
	}
	for _, c := range templatesFirst(k.ValuesFrom, true) {
		files, err := r.files(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := r.variablesIn(ctx, c, file)
			if err != nil && r.usesDecoysFor(c) {
				return nil, errNoDecoy
			}
			if err != nil {
				return nil, err
			}
			for name, text := range found {
				if r.usesDecoysFor(c) {
					text = redact.DecoyText(text)
				}
				variables[name] = text
			}
		}
	}
	return variables, nil
}

// variablesIn takes a key of a ConfigMap or Secret for one variable, and a file for a map of them.
func (r *Rendering) variablesIn(ctx context.Context, c wire.Content, file archive.File) (map[string]string, error) {
	name, text, err := r.text(ctx, c, file)
	if err != nil || !isFile(c) {
		return map[string]string{file.Path: text}, err
	}
	values, err := document.ReadMap(name, []byte(text))
	if err == nil {
		err = refuseEncryptedValues(name, values)
	}
	if err != nil {
		return nil, fault.Lasting(err)
	}
	variables := make(map[string]string, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		// YAML has read 1.10 as 1.1 and no as false by now, so only text is what the user wrote.
		value, isText := values[key].(string)
		if !isText {
			return nil, fault.Lasting(redact.Errorf("%s: %s is %s, and a variable must be text; put it in quotes",
				redact.Safe(name), key, redact.Safe(document.Describe(values[key]))))
		}
		variables[key] = value
	}
	return variables, nil
}
