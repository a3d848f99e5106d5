package run

import (
	"context"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/render"
	"github.com/tenderfleet/tender/internal/engine/slots"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// decoy is a unit as it renders with decoys in place of the Secrets' values. What is the same in the real rendering
// does not depend on those values. Only a failure or a dry run needs one.
type decoy struct {
	values  map[string]any
	objects map[api.ObjectID]*kube.Object
	hooks   []contract.Hook
	err     error
	known   redact.Known
}

func (s *screen) decoyOf(ctx context.Context) *decoy {
	if s.decoy != nil {
		return s.decoy
	}
	d, outcome := &decoy{objects: map[api.ObjectID]*kube.Object{}}, s.unit.before
	if s.attempt != nil {
		outcome = s.attempt.outcome()
	}
	if ctx.Err() == nil && s.mayRenderDecoy() {
		withDecoys := *s.unit
		withDecoys.secrets, withDecoys.before = render.Secrets{Decoys: true}, &wire.Outcome{}
		d.err = fault.Guard(func() error { return d.render(telemetry.Muted(ctx), &withDecoys, outcome.Release, s.attempt.ticket) })
	}
	d.learn(outcome.Objects)
	d.known.Objects[s.unit.releaseObject().ObjectID] = true
	s.decoy = d
	return d
}

// mayRenderDecoy is false for a unit that wants nothing, and on a cluster that would keep it waiting a second time.
func (s *screen) mayRenderDecoy() bool {
	u := s.unit
	answers := u.client != nil && u.client.Unanswered() == s.unanswered
	return s.attempt != nil && answers && u.renders() && u.Spec.Deploys()
}

func (d *decoy) render(ctx context.Context, u *unit, recorded *wire.ReleaseState, ticket *slots.Ticket) error {
	if u.Spec.Release == nil {
		objects, err := u.manifests(ctx)
		d.add(objects...)
		return err
	}
	release, err := u.wantedRelease(ctx, recorded)
	if err != nil {
		return err
	}
	release.Options.UpgradeOptions.ResetValues = true // The values of the deployed revision are real ones.
	d.values = release.Values
	if err := ticket.TakeHelm(ctx); err != nil {
		return err
	}
	found, err := release.DryRun(ctx, true)
	d.add(found.Objects...)
	for _, crd := range found.CRDs {
		d.add(crd.Wanted)
	}
	d.hooks = found.Hooks
	return err
}

func (d *decoy) add(objects ...*kube.Object) {
	for _, o := range objects {
		d.objects[kube.IDOf(o)] = o
	}
}

// learn takes for public all that the decoy has, and the names of the unit's written objects, which the status lists.
func (d *decoy) learn(recorded []wire.OwnedObject) {
	d.known = redact.Known{Keys: map[string]bool{}, Objects: map[api.ObjectID]bool{}, Hooks: d.hooks}
	d.known.AddKeys(d.values)
	for id, o := range d.objects {
		d.known.Objects[id] = true
		d.known.AddKeys(o.Object)
	}
	for _, object := range recorded {
		if object.Fields != "" {
			d.known.Objects[object.ObjectID] = true
		}
	}
}
