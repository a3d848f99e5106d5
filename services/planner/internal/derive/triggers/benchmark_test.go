package triggers_test

import (
	"fmt"
	"testing"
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
