package fold_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fleettest"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

// BenchmarkFold is for profiles: it has the decoding, the totals and the news of one outcome, with no NATS.
func BenchmarkFold(b *testing.B) {
	const profiles = 50
	for _, clusters := range []int{100, 10_000} {
		b.Run(fmt.Sprint(clusters), func(b *testing.B) {
			w := fleettest.New(b)
			fold := func(pair int, state api.State) []byte {
				return wire.Canonical(fleettest.OutcomeOf(fmt.Sprint("c", pair/profiles), fmt.Sprint("p", pair%profiles), "a", state))
			}
			take := func(data []byte) {
				var o wire.Outcome
				w.OK(json.Unmarshal(data, &o))
				w.Outcome(&o)
			}
			var jobs []wire.Job
			for p := range profiles {
				jobs = append(jobs, w.Job(fmt.Sprint("p", p), "a"))
			}
			w.Group("all", &metav1.LabelSelector{})
			for c := range clusters {
				w.Add(fmt.Sprint("c", c), jobs...)
				for p := range profiles {
					take(fold(c*profiles+p, api.StateProvisioned))
				}
			}
			w.Observe = notify.NewBatcher(w.Fleet, map[api.Key]*wire.NotifiedCluster{}, nil).Observe
			w.Settle()
			var messages [][]byte
			for _, state := range []api.State{api.StateProvisioning, api.StateProvisioned} {
				for i := range 5000 {
					messages = append(messages, fold(i*7919%(clusters*profiles), state))
				}
			}
			for i := 0; b.Loop(); i++ {
				take(messages[i%len(messages)])
				w.Settle()
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB")
			runtime.KeepAlive(w)
		})
	}
}
