package change

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Review makes a draft part of a reviewer's plan. The draft's catalog then has stand-ins for what viewers may not read.
type Review struct {
	// StandIn gives a new entry the same stand-ins. So it equals the stored one whatever their values, and no guess is confirmed.
	StandIn func(*catalog.Entry) *catalog.Entry
	// Unchecked is what the draft has had to leave open.
	Unchecked []contract.Problem
}

// Skip notes why an object is not checked.
func (r *Review) Skip(object api.Key, why string) {
	note := contract.Problem{Object: object, Message: why}
	if !slices.Contains(r.Unchecked, note) {
		r.Unchecked = append(r.Unchecked, note)
	}
}

// reviewed is an entry as the draft is to store it.
func (d *Draft) reviewed(entry *catalog.Entry) *catalog.Entry {
	if d.Review == nil {
		return entry
	}
	if key := api.KeyOf(entry.Object); key.Kind.Confidential() && d.stored.Get(key) != nil {
		d.Review.Skip(key, "its values are not compared with the stored ones")
	}
	return d.Review.StandIn(entry)
}
