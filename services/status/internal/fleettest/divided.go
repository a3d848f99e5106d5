package fleettest

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// NewDivided returns a world, and some folds that divide it. Owner gives the fold of each partition.
func NewDivided(t testing.TB, folds int, owner func(partition int) int) (whole *World, parts []*World) {
	whole = New(t)
	shares := make([]wire.PartitionSet, folds)
	for partition := range wire.Partitions {
		shares[owner(partition)][partition] = true
	}
	for _, share := range shares {
		part := New(t)
		part.Partitions, part.Revisions = share, whole.Revisions
		whole.parts = append(whole.parts, part)
	}
	return whole, whole.parts
}

// NewDividedHistory also returns two to four folds that divide the history's fleet at random.
func NewDividedHistory(t *testing.T, r *rapid.T) (*History, []*World) {
	folds := rapid.IntRange(2, 4).Draw(r, "folds")
	owners := map[int]int{0: rapid.IntRange(0, folds-1).Draw(r, "first")}
	for _, name := range someClusters {
		owners[wire.Partition(ClusterKey(name))] = rapid.IntRange(0, folds-1).Draw(r, name)
	}
	whole, parts := NewDivided(t, folds, func(partition int) int { return owners[partition] })
	return newHistory(whole), parts
}

// each feeds the whole fold, and the parts that hold a cluster or, with no cluster, all parts.
func (w *World) each(cluster api.Key, feed func(*fold.Fleet)) {
	feed(w.Fleet)
	for _, part := range w.parts {
		if cluster == (api.Key{}) || part.Partitions.Has(cluster) {
			feed(part.Fleet)
		}
	}
}

// Plan gives each fold a copy of its own, as do the methods after it.
func (w *World) Plan(plan *wire.Plan) {
	w.each(plan.Cluster, func(f *fold.Fleet) { f.Plan(new(*plan)) })
}

// Report takes in a report.
func (w *World) Report(report *wire.Report) {
	w.each(report.Cluster, func(f *fold.Fleet) { f.Report(new(*report)) })
}

// Outcome takes in an outcome.
func (w *World) Outcome(outcome *wire.Outcome) {
	w.each(outcome.Cluster, func(f *fold.Fleet) { f.Outcome(new(*outcome)) })
}

// Worker takes in an entry of the roster.
func (w *World) Worker(worker *wire.Worker) {
	w.each(api.Key{}, func(f *fold.Fleet) { f.Worker(new(*worker)) })
}

// ChartListing takes in a listing.
func (w *World) ChartListing(listing *wire.ChartListing) {
	w.each(api.Key{}, func(f *fold.Fleet) { f.Desired.ChartListing(listing) })
}

func (w *World) change(change *wire.Change) {
	w.each(api.Key{}, func(f *fold.Fleet) { w.OK(f.Change(change)) })
}

func (w *World) markPlanned() {
	w.each(api.Key{}, func(f *fold.Fleet) { f.Desired.Mark(&wire.Mark{Change: f.Desired.Stored()}) })
}

// Sent passes a value through JSON, unless it is of the first fold. That stands for the replica which was asked.
func Sent[T any](from int, value T) T {
	if from == 0 {
		return value
	}
	received, err := wire.Decode[T](wire.Canonical(value))
	if err != nil {
		panic(err)
	}
	return *received
}

// Ask answers a question from assessed folds that divide a fleet, as the service does.
func Ask[Query, Part, Answer any](q queries.Question[Query, Part, Answer], query Query, folds ...*fold.Fleet) (none Answer, err error) {
	var commons []fold.Common
	for i, f := range folds {
		commons = append(commons, Sent(i, f.Common()))
	}
	var replies []queries.Reply[Part]
	for i, f := range folds {
		reply, err := q.Part(fold.View{Fleet: f, Common: Sent(i, fold.MergeCommon(commons)), Now: Now}, Sent(i, query))
		if err != nil {
			return none, err
		}
		replies = append(replies, Sent(i, reply))
	}
	return q.Merge(query, replies)
}

// AskProgress is Ask for that question.
func AskProgress(query contract.ProgressQuery, folds ...*fold.Fleet) (contract.Progress, error) {
	return queries.AskProgress(query, func(query queries.ProgressQuery) (queries.ProgressAnswer, error) {
		return Ask(queries.Progress, query, folds...)
	})
}
