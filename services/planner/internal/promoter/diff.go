package promoter

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/difference"
)

// Diff says how two stored revisions differ, in words that a viewer may see. The asker is zero for the platform.
func Diff(stored *catalog.Catalog, asker api.Tenant, query contract.PromotionDiffQuery) (contract.PromotionDiff, error) {
	answer := contract.PromotionDiff{Items: []contract.RevisionDifference{}}
	share := tenancy.ShareOf(stored, asker)
	if key := (api.Key{Kind: api.KindClusterPromotion, Name: query.Promotion}); !asker.IsZero() && !share.Owns(key) {
		return answer, fmt.Errorf("%s %w", key, contract.ErrNotFound)
	}
	var specs [2][]byte
	pins := [2]*wire.Pins{{}, {}}
	for i, number := range [...]api.RevisionNumber{query.From, query.To} {
		entry := stored.Get(api.RevisionKey(query.Promotion, number))
		switch {
		case entry != nil:
			specs[i], pins[i] = wire.Canonical(entry.Object.(*api.PromotionRevision).Spec.ProfileSpec), entry.Pins
		case number != 0 || i == 1:
			return answer, fmt.Errorf("revision %d of ClusterPromotion %s is %w; only those are kept that a stage has or may go back to",
				number, query.Promotion, contract.ErrNotFound)
		}
	}
	if !bytes.Equal(specs[0], specs[1]) {
		answer.Items = append(answer.Items, difference.Of("profileSpec", api.KindClusterProfile, specs[0], specs[1]))
	}
	answer.Items = difference.Cut(slices.Concat(answer.Items, objectDifferences(share, pins[0], pins[1]), sourceDifferences(pins[0], pins[1])))
	return answer, nil
}

// objectDifferences leaves out what the asker may not read, which a revision has if it was made for another owner.
func objectDifferences(share tenancy.Share, from, to *wire.Pins) (items []contract.RevisionDifference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from.Objects)), maps.Keys(to.Objects))
	slices.SortFunc(keys, api.Key.Compare)
	for _, key := range slices.Compact(keys) {
		if old, next := from.Objects[key], to.Objects[key]; share.MayRead(key) && !sameObject(old, next) {
			items = append(items, difference.Of(key.String(), key.Kind, written(old), written(next)))
		}
	}
	return items
}

func sameObject(a, b wire.PinnedObject) bool {
	return a.Version == b.Version || bytes.Equal(written(a), written(b))
}

// written is a pinned object without the fields that Tender keeps, or nil if it did not exist.
func written(pinned wire.PinnedObject) []byte {
	if pinned.Object == nil {
		return nil
	}
	object := catalog.AsMap(pinned.Object)
	metadata, _ := object["metadata"].(map[string]any)
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		delete(metadata, field)
	}
	return wire.Canonical(object)
}

// sourceDifferences pairs the sources by name, since a repository keeps its name when it is given another ref.
func sourceDifferences(from, to *wire.Pins) (items []contract.RevisionDifference) {
	byName := func(pins *wire.Pins) map[string]wire.PinnedSource {
		named := map[string]wire.PinnedSource{}
		for _, id := range slices.Sorted(maps.Keys(pins.Sources)) {
			named[pins.Sources[id].Name] = pins.Sources[id]
		}
		return named
	}
	old, next := byName(from), byName(to)
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, had := old[name]
		is, has := next[name]
		item := contract.RevisionDifference{Name: name}
		switch {
		case !had:
			item.Summary = "added, at " + fetchOf(is)
		case !has:
			item.Summary = "removed"
		case was.Blob == is.Blob:
			continue
		default:
			item.Summary = "from " + fetchOf(was) + " to " + fetchOf(is)
		}
		items = append(items, item)
	}
	return items
}

// fetchOf names a source's content. It quotes no failure, which may have a confidential address.
func fetchOf(source wire.PinnedSource) string {
	if source.Blob == "" {
		return "nothing, since it cannot be fetched"
	}
	if source.Confidential {
		return redact.Hidden
	}
	return cmp.Or(source.Revision, string(source.Blob[:12]))
}
