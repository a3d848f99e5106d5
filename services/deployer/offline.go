package deployer

import (
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/engine/offline"
)

// OfflineRenderer renders plans as a worker does, with no cluster and no NATS.
type OfflineRenderer = offline.Renderer

// RenderedUnit is what an OfflineRenderer makes of one unit.
type RenderedUnit = offline.Unit

// NewOfflineRenderer takes the APIs that the clusters serve beside Kubernetes's own and those that their profiles bring.
func NewOfflineRenderer(blobs blob.Source, apiVersions []string) (*OfflineRenderer, error) {
	return offline.NewRenderer(blobs, apiVersions)
}
