package documents

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Place is where an object stands in a list. It names the object, so that others may come and go between two pages.
type Place struct {
	Namespace string `json:"s,omitempty"`
	Name      string `json:"n"`
	// Cluster and Profile are set for a pair, since two pairs can have one name. In an observer's report, Profile is the observer.
	Cluster api.Key `json:"cluster,omitzero"`
	Profile api.Key `json:"profile,omitzero"`
}

func (p *Place) compare(other *Place) int {
	if order := cmp.Or(strings.Compare(p.Namespace, other.Namespace), strings.Compare(p.Name, other.Name)); order != 0 {
		return order
	}
	return cmp.Or(p.Cluster.Compare(other.Cluster), p.Profile.Compare(other.Profile))
}

// Page is one fold's part of a page of a list.
type Page struct {
	Items []item
	// Total counts the objects of all pages, and More says that there is a next page.
	Total int
	More  bool
}

// item has a finished object or, if the object's status adds up over the fleet, one fold's part of that.
type item struct {
	Place      Place
	Object     json.RawMessage `json:",omitempty"`
	Profile    *profilePart    `json:",omitempty"`
	Check      *checkPart      `json:",omitempty"`
	Group      *groupPart      `json:",omitempty"`
	Promotion  *promotionPart  `json:",omitempty"`
	Classifier *classifierPart `json:",omitempty"`
	Roles      *rolesPart      `json:",omitempty"`
	Trigger    *triggerPart    `json:",omitempty"`
}

// MergePages makes the fleet's page of each fold's. Last is nil unless there is a next page.
func MergePages(kind api.Kind, limit int, pages []Page) (objects []json.RawMessage, total int, last *Place) {
	var items []*item
	more := false
	for _, page := range pages {
		for i := range page.Items {
			items = append(items, &page.Items[i])
		}
		total, more = total+page.Total, more || page.More
	}
	copies := 1
	if addsUp(kind) {
		copies, total = len(pages), slices.MinFunc(pages, func(a, b Page) int { return a.Total - b.Total }).Total
	}
	slices.SortFunc(items, func(a, b *item) int { return a.Place.compare(&b.Place) })
	objects = []json.RawMessage{}
	for places := 0; len(items) > 0 && (limit == 0 || places < limit); places++ {
		last = &items[0].Place
		same := 1
		for same < len(items) && items[same].Place == *last {
			same++
		}
		// An object that some fold lacks was made or deleted while the question was under way.
		if same == copies {
			objects = append(objects, finish(items[:same]))
		}
		items = items[same:]
	}
	if !more && len(items) == 0 {
		last = nil
	}
	return objects, total, last
}

func finish(parts []*item) json.RawMessage {
	switch {
	case parts[0].Profile != nil:
		return wire.Canonical(mergeProfile(parts))
	case parts[0].Check != nil:
		return wire.Canonical(mergeCheck(parts))
	case parts[0].Classifier != nil:
		return wire.Canonical(mergeClassifier(parts))
	case parts[0].Trigger != nil:
		return wire.Canonical(mergeTrigger(parts))
	case parts[0].Roles != nil:
		return wire.Canonical(mergeRoles(parts))
	case parts[0].Group != nil:
		return wire.Canonical(mergeGroup(parts))
	case parts[0].Promotion != nil:
		return wire.Canonical(mergePromotion(parts))
	}
	return parts[0].Object
}

// entry is an object that was found. Its status is made only if it is on the page.
type entry struct {
	Place
	// object is nil for what is reported of a cluster. at is the position of a pair.
	object  api.Object
	cluster *fold.Cluster
	at      int
}

// selection keeps the first entries after a place, and never holds or sorts more than two pages of them.
type selection struct {
	after *Place
	// limit is zero for no limit.
	limit int
	total int
	kept  []*entry
	// more says that entries were dropped. The first limit of those kept are then in order.
	more bool
}

func (s *selection) add(e entry) {
	s.total++
	if s.after != nil && e.compare(s.after) <= 0 || s.more && e.compare(&s.kept[s.limit-1].Place) > 0 {
		return
	}
	s.kept = append(s.kept, new(e))
	if s.limit > 0 && len(s.kept)/2 >= s.limit {
		s.trim()
	}
}

func (s *selection) trim() {
	slices.SortFunc(s.kept, func(a, b *entry) int { return a.compare(&b.Place) })
	if s.limit > 0 && len(s.kept) > s.limit {
		s.kept, s.more = s.kept[:s.limit], true
	}
}
