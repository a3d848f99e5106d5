package planner

import (
	"context"
	"errors"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

const (
	treeBudget  = 128 << 20
	treeTimeout = 30 * time.Second
)

// trees gives the resolver the files of fetched sources. After a failure, nothing that was planned may be published.
type trees struct {
	get      func(context.Context, api.Digest) ([]byte, error)
	unpacked *blob.Memo[api.Digest, archive.Tree]
	failure  error
}

func newTrees(get func(context.Context, api.Digest) ([]byte, error)) *trees {
	return &trees{get: get, unpacked: blob.NewMemo[api.Digest, archive.Tree](treeBudget)}
}

// Tree implements resolve.Pins.
func (t *trees) Tree(digest api.Digest) (archive.Tree, error) {
	if tree, known := t.unpacked.Get(digest); known {
		return tree, nil
	}
	files, err := t.files(digest)
	tree := archive.NewTree(files)
	if err == nil {
		t.unpacked.Put(digest, tree, tree.Size())
	}
	return tree, err
}

// decryption has a resolver decrypt the files of these sources.
func (t *trees) decryption(with resolve.Decrypter) *resolve.Decryption {
	return &resolve.Decryption{Decrypter: with, Files: t.files}
}

// files reads a source's files in their own order, and does not keep them.
func (t *trees) files(digest api.Digest) ([]archive.File, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	ctx, cancel := context.WithTimeout(context.Background(), treeTimeout)
	defer cancel()
	data, err := t.get(ctx, digest)
	if err != nil {
		// No later try would find a blob that is lost, so that fails only the units which read it.
		if !errors.Is(err, bus.ErrNoBlob) {
			t.failure = err
		}
		return nil, err
	}
	return archive.Unpack(data)
}
