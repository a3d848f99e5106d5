package run

import (
	"context"
	"errors"
	"slices"

	"k8s.io/utils/lru"

	"github.com/tenderfleet/tender/internal/agentlease"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// settledTwins is how many twins' wants a worker remembers.
const settledTwins = 4096

// TwinSource tells of twins, which are registered clusters that are one API server.
type TwinSource interface {
	// TwinsOf lists the registrations of a cluster's API server, that cluster included.
	TwinsOf(ctx context.Context, cluster api.Key) ([]wire.Twin, error)
	// PlanOf returns a twin's plan, which is at least as new as the twin says.
	PlanOf(ctx context.Context, twin wire.Twin) (*wire.Plan, error)
	OutcomesOf(ctx context.Context, cluster api.Key) (progress.Outcomes, error)
	// ProofOf is empty for a cluster whose identity a worker has read. If only an agent tells of it, it names the Lease that
	// the API server must have. Otherwise one agent could stop the deletions of any cluster, by claiming to be its twin.
	ProofOf(ctx context.Context, cluster api.Key) (lease string, err error)
}

// TwinsUnknown is an error of TwinsOf that says why in Tender's own words.
type TwinsUnknown string

func (u TwinsUnknown) Error() string { return string(u) }

// Public implements the interface of package redact.
func (u TwinsUnknown) Public() string { return string(u) }

// Twins finds out what the twins of a worker's clusters want.
type Twins struct {
	source  TwinSource
	content *Content
	// settled has the wants of each twinPlan that is carried out, since those do not change.
	settled *lru.Cache
}

// NewTwins returns one that has read nothing yet.
func NewTwins(source TwinSource, content *Content) *Twins {
	return &Twins{source: source, content: content, settled: lru.New(settledTwins)}
}

// twinPlan names a twin's stored plan or, with a blob, the plan that it would get.
type twinPlan struct {
	wire.Twin
	blob api.Digest
}

// twinWants is what a twin's units want.
type twinWants struct {
	objects []api.ObjectID
	// unknown has the units that cannot be rendered, and so may want more.
	unknown []api.UnitID
}

// wants gives the objects that the twins of a unit's cluster want, each with such a twin. The map is never nil.
// For a Local unit, the twins are all the registrations of the management cluster. previewed is pruner.twinPlans.
// own is Tender's own client for the unit's API server.
func (t *Twins) wants(ctx context.Context, u *unit, own *kube.Client, twinned bool, previewed map[api.Key]api.Digest) (map[api.ObjectID]api.Key, error) {
	wanted := map[api.ObjectID]api.Key{}
	if !twinned && !u.isLocal() {
		return wanted, nil
	}
	twins, err := t.list(ctx, u, previewed)
	if unknown, told := errors.AsType[TwinsUnknown](err); told {
		return nil, unknown
	}
	if err != nil {
		return nil, redact.Errorf("no planner says which other clusters are this API server, so nothing is deleted yet")
	}
	for _, twin := range twins {
		forged, err := t.isForged(ctx, own, twin)
		if forged {
			continue
		}
		var wants twinWants
		if err == nil {
			wants, err = t.wantsOf(ctx, twinPlan{twin, previewed[twin.Cluster]}, u)
		}
		if err == nil {
			err = wants.checkKnown(u.Unit)
		}
		if err != nil {
			return nil, redact.Errorf("nothing is deleted while it is not known what the cluster %s, which is the same API server, wants: %w", twin.Cluster, err)
		}
		for _, id := range wants.objects {
			wanted[id] = twin.Cluster
		}
	}
	return wanted, nil
}

func (t *Twins) isForged(ctx context.Context, own *kube.Client, twin wire.Twin) (bool, error) {
	lease, err := t.source.ProofOf(ctx, twin.Cluster)
	if lease == "" || err != nil {
		return false, err
	}
	leases, err := agentlease.In(own.Bound(ctx))
	if err != nil {
		return false, err
	}
	return leases.Absent(ctx, lease)
}

func (t *Twins) list(ctx context.Context, u *unit, previewed map[api.Key]api.Digest) ([]wire.Twin, error) {
	if u.isLocal() {
		return t.source.TwinsOf(ctx, api.ManagementCluster())
	}
	twins, err := t.source.TwinsOf(ctx, u.cluster)
	for cluster := range previewed {
		if !slices.ContainsFunc(twins, func(twin wire.Twin) bool { return twin.Cluster == cluster }) {
			twins = append(twins, wire.Twin{Cluster: cluster})
		}
	}
	return slices.DeleteFunc(twins, func(twin wire.Twin) bool { return twin.Cluster == u.cluster }), err
}

// checkKnown fails if a unit that cannot be rendered may want the objects of the given one. As on one cluster, objects
// move freely only among plain units.
func (w twinWants) checkKnown(unit api.UnitID) error {
	for _, other := range w.unknown {
		if other == unit || other.Feature != api.FeatureHelm && unit.Feature != api.FeatureHelm {
			return redact.Errorf("its unit %s cannot be rendered", other)
		}
	}
	return nil
}

// wantsOf renders those of a twin's units that are not deployed as its plan says.
func (t *Twins) wantsOf(ctx context.Context, twin twinPlan, asking *unit) (wants twinWants, err error) {
	if known, settled := t.settled.Get(twin); settled {
		return known.(twinWants), nil
	}
	plan, err := t.planOf(ctx, twin)
	if err != nil {
		return wants, err
	}
	outcomes, err := t.source.OutcomesOf(ctx, twin.Cluster)
	if err != nil {
		return wants, err
	}
	settled := true
	for _, each := range schedule.TwinUnits(plan, outcomes) {
		whole := true
		if each.Render != nil {
			settled = false
			// Another tenant's unit is not rendered with the asker's rights, so what it has on record stands for it.
			of := each.Render.Revision.Tenant
			whole = (of.IsZero() || of == asking.Revision.Tenant) && wants.render(ctx, &unit{
				Target: *each.Render, cluster: twin.Cluster, client: asking.client, content: t.content, before: &wire.Outcome{},
				secrets: render.Secrets{Review: asking.secrets.Review},
			})
		}
		if each.KeepsRecorded || !whole {
			wants.objects = append(wants.objects, each.Recorded...)
		}
	}
	if settled {
		t.settled.Add(twin, wants)
	}
	return wants, ctx.Err()
}

// render adds what a unit wants, and reports whether that is all.
func (w *twinWants) render(ctx context.Context, u *unit) (whole bool) {
	if u.isCheck() {
		return true
	}
	if release := u.Spec.Release; release != nil && !release.Uninstall {
		w.objects = append(w.objects, api.ReleaseID(release.Namespace, release.Name))
	}
	if u.Spec.Hold == nil {
		wanted, err := u.wants(ctx)
		for _, object := range wanted {
			w.objects = append(w.objects, object.ObjectID)
		}
		whole = err == nil
	}
	if !whole {
		w.unknown = append(w.unknown, u.Unit)
	}
	return whole
}

func (t *Twins) planOf(ctx context.Context, twin twinPlan) (schedule.Plan, error) {
	var plan *wire.Plan
	var err error
	if twin.blob == "" {
		plan, err = t.source.PlanOf(ctx, twin.Twin)
	} else {
		plan, err = t.previewedPlan(ctx, twin.blob)
	}
	if err != nil {
		return schedule.Plan{}, err
	}
	return t.content.Resolve(ctx, plan, schedule.Plan{})
}

func (t *Twins) previewedPlan(ctx context.Context, digest api.Digest) (*wire.Plan, error) {
	data, err := t.content.blobs.Blob(ctx, digest)
	if err != nil {
		return nil, err
	}
	return wire.Decode[wire.Plan](data)
}
