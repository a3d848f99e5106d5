package bridge

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

const (
	// storeLag is how far the bridge's copy of the store may be behind the planner.
	storeLag        = 10 * time.Second
	artifactTimeout = 5 * time.Minute
)

// artifacts downloads Flux's artifacts for the planner, which has no way into the management cluster.
type artifacts struct {
	store   *inbound.Follower
	cluster *management.Cluster
}

// download uses the bridge's credentials, so it reads only addresses in the status of sources that the bridge has imported.
func (a artifacts) download(ctx context.Context, query wire.ArtifactQuery) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, artifactTimeout)
	defer cancel()
	address, isService := wire.ServiceAddressOf(query.URL)
	// The right to write one source's status must not give access to another source's files, or to any other Service.
	if isService && !address.Serves(query.Source) {
		return nil, fmt.Errorf("the address of the artifact of %s is not in that source's own folder", query.Source)
	}
	published := func(context.Context) (bool, error) { return a.isPublished(query), nil }
	if !isService || wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, storeLag, true, published) != nil {
		return nil, fmt.Errorf("%s has no artifact at that address", query.Source)
	}
	return a.cluster.Download(ctx, address)
}

func (a artifacts) isPublished(query wire.ArtifactQuery) bool {
	state := a.store.Stored()
	if state == nil || state.Origin(query.Source) == nil {
		return false
	}
	var artifact *api.Artifact
	switch source := state.Entries[query.Source].Object.(type) {
	case *api.GitRepository:
		artifact = source.Status.Artifact
	case *api.OCIRepository:
		artifact = source.Status.Artifact
	case *api.Bucket:
		artifact = source.Status.Artifact
	}
	return artifact != nil && artifact.URL == query.URL
}
