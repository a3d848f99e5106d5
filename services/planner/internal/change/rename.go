package change

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// noteOf lists the add-ons that a profile names, or the labels of a classifier. The object may be invalid, so it is read as far as it goes.
func (s *bridgeSync) noteOf(key api.Key, profile json.RawMessage) wire.Note {
	type reference struct {
		Kind, Namespace, Name, Path string
		RemoteURL                   struct{ URL string }
	}
	var read struct {
		Spec struct {
			HelmCharts                    []struct{ ReleaseNamespace, ReleaseName string }
			PolicyRefs, KustomizationRefs []reference
			ClassifierLabels              []struct{ Key string }
		}
	}
	_ = json.Unmarshal(profile, &read)
	earlier, _ := s.draft.stored.Note(key)
	note := wire.Note{Key: key, Since: cmp.Or(earlier.Since, s.draft.change.Number)}
	for _, chart := range read.Spec.HelmCharts {
		note.Releases = append(note.Releases, api.ReleaseID(chart.ReleaseNamespace, chart.ReleaseName))
	}
	for _, ref := range slices.Concat(read.Spec.PolicyRefs, read.Spec.KustomizationRefs) {
		note.Sources = append(note.Sources, fmt.Sprint(ref))
	}
	for _, label := range read.Spec.ClassifierLabels {
		note.Sources = append(note.Sources, label.Key)
	}
	return note
}

// keepRenamed takes back the deletions of the profiles that await a successor, and reports whether there were any.
func (s *bridgeSync) keepRenamed() bool {
	d, before := s.draft, len(s.gone)
	if before == 0 {
		return false
	}
	refused := s.refusedProfiles()
	s.gone = slices.DeleteFunc(s.gone, func(key api.Key) bool {
		if s.awaitsSuccessor(key, refused) {
			delete(d.deleted, key)
		}
		return !d.deleted[key]
	})
	d.change.Delete = slices.DeleteFunc(d.change.Delete, func(key api.Key) bool { return !d.deleted[key] })
	return len(s.gone) < before
}

// refusedProfiles lists the profiles and classifiers that will stand refused after the news.
func (s *bridgeSync) refusedProfiles() (refused []wire.Note) {
	d, news := s.draft, s.news
	superseded := slices.Clone(news.Delete)
	for _, m := range news.Put {
		if !m.Key.Kind.IsProfile() && !m.Key.Kind.IsClassifier() {
			continue
		}
		superseded = append(superseded, m.Key)
		if d.put[m.Key] == nil {
			refused = append(refused, s.noteOf(m.Key, m.Object))
		}
	}
	for _, note := range d.stored.Notes() {
		if note.Refused && !slices.Contains(superseded, note.Key) {
			refused = append(refused, note)
		}
	}
	return refused
}

// awaitsSuccessor refuses to delete a profile whose add-ons a refused profile names: that is a rename with a slip in it.
// The same goes for a classifier and its labels.
func (s *bridgeSync) awaitsSuccessor(key api.Key, refused []wire.Note) bool {
	shared := "add-ons"
	if key.Kind.IsClassifier() {
		shared = "labels"
	} else if !key.Kind.IsProfile() {
		return false
	}
	stored := s.draft.stored.Get(key).Object
	own := s.noteOf(key, wire.Canonical(stored))
	storedAt, _ := strconv.ParseUint(stored.GetResourceVersion(), 10, 64)
	for _, successor := range refused {
		// A profile that was refused already when this one came is its rival, and not its successor.
		if successor.Since > api.ChangeNumber(storedAt) && (overlap(own.Releases, successor.Releases) || overlap(own.Sources, successor.Sources)) {
			s.draft.Refuse(key, "", "%s names the same %s and is refused; mend or delete it", successor.Key, shared)
			return true
		}
	}
	return false
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(each T) bool { return slices.Contains(b, each) })
}
