package run

import (
	"context"

	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Content is the decoded content that all clusters share, and the processes that render it.
type Content struct {
	blobs     blob.Source
	store     *render.Store
	charts    *blob.Cache[*helm.Archive]
	revisions *blob.Cache[*wire.Revision]
	pool      *renderer.Pool
	// These have the renders that depend on nothing of their cluster.
	manifests *blob.Memo[manifestsKey, sharedManifests]
	renders   *helm.Renders
}

// NewContent returns caches over a source of blobs.
func NewContent(blobs blob.Source) *Content {
	return &Content{
		blobs: blobs, store: render.NewStore(blobs), pool: renderer.NewPool(renderer.DefaultLimits()),
		charts: blob.NewCache(blobs, 16<<20, helm.NewArchive), revisions: blob.NewCache(blobs, 16<<20, wire.Decode[wire.Revision]),
		manifests: blob.NewMemo[manifestsKey, sharedManifests](8 << 20), renders: helm.NewRenders(),
	}
}

// Renderer runs an owner's code in the processes that render.
func (c *Content) Renderer(owner string) renderer.Renderer {
	return renderer.Renderer{Pool: c.pool, Owner: owner}
}

// Resolve fetches the revisions that a plan names, but for those that an earlier plan has.
func (c *Content) Resolve(ctx context.Context, plan *wire.Plan, earlier schedule.Plan) (schedule.Plan, error) {
	resolved := schedule.Plan{Plan: plan, Revisions: map[api.Digest]*wire.Revision{}}
	for i := range plan.Jobs {
		for _, digest := range []api.Digest{plan.Jobs[i].Revision, plan.Jobs[i].Next} {
			revision := earlier.Revision(digest)
			if revision == nil && digest != "" {
				var err error
				if revision, err = c.revisions.Get(ctx, digest); err != nil {
					return schedule.Plan{}, err
				}
			}
			resolved.Revisions[digest] = revision
		}
	}
	return resolved, nil
}
