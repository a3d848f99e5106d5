package run

import (
	"context"
	"strings"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// releaseObject stands for the unit's release among the objects on its record.
func (u *unit) releaseObject() wire.OwnedObject {
	namespace, name, _ := strings.Cut(u.Unit.Name, "/")
	return wire.OwnedObject{ObjectID: api.ReleaseID(namespace, name)}
}

// release has all that it takes to find the unit's release.
func (u *unit) release() *helm.Release {
	id := u.releaseObject()
	r := &helm.Release{Cluster: u.client, Namespace: id.Namespace, Name: id.Name, Exclusions: u.Revision.DriftExclusions, Secrets: &u.secrets}
	r.Seal, r.Exposed = u.seal, u.exposed
	if u.Spec != nil && u.Spec.Release != nil {
		r.Options = u.Spec.Release.Options
	}
	return r
}

// leavingRelease has all that it takes to uninstall the release. That includes the profile's patches, for the hooks of a
// revision that has stored them unpatched.
func (u *unit) leavingRelease(ctx context.Context) *helm.Release {
	r := u.release()
	r.Alters = len(u.Revision.Patches)+len(u.Revision.PatchesFrom) > 0
	r.Finish = func(objects []*kube.Object) ([]*kube.Object, error) {
		rendering, err := u.beginRendering(ctx, &wire.Unit{Release: &wire.Release{}, Templated: u.View != ""})
		if err != nil {
			return objects, ctx.Err() // What the patches were made from may be gone, which must not hold the removal up.
		}
		copies := make([]*kube.Object, len(objects))
		for i, o := range objects {
			copies[i] = o.DeepCopy()
		}
		patched, err := rendering.Finish(ctx, copies)
		if fault.IsLasting(err) {
			return objects, nil // The patch was not written for this hook, and a deleted profile cannot be mended.
		}
		return patched, err
	}
	return r
}

// releaseInputs is what a release's digest is made of, so its form must stay. The names of sources are left out, since
// they change nothing. Options have a digest of their own.
type releaseInputs struct {
	Chart       api.Digest        `json:"chart"`
	Values      map[string]any    `json:"values"`
	Patches     []api.Patch       `json:"patches,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// wantedRelease has all that it takes to deploy the release. recorded is its state on the unit's record, or nil.
func (u *unit) wantedRelease(ctx context.Context, recorded *wire.ReleaseState) (_ *helm.Release, err error) {
	ctx, end := step(ctx, "render")
	defer end(&err)
	rendering, err := u.beginRendering(ctx, u.Spec)
	if err != nil {
		return nil, err
	}
	r := u.release()
	if r.Values, err = rendering.Values(ctx); err != nil {
		return nil, err
	}
	if r.Chart, err = u.content.charts.Get(ctx, u.Spec.Release.Chart); err != nil {
		return nil, err
	}
	r.Finish = func(objects []*kube.Object) ([]*kube.Object, error) { return rendering.Finish(ctx, objects) }
	r.Renderer, r.Renders, r.Stamp, r.Alters = u.renderer(), u.content.renders, rendering.Stamp, rendering.Alters()

	inputs := releaseInputs{Chart: u.Spec.Release.Chart, Values: r.Values, Labels: u.Revision.ExtraLabels, Annotations: u.Revision.ExtraAnnotations}
	for _, named := range rendering.Patches {
		inputs.Patches = append(inputs.Patches, named.Patch)
	}
	r.Digest = wire.DigestOf(inputs)
	if recorded != nil {
		r.OptionsChange, r.Skipped = r.CompareOptions(recorded), recorded.Skipped
	}
	return r, nil
}

// releaseState says what bears on the deletion of the release. A profile that asks for a release to be uninstalled
// means anybody's, while one that leaves means only Tender's.
func (u *unit) releaseState(found *helm.Installed) *ledger.LiveState {
	return &ledger.LiveState{Exists: found.Exists, Ours: found.Ours || !u.Inputs.Leaving}
}

// asksForRedeploy reports whether a user has asked for the unit to be written again, and that is not done yet.
func (u *unit) asksForRedeploy(o *wire.Outcome) bool {
	return u.Inputs.Redeploy != 0 && u.Inputs.Redeploy != o.Redeployed
}

// isDeployed reports whether an outcome says that the release is deployed just as wanted.
func (u *unit) isDeployed(release *helm.Release, o *wire.Outcome) bool {
	return o.Applied == release.Digest && !u.asksForRedeploy(o) && release.OptionsChange == helm.OptionsSame
}
