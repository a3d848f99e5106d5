package queries_test

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/queries"
)

// BenchmarkSummaries has 2,000 clusters with 50 profiles. The graph is what the bridge asks for in place of all summaries.
func BenchmarkSummaries(b *testing.B) {
	w := fleettest.New(b)
	var jobs []wire.Job
	for i := range 50 {
		jobs = append(jobs, w.Job(fmt.Sprint("p", i), "a"))
	}
	for i := range 2000 {
		w.Add(fmt.Sprint("c", i), jobs...)
	}
	w.Settle()
	for name, limit := range map[string]int{"all": 0, "a page of 500": 500} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := fleettest.Ask(queries.List, contract.ListQuery{Kind: api.KindClusterSummary, Limit: limit}, w.Fleet)
				w.OK(err)
			}
		})
	}
	b.Run("the graph", func(b *testing.B) {
		for b.Loop() {
			_, err := fleettest.Ask(queries.Graph, contract.GraphQuery{}, w.Fleet)
			w.OK(err)
		}
	})
}
