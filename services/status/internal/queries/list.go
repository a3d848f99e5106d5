package queries

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/documents"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// List gives a page of the objects of one kind, with their status. It hides nothing, and checks no role.
var List = Question[contract.ListQuery, documents.Page, contract.Listing]{"list", listPart, mergeList}

func listPart(f fold.View, query contract.ListQuery) (page documents.Page, err error) {
	if query.Change > f.Desired.Planned {
		return page, fmt.Errorf("change %d is not planned yet", query.Change)
	}
	filter := documents.Filter{ListQuery: query}
	if filter.Labels, err = parseSelector(query.Selector); err != nil {
		return page, err
	}
	if query.Kind.APIVersion() == "" {
		return page, fmt.Errorf("unknown kind %q", query.Kind)
	}
	if query.Limit < 0 {
		return page, errNegativeLimit
	}
	if query.Continue != "" {
		text, err := base64.RawURLEncoding.DecodeString(query.Continue)
		if err != nil || json.Unmarshal(text, &filter.Last) != nil {
			return page, errBadContinue
		}
	}
	return documents.Find(f, filter), nil
}

func mergeList(query contract.ListQuery, b basis, pages []documents.Page) contract.Listing {
	items, total, last := documents.MergePages(query.Kind, query.Limit, pages)
	listing := contract.Listing{Position: b.position, Items: items, Total: total}
	if last != nil {
		listing.Continue = base64.RawURLEncoding.EncodeToString(wire.Canonical(last))
	}
	return listing
}
