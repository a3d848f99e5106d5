package observe

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/readiness"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// lag is how long a watch may take to show an object before it is read.
const lag = 2 * time.Second

// name tells the objects of one kind apart.
type name struct{ namespace, name string }

func nameOf(id api.ObjectID) name { return name{id.Namespace, id.Name} }

// objectStatus is all that is kept of an object.
type objectStatus struct {
	readiness.Status
	// uid is empty for an object that does not exist.
	uid        types.UID
	generation int64
	// confirmed says that the watch is known to follow the object.
	confirmed bool
}

// Readiness says whether an object is ready. It is zero while that is being found out.
func (o *Observer) Readiness(id api.ObjectID) readiness.Status {
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	w := o.m.watches[kindOf(id)]
	switch {
	case w == nil:
		return readiness.Status{}
	case w.statusless:
		return readiness.Ready
	case w.failure.unserved:
		return readiness.Gone(id)
	case w.failure.message != "":
		return readiness.Unknown("it cannot be watched: " + w.failure.message)
	}
	known := w.objects[nameOf(id)]
	if !known.confirmed && w.listed && !w.confirming {
		w.confirming = true
		o.m.group.Go(w.readUnconfirmed)
	}
	return known.Status
}

// Wrote takes in the answer to a write of a watched object. The watch may not have got that far, and would tell of the
// generation before.
func (o *Observer) Wrote(live *kube.Object) {
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	id := kube.IDOf(live)
	w := o.m.watches[kindOf(id)]
	if w == nil || w.statusless || !o.interests[id].Readiness {
		return
	}
	if w.failure.unserved {
		// The kind is back, and need not wait for the next try.
		w.failure = failure{}
		w.listAgain()
		w.adjust()
	}
	if known := w.objects[nameOf(id)]; known.uid != live.GetUID() || known.generation < live.GetGeneration() {
		w.objects[nameOf(id)] = objectStatus{readiness.Judge(live), live.GetUID(), live.GetGeneration(), false}
	}
}

// judge takes in an object that the watch shows, or with nil that it shows it no more.
func (w *watch) judge(id api.ObjectID, live *kube.Object) {
	known := w.objects[nameOf(id)]
	switch {
	case live == nil:
		// It may only have lost its label, or be about to be made again. A read tells.
		delete(w.objects, nameOf(id))
	case known.uid == live.GetUID() && known.generation > live.GetGeneration() && !known.confirmed:
		return
	default:
		w.objects[nameOf(id)] = objectStatus{readiness.Judge(live), live.GetUID(), live.GetGeneration(), true}
	}
	if w.objects[nameOf(id)].Status != known.Status {
		w.notify(id)
	}
}

// unconfirmAll comes before a listing, which will not show what has gone meanwhile.
func (w *watch) unconfirmAll() {
	w.listed = false
	for n, known := range w.objects {
		known.confirmed = false
		w.objects[n] = known
		if id := (api.ObjectID{Group: w.kind.Group, Kind: w.kind.Kind, Namespace: n.namespace, Name: n.name}); len(w.observers[id]) == 0 {
			delete(w.objects, n)
		}
	}
}

// forgetUnlessSeen drops a status that no event of the watch would.
func (w *watch) forgetUnlessSeen(id api.ObjectID) {
	if known := w.objects[nameOf(id)]; !known.confirmed || known.uid == "" {
		delete(w.objects, nameOf(id))
	}
}

// readUnconfirmed reads the objects that the watch has not shown for a while.
func (w *watch) readUnconfirmed() {
	var unconfirmed []api.ObjectID
	w.ifCurrent(w.life, func() {
		for id := range w.observers {
			if !w.objects[nameOf(id)].confirmed {
				unconfirmed = append(unconfirmed, id)
			}
		}
	})
	select {
	case <-w.life.Done():
	case <-time.After(lag):
	}
	for _, id := range unconfirmed {
		w.read(id)
	}
	w.ifCurrent(w.life, func() {
		w.confirming = false
		w.notifyAll()
	})
}

func (w *watch) read(id api.ObjectID) {
	var before objectStatus
	unconfirmed := false
	w.ifCurrent(w.life, func() {
		before = w.objects[nameOf(id)]
		unconfirmed = !before.confirmed && w.listed && len(w.observers[id]) > 0
	})
	if !unconfirmed {
		return
	}
	live, err := w.m.client.Live(w.life, wire.OwnedObject{ObjectID: id, Version: w.kind.Version})
	w.ifCurrent(w.life, func() {
		switch selector, _ := labels.Parse(w.inUse.label); {
		case w.objects[nameOf(id)] != before || len(w.observers[id]) == 0:
		case err != nil && w.inUse.label == "", err == nil && live == nil:
			// With no label to lose, the watch's own word is enough.
			w.objects[nameOf(id)] = objectStatus{Status: readiness.Gone(id), confirmed: true}
		case err != nil, !selector.Matches(labels.Set(live.GetLabels())):
			w.wanted.label = ""
			w.adjust()
		default:
			delete(w.objects, nameOf(id))
			w.judge(id, live)
		}
	})
}
