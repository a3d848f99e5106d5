package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// blobStore is where fetched content is kept.
type blobStore struct {
	put func(context.Context, []byte) error
	get func(context.Context, api.Digest) ([]byte, error)
}

func (s *sources) storeFor(t *tracked) blobStore {
	return blobStore{get: s.bus.Blob, put: func(ctx context.Context, data []byte) error {
		t.storing.Store(new(wire.Sum(data)))
		return s.bus.PutBlobs(ctx, data)
	}}
}

// fetchesAtOnce bounds the fetches of fetchAll.
const fetchesAtOnce = 8

// fetchAll fetches sources that are not tracked, and adds their content to a map. What that lacks, stored may have.
// A review, unless it is nil, bounds the fetches.
func (s *sources) fetchAll(ctx context.Context, wants map[api.Digest]resolve.Want, content map[api.Digest][]byte,
	stored func(context.Context, api.Digest) ([]byte, error), review *review,
) map[api.Digest]*wire.Source {
	var mu sync.Mutex
	blobs := blobStore{
		put: func(_ context.Context, data []byte) error {
			mu.Lock()
			defer mu.Unlock()
			content[wire.Sum(data)] = data
			review.noteFetched(len(data))
			return nil
		},
		get: func(ctx context.Context, digest api.Digest) ([]byte, error) {
			mu.Lock()
			data := content[digest]
			mu.Unlock()
			if data != nil {
				return data, nil
			}
			return stored(ctx, digest)
		},
	}
	pins := map[api.Digest]*wire.Source{}
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for id, want := range wants {
		if review != nil && want.Request != nil {
			want.Request = new(*want.Request)
			want.Request.ForReviewer = true
		}
		group.Go(func() error {
			pin := wire.Source{ID: id, Owner: want.Owner}
			if review.mayFetch() {
				pin, _ = s.fetch(ctx, blobs, want, pin, following{})
			} else {
				pin.Failure = resolve.NotFetched
			}
			mu.Lock()
			defer mu.Unlock()
			pins[id] = &pin
			return nil
		})
	}
	_ = group.Wait() // A failure is in its pin.
	return pins
}

// following is what a fetch for a FleetSync knows. The zero value is for any other.
type following struct {
	mirror *source.Mirror
	// hasFiles is false if the files are needed even of a commit that is known, as they are by a new leader.
	hasFiles bool
}

// fetch returns the last pin brought up to date. A failure keeps the last content beside it.
func (s *sources) fetch(ctx context.Context, blobs blobStore, want resolve.Want, pin wire.Source, followed following) (wire.Source, source.Artifact) {
	ctx, span := telemetry.Step(ctx, "fetch")
	timeout := cmp.Or(want.Timeout, s.config.FetchTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	artifact, err := s.download(limited, blobs, want, pin.Revision, followed)
	// Content that is pinned stays as it was packed, so that no unit is rendered again for nothing.
	artifact.Unchanged = artifact.Unchanged || followed.mirror != nil && artifact.Revision == pin.Revision
	if err == nil && !artifact.Unchanged && wire.Sum(artifact.Data) != pin.Blob {
		err = blobs.put(ctx, artifact.Data)
	}
	switch {
	case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		pin.Failure = fmt.Sprintf("no answer within the deadline of %s", timeout)
	case errors.Is(err, source.ErrNotForReviewers):
		pin.Failure = resolve.NoHelper
	case err != nil:
		pin.Failure = err.Error()
	case artifact.Unchanged:
		pin.Failure = ""
	default:
		pin.Failure, pin.Revision, pin.Blob = "", artifact.Revision, wire.Sum(artifact.Data)
	}
	span.SetAttributes(attribute.String("tender.revision", pin.Revision), attribute.Int("tender.bytes", len(artifact.Data)))
	if err != nil {
		span.End(errors.New("the source cannot be fetched")) // The cause may quote a confidential address.
		return pin, source.Artifact{}
	}
	span.End(nil)
	return pin, artifact
}

func (s *sources) download(ctx context.Context, blobs blobStore, want resolve.Want, known string, followed following) (artifact source.Artifact, err error) {
	if followed.mirror != nil {
		if !followed.hasFiles {
			known = ""
		}
		return s.fetcher.Follow(ctx, *want.Request, known, followed.mirror)
	}
	if isBehindService(want) {
		return s.downloadThroughBridge(ctx, want)
	}
	if want.Request != nil {
		return s.fetcher.Fetch(ctx, *want.Request, known)
	}
	tree, err := blobs.get(ctx, want.Pack.Tree)
	if err == nil {
		artifact.Data, err = s.fetcher.PackChart(ctx, tree, want.Pack.Path, source.Dependencies{Update: want.Pack.UpdateDependencies, Confined: want.Pack.Confined})
	}
	return artifact, err
}

// isBehindService reports whether a source is an artifact of Flux's whose address means something only inside the management cluster.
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
