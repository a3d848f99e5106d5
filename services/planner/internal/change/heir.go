package change

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// claimsOf lists what a profile names. It may be invalid, so it is read as far as it goes.
func (d *Draft) claimsOf(key api.Key, profile json.RawMessage) wire.Note {
	type reference struct {
		Kind, Namespace, Name, Path string
		RemoteURL                   struct{ URL string }
	}
	var read struct {
		Spec struct {
			HelmCharts                    []struct{ ReleaseNamespace, ReleaseName string }
			PolicyRefs, KustomizationRefs []reference
		}
	}
	_ = json.Unmarshal(profile, &read)
	earlier, _ := d.stored.Note(key)
	note := wire.Note{Key: key, Since: cmp.Or(earlier.Since, d.change.Number)}
	for _, chart := range read.Spec.HelmCharts {
		note.Releases = append(note.Releases, api.ReleaseID(chart.ReleaseNamespace, chart.ReleaseName))
	}
	for _, ref := range slices.Concat(read.Spec.PolicyRefs, read.Spec.KustomizationRefs) {
		note.Sources = append(note.Sources, fmt.Sprint(ref))
	}
	return note
}

// spareForHeirs takes back the deletions that must wait, and returns the others.
func (d *Draft) spareForHeirs(gone []api.Key, news wire.Sync) []api.Key {
	if len(gone) == 0 {
		return nil
	}
	refused := d.refusedProfiles(news)
	gone = slices.DeleteFunc(gone, func(key api.Key) bool {
		if d.awaitsHeir(key, refused) {
			delete(d.deleted, key)
		}
		return !d.deleted[key]
	})
	d.change.Delete = slices.DeleteFunc(d.change.Delete, func(key api.Key) bool { return !d.deleted[key] })
	return gone
}

// refusedProfiles lists the profiles that will stand refused after some news.
func (d *Draft) refusedProfiles(news wire.Sync) (refused []wire.Note) {
	superseded := slices.Clone(news.Delete)
	for _, m := range news.Put {
		if !m.Key.Kind.IsProfile() {
			continue
		}
		superseded = append(superseded, m.Key)
		if d.put[m.Key] == nil {
			refused = append(refused, d.claimsOf(m.Key, m.Object))
		}
	}
	for _, note := range d.stored.Notes() {
		if note.Refused && !slices.Contains(superseded, note.Key) {
			refused = append(refused, note)
		}
	}
	return refused
}

// awaitsHeir refuses to delete a profile whose add-ons a refused one names: that is a rename with a slip in it.
func (d *Draft) awaitsHeir(key api.Key, refused []wire.Note) bool {
	profile := catalog.Lookup[*api.Profile](d.stored, key)
	if profile == nil {
		return false
	}
	own := d.claimsOf(key, wire.Canonical(profile))
	storedAt, _ := strconv.ParseUint(profile.ResourceVersion, 10, 64)
	for _, heir := range refused {
		// One that was refused already when this profile came is its rival, and not its heir.
		if heir.Since > api.ChangeNumber(storedAt) && (overlap(own.Releases, heir.Releases) || overlap(own.Sources, heir.Sources)) {
			d.Refuse(key, "", "%s names the same add-ons and is refused; mend or delete it", heir.Key)
			return true
		}
	}
	return false
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(each T) bool { return slices.Contains(b, each) })
}
