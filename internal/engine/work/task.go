// Package work does what one unit needs on one cluster: it deploys, removes, checks, previews or repairs it.
package work

import (
	"context"
	"errors"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/content/blob"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Content is the decoded content that all clusters share, and the processes that render it.
type Content struct {
	store  *render.Store
	charts *blob.Cache[*helm.Archive]
	pool   *renderer.Pool
}

// NewContent returns caches over the bus.
func NewContent(b *bus.Bus) *Content {
	return &Content{store: render.NewStore(b), charts: blob.NewCache(b, 16<<20, helm.NewArchive), pool: renderer.NewPool(renderer.DefaultLimits())}
}

var errNoManagement = redact.Errorf("deploymentType Local needs the management cluster as %s, with a usable kubeconfig", api.ManagementCluster())

// Task is one spell of work on one unit.
type Task struct {
	*Content
	// Client is the management cluster's for a unit that is Local, and nil if there is none.
	Client *kube.Client
	Books  Books
	// Wrote, if set, gets the objects with a readiness as the cluster has returned them, once they are on record as written.
	Wrote func([]*kube.Object)

	Cluster, Profile api.Key
	ID               api.UnitID
	Revision         *wire.Revision
	// Spec is nil for a unit that its profile no longer lists.
	Spec   *wire.Unit
	View   api.Digest
	Inputs wire.Inputs
	// Withdrawal says that the whole profile leaves the cluster.
	Withdrawal bool
	// Upkeep says that the unit is deployed as wanted, and needs only pruning, repairs or restarts.
	Upkeep bool
	// Suspects are objects that may have drifted, and Remounted says that what its workloads mount may have changed.
	Suspects  []api.ObjectID
	Remounted bool

	// Repaired lists the objects that had drifted, and Note is the message of a success.
	Repaired []api.ObjectID
	Note     string
	// Awaited has the objects whose change may let the unit's deletions go on.
	Awaited []*kube.Object
	// Asked says that the requests on the unit's record are this work's.
	Asked bool

	// Undone says that an atomic upgrade was begun, and has failed.
	Undone bool

	// helmWrote says that a Helm action has got as far as writing.
	helmWrote bool
	// fresh has the objects that this work has made, and unreplaced the volumes that force has not been allowed to.
	fresh      map[api.ObjectID]bool
	unreplaced []api.ObjectID
	// uninstalled says that the unit's release is gone, though it is still on record.
	uninstalled bool
	// reinstalling is set while an uninstall is finished for a release that is wanted again.
	reinstalling bool

	secrets secrecy
}

// Run does the work. Its error holds no secret value.
func (t *Task) Run(ctx context.Context) error { return t.confide(ctx, t.run) }

// renderer has a unit give up its slots when its code turns out slow, so that one bad chart cannot fill them.
func (t *Task) renderer() renderer.Renderer {
	r := renderer.Renderer{Pool: t.pool, Owner: t.Profile.String()}
	if t.Books != nil {
		r.Delayed = func() { t.Books.Waiting("waits for a render that takes unusually much time or memory") }
	}
	return r
}

func (t *Task) run(ctx context.Context) (err error) {
	switch {
	case t.Client == nil:
		return errNoManagement
	case t.Spec != nil && t.Spec.Checks != nil:
		return t.check(ctx, t.Spec.Checks)
	case t.Inputs.DryRun:
		return t.preview(ctx)
	case t.Inputs.Leaving:
		return t.remove(ctx)
	case t.Upkeep:
	case t.Spec.Release != nil:
		err = t.deployRelease(ctx)
	default:
		err = t.deployManifests(ctx)
	}
	if errors.Is(err, apply.ErrAwaitsConsent) {
		return t.holdReplacement(ctx)
	}
	if err != nil {
		return err
	}
	waits, err := t.prune(ctx, t.remover(), everything)
	if err != nil {
		return err
	}
	t.Note = waits.note
	if err := t.mend(ctx); err != nil {
		return err
	}
	return t.reload(ctx)
}

// Wants renders the unit and writes nothing.
func (t *Task) Wants(ctx context.Context) (wanted []wire.OwnedObject, err error) {
	err = t.confide(ctx, func(ctx context.Context) error {
		objects, err := t.render(ctx)
		wanted = apply.AllOwned(objects)
		return err
	})
	return wanted, err
}

func (t *Task) render(ctx context.Context) ([]*kube.Object, error) {
	switch {
	case t.Client == nil:
		return nil, errNoManagement
	case t.Spec.Release == nil:
		return t.renderManifests(ctx)
	case t.Spec.Release.Uninstall:
		return nil, nil
	}
	release, err := t.wantedRelease(ctx)
	if err != nil {
		return nil, err
	}
	return release.Render(ctx)
}
