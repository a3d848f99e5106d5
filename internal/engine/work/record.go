package work

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Manager is the field manager of a feature's objects.
func Manager(feature api.Feature) string {
	if feature == api.FeatureHelm {
		return apply.ManagerHelm
	}
	return apply.ManagerPlain
}

func (t *Task) remover() *apply.Remover {
	return &apply.Remover{Cluster: t.Client, Owner: ledger.OwnerOf(t.Profile, t.ID), Share: t.share()}
}

func (t *Task) isLocal() bool { return t.ID.DeploymentType() == api.DeploymentLocal }

func (t *Task) share() apply.Share {
	if t.isLocal() {
		return apply.Share(t.Cluster)
	}
	return apply.Share{}
}

// amendHoldings changes each of the unit's holdings in place.
func (t *Task) amendHoldings(change func(*wire.OwnedObject)) {
	t.Books.Amend(func(o *wire.Outcome) {
		for i := range o.Objects {
			change(&o.Objects[i])
		}
	})
}

// written records the fields of the items that were written.
func (t *Task) written(items []*apply.Item) {
	written := map[api.ObjectID]wire.OwnedObject{}
	var judged []*kube.Object
	t.noteDeletions(items)
	for _, item := range items {
		if item.Written && readiness.Applies(kube.IDOf(item.Wanted)) {
			judged = append(judged, item.Live)
		}
		if item.Written {
			written[kube.IDOf(item.Wanted)] = wire.OwnedObject{Fields: apply.Fields(item.Live, Manager(t.ID.Feature)), Hash: apply.Hash(item.Live), Replicas: apply.RecordedReplicas(item)}
		}
	}
	t.Books.Note(func(o *wire.Outcome) {
		for i := range o.Objects {
			if h, is := written[o.Objects[i].ObjectID]; is {
				o.Objects[i].Fields, o.Objects[i].Hash, o.Objects[i].Former = h.Fields, h.Hash, ""
				o.Objects[i].Replicas = h.Replicas
			}
		}
	})
	if t.Wrote != nil && len(judged) > 0 {
		t.Wrote(judged)
	}
}

// noteDeletions keeps what a write means for deleting: what it has made, what force has deleted, and what it has held.
func (t *Task) noteDeletions(items []*apply.Item) {
	var replaced []api.ObjectID
	for _, item := range items {
		id := kube.IDOf(item.Wanted)
		switch {
		case item.AwaitsConsent:
			t.unreplaced = append(t.unreplaced, id)
		case item.Replaced:
			replaced = append(replaced, id)
		case item.Created && t.ID.Feature == api.FeatureHelm:
			if t.fresh == nil {
				t.fresh = map[api.ObjectID]bool{}
			}
			t.fresh[id] = true
		}
	}
	if len(replaced) > 0 {
		t.Books.Amend(func(o *wire.Outcome) { o.Cleanup = o.Cleanup.With(replaced, nil) })
	}
}

// addStale puts objects on record as the unit's to remove. With force, that goes for those it wants too.
func (t *Task) addStale(objects []wire.OwnedObject, force bool) {
	t.Books.Amend(func(o *wire.Outcome) {
		at := map[api.ObjectID]int{}
		for i, h := range o.Objects {
			at[h.ObjectID] = i
		}
		for _, h := range objects {
			if i, held := at[h.ObjectID]; held {
				o.Objects[i].Stale = o.Objects[i].Stale || force
			} else {
				h.Stale, at[h.ObjectID] = true, len(o.Objects)
				o.Objects = append(o.Objects, h)
			}
		}
	})
}

func (t *Task) forget(gone func(wire.OwnedObject) bool) {
	t.Books.Amend(func(o *wire.Outcome) { o.Objects = slices.DeleteFunc(o.Objects, gone) })
}
