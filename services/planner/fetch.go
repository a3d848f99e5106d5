package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// shelf is where fetched content is kept.
type shelf struct {
	put func(context.Context, []byte) error
	get func(context.Context, api.Digest) ([]byte, error)
}

func (s *sources) storeFor(t *tracked) shelf {
	return shelf{get: s.bus.Blob, put: func(ctx context.Context, data []byte) error {
		t.landing.Store(new(wire.Sum(data)))
		return s.bus.PutBlobs(ctx, data)
	}}
}

// fetch returns the last pin brought up to date. A failure keeps the last content beside it.
func (s *sources) fetch(ctx context.Context, on shelf, want resolve.Want, pin wire.Source) wire.Source {
	ctx, span := telemetry.Step(ctx, "fetch")
	timeout := cmp.Or(want.Timeout, s.config.FetchTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	artifact, err := s.download(limited, on, want, pin.Revision)
	if err == nil && !artifact.Unchanged && wire.Sum(artifact.Data) != pin.Blob {
		err = on.put(ctx, artifact.Data)
	}
	switch {
	case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		pin.Failure = fmt.Sprintf("no answer within the deadline of %s", timeout)
	case err != nil:
		pin.Failure = err.Error()
	case artifact.Unchanged:
		pin.Failure = ""
	default:
		pin.Failure, pin.Revision, pin.Blob = "", artifact.Revision, wire.Sum(artifact.Data)
	}
	span.SetAttributes(attribute.String("tender.revision", pin.Revision), attribute.Int("tender.bytes", len(artifact.Data)))
	if err != nil {
		err = errors.New("the source cannot be fetched") // The cause may quote a confidential address.
	}
	span.End(err)
	return pin
}

func (s *sources) download(ctx context.Context, on shelf, want resolve.Want, known string) (artifact source.Artifact, err error) {
	if isBehindService(want) {
		return s.downloadThroughBridge(ctx, want)
	}
	if want.Request != nil {
		return s.fetcher.Fetch(ctx, *want.Request, known)
	}
	tree, err := on.get(ctx, want.Pack.Tree)
	if err == nil {
		artifact.Data, err = s.fetcher.PackChart(ctx, tree, want.Pack.Path, want.Pack.UpdateDependencies)
	}
	return artifact, err
}
