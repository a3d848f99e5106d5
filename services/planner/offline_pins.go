package planner

import (
	"context"
	"fmt"
	"maps"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// Folder is a working tree that stands in for a repository.
type Folder = source.Folder

// Selection says which files of a repository count.
type Selection = source.Selection

// OfflineContent is blobs by their digests.
type OfflineContent map[api.Digest][]byte

// Blob implements blob.Source.
func (c OfflineContent) Blob(_ context.Context, digest api.Digest) ([]byte, error) {
	data, found := c[digest]
	if !found {
		return nil, fmt.Errorf("%w: %s", bus.ErrNoBlob, digest)
	}
	return data, nil
}

// offlinePins fetches each source once, and keeps it in memory.
type offlinePins struct {
	*trees
	sources *sources
	folders map[api.Key]Folder
	content OfflineContent
	pins    map[api.Digest]*wire.Source
	missing map[api.Digest]resolve.Want
}

func newOfflinePins(fleet OfflineFleet) *offlinePins {
	content, fetcher := OfflineContent{}, source.NewFetcher()
	fetcher.Reach.Everywhere = true // The network is the user's own.
	return &offlinePins{
		trees: newTrees(content.Blob), sources: &sources{config: Config{FetchTimeout: fleet.FetchTimeout}, fetcher: fetcher},
		folders: fleet.Folders, content: content, pins: map[api.Digest]*wire.Source{}, missing: map[api.Digest]resolve.Want{},
	}
}

// Want implements resolve.Pins. It wants a suspended source too, whose last content only a store would have.
func (p *offlinePins) Want(want resolve.Want) *wire.Source {
	id := want.ID()
	if p.pins[id] == nil {
		p.missing[id] = want
	}
	return p.pins[id]
}

// Last implements core.Pins.
func (p *offlinePins) Last(id api.Digest) *wire.Source { return p.pins[id] }

func (p *offlinePins) fetchMissing(ctx context.Context) {
	for id, want := range p.missing {
		if folder, local := p.folders[want.Owner]; local {
			p.pins[id] = p.readFolder(folder, want)
			delete(p.missing, id)
		}
	}
	maps.Copy(p.pins, p.sources.fetchAll(ctx, p.missing, p.content, OfflineContent{}.Blob, nil))
	clear(p.missing)
}

func (p *offlinePins) readFolder(folder Folder, want resolve.Want) *wire.Source {
	pin := &wire.Source{ID: want.ID(), Owner: want.Owner}
	data, err := folder.Pack(want.Request.Selection())
	if err != nil {
		pin.Failure = err.Error()
		return pin
	}
	pin.Blob = wire.Sum(data)
	p.content[pin.Blob] = data
	return pin
}

// unsignedTree is said of a repository with verify that a working tree stands in for.
const unsignedTree = "spec.verify is not checked, since a working tree has no signature"

// needNoAccess takes from a repository the Secrets that only its fetch needs, which are seldom among the documents. It
// reports whether the repository had verify.
func needNoAccess(repository api.Object) (verified bool) {
	switch repository := repository.(type) {
	case *api.GitRepository:
		spec := &repository.Spec
		verified = spec.Verify != nil
		spec.SecretRef, spec.ProxySecretRef, spec.Verify = nil, nil, nil
	case *api.OCIRepository:
		spec := &repository.Spec
		verified = spec.Verify != nil
		spec.SecretRef, spec.CertSecretRef, spec.ProxySecretRef, spec.Verify = nil, nil, nil, nil
	}
	return verified
}
