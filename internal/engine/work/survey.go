package work

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/helm"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Restored is a unit as a backup had it.
type Restored struct {
	Record wire.Outcome
	// Done says that the record is for what is wanted, and has it as finished.
	Done bool
	// Marked has the objects that a census found with the unit's mark, but for those on another unit's record.
	Marked []wire.OwnedObject
}

// Traces reads what the cluster has of the unit, and writes nothing. Its error holds no secret value.
func (t *Task) Traces(ctx context.Context, unit Restored) (traces []ledger.Marks, err error) {
	t.secrets.record = unit.Record
	err = t.confide(ctx, func(ctx context.Context) (err error) {
		switch {
		case t.Client == nil:
			err = errNoManagement
		case t.ID.Feature == api.FeatureHelm:
			traces, err = t.releaseTraces(ctx, unit)
		default:
			traces, err = t.plainTraces(ctx, unit)
		}
		return err
	})
	if err != nil {
		return nil, redact.Errorf("it cannot be compared with the backup: %w", err)
	}
	return traces, nil
}

// renders is false of a unit that wants nothing, or whose content is not at hand.
func (t *Task) renders() bool { return !t.Inputs.Leaving && t.Spec.Hold == nil }

// ifPending calls read for a unit with an update still to make. It returns why that update cannot be read, or "".
// What is done is not rendered again, since a template may draw a random value.
func (t *Task) ifPending(ctx context.Context, unit Restored, read func() error) (doubt string) {
	switch {
	case t.Inputs.Leaving:
		return ""
	case t.Spec.Hold != nil: // An optional source that does not answer counts as done.
		return t.Spec.Hold.Message
	case unit.Done:
		return ""
	}
	if err := read(); err != nil {
		return t.public(ctx, err)
	}
	return ""
}

func (t *Task) plainTraces(ctx context.Context, unit Restored) ([]ledger.Marks, error) {
	held, marked := slices.Clone(unit.Record.Objects), byID(unit.Marked)
	var wanted map[api.ObjectID]string
	doubt := t.ifPending(ctx, unit, func() error {
		objects, err := t.renderManifests(ctx)
		if err != nil {
			return err
		}
		wanted = map[api.ObjectID]string{}
		for _, o := range objects {
			wanted[kube.IDOf(o)], held = apply.Hash(o), append(held, apply.Owned(o))
		}
		return nil
	})
	recorded, traced := byID(unit.Record.Objects), map[api.ObjectID]bool{}
	var traces []ledger.Marks
	for _, h := range append(held, unit.Marked...) {
		if traced[h.ObjectID] {
			continue
		}
		traced[h.ObjectID] = true
		trace := ledger.Marks{ID: h.ObjectID, Live: marked[h.ObjectID].Hash, Recorded: recorded[h.ObjectID].Hash, Wanted: wanted[h.ObjectID], Unreadable: doubt}
		trace.Unwanted = trace.Wanted == "" && (t.Inputs.Leaving || h.Stale || wanted != nil)
		if trace.Live == "" {
			// Credentials that may list nothing still read their own objects.
			live, err := t.Client.Live(ctx, h)
			if err != nil {
				return nil, redact.Errorf("read %s: %w", h.ObjectID, err)
			}
			trace.Live = t.markOn(live, h, trace)
		}
		traces = append(traces, trace)
	}
	return traces, nil
}

// markOn is a Trace's Live. Where the object can tell nothing of the unit's past, it agrees with the record.
func (t *Task) markOn(live *kube.Object, h wire.OwnedObject, trace ledger.Marks) string {
	switch {
	case live == nil && isJob(h) && !trace.Unwanted:
		return trace.Recorded
	case live == nil, live.GetDeletionTimestamp() != nil:
		return ""
	case t.share().Shared(live):
		return trace.Recorded
	case apply.Marked(live, ledger.OwnerOf(t.Profile, t.ID)), apply.Marked(live, h.Former) && trace.Recorded != "":
		return apply.Hash(live)
	}
	return ""
}

// releaseTraces goes by Helm's own record, which tells of all that a revision has added, changed and dropped.
func (t *Task) releaseTraces(ctx context.Context, unit Restored) ([]ledger.Marks, error) {
	found, err := t.release().Find(ctx)
	if err != nil {
		return nil, err
	}
	record := unit.Record
	trace := ledger.Marks{ID: t.releaseHolding().ObjectID, Recorded: helm.Mark(record.Release), Unwanted: t.Inputs.Leaving || t.Spec.Hold == nil && t.Spec.Release.Uninstall}
	// Somebody else's release is none of the backup's business, until a unit is to uninstall it.
	if found.Exists && (found.Ours || record.Release != nil || trace.Unwanted && !unit.Done) {
		trace.Live = found.Mark(record.Applied, record.Release)
	}
	if trace.Unwanted && record.Release == nil && !unit.Done {
		trace.Recorded = trace.Live
	}
	if trace.Live != trace.Recorded && trace.Live != "" && !trace.Unwanted && t.renders() {
		if release, err := t.wantedRelease(ctx); err == nil {
			if matches, _ := release.Matches(ctx); matches || !unit.Done && found.Attempted(release.Digest) {
				trace.Wanted = trace.Live
			}
		}
	}
	dropped, err := t.droppedTraces(ctx, unit, trace.Unwanted)
	return append([]ledger.Marks{trace}, dropped...), err
}

// droppedTraces are those of the objects that a release is yet to lose, or may be.
func (t *Task) droppedTraces(ctx context.Context, unit Restored, all bool) (traces []ledger.Marks, err error) {
	wanted := ledger.WantsOf(unit.Record.Objects).Objects
	var doubt string
	if !all && len(wanted) > 0 {
		doubt = t.ifPending(ctx, unit, func() error {
			holdings, err := t.Wants(ctx)
			wanted = ledger.WantsOf(holdings).Objects
			return err
		})
	}
	if all || doubt != "" {
		wanted = nil
	}
	for _, h := range unit.Record.Objects {
		if h.IsRelease() || wanted[h.ObjectID] {
			continue
		}
		live, err := t.Client.Live(ctx, h)
		if err != nil {
			return nil, redact.Errorf("read %s: %w", h.ObjectID, err)
		}
		if seen := t.remover().StateOf(h, live); seen.Ours && !seen.Terminating && seen.Keep == "" && !seen.Found {
			mark := cmp.Or(apply.ReleaseOf(live), apply.Hash(live))
			traces = append(traces, ledger.Marks{ID: h.ObjectID, Live: mark, Recorded: mark, Unwanted: doubt == "", Unreadable: doubt})
		}
	}
	return traces, nil
}
