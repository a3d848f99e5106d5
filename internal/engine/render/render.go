// Package render turns a unit's pinned content into objects, or into a chart's values, for one cluster.
package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/patch"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/content/template/seal"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Store holds decoded content for all clusters.
type Store struct {
	keys    *blob.Cache[[]archive.File]
	trees   *blob.Cache[tree]
	objects *blob.Cache[map[string]any]
	// builds keeps what Kustomize made, which is the same for every cluster.
	builds *lru.Cache
	// building has a channel for each build under way, which is closed when that ends.
	building sync.Map
	// parsed keeps the documents of short texts, which most clusters get alike.
	parsed *lru.Cache
}

// tree keeps a fault of the archive apart from one of the store.
type tree struct {
	files []archive.File
	err   error
}

// NewStore returns a store over a source of blobs.
func NewStore(b blob.Source) *Store {
	return &Store{
		keys: blob.NewCache(b, 16<<20, decodeKeys),
		trees: blob.NewCache(b, 64<<20, func(data []byte) (tree, error) {
			files, err := archive.Unpack(data)
			return tree{files, err}, nil
		}),
		objects: blob.NewCache(b, 4<<20, wire.DecodeUnstructured),
		builds:  lru.New(64),
		parsed:  lru.New(256),
	}
}

func decodeKeys(data []byte) (files []archive.File, err error) {
	var keys map[string][]byte
	err = json.Unmarshal(data, &keys)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		files = append(files, archive.File{Path: key, Data: keys[key]})
	}
	return files, err
}

// Rendering is the making of one unit for one cluster.
type Rendering struct {
	store    *Store
	renderer renderer.Renderer
	revision *wire.Revision
	unit     *wire.Unit
	secrets  *Secrets
	scope    template.Scope
	encoded  seal.Encoded
	// Patches are rendered, and in the order in which they apply.
	Patches []patch.Named
	// RanCode says that a template or a script has run. Without one, every cluster gets the same result.
	RanCode bool
}

// Begin loads what templates see and renders the patches.
func (s *Store) Begin(ctx context.Context, in renderer.Renderer, revision *wire.Revision, unit *wire.Unit, view api.Digest, secrets *Secrets) (r *Rendering, err error) {
	r = &Rendering{store: s, renderer: in, revision: revision, unit: unit, secrets: secrets, encoded: seal.Encoded{}, scope: template.Scope{Unsealed: !revision.Sealed}}
	if unit.Templated {
		if r.scope.Cluster, err = s.objects.Get(ctx, view); err != nil {
			return nil, err
		}
		r.scope.Resources = map[string]map[string]any{}
		for id, digest := range revision.Resources {
			resource, err := s.objects.Get(ctx, digest)
			if err != nil {
				return nil, err
			}
			r.scope.Resources[id] = r.seen(resource)
			// watchFields may have left out the labels, and the kind.
			if data, has := r.scope.Resources[id]["data"].(map[string]any); has && revision.Sealed {
				r.encoded.Add(data)
			}
		}
	}
	return r, r.renderPatches(ctx)
}

func (r *Rendering) renderPatches(ctx context.Context) error {
	// No decoy could stand in for a patch, so a rendering with decoys goes without those that are secret.
	for i, inline := range r.revision.Patches {
		if r.secrets.Decoys && slices.Contains(r.revision.DecryptedPatches, i) {
			continue
		}
		named := patch.Named{Source: fmt.Sprintf("patches[%d]", i), Patch: inline}
		var err error
		if named.Patch.Patch, err = r.template(ctx, named.Source, inline.Patch); err != nil {
			return err
		}
		r.Patches = append(r.Patches, named)
	}
	sources := slices.DeleteFunc(templatesFirst(r.revision.PatchesFrom, true), func(c wire.Content) bool {
		return r.secrets.Decoys && (isSecret(c) || c.Decrypted())
	})
	return r.eachText(ctx, sources, func(_ wire.Content, name, text string) error {
		if document.SOPSInText(text) {
			return encrypted(name)
		}
		named, err := patch.Parse(name, []byte(text))
		r.Patches = append(r.Patches, named)
		return fault.Lasting(err)
	})
}

