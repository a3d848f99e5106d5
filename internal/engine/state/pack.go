package state

import (
	"bytes"
	"slices"

	"github.com/klauspost/compress/s2"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/wire"
)

// packed is JSON values, compressed.
type packed []byte

func pack(values ...[]byte) packed {
	return slices.Clone(s2.Encode(nil, bytes.Join(values, []byte{0}))) // No JSON has this byte.
}

func unpack[T any](p packed, read func([]byte) (*T, error), each func(*T)) error {
	whole, err := s2.Decode(nil, p)
	for len(whole) > 0 && err == nil {
		var data []byte
		data, whole, _ = bytes.Cut(whole, []byte{0})
		var value *T
		if value, err = read(data); err == nil {
			each(value)
		}
	}
	return err
}

// Offer is a plan that waits for its cluster's turn. It is packed meanwhile, since a whole fleet's may wait at once.
type Offer struct {
	plan  packed
	trace trace.SpanContext
}

// NewOffer takes the JSON of a plan, and the span that sent it.
func NewOffer(plan []byte, from trace.SpanContext) *Offer { return &Offer{pack(plan), from} }

// Plan decodes the plan.
func (o *Offer) Plan() (*wire.Plan, error) { return unpackPlan(o.plan) }

// plans lets the plans of like clusters share their jobs.
var plans wire.PlanReader

func unpackPlan(p packed) (plan *wire.Plan, err error) {
	err = unpack(p, plans.Read, func(read *wire.Plan) { plan = read })
	return plan, err
}

// outcomesInPack compress nearly as well as more would.
const outcomesInPack = 16

// Stored is what the store holds of a cluster from earlier work. It stays packed until the cluster has its turn.
type Stored struct {
	Report *wire.Report
	packs  []packed
	loose  [][]byte
}

// Add takes the JSON of an outcome. It packs as it goes, since a worker reads the records of all its clusters at once.
func (s *Stored) Add(outcome []byte) {
	s.loose = append(s.loose, outcome)
	if len(s.loose) == outcomesInPack {
		s.packs, s.loose = s.packAll(), nil
	}
}

func (s *Stored) packAll() []packed { return append(s.packs, pack(s.loose...)) }
