package queries

import (
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Question is answered in two steps: each of the folds that divide the fleet gives its part, and one adds them up.
// A part travels as JSON, and is read after the fold has moved on.
type Question[Query, Part, Answer any] struct {
	// Name tells the question from the others, between replicas.
	Name  string
	part  func(fold.View, Query) (Part, error)
	merge func(Query, basis, []Part) Answer
}

// Reply is a part, and what it was made from.
type Reply[Part any] struct {
	Part      Part
	Position  contract.Position
	Stored    api.ChangeNumber
	Unplanned bool
	// Groups is a digest of the ClusterGroups' versions.
	Groups api.Digest
}

// basis is what all the parts of an answer were made from.
type basis struct {
	// position has been reached by every fold.
	position contract.Position
	// unplanned says that some part lacks the plans of a change that some part knows of.
	unplanned bool
	// samePlans says that all the folds had read the planner's messages equally far.
	samePlans bool
}

// ErrMixed says that a ClusterGroup changed between two parts, so that their sum would be of no group. Ask again.
var ErrMixed = errors.New("the parts of an answer do not fit together")

// Part answers for the clusters of one fold.
func (q Question[Query, Part, Answer]) Part(f fold.View, query Query) (Reply[Part], error) {
	part, err := q.part(f, query)
	groups := map[api.Key]string{}
	for key, entry := range f.Desired.Catalog.All(api.KindClusterGroup) {
		groups[key] = entry.Object.GetResourceVersion()
	}
	return Reply[Part]{Part: part, Position: f.Position, Stored: f.Desired.Stored(), Unplanned: !f.Desired.AllPlanned(), Groups: wire.DigestOf(groups)}, err
}

// Merge adds up the replies of folds that have each partition exactly once. It may change them.
func (q Question[Query, Part, Answer]) Merge(query Query, replies []Reply[Part]) (none Answer, err error) {
	first := &replies[0]
	b := basis{position: first.Position, samePlans: true}
	parts := make([]Part, len(replies))
	for i, reply := range replies {
		if reply.Groups != first.Groups {
			return none, ErrMixed
		}
		parts[i] = reply.Part
		b.position = fold.Earlier(b.position, reply.Position)
		b.unplanned = b.unplanned || reply.Unplanned || reply.Stored != first.Stored
		b.samePlans = b.samePlans && reply.Position.Desired == first.Position.Desired
	}
	return q.merge(query, b, parts), nil
}

// ofOneFold makes a question that the one fold for which holds is true answers alone.
func ofOneFold[Query, Answer any](name string, holds func(fold.View, Query) bool, answer func(fold.View, Query) (Answer, error)) Question[Query, *Answer, Answer] {
	return Question[Query, *Answer, Answer]{
		Name: name,
		part: func(f fold.View, query Query) (*Answer, error) {
			if !holds(f, query) {
				return nil, nil
			}
			whole, err := answer(f, query)
			return &whole, err
		},
		merge: func(_ Query, _ basis, parts []*Answer) Answer {
			return *parts[slices.IndexFunc(parts, func(part *Answer) bool { return part != nil })]
		},
	}
}

// Tally gives the fleet's counters.
var Tally = Question[struct{}, fold.Tally, fold.Tally]{
	Name: "tally",
	part: func(f fold.View, _ struct{}) (fold.Tally, error) { return f.Totals.Tally, nil },
	merge: func(_ struct{}, _ basis, parts []fold.Tally) (sum fold.Tally) {
		for i := range parts {
			sum.Add(&parts[i], +1)
		}
		return sum
	},
}
