package catalog

import (
	"cmp"

	"github.com/tenderfleet/tender/pkg/api"
)

const defaultFailureThreshold = 3

// FailureThreshold is how many probes in a row must fail before the cluster counts as down.
func FailureThreshold(cluster *api.Cluster) int {
	return cmp.Or(cluster.Spec.ConsecutiveFailureThreshold, defaultFailureThreshold)
}
