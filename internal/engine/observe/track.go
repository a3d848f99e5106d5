package observe

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// Tracked gives the value of the label that an interest tracks, with no request. It is empty for an object that is gone,
// and not known until the kind has been listed.
func (o *Observer) Tracked(id api.ObjectID) (value string, known bool) {
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	w := o.m.watches[kindOf(id)]
	if w == nil || !w.listed || w.inUse.track == "" {
		return "", false
	}
	return w.tracked[nameOf(id)], true
}

// track takes in an object, or with nil that it has left the scope.
func (w *watch) track(id api.ObjectID, object metav1.Object) {
	value := ""
	if object != nil && w.inUse.track != "" {
		value = object.GetLabels()[w.inUse.track]
	}
	if value == w.tracked[nameOf(id)] {
		return
	}
	if w.tracked == nil {
		w.tracked = map[name]string{}
	}
	w.tracked[nameOf(id)] = value
	if value == "" {
		delete(w.tracked, nameOf(id))
	}
	w.notify(id)
}
