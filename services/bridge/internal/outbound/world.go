// Package outbound writes Tender's status to the management cluster.
package outbound

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

// finalizer holds a profile until its add-ons are withdrawn.
const finalizer = "tender.dev/withdraw"

// world is all that the writes follow from. Its methods do no I/O.
type world struct {
	stored *inbound.Stored
	lists  management.Lists
	// status has what the status service lists, which is at least as new as stored.
	status map[api.Key]*management.Object
	// deployed has the profiles that some cluster has. It is read at least while a profile is being deleted.
	deployed map[api.Key]bool
	refusals inbound.Refusals
	scope    management.Scope
	// known has the reports that the status service has listed at some time, and that still exist.
	known map[api.Key]bool
}

// fields is a part of a document.
type fields = map[string]any

// write brings one object in line.
type write struct {
	key api.Key
	// live is nil for an object to create.
	live *management.Object
	// object, if set, is the whole object to write, apart from its status.
	object *unstructured.Unstructured
	// status, if set, is its whole status.
	status fields
	remove bool
}

// trimmed leaves out the parts that the live object has already.
func (w write) trimmed() (trimmed write, needed bool) {
	if w.live != nil && w.object != nil && same(w.object.Object, w.live.Object) {
		w.object = nil
	}
	if w.live != nil && w.object == nil && w.status != nil && same(w.status, statusOf(w.live)) {
		w.status = nil
	}
	return w, w.object != nil || w.status != nil || w.remove
}

func same(a, b fields) bool {
	return len(a)+len(b) == 0 || bytes.Equal(wire.Canonical(a), wire.Canonical(b))
}

// statusOf returns a copy, and an empty one for no object.
func statusOf(object *management.Object) fields {
	if object != nil {
		if status, has, _ := unstructured.NestedMap(object.Object, "status"); has {
			return status
		}
	}
	return fields{}
}

// readyOf is the zero condition if the status has none.
func readyOf(status fields) metav1.Condition {
	var conditions []metav1.Condition
	_ = kjson.Unmarshal(wire.Canonical(status["conditions"]), &conditions) // Anything else is no condition.
	return *cmp.Or(meta.FindStatusCondition(conditions, api.ConditionReady), &metav1.Condition{})
}

// setObservedGeneration replaces Tender's generation in a status by the management cluster's, which is counted apart.
func setObservedGeneration(status fields, generation int64) {
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if condition, ok := item.(fields); ok {
			status["observedGeneration"], condition["observedGeneration"] = generation, generation
		}
	}
}

// withoutFinalizers returns the object less the finalizers that match.
func withoutFinalizers(object *management.Object, matches func(finalizer string) bool) *unstructured.Unstructured {
	freed := object.DeepCopy()
	if kept := slices.DeleteFunc(object.GetFinalizers(), matches); len(kept) != len(object.GetFinalizers()) {
		freed.SetFinalizers(kept)
	}
	return freed
}

func isSveltos(finalizer string) bool {
	domain, _, _ := strings.Cut(finalizer, "/")
	return strings.HasSuffix("."+domain, ".projectsveltos.io")
}
