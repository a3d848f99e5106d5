package work

import (
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// decoy is the unit as it renders with decoys in place of the Secrets' values. What is the same in the real rendering
// does not depend on them. Only a failure or a preview needs one.
type decoy struct {
	values  map[string]any
	objects map[api.ObjectID]*kube.Object
	hooks   []contract.Hook
	err     error
	known   redact.Known
}

func (t *Task) decoy(ctx context.Context) *decoy {
	if t.secrets.decoy != nil {
		return t.secrets.decoy
	}
	d := &decoy{objects: map[api.ObjectID]*kube.Object{}}
	if ctx.Err() == nil && t.mayRenderDecoy() {
		double := *t
		double.secrets = secrecy{rendering: render.Secrets{Decoys: true}}
		d.err = fault.Guard(func() error { return double.renderDecoy(telemetry.Muted(ctx), d) })
	}
	record := t.secrets.record
	if t.Books != nil {
		record = t.Books.Outcome()
	}
	d.known = d.knowledge(record.Objects)
	d.known.Objects[t.releaseHolding().ObjectID] = true
	t.secrets.decoy = d
	return d
}

// mayRenderDecoy is false for a unit that wants nothing, and on a cluster that would keep it waiting a second time.
func (t *Task) mayRenderDecoy() bool {
	wants := t.Spec != nil && t.renders() && t.Spec.Deploys()
	return wants && t.Books != nil && t.Client != nil && t.Client.Unanswered() == t.secrets.troubles
}

func (t *Task) renderDecoy(ctx context.Context, into *decoy) error {
	if t.Spec.Release == nil {
		objects, err := t.renderManifests(ctx)
		into.add(objects...)
		return err
	}
	release, err := t.wantedRelease(ctx)
	if err != nil {
		return err
	}
	// The values of the deployed revision are real ones.
	release.Options.UpgradeOptions.ResetValues = true
	into.values = release.Values
	if err := t.Books.Exert(ctx); err != nil {
		return err
	}
	seen, err := release.Foresee(ctx)
	into.add(seen.Objects...)
	for _, crd := range seen.CRDs {
		into.add(crd.Wanted)
	}
	into.hooks = seen.Hooks
	return err
}

func (d *decoy) add(objects ...*kube.Object) {
	for _, o := range objects {
		d.objects[kube.IDOf(o)] = o
	}
}

// knowledge takes the names of the objects that are on the cluster for public too: the status lists them.
func (d *decoy) knowledge(held []wire.OwnedObject) redact.Known {
	known := redact.Known{Keys: map[string]bool{}, Objects: map[api.ObjectID]bool{}, Hooks: d.hooks}
	known.AddKeys(d.values)
	for id, o := range d.objects {
		known.Objects[id] = true
		known.AddKeys(o.Object)
	}
	for _, h := range held {
		if h.Fields != "" {
			known.Objects[h.ObjectID] = true
		}
	}
	return known
}

// hasSecrets reports whether a preview must be held against the decoy.
func (t *Task) hasSecrets() bool { return t.secrets.guarded() || t.MakesSecrets() }

// screen says what a diff may show of an object.
func (t *Task) screen(ctx context.Context, wanted *kube.Object) apply.Screen {
	if !t.hasSecrets() {
		return apply.Screen{}
	}
	open := t.decoy(ctx).objects[kube.IDOf(wanted)]
	if open == nil {
		open = &kube.Object{}
		open.SetGroupVersionKind(wanted.GroupVersionKind())
	}
	return apply.Screen{Decoy: open, HideOld: t.secrets.guarded()}
}

// shownID is the identity of an object that a preview would write.
func (t *Task) shownID(ctx context.Context, item *apply.Item) api.ObjectID {
	id := kube.IDOf(item.Wanted)
	if !t.secrets.guarded() || item.Live != nil {
		return id
	}
	return t.decoy(ctx).known.Name(id)
}

// shownHooks hides the names that are made from a Secret.
func (t *Task) shownHooks(ctx context.Context, hooks []contract.Hook) []contract.Hook {
	for i, hook := range hooks {
		if t.secrets.guarded() && !slices.Contains(t.decoy(ctx).hooks, hook) {
			hooks[i].Name = redact.Hidden
		}
	}
	return hooks
}

// concealValues prepares a release's deployed and wanted values for a diff.
func (t *Task) concealValues(ctx context.Context, deployed, wanted map[string]any) (before, after map[string]any) {
	if !t.secrets.guarded() {
		return deployed, wanted
	}
	return redact.Conceal(deployed, wanted, t.decoy(ctx).values, true)
}

// sawSecret takes note of a Secret that a chart has looked up, before the chart gets it.
func (t *Task) sawSecret(secret map[string]any) {
	t.secrets.read = true
	if t.secrets.rendering.Decoys {
		redact.PlantDecoys(secret)
	}
}

// mark puts Tender's marks on a plain object. One that is as it was last written keeps or lacks the mark of a
// confidential one as it did then, so that a change of what counts as confidential writes nothing.
func (t *Task) mark(o *kube.Object, from apply.Provenance, last wire.OwnedObject) {
	marked := func(o *kube.Object, confidential bool) *kube.Object {
		if confidential && !apply.IsSecret(o) {
			apply.Stamp(o, nil, map[string]string{apply.MarkConfidential: "true"})
		}
		apply.Mark(o, from)
		return o
	}
	confidential := t.secrets.read
	if last.Hash != "" && t.hasSecrets() && apply.Hash(marked(o.DeepCopy(), !confidential)) == last.Hash {
		confidential = !confidential
	}
	marked(o, confidential)
}
