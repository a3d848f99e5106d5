package apply

import (
	"context"
	"reflect"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// varies stands for a value that differs from one rendering to the next.
const varies = "(random, or the time)"

// RenderedDiff is a unified diff between two renderings of an object, of which before may be nil. again is a second
// rendering of after. Where those two differ, no change is shown.
func RenderedDiff(before, after, again *kube.Object) string {
	var old map[string]any
	if before != nil {
		old = unmarked(before)
	}
	next := unmarked(after)
	hideVarying(old, next, unmarked(again))
	return Screen{}.diff(old, next, after)
}

// hideVarying edits before and after, and returns them.
func hideVarying(before, after, again any) (old, next any) {
	if reflect.DeepEqual(after, again) {
		return before, after
	}
	switch after := after.(type) {
	case map[string]any:
		was, _ := before.(map[string]any)
		second, _ := again.(map[string]any)
		for key := range after {
			var value any
			value, after[key] = hideVarying(was[key], after[key], second[key])
			if _, had := was[key]; had {
				was[key] = value
			}
		}
		return before, after
	case []any:
		was, _ := before.([]any)
		second, _ := again.([]any)
		for i := range min(len(after), len(second)) {
			if i < len(was) {
				was[i], after[i] = hideVarying(was[i], after[i], second[i])
			} else {
				_, after[i] = hideVarying(nil, after[i], second[i])
			}
		}
		return before, after
	}
	return varies, varies
}

// MayHoldSecrets reports whether a live object may have been made with a Secret's values.
func MayHoldSecrets(live *kube.Object) bool {
	// Sveltos does not say what it has made with a Secret's values.
	marks := live.GetAnnotations()
	return marks[MarkConfidential] != "" || marks[annotationHash] != "" && marks[annotationOwner] == ""
}

// WouldCreate asks whether the server accepts an object as a new one. The answer does not depend on one that has its name.
func (w *Writer) WouldCreate(ctx context.Context, wanted *kube.Object) error {
	objects, err := w.Cluster.For(ctx, wanted)
	if err != nil {
		return err
	}
	err = sender{Writer: w, objects: objects}.wouldCreate(ctx, wanted, &kube.Object{})
	if lacksNamespace(err) && w.CreateNamespace {
		return nil
	}
	return err
}

// HonoursDryRuns reports whether an object's kind is known to be the API server's own or a CRD's. An aggregated API may
// take a dry run for a write.
func HonoursDryRuns(ctx context.Context, cluster *kube.Client, o *kube.Object) bool {
	kind := o.GroupVersionKind()
	if kind.Group == "" {
		return true
	}
	id := api.ObjectID{Group: "apiregistration.k8s.io", Kind: "APIService", Name: kind.Version + "." + kind.Group}
	service, err := cluster.Live(ctx, wire.OwnedObject{ObjectID: id, Version: "v1"})
	if err != nil {
		return !isOutsideKubernetes(o) // The credentials may have no right to ask.
	}
	if service == nil {
		return true // Nothing serves the kind, so nothing is sent.
	}
	spec, _ := service.Object["spec"].(map[string]any)
	return spec["service"] == nil
}
