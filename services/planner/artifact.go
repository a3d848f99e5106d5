package planner

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// isBehindService tells an artifact of Flux's whose address means something only inside the management cluster.
func isBehindService(want resolve.Want) bool {
	if want.Owner == (api.Key{}) || want.Request == nil || want.Request.URL == nil {
		return false
	}
	_, isService := wire.ServiceAddressOf(want.Request.URL.URL)
	return isService
}

func (s *sources) downloadThroughBridge(ctx context.Context, want resolve.Want) (source.Artifact, error) {
	request := want.Request.URL
	body, err := bus.Ask[[]byte](ctx, s.bus, wire.ArtifactSubject, wire.ArtifactQuery{Source: want.Owner, URL: request.URL})
	if errors.Is(err, nats.ErrNoResponders) {
		return source.Artifact{}, errors.New("no bridge answers, and only the bridge can reach Flux's artifact")
	}
	if err != nil {
		return source.Artifact{}, err
	}
	return source.FromBody(*body, request.Digest)
}
