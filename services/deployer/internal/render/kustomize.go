package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tenderfleet/tender/internal/archive"
	"github.com/tenderfleet/tender/internal/kustomize"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

func (r *Rendering) kustomized(ctx context.Context, files []archive.File) (objects []*kube.Object, err error) {
	m := r.unit.Manifests
	variables, err := r.variables(ctx)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	built, err := r.store.build(m, files)
	if err != nil {
		return nil, verdict(began, redact.Errorf("%s: %w", m.Content.Source, err))
	}
	for _, o := range built {
		name := fmt.Sprintf("%s, built %s %s", m.Content.Source, o.GetKind(), o.GetName())
		encoded, err := yaml.Marshal(o.Object)
		text := string(encoded)
		if began = time.Now(); err == nil && len(variables) > 0 {
			text, err = template.Substitute(name, text, variables, r.scope)
		}
		if err != nil {
			return nil, verdict(began, err)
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

// build returns objects that all clusters share.
func (s *Store) build(m *wire.Manifests, files []archive.File) ([]*kube.Object, error) {
	key := string(wire.DigestOf(append([]string{string(m.Content.Blob), m.Path}, m.Kustomization.Components...)))
	built, err, _ := s.building.Do(key, func() (any, error) {
		if known, ok := s.builds.Get(key); ok {
			return known, nil
		}
		objects, err := kustomize.Build(files, m.Path, m.Kustomization.Components)
		if err == nil {
			s.builds.Add(key, objects)
		}
		return objects, err
	})
	return built.([]*kube.Object), err
}

// variables gathers the substitutions in Sveltos's order: values, the valuesFrom that are templates, and the others.
func (r *Rendering) variables(ctx context.Context) (variables map[string]string, err error) {
	k := r.unit.Manifests.Kustomization
	variables = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(k.Values)) {
		if variables[name], err = r.template("values."+name, k.Values[name]); err != nil {
			return nil, err
		}
	}
	for _, c := range templatesFirst(k.ValuesFrom, true) {
		files, err := r.files(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			_, text, err := r.text(c, file)
			switch {
			case err != nil && r.inPlaceOf(c):
				return nil, errNoDecoy
			case err != nil:
				return nil, err
			case r.inPlaceOf(c):
				text = redact.DecoyText(text)
			}
			variables[file.Path] = text
		}
	}
	return variables, nil
}
