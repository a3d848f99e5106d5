package run

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/engine/schedule"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// renderings has the stored unit's, the changed unit's, and a second of that, which shows what is random.
type renderings struct{ before, after, again reviewed }

// objectReview judges the objects of one step.
type objectReview struct {
	*reviewer
	renderings
	claimed  schedule.Claimed
	recorded map[api.ObjectID]wire.OwnedObject
	writer   *apply.Writer
	// admission is nil for plain manifests.
	admission *helm.Admission
	honoured  map[schema.GroupVersion]bool
}

// compare adds the objects that differ to the step, and returns all that the unit is taken to want.
func (r *reviewer) compare(ctx context.Context, made renderings, installs bool) (wanted []wire.OwnedObject, err error) {
	u, before := r.unit, made.before
	wanted = apply.AllOwned(made.after.Objects)
	if u.isHelm() {
		wanted = append([]wire.OwnedObject{u.releaseObject()}, wanted...)
	}
	o := &objectReview{reviewer: r, renderings: made, recorded: ledger.ByID(r.outcome.Objects), honoured: map[schema.GroupVersion]bool{}}
	if o.claimed, err = r.attempt.claim(ctx, schedule.Claim{Wanted: wanted}); err != nil {
		return nil, err
	}
	r.attempt.enter(record.Gained(o.claimed.Free(wanted)))
	if len(o.recorded)+len(o.claimed.Inherited) == 0 {
		o.before = reviewed{} // Nothing of it is deployed.
	}
	if u.isHelm() {
		o.writer, o.admission = u.release().Writer(r.outcome.Objects), u.release().Admission(r.outcome.Objects, installs)
		o.writer.CreateNamespace, o.writer.Permissions = true, r.attempt.permissions()
		r.step.Hooks = made.after.Hooks
	} else {
		o.writer = u.writer(r.outcome.Objects, r.attempt.permissions())
	}
	if err := o.addObjects(ctx); err != nil {
		return nil, err
	}
	if u.isExact() {
		return wanted, nil
	}
	// What the stored unit does not render to either may owe its name, or its being there, to a Secret or a lookup.
	for _, object := range r.outcome.Objects {
		if id := object.ObjectID; !id.IsRelease() && before.byID[id] == nil && made.after.byID[id] == nil {
			wanted = append(wanted, object)
			r.skip("it has objects that only the real Secrets or lookups may explain; whether they stay is not known")
		}
	}
	return wanted, nil
}

func (o *objectReview) addObjects(ctx context.Context) error {
	var differing []*kube.Object
	diffs := map[api.ObjectID]string{}
	for _, wanted := range slices.Concat(o.after.CRDs, o.after.Objects) {
		id := kube.IDOf(wanted)
		if o.again.byID[id] == nil {
			o.skip("it has objects with random names, which are not listed")
			continue
		}
		diffs[id] = apply.RenderedDiff(o.before.byID[id], wanted, o.again.byID[id])
		if diffs[id] != "" || o.claimed.Conflicts[id] != "" {
			differing = append(differing, wanted)
		}
	}
	items, err := apply.Observe(ctx, o.unit.client, differing)
	if err != nil {
		return err
	}
	for _, item := range items {
		id := kube.IDOf(item.Wanted)
		step := o.judge(ctx, item)
		step.ObjectID = id
		switch {
		case step.Action != "":
		case o.before.byID[id] != nil:
			step.Action, step.Message = api.ActionUpdate, diffs[id]
		case item.Live == nil:
			step.Action, step.Message = api.ActionCreate, diffs[id]
		default:
			step.Action = api.ActionUpdate
			o.skip("some of its objects exist, and have no earlier rendering to be compared with")
		}
		o.step.Objects = append(o.step.Objects, step)
	}
	return ctx.Err()
}

// judge returns a step with no action for an object that the server takes, or cannot be asked about.
func (o *objectReview) judge(ctx context.Context, item *apply.Item) contract.ObjectStep {
	id := kube.IDOf(item.Wanted)
	conflict := o.claimed.Conflicts[id]
	if conflict == "" && o.admission != nil && !o.claimed.Inherited[id] && !slices.Contains(o.after.CRDs, item.Wanted) {
		if err := o.admission.Check(item, o.outcome.Objects); err != nil {
			conflict = redact.Public(err)
		}
	}
	switch {
	case conflict != "":
		return contract.ObjectStep{Action: api.ActionConflict, Message: conflict}
	case !o.honoursDryRuns(ctx, item.Wanted):
		o.skip("its objects of an aggregated API get no dry run")
		return contract.ObjectStep{}
	case o.mayTryOnLive(item):
		return o.tryOnLive(ctx, item)
	}
	return o.tryAsNew(ctx, item)
}

func (o *objectReview) honoursDryRuns(ctx context.Context, wanted *kube.Object) bool {
	version := wanted.GroupVersionKind().GroupVersion()
	if _, known := o.honoured[version]; !known {
		o.honoured[version] = apply.HonoursDryRuns(ctx, o.unit.client, wanted)
	}
	return o.honoured[version]
}

// mayTryOnLive reports whether the live object is the unit's own, and known to be free of Secrets. With any other, the
// server's refusal to change a field would say whether a guess at that field is right.
func (o *objectReview) mayTryOnLive(item *apply.Item) bool {
	written := o.recorded[kube.IDOf(item.Wanted)].Fields != ""
	confidential := o.outcome.Confidential || o.outcome.Release != nil && o.outcome.Release.Confidential
	return written && !confidential && o.unit.isExact() && item.Live != nil && !apply.IsSecret(item.Live) && !apply.MayHoldSecrets(item.Live)
}

// tryOnLive also finds the fields that cannot change, and what force would replace.
func (o *objectReview) tryOnLive(ctx context.Context, item *apply.Item) contract.ObjectStep {
	_, err := o.writer.DryRun(ctx, item)
	if err == nil {
		return contract.ObjectStep{}
	}
	replacement, err := o.writer.JudgeReplacement(ctx, item, err)
	if err == nil {
		return deletionStep(replacement, contract.ActionReplace)
	}
	// The server may quote what others have added to the object.
	known := redact.Known{Keys: map[string]bool{}}
	known.AddKeys(item.Wanted.Object)
	return contract.ObjectStep{Action: api.ActionError, Message: known.Public(err)}
}

// tryAsNew has the server validate an object apart from the live one.
func (o *objectReview) tryAsNew(ctx context.Context, item *apply.Item) contract.ObjectStep {
	id := kube.IDOf(item.Wanted)
	if item.Live != nil {
		o.skip("objects that may hold a Secret's value, or are not its own, are validated only as new ones: a field that cannot change goes unseen")
	}
	err := o.writer.WouldCreate(ctx, item.Wanted)
	if err == nil || errors.Is(err, kube.ErrUnserved) && item.Live == nil {
		return contract.ObjectStep{}
	}
	// The refusal is the change's doing if the object is new and exact, or if the stored one passes the same test.
	was := o.before.byID[id]
	if item.Live == nil && o.unit.isExact() || was != nil && o.lacksAsBefore() && o.writer.WouldCreate(ctx, was) == nil {
		return contract.ObjectStep{Action: api.ActionError, Message: record.Shorten(err.Error())}
	}
	o.skip("%s is refused as a new object, which need not happen to the real one: %v", id, err)
	return contract.ObjectStep{}
}
