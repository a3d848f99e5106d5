package catalog

import (
	"cmp"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/content/template"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const defaultFailureThreshold = 3

// FailureThreshold is how many probes in a row must fail before the cluster counts as down.
func FailureThreshold(cluster *api.Cluster) int {
	return cmp.Or(cluster.Spec.ConsecutiveFailureThreshold, defaultFailureThreshold)
}

// View is a cluster as templates see it. It leaves out its pause and its checks, so that editing those renders nothing again.
func View(cluster *api.Cluster) []byte {
	if capi := cluster.Status.ClusterAPI; capi != nil {
		view := AsMap(capi.Cluster)
		showLabels(view, cluster)
		view[template.InfrastructureKey], view[template.ControlPlaneKey] = AsMap(capi.Infrastructure), AsMap(capi.ControlPlane)
		return wire.Canonical(view)
	}
	view := *cluster
	view.ResourceVersion = ""
	view.Generation = 0
	view.Spec.Paused = false
	view.Spec.ReadinessChecks, view.Spec.LivenessChecks = nil, nil
	return wire.Canonical(view)
}

// showLabels gives the view of a Cluster API Cluster the labels that classifiers set and remove, which are in Tender
// alone. The two that Tender keeps stay as the management cluster has them.
func showLabels(view map[string]any, cluster *api.Cluster) {
	imported := unstructured.Unstructured{Object: view}
	before := imported.GetLabels()
	shown := map[string]string{}
	for key, value := range before {
		if api.IsKeptLabel(key) {
			shown[key] = value
		}
	}
	for key, value := range cluster.Labels {
		if !api.IsKeptLabel(key) {
			shown[key] = value
		}
	}
	if !maps.Equal(shown, before) {
		imported.SetLabels(shown)
	}
}

// Window is where a moment lies in a cluster's active window.
type Window struct {
	Open bool
	// NextPause and NextUnpause are zero for a cluster that has no window.
	NextPause, NextUnpause time.Time
}

// WindowAt needs no state: a window is open from each from until the next to.
func WindowAt(window *api.ActiveWindow, now time.Time) Window {
	if window == nil {
		return Window{Open: true}
	}
	from, errFrom := clock.ParseSchedule(window.From)
	to, errTo := clock.ParseSchedule(window.To)
	if errFrom != nil || errTo != nil {
		return Window{} // Admission refuses these. Closed is the safe answer.
	}
	open, _ := clock.WindowAt(window.From, window.To, "", now)
	return Window{Open: open, NextPause: to.Next(now), NextUnpause: from.Next(now)}
}

// NextEdge is when the window next opens or closes.
func (w Window) NextEdge() time.Time {
	if w.Open {
		return w.NextPause
	}
	return w.NextUnpause
}

// PauseKey is the key of the Pause of a scope.
func PauseKey(scope api.Scope) api.Key {
	name := "fleet"
	if scope != (api.Scope{}) {
		name = "pause-" + string(wire.DigestOf(scope)[:12])
	}
	return api.Key{Kind: api.KindPause, Name: name}
}

// IsPaused reports whether a user has paused a cluster, or the fleet. A closed active window is no such pause.
func IsPaused(cluster *api.Cluster, get func(api.Key) *Entry) bool {
	_, annotated := cluster.Annotations[api.AnnotationPaused]
	return cluster.Spec.Paused || annotated || get(PauseKey(api.Scope{})) != nil || get(PauseKey(api.Scope{Cluster: api.KeyOf(cluster)})) != nil
}
