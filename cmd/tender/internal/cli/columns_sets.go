package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func setTable() table {
	return tableOf("NAME CHOSEN CANDIDATES CLUSTERS STATE AGE MESSAGE", func(s *api.Set, now time.Time) []string {
		ready, chosen := readiness(s.Status.Conditions), s.Chosen()
		return []string{
			s.Name, fmt.Sprintf("%d/%d", len(chosen), s.Spec.MaxReplicas), strconv.Itoa(len(s.Status.MatchingClusterRefs)),
			displayNames(chosen, len(chosen), maxListed), ready.Reason, age(s.CreationTimestamp, now), ready.Message,
		}
	})
}
