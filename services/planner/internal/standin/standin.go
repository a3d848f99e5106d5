// Package standin takes out of the stored objects what a viewer may not read, so that a reviewer's documents can be
// planned against the rest. What is left of a Secret is its name, type, labels and keys.
package standin

import (
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Catalog returns a copy in which each entry is as Entry makes it.
func Catalog(stored *catalog.Catalog) *catalog.Catalog {
	var replaced []*catalog.Entry
	for _, key := range stored.Keys() {
		entry := stored.Get(key)
		if standIn := Entry(entry); standIn != entry {
			replaced = append(replaced, standIn)
		}
	}
	copied := stored.Clone()
	copied.FoldEntries(&wire.Change{Number: stored.Number()}, replaced)
	return copied
}

// Entry returns the entry itself if it holds nothing to hide. That includes the objects which rollbacks and promotions keep.
func Entry(entry *catalog.Entry) *catalog.Entry {
	if !api.KeyOf(entry.Object).Kind.Confidential() && entry.Rollback == nil {
		return entry
	}
	made := &catalog.Entry{Object: object(entry.Object), Memory: entry.Memory}
	if renewed := entry.Renewed; renewed != nil {
		// A renewal has digests of the values, and a key that the user's own Secret may lack.
		made.Renewed = nil
		if data := made.Object.(*corev1.Secret).Data; len(data) > 1 && renewed.Key != renewed.From {
			delete(data, renewed.Key)
		}
	}
	if synced := entry.Synced; synced != nil && api.KeyOf(entry.Object).Kind.Confidential() {
		made.Synced = &wire.Synced{By: synced.By, File: synced.File} // Its digest covers the values.
	}
	if entry.Rollback != nil {
		made.Rollback = rollback(*entry.Rollback)
	}
	if entry.Pins != nil {
		made.Pins = pins(*entry.Pins)
	}
	return made
}

func object(original api.Object) api.Object {
	key := api.KeyOf(original)
	if !key.Kind.Confidential() || key.Kind == api.KindPromotionRevision {
		return original // A revision's content is in its pins.
	}
	made := withNameOf(original)
	switch original := original.(type) {
	case *corev1.Secret:
		secret := made.(*corev1.Secret)
		secret.Type, secret.Data = original.Type, map[string][]byte{}
		for name := range original.Data {
			secret.Data[name] = []byte(redact.StandInText(key.Path() + "/" + name))
		}
	case *api.WrappedResource:
		made.(*api.WrappedResource).Object = resource(original.Object, key)
	}
	return made
}

// withNameOf returns an empty object with another's metadata. Annotations lose their text, since kubectl copies the whole
// object into one.
func withNameOf(original api.Object) api.Object {
	made := api.New(api.KeyOf(original).Kind)
	made.SetNamespace(original.GetNamespace())
	made.SetName(original.GetName())
	made.SetUID(original.GetUID())
	made.SetCreationTimestamp(original.GetCreationTimestamp())
	made.SetGeneration(original.GetGeneration())
	made.SetResourceVersion(original.GetResourceVersion())
	made.SetLabels(original.GetLabels())
	annotations := maps.Clone(original.GetAnnotations())
	for name := range annotations {
		annotations[name] = ""
	}
	made.SetAnnotations(annotations)
	return made
}

// resource keeps the identity of an object of the management cluster, which the reference to it has too.
func resource(encoded json.RawMessage, key api.Key) json.RawMessage {
	original := catalog.AsMap(encoded)
	made := redact.StandIn(original, key.Path()).(map[string]any)
	metadata, _ := original["metadata"].(map[string]any)
	made["apiVersion"], made["kind"] = original["apiVersion"], original["kind"]
	if standIn, isMap := made["metadata"].(map[string]any); isMap {
		standIn["namespace"], standIn["name"] = metadata["namespace"], metadata["name"]
	}
	return wire.Canonical(made)
}

// kept is object for one that is kept as JSON. What cannot be read counts as absent.
func kept(key api.Key, encoded json.RawMessage) json.RawMessage {
	if !key.Kind.Confidential() {
		return encoded
	}
	decoded, err := api.Decode(encoded)
	if err != nil {
		return nil
	}
	return wire.Canonical(object(decoded))
}

func rollback(r wire.Rollback) *wire.Rollback {
	r.Objects = maps.Clone(r.Objects)
	for key, each := range r.Objects {
		each.Object = kept(key, each.Object)
		r.Objects[key] = each
	}
	return &r
}

func pins(p wire.Pins) *wire.Pins {
	p.Objects, p.Sources = maps.Clone(p.Objects), maps.Clone(p.Sources)
	for key, each := range p.Objects {
		each.Object = kept(key, each.Object)
		p.Objects[key] = each
	}
	// Finding one of these would confirm a guess at the Secret in its address.
	maps.DeleteFunc(p.Sources, func(_ api.Digest, source wire.PinnedSource) bool { return source.Confidential })
	return &p
}
