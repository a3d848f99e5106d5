package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// Blobs gives stored content.
type Blobs func(wire.Digest) ([]byte, error)

// Refused is an error of the request, and not of the store.
type Refused string

func (r Refused) Error() string { return string(r) }

// Back returns a version of a profile, and the content in which it differs from what is stored now.
func (b *Books) Back(request wire.RollbackRequest, blobs Blobs) (*api.Profile, *wire.Rollback, error) {
	versions, err := b.since(request)
	if err != nil {
		return nil, nil, err
	}
	profile := new(api.Profile)
	if err := read(blobs, versions[0].Object, profile); err != nil {
		return nil, nil, err
	}
	// The first record of a thing at or after the version says what it was then.
	then := wire.Former{Objects: map[api.Key]wire.Digest{}, Sources: map[wire.Digest]wire.Source{}}
	for _, version := range slices.Backward(versions) {
		if version.Former == "" {
			continue
		}
		if err := read(blobs, version.Former, &then); err != nil {
			return nil, nil, err
		}
	}
	content := &wire.Rollback{To: versions[0].Number, Objects: map[api.Key]wire.KeptObject{}, Sources: map[wire.Digest]wire.KeptSource{}}
	for key, digest := range then.Objects {
		kept := wire.KeptObject{Over: resolve.ResourceVersion(b.stored, key)}
		if digest != "" {
			if kept.Object, err = blobs(digest); err != nil {
				return nil, nil, err
			}
		}
		if !bytes.Equal(document(kept.Object), document(b.seen(nil, key))) {
			content.Objects[key] = kept
		}
	}
	// What a rollback that is in force keeps, and has not changed since, was so then too.
	if current := b.rollbackOf(request.Profile); current != nil {
		for key := range current.Objects {
			kept, inForce := resolve.KeptObject(b.stored, current, key)
			if _, recorded := then.Objects[key]; inForce && !recorded {
				content.Objects[key] = kept
			}
		}
		for id, kept := range current.Sources {
			if _, recorded := then.Sources[id]; !recorded && resolve.KeptSource(current, id, b.pin(id)).Blob == kept.Blob {
				then.Sources[id] = kept.Source
			}
		}
	}
	for id, source := range then.Sources {
		switch now := b.pin(id); {
		case now == nil:
			content.Sources[id] = wire.KeptSource{Source: source}
		case now.Blob != source.Blob:
			content.Sources[id] = wire.KeptSource{Source: source, Over: now.Blob}
		}
	}
	return profile, content, nil
}

// since returns the version that is asked for, and the later ones.
func (b *Books) since(request wire.RollbackRequest) ([]wire.Version, error) {
	h := b.histories[request.Profile]
	if h == nil {
		return nil, Refused("not found")
	}
	first, last := h.Versions[0].Number, h.Versions[len(h.Versions)-1].Number
	to := request.To
	if to == 0 {
		if to = last - 1; to < first {
			return nil, Refused("has no earlier version")
		}
	}
	if to < first || to > last {
		return nil, Refused(fmt.Sprintf("has no version %d; those from %d to %d are kept", to, first, last))
	}
	versions := h.Versions[to-first:]
	if versions[0].Object == "" {
		return nil, Refused(fmt.Sprintf("did not exist in version %d; name another with --to", to))
	}
	return versions, nil
}

func read[T any](blobs Blobs, digest wire.Digest, into *T) error {
	data, err := blobs(digest)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// document is a stored object as its user would write it, or nil for none.
func document(stored []byte) json.RawMessage {
	object, err := api.Decode(stored)
	if err != nil {
		return nil
	}
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetGeneration(0)
	object.SetCreationTimestamp(metav1.Time{})
	delete(object.GetAnnotations(), api.AnnotationRolledBack)
	return wire.Canonical(object)
}

// Versions answers a user's question.
func (b *Books) Versions(query wire.HistoryQuery, blobs Blobs) (wire.Versions, error) {
	answer := wire.Versions{Profile: query.Profile, Items: []wire.VersionHead{}}
	if entry := b.stored.Get(query.Profile); entry != nil {
		answer.Bridged = entry.Origin != nil
	}
	if h := b.histories[query.Profile]; h != nil {
		for _, v := range h.Versions {
			answer.Items = append(answer.Items, wire.VersionHead{
				Number: v.Number, Change: v.Change, Time: v.Time, Author: v.Author, Source: v.Source, Cause: v.Cause, Deleted: v.Object == "",
			})
		}
	}
	if query.Version == 0 {
		return answer, nil
	}
	profile, content, err := b.Back(wire.RollbackRequest{Profile: query.Profile, To: query.Version}, blobs)
	if err != nil {
		return answer, fmt.Errorf("%s %w", query.Profile, err)
	}
	answer.Documents = append(answer.Documents, document(wire.Canonical(profile)))
	for _, key := range slices.SortedFunc(maps.Keys(content.Objects), api.Key.Compare) {
		switch object := content.Objects[key].Object; {
		case object == nil:
			answer.Notes = append(answer.Notes, key.String()+" did not exist")
		case key.Kind.Confidential():
			answer.Notes = append(answer.Notes, key.String()+" had other content, which is not shown")
		default:
			answer.Documents = append(answer.Documents, document(object))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(content.Sources)) {
		switch source := content.Sources[id]; {
		case source.Owner != api.Key{}:
			answer.Notes = append(answer.Notes, fmt.Sprintf("%s was at %s", source.Owner, source.Revision))
		case source.Over != "" && source.Revision != "":
			answer.Notes = append(answer.Notes, "a chart or address was at "+source.Revision)
		}
	}
	return answer, nil
}
