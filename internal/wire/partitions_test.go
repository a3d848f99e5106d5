package wire

import (
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"
)

func TestASetsFiltersMatchJustItsClusters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := clusterKey(rapid.String().Draw(t, "name"))
		var set, own PartitionSet
		own[Partition(cluster)] = true
		if rapid.Bool().Draw(t, "all") {
			set = AllPartitions()
		}
		for _, partition := range rapid.SliceOf(rapid.IntRange(0, Partitions-1)).Draw(t, "flipped") {
			set[partition] = !set[partition]
		}
		want := rapid.Bool().Draw(t, "has")
		set[Partition(cluster)] = want
		if set.Has(cluster) != want || set.Covers(own) != want {
			t.Fatalf("Has or Covers is not %t", want)
		}
		matches := func(filters []string, subject string) bool {
			return slices.ContainsFunc(filters, func(filter string) bool { return server.SubjectMatchesFilter(subject, filter) })
		}
		for subject, filters := range map[string][]string{
			PlanSubject("100%s", cluster): set.Plans("100%s"), ClaimSubject(cluster): set.Claims(), ReportSubject(cluster): set.Reports(), SegmentSubject(cluster, 12): set.Segments(),
		} {
			if matches(filters, subject) != want || matches(filters, PlanSubject("other", cluster)) {
				t.Fatalf("%v: a match of %s is not %t, or another shard's plan matches", filters, subject, want)
			}
		}
	})
}
