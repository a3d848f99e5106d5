package state

import (
	"slices"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Offer is a plan's message. It is kept compressed, since a whole fleet's plans may wait for their turns at once.
type Offer struct {
	packed []byte
	trace  trace.SpanContext
	// list has the jobs that the plan shares, once they are fetched.
	list *wire.JobList
}

// NewOffer takes the JSON of a wire.StoredPlan, and the span that sent it.
func NewOffer(plan []byte, from trace.SpanContext) *Offer {
	return &Offer{packed: slices.Clone(s2.Encode(nil, plan)), trace: from}
}

// Plan decodes the plan. Once it has succeeded, it does not call fetch again.
func (o *Offer) Plan(fetch func(api.Digest) (*wire.JobList, error)) (*wire.Plan, error) {
	data, err := s2.Decode(nil, o.packed)
	if err != nil {
		return nil, err
	}
	stored, err := wire.Decode[wire.StoredPlan](data)
	if err != nil {
		return nil, err
	}
	if stored.List != "" && o.list == nil {
		if o.list, err = fetch(stored.List); err != nil {
			return nil, err
		}
	}
	return stored.Whole(o.list)
}
