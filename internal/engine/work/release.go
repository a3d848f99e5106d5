package work

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// release has all that it takes to find and to uninstall the unit's release.
func (t *Task) release() *helm.Release {
	r := &helm.Release{Cluster: t.Client, Books: releaseBooks{t}, Exclusions: t.Revision.DriftExclusions}
	r.SawSecret, r.SawMark = t.sawSecret, func() { t.secrets.deployed = true }
	r.Namespace, r.Name, _ = strings.Cut(t.ID.Name, "/")
	if t.Spec != nil && t.Spec.Release != nil {
		r.Options = t.Spec.Release.Options
	}
	return r
}

// leavingRelease is release with the profile's patches, for the hooks of a revision that stored them unpatched.
func (t *Task) leavingRelease(ctx context.Context) *helm.Release {
	r := t.release()
	r.Alters = len(t.Revision.Patches)+len(t.Revision.PatchesFrom) > 0
	r.Finish = func(objects []*kube.Object) ([]*kube.Object, error) {
		unit := &wire.Unit{Release: &wire.Release{}, Templated: t.View != ""}
		rendering, err := t.store.Begin(ctx, t.renderer(), t.Revision, unit, t.View, &t.secrets.rendering)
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

func (t *Task) releaseHolding() wire.OwnedObject {
	namespace, name, _ := strings.Cut(t.ID.Name, "/")
	return wire.OwnedObject{ObjectID: api.ReleaseID(namespace, name)}
}

func (t *Task) wantedRelease(ctx context.Context) (_ *helm.Release, err error) {
	ctx, end := step(ctx, "render")
	defer end(&err)
	rendering, err := t.store.Begin(ctx, t.renderer(), t.Revision, t.Spec, t.View, &t.secrets.rendering)
	if err != nil {
		return nil, err
	}
	r := t.release()
	if r.Values, err = rendering.Values(ctx); err != nil {
		return nil, err
	}
	if r.Chart, err = t.charts.Get(ctx, t.Spec.Release.Chart); err != nil {
		return nil, err
	}
	r.Finish = func(objects []*kube.Object) ([]*kube.Object, error) { return rendering.Finish(ctx, objects) }
	r.Renderer, r.Stamp, r.Alters = t.renderer(), rendering.Stamp, rendering.Alters()
	r.Conceal = func(deployed, wanted map[string]any) (before, after map[string]any) {
		return t.concealValues(ctx, deployed, wanted)
	}
	r.Confidential = t.secrets.read
	// The names of sources are left out, since they change nothing. Options have a digest of their own.
	inputs := struct {
		Chart       api.Digest        `json:"chart"`
		Values      map[string]any    `json:"values"`
		Patches     []api.Patch       `json:"patches,omitempty"`
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	}{Chart: t.Spec.Release.Chart, Values: r.Values, Labels: t.Revision.ExtraLabels, Annotations: t.Revision.ExtraAnnotations}
	for _, named := range rendering.Patches {
		inputs.Patches = append(inputs.Patches, named.Patch)
	}
	r.Digest = wire.DigestOf(inputs)
	if t.Books != nil {
		recorded := t.Books.Outcome().Release
		r.OptionsChange = r.CompareOptions(recorded)
		r.Skipped = cmp.Or(recorded, &wire.ReleaseState{}).Skipped
	}
	return r, nil
}

// claimRelease comes before even a look at the release: only its one owner may take a pending revision for dead.
func (t *Task) claimRelease(ctx context.Context, claim Claim) error {
	claim.Wanted = append([]wire.OwnedObject{t.releaseHolding()}, claim.Wanted...)
	conflicts, err := t.Books.Claim(ctx, claim)
	if err == nil && len(conflicts) > 0 {
		return firstConflict(claim.Wanted, conflicts)
	}
	return err
}

func (t *Task) deployRelease(ctx context.Context) error {
	if t.Spec.Release.Uninstall {
		return t.keepUninstalled(ctx)
	}
	release, err := t.wantedRelease(ctx)
	last := t.Books.Outcome()
	if err != nil || t.isDeployed(release) {
		return err
	}
	if last.Inputs == t.Inputs {
		release.Failures = last.Attempts
	}
	marked, err := t.incumbent(ctx, release)
	if err != nil {
		return err
	}
	if err := t.claimRelease(ctx, Claim{Adds: true, Marked: marked}); err != nil {
		return err
	}
	if err := t.Books.Exert(ctx); err != nil {
		return err
	}
	deploying, end := step(ctx, "helm")
	deployed, err := release.Deploy(deploying)
	end(&err)
	t.Undone = err != nil && t.helmWrote && release.Options.Atomic && deployed != nil
	t.Books.Amend(func(o *wire.Outcome) {
		switch {
		case deployed == nil:
			return
		case err == nil:
			deployed.Chart, deployed.Options, deployed.Skipped = t.Spec.Release.Chart, release.OptionsDigest(), release.Skips()
		case o.Release != nil:
			deployed.Chart, deployed.Options, deployed.Skipped = o.Release.Chart, o.Release.Options, o.Release.Skipped
		}
		o.Release = deployed
	})
	if err == nil {
		t.applied(ctx, release.Digest)
	}
	return err
}

// isDeployed reports whether the record says that the release has been deployed just so.
func (t *Task) isDeployed(release *helm.Release) bool {
	return t.isApplied(release.Digest) && release.OptionsChange == helm.OptionsSame
}

// keepUninstalled goes on holding the release's name, so that no other profile installs it behind this one's back.
func (t *Task) keepUninstalled(ctx context.Context) error {
	digest := wire.DigestOf(api.HelmUninstall)
	if t.isApplied(digest) {
		return nil
	}
	if err := t.claimRelease(ctx, Claim{}); err != nil {
		return err
	}
	if err := t.uninstall(ctx); err != nil {
		return err
	}
	t.applied(ctx, digest)
	return nil
}

// releaseBooks is the unit's record as Helm's actions use it.
type releaseBooks struct{ *Task }

func (b releaseBooks) Want(ctx context.Context, wanted, former []wire.OwnedObject) error {
	if err := b.claimRelease(ctx, Claim{Wanted: wanted}); err != nil {
		return err
	}
	b.addStale(former, false)
	return nil
}

func (b releaseBooks) Sync(ctx context.Context) error {
	b.helmWrote = true
	return b.Books.Sync(ctx)
}

func (b releaseBooks) Waiting(message string) { b.Books.Waiting(b.ownWords(message)) }

func (b releaseBooks) Written(items []*apply.Item) { b.written(items) }

func (b releaseBooks) Inherited(live *kube.Object) bool {
	id := kube.IDOf(live)
	return slices.ContainsFunc(b.Books.Outcome().Objects, func(h wire.OwnedObject) bool { return h.ObjectID == id && apply.Marked(live, h.Former) })
}

func (b releaseBooks) Intact(live *kube.Object) bool {
	id, fields := kube.IDOf(live), apply.Fields(live, apply.ManagerHelm)
	return slices.ContainsFunc(b.Books.Outcome().Objects, func(h wire.OwnedObject) bool { return h.ObjectID == id && h.Fields == fields && h.Former == "" })
}

func (b releaseBooks) Terms() ledger.Permissions { return b.terms() }

func (b releaseBooks) Record() []wire.OwnedObject { return b.Books.Outcome().Objects }

func (b releaseBooks) Prune(ctx context.Context) error {
	_, err := b.prune(ctx, b.remover(), everything)
	return err
}

func (b releaseBooks) Discard(ctx context.Context, objects []wire.OwnedObject, propagation metav1.DeletionPropagation) error {
	b.reinstalling = !b.Inputs.Leaving && !b.Spec.Release.Uninstall
	defer func() { b.reinstalling = false }()
	b.addStale(objects, true)
	remover := b.remover()
	remover.Propagation, remover.Waiting = propagation, b.Waiting
	waits, err := b.prune(ctx, remover, everything)
	// The post-delete hooks may take away what an operator needs.
	if err == nil && waits.has(contract.HoldFinalizer) {
		return Held(waits.note)
	}
	return err
}

// Undo leaves what the release had, or has adopted, before this attempt: that is still wanted.
func (b releaseBooks) Undo(ctx context.Context, objects []wire.OwnedObject) error {
	b.addStale(slices.DeleteFunc(objects, func(h wire.OwnedObject) bool { return !b.fresh[h.ObjectID] }), true)
	remover := b.remover()
	remover.Waiting = b.Waiting
	_, err := b.prune(ctx, remover, func(h wire.OwnedObject) bool { return b.fresh[h.ObjectID] })
	return err
}
