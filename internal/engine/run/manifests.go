package run

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/tenant"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// manifestsKey is all that a rendering which runs no code depends on, but for which kinds have namespaces.
// Revisions are shared and never edited, so their addresses stand for them.
type manifestsKey struct {
	ledger.Key
	revision     *wire.Revision
	spec         *wire.Unit
	confidential bool
}

// sharedManifests is what one cluster has rendered for all. Nobody edits it.
type sharedManifests struct {
	objects     []*kube.Object
	makesSecret bool
}

// manifests renders an entry of policyRefs or kustomizationRefs, with Tender's marks. The caller owns the result.
func (u *unit) manifests(ctx context.Context) (_ []*kube.Object, err error) {
	ctx, end := step(ctx, "render")
	defer end(&err)
	if u.secrets.Review {
		objects, _, err := u.renderManifests(ctx)
		return objects, err
	}
	key := manifestsKey{u.Key, u.Revision, u.Spec, u.secrets.Read}
	if shared, found := u.content.manifests.Get(key); found && !u.secrets.Decoys {
		u.secrets.Made = u.secrets.Made || shared.makesSecret
		if !u.mayKeepOldMarks() {
			placed, err := apply.IsPlaced(ctx, u.client, shared.objects)
			if err != nil {
				return nil, err
			}
			if placed {
				return apply.CopyFor(u.cluster, shared.objects), nil
			}
		}
	}
	objects, ranCode, err := u.renderManifests(ctx)
	if err == nil && !ranCode && !u.secrets.Decoys && !u.mayKeepOldMarks() {
		shared := sharedManifests{objects: apply.CopyFor(u.cluster, objects), makesSecret: slices.ContainsFunc(objects, apply.IsSecret)}
		u.content.manifests.Put(key, shared, len(canonical(objects, nil)))
	}
	return objects, err
}

// mayKeepOldMarks reports whether the marks depend on the unit's record. See mark.
func (u *unit) mayKeepOldMarks() bool { return len(u.before.Objects) > 0 && u.involvesSecrets() }

// renderManifests also says whether a template or a script has run, whose result may differ from cluster to cluster.
func (u *unit) renderManifests(ctx context.Context) (objects []*kube.Object, ranCode bool, err error) {
	rendering, err := u.beginRendering(ctx, u.Spec)
	if err != nil {
		return nil, false, err
	}
	objects, err = rendering.Objects(ctx)
	if err != nil {
		return nil, false, err
	}
	if of := u.Revision.RolesOf; !of.IsZero() {
		if objects, err = tenant.Bind(of, u.Profile, objects); err != nil {
			return nil, false, err
		}
	}
	if objects, err = apply.Place(ctx, u.client, objects, metav1.NamespaceDefault); err != nil {
		return nil, false, err
	}
	from := apply.Provenance{
		Cluster: u.cluster, Profile: u.Profile, Source: u.Spec.Manifests.Content.Source, Unit: u.Unit,
		Tier: u.Revision.Tier, ReferenceTier: u.Spec.Manifests.Tier,
	}
	confined, last := u.isLocal() && u.Profile.Namespace != "", ledger.ByID(u.before.Objects)
	for _, o := range objects {
		if confined && o.GetNamespace() != u.Profile.Namespace {
			return nil, false, fault.Lasting(redact.Errorf("%s: profile can only deploy resource in same namespace in the management cluster", kube.IDOf(o)))
		}
		u.mark(o, from, last[kube.IDOf(o)])
	}
	return objects, rendering.RanCode, nil
}

// mark puts Tender's marks on a plain object. If only the confidential mark would differ from the last write, it stays as
// it was, so that the object needs no write.
func (u *unit) mark(o *kube.Object, from apply.Provenance, last wire.OwnedObject) {
	marked := func(o *kube.Object, confidential bool) *kube.Object {
		if confidential && !apply.IsSecret(o) {
			apply.Stamp(o, nil, map[string]string{apply.MarkConfidential: "true"})
		}
		apply.Mark(o, from)
		return o
	}
	confidential := u.secrets.Read
	if last.Hash != "" && u.involvesSecrets() && apply.Hash(marked(o.DeepCopy(), !confidential)) == last.Hash {
		confidential = !confidential
	}
	marked(o, confidential)
}
