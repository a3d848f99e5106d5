package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	usualLimit, largestLimit = 100, 1000
	// searchedRows bounds the work for one answer, and its size.
	searchedRows = 50_000
)

// Search returns the newest entries that pass a query's filters. It changes nothing in the trail.
func Search(trail wire.Audit, query contract.AuditQuery, now time.Time, fetch func(api.Digest) ([]byte, error)) (contract.AuditTrail, error) {
	if err := check(query); err != nil {
		return contract.AuditTrail{}, err
	}
	query.Limit = cmp.Or(query.Limit, usualLimit)
	if oldest := oldestKept(now); query.Since.Before(oldest) {
		query.Since = oldest
	}
	s := search{query: query, answer: contract.AuditTrail{Items: []contract.AuditEntry{}}}
	s.scan(trail.Entries)
	for _, page := range slices.Backward(trail.Pages) {
		if s.answer.Continue != 0 || s.isPast(page.First) || !s.overlaps(page.Earliest, page.Latest) {
			continue
		}
		blob, err := fetch(page.Blob)
		var entries []contract.AuditEntry
		if err == nil {
			entries, err = openPage(blob)
		}
		if err != nil {
			return contract.AuditTrail{}, fmt.Errorf("read the audit trail from %s to %s: %w", page.Earliest.Format(time.RFC3339), page.Latest.Format(time.RFC3339), err)
		}
		s.scan(entries)
	}
	return s.answer, nil
}

func check(query contract.AuditQuery) error {
	switch {
	case query.Limit < 0 || query.Limit > largestLimit:
		return bus.Refusal(fmt.Sprintf("the limit must be from 1 to %d", largestLimit))
	case query.Action != "" && !slices.Contains(contract.Actions(), query.Action):
		return bus.Refusal(fmt.Sprintf("there is no action %.40q; use one of %s", query.Action, contract.Actions()))
	case query.Kind != "" && query.Kind.APIVersion() == "":
		return bus.Refusal(fmt.Sprintf("there is no kind %.60q", query.Kind))
	}
	return nil
}

// search is the state of one answer.
type search struct {
	query  contract.AuditQuery
	answer contract.AuditTrail
	rows   int
}

// scan goes back through some entries. It sets Continue to the change at which the next page is to begin.
func (s *search) scan(entries []contract.AuditEntry) {
	for _, entry := range slices.Backward(entries) {
		if s.isPast(entry.Change) {
			continue
		}
		shown, passes := s.filter(entry)
		if s.rows >= searchedRows || passes && len(s.answer.Items) == s.query.Limit {
			s.answer.Continue = entry.Change
			return
		}
		s.rows += rowsOf(entry)
		if passes {
			s.answer.Items = append(s.answer.Items, shown)
		}
	}
}

// isPast reports whether an earlier page has covered a change.
func (s *search) isPast(change api.ChangeNumber) bool {
	return s.query.Continue != 0 && change > s.query.Continue
}

func (s *search) overlaps(earliest, latest time.Time) bool {
	return !latest.Before(s.query.Since) && (s.query.Until.IsZero() || earliest.Before(s.query.Until))
}

func (s *search) filter(entry contract.AuditEntry) (shown contract.AuditEntry, passes bool) {
	q := s.query
	_, name, _ := strings.Cut(entry.By, ":")
	byOther := q.By != "" && !strings.EqualFold(q.By, entry.By) && !strings.EqualFold(q.By, name)
	if byOther || !fits(q.Action, entry.Action) || !s.overlaps(entry.Time, entry.Time) {
		return entry, false
	}
	if q.Kind == "" && q.Namespace == "" && q.Name == "" {
		return entry, true
	}
	entry.Objects = slices.DeleteFunc(slices.Clone(entry.Objects), func(result contract.Result) bool {
		key := result.Object
		return !fits(q.Kind, key.Kind) || !fits(q.Namespace, key.Namespace) || !fits(q.Name, key.Name)
	})
	return entry, len(entry.Objects) > 0
}

func fits[S ~string](wanted, actual S) bool { return wanted == "" || wanted == actual }
