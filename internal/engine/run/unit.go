package run

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// unit renders one unit for one cluster. It reads the cluster, and writes nothing.
type unit struct {
	schedule.Target
	cluster api.Key
	// client has the rights of the unit's tenant. It is the management cluster's for a Local unit, and nil if there is no way to that.
	client  *kube.Client
	content *Content
	// before is the unit's outcome as the work began.
	before  *wire.Outcome
	secrets render.Secrets
	// onSlowRender may be nil. It lets an attempt give its slots back, so that one bad chart cannot fill them.
	onSlowRender func()
	draw         template.Draw
	// seal and exposed are those of helm.Release.
	seal    string
	exposed func(context.Context) (bool, error)
}

func (c *Cluster) unitOf(t schedule.Target, before *wire.Outcome) *unit {
	u := &unit{Target: t, cluster: c.Key, content: c.Content, before: before, secrets: render.Secrets{Review: c.review}}
	u.client = c.Connection.ClientFor(u.actor())
	if u.isHelm() {
		release := u.releaseObject().ObjectID
		if at := slices.IndexFunc(before.Objects, wire.OwnedObject.IsRelease); at >= 0 {
			u.seal = before.Objects[at].Hash
		}
		u.exposed = func(ctx context.Context) (bool, error) { return c.isExposed(ctx, release.Namespace, t.Revision.Tenant) }
	}
	return u
}

func (u *unit) actor() tenant.Actor { return tenant.ActorOf(u.Revision.Tenant, u.Unit) }

func (u *unit) isLocal() bool { return u.Unit.DeploymentType() == api.DeploymentLocal }
func (u *unit) isHelm() bool  { return u.Unit.Feature == api.FeatureHelm }
func (u *unit) isCheck() bool { return u.Spec != nil && u.Spec.Checks != nil }

// renders is false of a unit that wants nothing, or whose content is not at hand.
func (u *unit) renders() bool { return !u.Inputs.Leaving && u.Spec != nil && u.Spec.Hold == nil }

// manager is the field manager of the unit's objects.
func (u *unit) manager() string {
	if u.isHelm() {
		return apply.ManagerHelm
	}
	return apply.ManagerPlain
}

func (u *unit) share() apply.Share {
	if u.isLocal() {
		return apply.Share(u.cluster)
	}
	return apply.Share{}
}

func (u *unit) remover() *apply.Remover {
	return &apply.Remover{Cluster: u.client, Owner: ledger.OwnerOf(u.Profile, u.Unit), Share: u.share()}
}

func (u *unit) renderer() renderer.Renderer {
	owner := u.Profile.String()
	if u.secrets.Review {
		owner = "reviews" // They share one turn, and mark no profile's chart as heavy.
	}
	return renderer.Renderer{Pool: u.content.pool, Owner: owner, Delayed: u.onSlowRender, Draw: u.draw}
}

func (u *unit) beginRendering(ctx context.Context, spec *wire.Unit) (*render.Rendering, error) {
	return u.content.store.Begin(ctx, u.renderer(), u.Revision, spec, u.View, &u.secrets)
}

// wants lists the objects that the unit would write. Its error holds no secret.
func (u *unit) wants(ctx context.Context) (wanted []wire.OwnedObject, err error) {
	err = newScreen(u, nil).guard(ctx, func(ctx context.Context) error {
		objects, err := u.objects(ctx)
		wanted = apply.AllOwned(objects)
		return err
	})
	return wanted, err
}

func (u *unit) objects(ctx context.Context) ([]*kube.Object, error) {
	switch {
	case u.client == nil:
		return nil, errNoManagement
	case u.Spec.Release == nil:
		return u.manifests(ctx)
	case u.Spec.Release.Uninstall:
		return nil, nil
	}
	release, err := u.wantedRelease(ctx, nil)
	if err != nil {
		return nil, err
	}
	return release.Render(ctx)
}

// involvesSecrets reports whether the unit reads a Secret or makes one.
func (u *unit) involvesSecrets() bool { return u.secrets.MayBeQuoted() || u.secrets.Made }

// writer is how the unit's plain objects are written.
func (u *unit) writer(recorded []wire.OwnedObject, permissions ledger.Permissions) *apply.Writer {
	m := u.Spec.Manifests
	writer := &apply.Writer{
		Cluster: u.client, Manager: apply.ManagerPlain, Force: m.Force, CreateNamespace: !m.SkipNamespaceCreation,
		Subresources: m.Subresources, Share: u.share(), Permissions: permissions, Record: recorded,
	}
	if u.Revision.RepairDrift || u.Inputs.DryRun {
		writer.Exclusions = u.Revision.DriftExclusions
	}
	return writer
}