// open gives an event's text back, once no parser will read it again. Other profiles' content is left as it is.
func (r *Rendering) open(content map[string]any) map[string]any {
	if !r.revision.Sealed {
		return content
	}
	return r.encoded.Open(content)
}

// Finish applies the profile's patches, labels and annotations.
func (r *Rendering) Finish(ctx context.Context, objects []*kube.Object) ([]*kube.Object, error) {
	// The objects are open already, and what patches bring is not.
	reopen := r.revision.Sealed && len(r.Patches) > 0
	for _, o := range objects {
		if reopen && seal.Within(o.Object) {
			o.Object = seal.Each(o.Object, seal.Shield).(map[string]any)
		}
	}
	objects, err := r.renderer.Patch(ctx, objects, r.Patches, patch.Options{SkipAbsentRemove: r.unit.Release == nil})
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if reopen {
			o.Object = r.open(o.Object)
		}
		if err := apply.Identifiable(o); err != nil {
			return nil, fault.Lasting(err)
		}
		r.secrets.Made = r.secrets.Made || apply.IsSecret(o)
	}
	if err := RefuseEncrypted(objects...); err != nil {
		return nil, err
	}
	r.Stamp(objects)
	return objects, nil
}

// Stamp adds the profile's extra labels and annotations.
func (r *Rendering) Stamp(objects []*kube.Object) {
	for _, o := range objects {
		apply.Stamp(o, r.revision.ExtraLabels, r.revision.ExtraAnnotations)
	}
}

// Alters reports whether Finish may change anything.
func (r *Rendering) Alters() bool {
	return len(r.Patches)+len(r.revision.ExtraLabels)+len(r.revision.ExtraAnnotations) > 0
}

func (r *Rendering) template(ctx context.Context, name, text string) (string, error) {
	r.RanCode = r.RanCode || template.Has(text)
	return r.renderer.Template(ctx, name, text, r.scope)
}

// templatesFirst orders contents by whether they are templates, and keeps the list's order otherwise.
func templatesFirst(contents []wire.Content, first bool) (ordered []wire.Content) {
	for _, templates := range []bool{first, !first} {
		for _, c := range contents {
			if c.Template == templates {
				ordered = append(ordered, c)
			}
		}
	}
	return ordered
}

func (r *Rendering) files(ctx context.Context, c wire.Content) ([]archive.File, error) {
	if !c.Tree {
		return r.store.keys.Get(ctx, r.blobOf(c))
	}
	t, err := r.store.trees.Get(ctx, r.blobOf(c))
	if t.err != nil {
		return nil, fault.Lasting(redact.Errorf("%s: %w", c.Source, t.err))
	}
	return t.files, err
}

// isFile reports whether content is one file of a repository, from valuesFrom or patchesFrom.
func isFile(c wire.Content) bool { return !c.Tree && api.ValueFrom{Kind: c.Source.Kind}.IsFile() }

// eachText visits every key of some ConfigMaps and Secrets, and every file, rendered if its object says so.
func (r *Rendering) eachText(ctx context.Context, contents []wire.Content, visit func(c wire.Content, name, text string) error) error {
	for _, c := range contents {
		files, err := r.files(ctx, c)
		if err != nil {
			return err
		}
		for _, file := range files {
			name, text, err := r.text(ctx, c, file)
			if err == nil {
				err = visit(c, name, text)
			}
			if err != nil && r.usesDecoysFor(c) {
				return errNoDecoy
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// text returns a file's name for messages, and its text, rendered if its source says so.
func (r *Rendering) text(ctx context.Context, c wire.Content, file archive.File) (name, text string, err error) {
	name = fmt.Sprintf("%s, key %s", c.Source, file.Path)
	if c.Tree || isFile(c) {
		name = fmt.Sprintf("%s, file %s", c.Source, file.Path)
	}
	if text, err = document.Text(file.Data); err != nil {
		return name, "", fault.Lasting(redact.Errorf("%s: %w", redact.Safe(name), err))
	}
	if c.Template {
		text, err = r.template(ctx, name, text)
	}
	return name, text, err
}
