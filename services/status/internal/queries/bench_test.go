package queries_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// BenchmarkHealthChecks has 10,000 clusters with 20 profiles, and a check of each type. Every tenth cluster fails one.
func BenchmarkHealthChecks(b *testing.B) {
	w := fleettest.New(b)
	w.Put(fleettest.Check(api.LivenessAddons, api.LivenessHealthCheck), fleettest.Pods())
	var jobs []wire.Job
	for i := range 20 {
		jobs = append(jobs, w.Job(fmt.Sprint("p", i), "a"))
	}
	passing, failing := fleettest.FactOf(), fleettest.FactOf(fleettest.Pod("api", api.StatusDegraded, "it restarts"))
	for i := range 10_000 {
		name, fact := fmt.Sprint("c", i), passing
		if i%10 == 0 {
			fact = failing
		}
		w.Add(name, jobs...)
		w.Tell(name, fleettest.Reachable, fact)
		for _, job := range jobs {
			w.Done(name, job.Profile.Name, "a")
		}
	}
	w.Settle()
	b.Run("the status", func(b *testing.B) {
		for b.Loop() {
			listing, err := fleettest.Ask(queries.List, contract.ListQuery{Kind: api.KindClusterHealthCheck}, w.Fleet)
			w.OK(err)
			b.ReportMetric(float64(len(listing.Items[0]))/1024, "KiB")
		}
	})
	b.Run("a page of resources", func(b *testing.B) {
		for b.Loop() {
			_, err := fleettest.Ask(queries.Resources, contract.ResourcesQuery{Limit: 500}, w.Fleet)
			w.OK(err)
		}
	})
}

// BenchmarkATenantsView has 10,000 clusters with 20 profiles. The tenant has two of them, on each cluster or on 100.
func BenchmarkATenantsView(b *testing.B) {
	w := fleettest.New(b)
	var jobs []wire.Job
	for i := range 20 {
		var tenant api.Tenant
		if i < 2 {
			tenant = shop
		}
		jobs = append(jobs, w.JobOf(tenant, fmt.Sprint("p", i), "a"))
		w.Put(fleettest.ObjectOf(tenant, jobs[i].Profile))
	}
	var clusters []string
	for i := range 10_000 {
		clusters = append(clusters, fmt.Sprint("c", i))
		w.Add(clusters[i], jobs...)
		for _, job := range jobs {
			w.Done(clusters[i], job.Profile.Name, "a")
		}
	}
	w.Settle()
	everywhere := fleettest.Giving(shop)
	everywhere.Spec.ClusterSelector.MatchExpressions[0].Operator = metav1.LabelSelectorOpExists
	w.Put(everywhere)
	b.Run("on 10,000 clusters", func(b *testing.B) {
		for b.Loop() {
			w.Of(shop)
		}
	})
	for _, cluster := range clusters[100:] {
		w.Plan(fleettest.PlanOf(cluster, jobs[2:]...))
	}
	w.Put(fleettest.Giving(shop, clusters[:100]...))
	w.Settle()
	b.Run("on 100 clusters", func(b *testing.B) {
		for b.Loop() {
			w.Of(shop)
		}
	})
}
