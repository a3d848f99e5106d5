package status

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// list is open to viewers.
func (r *replica) list(ctx context.Context, query contract.ListQuery) (contract.Listing, error) {
	if query.Kind.APIVersion() != "" && query.Kind.Confidential() {
		return contract.Listing{}, fmt.Errorf("only an admin may read a %s, by asking for %q", query.Kind, contract.AskSecrets.Name)
	}
	listing, err := r.listAny(ctx, query)
	for i, item := range listing.Items {
		shown, hidden := redact.Addresses(query.Kind, item)
		listing.Items[i], listing.Concealed = shown, listing.Concealed || hidden
	}
	return listing, err
}

func (r *replica) listSecrets(ctx context.Context, query contract.ListQuery) (contract.Listing, error) {
	query.Kind = cmp.Or(query.Kind, api.KindSecret)
	return r.listAny(ctx, query)
}

func (r *replica) listAny(ctx context.Context, query contract.ListQuery) (listing contract.Listing, err error) {
	if query.Kind == "" {
		return listing, errors.New("kind is required, such as ClusterProfile")
	}
	listing.Position, err = r.read(ctx, query.Freshness, func() error {
		if query.Change > r.fleet.Planned() {
			return fmt.Errorf("change %d is not planned yet", query.Change)
		}
		entries, err := r.fleet.List(query, time.Now())
		if err != nil {
			return err
		}
		listing.Total = len(entries)
		entries, listing.Continue, err = pageOf(entries, query.Limit, query.Continue)
		listing.Items = make([]json.RawMessage, len(entries))
		for i, entry := range entries {
			listing.Items[i] = wire.Canonical(r.fleet.Object(entry))
		}
		return err
	})
	return listing, err
}

// bookmark is where a page ended. It names an object, so that others may come and go between two pages.
type bookmark struct {
	Namespace string `json:"s,omitempty"`
	Name      string `json:"n"`
	// Seen counts the objects of this name that were sent: two summaries can have one name.
	Seen int `json:"c"`
}

type listed interface {
	GetNamespace() string
	GetName() string
}

// firstAt is the index of the first object that does not come before the bookmark's name.
func firstAt[T listed](sorted []T, b bookmark) int {
	first, _ := slices.BinarySearchFunc(sorted, b, compareToBookmark)
	return first
}

func compareToBookmark[T listed](o T, b bookmark) int {
	return cmp.Or(cmp.Compare(o.GetNamespace(), b.Namespace), cmp.Compare(o.GetName(), b.Name))
}

func pageOf[T listed](sorted []T, limit int, from string) (page []T, next string, err error) {
	if limit < 0 {
		return nil, "", errors.New("limit cannot be negative")
	}
	start := 0
	if from != "" {
		var mark bookmark
		if text, err := base64.RawURLEncoding.DecodeString(from); err != nil || json.Unmarshal(text, &mark) != nil {
			return nil, "", errors.New("continue is not that of an earlier answer")
		}
		for start = firstAt(sorted, mark); mark.Seen > 0 && start < len(sorted) && compareToBookmark(sorted[start], mark) == 0; start++ {
			mark.Seen--
		}
	}
	if limit == 0 || limit >= len(sorted)-start {
		return sorted[start:], "", nil
	}
	end := start + limit
	mark := bookmark{Namespace: sorted[end-1].GetNamespace(), Name: sorted[end-1].GetName()}
	mark.Seen = end - firstAt(sorted, mark)
	return sorted[start:end], base64.RawURLEncoding.EncodeToString(wire.Canonical(mark)), nil
}
