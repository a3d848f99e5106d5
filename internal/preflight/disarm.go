package preflight

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// change is how the rehearsal of an object differs from the real thing.
type change struct {
	// dryRun says that the profile was in DryRun already, so nothing in its report would happen.
	dryRun bool
	notes  []string
}

const notePaused = "is paused, so its writes wait until the pause ends"

// disarm turns a profile to DryRun, and takes from it or from a cluster all that would write or hold a report up.
func disarm(object *unstructured.Unstructured) (made change) {
	key := api.KeyOf(object)
	isProfile := key.Kind.IsProfile()
	if !isProfile && key.Kind != api.KindCluster && key.Kind != api.KindCAPICluster || object.GetAPIVersion() != key.Kind.APIVersion() {
		return made
	}
	// The planner must see what is wrong with an object, and never runs one that it refuses.
	admitted, err := admission.AdmitMirrored(wire.Mirrored{Key: key, Object: wire.Canonical(object.Object)})
	if err != nil {
		return made
	}
	annotations := object.GetAnnotations()
	_, paused := annotations[api.AnnotationPaused]
	_, frozen := annotations[api.AnnotationProfilePaused]
	shard := annotations[api.AnnotationShardKey]
	for _, name := range []string{api.AnnotationPaused, api.AnnotationProfilePaused, api.AnnotationShardKey} {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", name)
	}
	switch admitted := admitted.(type) {
	case *api.Profile:
		made.profile(object, admitted.Spec, paused || frozen)
	case *api.Cluster:
		made.cluster(object, admitted.Spec, paused, shard)
	}
	return made
}

func (c *change) note(applies bool, text string) {
	if applies {
		c.notes = append(c.notes, text)
	}
}

func (c *change) profile(object *unstructured.Unstructured, spec api.ProfileSpec, paused bool) {
	c.dryRun = spec.SyncMode == api.SyncDryRun
	c.note(c.dryRun, "is in DryRun, so it writes nothing and is left out")
	c.note(paused, notePaused)
	c.note(spec.SyncMode == api.SyncOneTime, "is OneTime: each cluster gets it once more, as it is now")
	// DryRun keeps excluded fields as they are, which of the other modes only drift detection does.
	if spec.SyncMode != api.SyncDriftDetection {
		unstructured.RemoveNestedField(object.Object, "spec", "driftExclusions")
	}
	unstructured.RemoveNestedField(object.Object, "spec", "maxUpdate")
	_ = unstructured.SetNestedField(object.Object, string(api.SyncDryRun), "spec", "syncMode") // It was admitted, so its spec is a map.
}

func (c *change) cluster(object *unstructured.Unstructured, spec api.ClusterSpec, paused bool, shard string) {
	window := spec.ActiveWindow != nil
	c.note(window && spec.Paused, "has a spec.paused that Sveltos may have set for its activeWindow; Tender never clears it")
	c.note(window, "has an activeWindow, so its writes wait until that is open")
	c.note(paused || spec.Paused && !window, notePaused)
	c.note(spec.TokenRequestRenewalOption != nil, "has its token renewed, which is a write to it and to its Secret, and is not rehearsed")
	c.note(shard != "", "needs a deployer with --shard-key "+shard)
	if spec.Paused {
		_ = unstructured.SetNestedField(object.Object, false, "spec", "paused") // As above.
	}
	for _, field := range []string{"activeWindow", "tokenRequestRenewalOption"} {
		unstructured.RemoveNestedField(object.Object, "spec", field)
	}
}
