package inbound

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// sharedSetStep stores a set whose choice a live Sveltos makes, and stores it again whenever that choice changes. Each
// of the two sees only its own clusters, so if both chose, the set would have twice its size.
func sharedSetStep(key api.Key, set *management.Object, home management.Home) step {
	s := putStep(key, set, home.ID)
	chosen, _, _ := unstructured.NestedFieldNoCopy(set.Object, "status", "selectedClusterRefs")
	s.origin.Shared = true
	s.origin.Content = wire.Sum(append([]byte(set.Content), wire.Canonical(chosen)...))
	return s
}
