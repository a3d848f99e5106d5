package render

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// Objects renders an entry of policyRefs or kustomizationRefs.
func (r *Rendering) Objects(ctx context.Context) ([]*kube.Object, error) {
	m := r.unit.Manifests
	if m.Content.Blob == "" {
		return nil, nil
	}
	files, err := r.files(ctx, m.Content)
	if err != nil {
		return nil, err
	}
	build := r.plain
	if m.Kustomization != nil {
		build = r.kustomized
	}
	objects, err := build(ctx, files)
	if err != nil && (r.usesDecoysFor(m.Content) || r.secrets.Decoys && hasPath(r.unit) && r.store.offersSecret(ctx, r.revision)) {
		return nil, errNoDecoy
	} else if err != nil {
		return nil, err
	}
	if r.usesDecoysFor(m.Content) {
		for _, o := range objects {
			redact.PlantDecoys(o.Object)
		}
	}
	return r.Finish(ctx, objects)
}

func (r *Rendering) plain(ctx context.Context, files []archive.File) (objects []*kube.Object, err error) {
	m := r.unit.Manifests
	if m.Content.Tree {
		files = slices.DeleteFunc(slices.Clone(files), func(file archive.File) bool { return !m.IsManifest(file.Path) })
		if len(files) == 0 {
			// More likely a slip than a wish to remove all that the source deployed.
			return nil, fault.Lasting(redact.Errorf("%s has no manifests under the path %q", m.Content.Source, "/"+m.Path))
		}
	}
	for _, file := range files {
		name, text, err := r.text(ctx, m.Content, file)
		if err != nil {
			return nil, err
		}
		if m.Content.Lua && strings.TrimSpace(text) != "" {
			r.RanCode = true
			if text, err = r.renderer.Generate(ctx, name, text, r.scope.Resources); err != nil {
				return nil, err
			}
			name = "the output of " + name
		}
		read, err := r.read(name, text)
		if err != nil {
			return nil, err
		}
		objects = append(objects, read...)
	}
	return objects, nil
}

// parse is document.Read. The caller owns the result.
func (s *Store) parse(name, text string) ([]document.Document, error) {
	const longestKept = 8 << 10
	if len(text) > longestKept {
		return document.Read(name, []byte(text))
	}
	key := [2]string{name, text}
	kept, found := s.parsed.Get(key)
	if !found {
		docs, err := document.Read(name, []byte(text))
		// Aliases can make much of a short text.
		if err != nil || strings.Contains(text, "&") {
			return docs, err
		}
		s.parsed.Add(key, docs)
		kept = docs
	}
	docs := slices.Clone(kept.([]document.Document))
	for i := range docs {
		docs[i].Content = runtime.DeepCopyJSON(docs[i].Content)
	}
	return docs, nil
}

func (r *Rendering) read(name, text string) (objects []*kube.Object, err error) {
	docs, err := r.store.parse(name, text)
	if err != nil {
		return nil, fault.Lasting(err)
	}
	for _, doc := range docs {
		document.StripServerFields(doc.Content)
		if len(r.unit.Manifests.Subresources) == 0 {
			delete(doc.Content, "status")
		}
		o := &kube.Object{Object: r.open(doc.Content)}
		if err = apply.Identifiable(o); err == nil && o.GetName() == "" {
			err = redact.Errorf("a %s has no metadata.name; generateName would make a new object on every pass", o.GetKind())
		}
		// Finish would find it too, but cannot name the file. The kind and the name may be encrypted as well.
		if document.SOPSInObject(o.Object) != "" {
			err = redact.Errorf("holds text that %w", document.ErrEncrypted)
		}
		if err != nil {
			return nil, fault.Lasting(redact.Errorf("%s: %w", redact.Safe(doc.Origin.String()), err))
		}
		objects = append(objects, o)
	}
	return objects, nil
}
