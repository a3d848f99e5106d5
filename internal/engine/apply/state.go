package apply

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/pkg/api"
)

// The marks by which Helm, Flux and Argo CD are told to keep an object.
const (
	helmResourcePolicy = "helm.sh/resource-policy"
	fluxPrune          = "kustomize.toolkit.fluxcd.io/prune"
	argoSyncOptions    = "argocd.argoproj.io/sync-options"
)

// StateOf says what bears on the deletion of a live object, which may be nil. The caller must add whose it is.
func StateOf(live *kube.Object) ledger.LiveState {
	if live == nil {
		return ledger.LiveState{}
	}
	return ledger.LiveState{
		Exists: true, Keep: keepMark(live), Found: kube.IDOf(live).IsNamespace() && found(live), Volume: takesData(live),
		Terminating: live.GetDeletionTimestamp() != nil, Finalizers: live.GetFinalizers(),
	}
}

// keepMark returns the mark that asks for an object to be kept, or "".
func keepMark(o metav1.Object) string {
	says := func(value, word string) bool { return strings.EqualFold(strings.TrimSpace(value), word) }
	annotations := o.GetAnnotations()
	switch {
	case says(annotations[helmResourcePolicy], "keep"):
		return helmResourcePolicy + ": keep"
	case says(annotations[fluxPrune], "disabled"), says(o.GetLabels()[fluxPrune], "disabled"):
		return fluxPrune + ": disabled"
	}
	options := strings.Split(annotations[argoSyncOptions], ",")
	for _, keep := range []string{"Prune=false", "Delete=false"} {
		if slices.ContainsFunc(options, func(option string) bool { return says(option, keep) }) {
			return argoSyncOptions + ": " + keep
		}
	}
	return ""
}

// takesData reports whether deleting an object deletes a volume's data.
func takesData(live *kube.Object) bool {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(live.Object, path...)
		return value
	}
	id := kube.IDOf(live)
	switch (api.ObjectID{Group: id.Group, Kind: id.Kind}) {
	case api.ObjectID{Kind: "PersistentVolume"}:
		return true
	case api.ObjectID{Kind: "PersistentVolumeClaim"}:
		// A claim names its volume a moment before its status says Bound.
		return text("status", "phase") == "Bound" || text("spec", "volumeName") != ""
	case api.ObjectID{Group: "apps", Kind: "StatefulSet"}:
		claims, _, _ := unstructured.NestedSlice(live.Object, "spec", "volumeClaimTemplates")
		return len(claims) > 0 && text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	}
	return false
}
