package plan_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
)

// atSizes runs a benchmark at each size. Its cost should grow no faster than the size, or not at all.
func atSizes(b *testing.B, name string, sizes []int, run func(b *testing.B, size int)) {
	b.Helper()
	for _, size := range sizes {
		b.Run(fmt.Sprint(name, "=", size), func(b *testing.B) {
			b.ReportAllocs()
			run(b, size)
		})
	}
}

func numbered(count int, document func(number string) string) (documents []string) {
	for i := range count {
		documents = append(documents, document(strconv.Itoa(i)))
	}
	return documents
}

func secretOf(number, value string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "c%s-sveltos-kubeconfig"}, "stringData": {"kubeconfig": %q}}`, number, value)
}

func registration(number string) string {
	const format = `{"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "metadata": {"name": "c%s", "labels": {"env": "prod", "id": "c%[1]s"}}}`
	return fmt.Sprintf(format, number) + "\n---\n" + secretOf(number, "text "+number)
}

// probedFleet registers clusters in changes of a given size, after the documents, and has each answer its first probe.
func probedFleet(b *testing.B, clusters, together int, documents ...string) *world {
	b.Helper()
	w := newWorld(b)
	w.apply(append(documents, configMap("edited", "first"), configMap("still", "first"))...)
	for batch := range slices.Chunk(numbered(clusters, registration), together) {
		w.apply(batch...)
		updates := w.updates
		w.change(func(d *change.Draft) {
			for _, update := range updates {
				p := update.Plan
				report := &wire.Report{Cluster: p.Cluster, Incarnation: p.Incarnation, Plan: p.Version, Connection: wire.Connection{Reachable: true, Version: "v1.34.1"}}
				w.fleet.Record(report)
				d.Observe(report)
			}
		})
	}
	return w
}

func fleetProfiles(count int) []string {
	return append(numbered(count-1, func(n string) string { return profile("p"+n, onProd, uses("still")) }), profile("app", onProd, uses("edited")))
}

func (w *world) expectUpdates(want int) {
	w.t.Helper()
	if len(w.updates) != want {
		w.t.Fatalf("%d plans have changed, want %d", len(w.updates), want)
	}
}

func BenchmarkEditFor1000Clusters(b *testing.B) {
	for name, together := range map[string]int{"alike/profiles": 1000, "registeredSingly/profiles": 1} {
		atSizes(b, name, []int{5, 50}, func(b *testing.B, profiles int) {
			w := probedFleet(b, 1000, together, fleetProfiles(profiles)...)
			for i := 0; b.Loop(); i++ {
				w.apply(configMap("edited", strconv.Itoa(i)))
				w.expectUpdates(1000)
			}
		})
	}
}

func BenchmarkRestartFor1000Clusters(b *testing.B) {
	atSizes(b, "profiles", []int{5, 50}, func(b *testing.B, profiles int) {
		w := probedFleet(b, 1000, 1000, fleetProfiles(profiles)...)
		snapshot := &wire.Change{Snapshot: true}
		for _, key := range w.stored.Keys() {
			snapshot.Put = append(snapshot.Put, w.stored.Get(key).Record())
		}
		for b.Loop() {
			snapshot.Number = w.stored.Number() + 1
			if _, err := w.stored.Fold(snapshot); err != nil {
				b.Fatal(err)
			}
			w.restart()
			w.expectUpdates(0)
		}
	})
}

func BenchmarkRegister(b *testing.B) {
	atSizes(b, "clusters", []int{500, 4000}, func(b *testing.B, clusters int) {
		for b.Loop() {
			probedFleet(b, clusters, 500)
		}
	})
}

func BenchmarkEditOneSecret(b *testing.B) {
	atSizes(b, "clusters", []int{500, 4000}, func(b *testing.B, clusters int) {
		w := probedFleet(b, clusters, 500)
		for i := 0; b.Loop(); i++ {
			w.apply(secretOf("0", strconv.Itoa(i)))
			w.expectUpdates(1)
		}
	})
}

// finish reports that a cluster has finished all that the planner awaits.
func (w *world) finish(p *wire.Plan) {
	report := &wire.Report{
		Cluster: p.Cluster, Incarnation: p.Incarnation, Plan: p.Version, Finished: map[api.Key]wire.PlanVersion{}, Connection: wire.Connection{Reachable: true},
	}
	for _, job := range p.Jobs {
		if job.Awaited() {
			report.Finished[job.Profile] = job.Generation
		}
	}
	w.fleet.Record(report)
	w.replan(0)
}

func BenchmarkRollOutOneByOne(b *testing.B) {
	atSizes(b, "clusters", []int{500, 4000}, func(b *testing.B, clusters int) {
		w := probedFleet(b, clusters, 500)
		for i := 0; b.Loop(); i++ {
			w.apply(configMap("edited", strconv.Itoa(i)), profile("app", onProd, "maxUpdate: 1", uses("edited")))
			for range clusters {
				at := slices.IndexFunc(w.updates, func(u plan.Update) bool { return u.Plan.Jobs[0].Phase == wire.HasSlot })
				w.finish(w.updates[at].Plan)
			}
		}
	})
}

func BenchmarkEditAProfileForEachCluster(b *testing.B) {
	for name, target := range map[string]string{
		"named/clusters":    "clusterRefs: [{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: default, name: c%s}]",
		"selected/clusters": "clusterSelector: {matchLabels: {env: prod, id: c%s}}",
	} {
		atSizes(b, name, []int{500, 4000}, func(b *testing.B, clusters int) {
			w := probedFleet(b, clusters, 500)
			for i := 1; b.Loop(); i++ {
				w.apply(numbered(clusters, func(n string) string { return profile("p"+n, fmt.Sprintf(target, n), fmt.Sprint("tier: ", i)) })...)
				w.expectUpdates(clusters)
			}
		})
	}
}

func BenchmarkAddAndRemoveProfilesOnOneCluster(b *testing.B) {
	atSizes(b, "profiles", []int{250, 2000}, func(b *testing.B, count int) {
		w := probedFleet(b, 1, 1)
		for b.Loop() {
			profiles := fleetProfiles(count)
			w.apply(profiles...)
			w.delete(profiles...)
			w.finish(w.updates[0].Plan)
			w.expect("c0", "")
		}
	})
}
