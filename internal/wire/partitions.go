package wire

import (
	"fmt"
	"strconv"

	"github.com/tenderfleet/tender/pkg/api"
)

// PartitionSet is some partitions. Its methods give the filters with which a reader gets only their messages.
type PartitionSet [Partitions]bool

// AllPartitions has every partition.
func AllPartitions() (all PartitionSet) {
	for partition := range all {
		all[partition] = true
	}
	return all
}

// Has reports whether a cluster is in one of the partitions.
func (s *PartitionSet) Has(cluster api.Key) bool { return s[Partition(cluster)] }

// Covers reports whether the set has every partition of another.
func (s *PartitionSet) Covers(other PartitionSet) bool {
	for partition, wanted := range other {
		if wanted && !s[partition] {
			return false
		}
	}
	return true
}

// Plans filters the plans of one shard.
func (s *PartitionSet) Plans(shard api.Shard) []string {
	return s.filters("tender.plan." + token(string(shard)) + ".%s.*")
}

// Claims filters the claims.
func (s *PartitionSet) Claims() []string { return s.filters("tender.claim.%s.*") }

// Reports filters the reports.
func (s *PartitionSet) Reports() []string { return s.filters("tender.report.%s.*") }

// Segments filters the segments of the records.
func (s *PartitionSet) Segments() []string { return s.filters("tender.record.%s.*.*") }

func (s *PartitionSet) filters(pattern string) (filters []string) {
	if *s == AllPartitions() {
		return []string{fmt.Sprintf(pattern, "*")}
	}
	for partition, has := range s {
		if has {
			filters = append(filters, fmt.Sprintf(pattern, strconv.Itoa(partition)))
		}
	}
	return filters
}
