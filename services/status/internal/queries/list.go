package queries

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/documents"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// List returns a page of the objects of one kind, with their status. It hides nothing, and checks no role.
func List(f *fold.Fleet, query contract.ListQuery, now time.Time) (listing contract.Listing, err error) {
	if query.Change > f.Desired.Planned {
		return listing, fmt.Errorf("change %d is not planned yet", query.Change)
	}
	selector, err := parseSelector(query.Selector)
	if err != nil {
		return listing, err
	}
	if query.Kind.APIVersion() == "" {
		return listing, fmt.Errorf("unknown kind %q", query.Kind)
	}
	entries := documents.Find(f, documents.Filter{ListQuery: query, Labels: selector}, now)
	listing.Position, listing.Total = f.Position, len(entries)
	entries, listing.Continue, err = pageOf(entries, query.Limit, query.Continue)
	listing.Items = make([]json.RawMessage, len(entries))
	for i, entry := range entries {
		listing.Items[i] = wire.Canonical(entry.Object(f))
	}
	return listing, err
}

// bookmark is where a page ended. It names an object, so that others may come and go between two pages.
type bookmark struct {
	Namespace string `json:"s,omitempty"`
	Name      string `json:"n"`
	// Seen counts the objects of this name that were sent: two summaries can have one name.
	Seen int `json:"c"`
}

func compareToBookmark(e *documents.Entry, b bookmark) int {
	return cmp.Or(cmp.Compare(e.Namespace, b.Namespace), cmp.Compare(e.Name, b.Name))
}

func pageOf(sorted []*documents.Entry, limit int, from string) (page []*documents.Entry, next string, err error) {
	if limit < 0 {
		return nil, "", errNegativeLimit
	}
	start := 0
	if from != "" {
		var mark bookmark
		text, err := base64.RawURLEncoding.DecodeString(from)
		if err != nil || json.Unmarshal(text, &mark) != nil {
			return nil, "", errBadContinue
		}
		start, _ = slices.BinarySearchFunc(sorted, mark, compareToBookmark)
		for mark.Seen > 0 && start < len(sorted) && compareToBookmark(sorted[start], mark) == 0 {
			start++
			mark.Seen--
		}
	}
	if limit == 0 || limit >= len(sorted)-start {
		return sorted[start:], "", nil
	}
	end := start + limit
	mark := bookmark{Namespace: sorted[end-1].Namespace, Name: sorted[end-1].Name}
	firstOfName, _ := slices.BinarySearchFunc(sorted, mark, compareToBookmark)
	mark.Seen = end - firstOfName
	return sorted[start:end], base64.RawURLEncoding.EncodeToString(wire.Canonical(mark)), nil
}
