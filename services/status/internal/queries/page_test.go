package queries

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/services/status/internal/documents"
)

func TestPagesMakeUpTheWholeEvenWithEqualNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all, paged []*documents.Entry
		for _, name := range slices.Sorted(slices.Values(rapid.SliceOf(rapid.StringMatching("[ab][a-c]")).Draw(t, "names"))) {
			all = append(all, &documents.Entry{Namespace: name[:1], Name: name[1:]})
		}
		for next, first := "", true; first || next != ""; first = false {
			limit := rapid.IntRange(1, 4).Draw(t, "limit")
			page, following, err := pageOf(all, limit, next)
			paged, next = append(paged, page...), following
			if err != nil || len(page) > limit || len(paged) > len(all) {
				t.Fatalf("a page of %d for the limit %d: %v", len(page), limit, err)
			}
		}
		if !slices.Equal(paged, all) {
			t.Errorf("the pages have %d of %d objects, or another order", len(paged), len(all))
		}
	})
}
