package history

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/difference"
)

// Diff says how versions differ, in words that a viewer may see.
func (p *Past) Diff(query contract.HistoryDiffQuery, blobs Blobs) (contract.HistoryDiff, error) {
	answer := contract.HistoryDiff{Profile: query.Profile, Items: []contract.VersionDiff{}}
	pairs, err := p.pairs(query)
	if err != nil {
		return answer, fmt.Errorf("%s %w", query.Profile, err)
	}
	contents, err := p.contents(blobs)
	if err != nil {
		return answer, err
	}
	for _, pair := range pairs {
		from, to := p.versions[pair[0]], p.versions[pair[1]]
		items, err := p.compare(contents[pair[0]], contents[pair[1]], blobs)
		if err != nil {
			return answer, err
		}
		answer.Items = append(answer.Items, contract.VersionDiff{From: from.Number, To: to.Number, Differences: difference.Cut(items)})
	}
	return answer, nil
}

// pairs gives the positions of the versions to compare.
func (p *Past) pairs(query contract.HistoryDiffQuery) (pairs [][2]int, err error) {
	if len(p.versions) == 0 {
		return nil, contract.ErrNotFound
	}
	if query.From == 0 && query.To == 0 {
		for at := 1; at < len(p.versions); at++ {
			pairs = append(pairs, [2]int{at - 1, at})
		}
		return pairs, nil
	}
	first, last := p.versions[0].Number, p.versions[len(p.versions)-1].Number
	to := cmp.Or(query.To, last)
	if query.From == 0 && to == first {
		return nil, Refused(fmt.Sprintf("has no version before %d", first))
	}
	from := cmp.Or(query.From, to-1)
	for _, number := range []contract.VersionNumber{to, from} {
		if number < first || number > last {
			return nil, Refused(fmt.Sprintf("has no version %d; those from %d to %d are kept", number, first, last))
		}
	}
	return [][2]int{{int(from - first), int(to - first)}}, nil
}

func (p *Past) compare(from, to content, blobs Blobs) (items []contract.RevisionDifference, err error) {
	add := func(name string, kind api.Kind, old, next api.Digest, part func([]byte) []byte) error {
		if old == next {
			return nil
		}
		var documents [2][]byte
		for i, digest := range [...]api.Digest{old, next} {
			if digest == "" {
				continue
			}
			stored, err := p.blob(digest, blobs)
			if err != nil {
				return err
			}
			documents[i] = part(stored)
		}
		if !bytes.Equal(documents[0], documents[1]) {
			items = append(items, difference.Of(name, kind, documents[0], documents[1]))
		}
		return nil
	}
	if err := add("spec", api.KindClusterProfile, from.profile, to.profile, specOf); err != nil {
		return nil, err
	}
	for _, key := range sortedKeys(from.objects, to.objects, api.Key.Compare) {
		old, wasUsed := from.objects[key]
		next, isUsed := to.objects[key]
		if !isUsed {
			items = append(items, contract.RevisionDifference{Name: key.String(), Summary: summaryUnused})
			continue
		}
		if err := add(key.String(), key.Kind, old, next, contentOf); err != nil {
			return nil, err
		}
		if !wasUsed && next != "" {
			items[len(items)-1].Summary = summaryUsed
		}
	}
	return append(items, compareSources(from.sources, to.sources)...), nil
}

// A profile that drops or gains a reference neither deletes nor makes what it names.
const (
	summaryUsed   = "now used"
	summaryUnused = "no longer used"
)

func specOf(profile []byte) []byte { return wire.Canonical(catalog.AsMap(profile)["spec"]) }

// contentOf keeps that of a stored object whose change makes a version.
func contentOf(stored []byte) []byte {
	object := catalog.AsMap(stored)
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	maps.DeleteFunc(annotations, func(name string, _ any) bool {
		return name != api.AnnotationTemplate && name != api.AnnotationLua && name != api.AnnotationSubresources
	})
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(object, field)
	}
	if len(annotations) > 0 {
		object["metadata"] = map[string]any{"annotations": annotations}
	}
	return wire.Canonical(object)
}

// compareSources pairs the sources by name, since another version of a chart is another source.
func compareSources(from, to map[api.Digest]source) (items []contract.RevisionDifference) {
	old, next := byName(from), byName(to)
	for _, name := range sortedKeys(old, next, strings.Compare) {
		was, is := old[name], next[name]
		item := contract.RevisionDifference{Name: name}
		switch {
		case is == nil:
			item.Summary = summaryUnused
		case was == nil:
			item.Summary = summaryUsed + ", at " + revisionsOf(is)
		case slices.Equal(blobsOf(was), blobsOf(is)):
			continue
		case revisionsOf(was) == revisionsOf(is):
			item.Summary = "changed"
		default:
			item.Summary = "from " + revisionsOf(was) + " to " + revisionsOf(is)
		}
		items = append(items, item)
	}
	return items
}

// byName leaves out the charts that are packed from a folder. Their repository is listed.
func byName(sources map[api.Digest]source) map[string][]source {
	named := map[string][]source{}
	for _, s := range sources {
		if name := s.name(); name != "" {
			named[name] = append(named[name], s)
		}
	}
	return named
}

func blobsOf(sources []source) (blobs []api.Digest) {
	for _, s := range sources {
		blobs = append(blobs, s.Blob)
	}
	slices.Sort(blobs)
	return slices.Compact(blobs)
}

// revisionsOf has several revisions for a profile whose clusters get different ones.
func revisionsOf(sources []source) string {
	var revisions []string
	for _, s := range sources {
		revisions = append(revisions, s.revision())
	}
	slices.Sort(revisions)
	revisions = slices.Compact(revisions)
	if more := len(revisions) - contract.MostNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(revisions[:contract.MostNamed], ", "), more)
	}
	return strings.Join(revisions, ", ")
}

func sortedKeys[Key comparable, Value any](a, b map[Key]Value, compare func(Key, Key) int) []Key {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.SortFunc(keys, compare)
	return slices.Compact(keys)
}
