package triggers_test

import (
	"fmt"
	"testing"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
)

func BenchmarkEditATrigger(b *testing.B) {
	for _, records := range []int{100, 800} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			s := &store{t: b}
			s.apply(billing, eventTrigger(onHubs+perTenant+withKit), kit("text"), hub("h", "role: hub"))
			for i := range records {
				s.send("opened", fmt.Sprint("n", i), "{}")
			}
			b.ReportAllocs()
			for tier := int32(1); b.Loop(); tier++ {
				s.apply(eventTrigger(fmt.Sprint(onHubs, perTenant, withKit, ", tier: ", tier)))
				if got := *s.profile("t-n0").Spec.Tier; got != tier {
					b.Fatalf("the profile has the tier %d, want %d", got, tier)
				}
			}
		})
	}
}

func BenchmarkOneChangedMatch(b *testing.B) {
	for _, matches := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint("matches=", matches), func(b *testing.B) {
			s := &store{t: b}
			s.apply(eventSource(collected), eventTrigger(onHubs+byName+withKit), kit(portOfEach), hub("h", "role: hub"))
			source := catalog.Lookup[*api.EventSource](&s.Catalog, billingKey)
			objects := make([]string, matches)
			for i := range objects {
				objects[i] = service(fmt.Sprint("n", i), 1)
			}
			finding := findingOf(source, objects...)
			s.answerTo(billingKey, "h", finding)
			for port := 2; b.Loop(); port++ {
				finding.Objects[0] = findingOf(source, service("n0", port)).Objects[0]
				if got := s.answerTo(billingKey, "h", finding); got != "p-n0 configured" {
					b.Fatal(got)
				}
			}
		})
	}
}
