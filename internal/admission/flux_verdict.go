package admission

import (
	"cmp"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/pkg/api"
)

// SourceVerified is Flux's condition for spec.verify. A source that Flux fetches is stored with it in place of that field.
const SourceVerified = "SourceVerified"

// FluxVerdict says whether Flux has verified the artifact that a source serves now, or is nil if the source has no
// verify. Flux keeps its last artifact when a check fails, and that may be from before the source had verify.
//
// The verdict has no time and no message, so it stays the same from one of Flux's attempts to the next.
func FluxVerdict(source []byte) *metav1.Condition {
	var flux struct {
		Metadata struct{ Generation int64 }
		Spec     struct{ Verify *struct{ Provider string } }
		Status   struct {
			Conditions             []metav1.Condition
			SourceVerificationMode string
		}
	}
	err := json.Unmarshal(source, &flux)
	if flux.Spec.Verify == nil {
		return nil
	}
	condition := func(name string) *metav1.Condition {
		return cmp.Or(meta.FindStatusCondition(flux.Status.Conditions, name), &metav1.Condition{})
	}
	verified, ready := condition(SourceVerified), condition(api.ConditionReady)
	// Flux tells of a pass before it has replaced the artifact, which may then be from an earlier spec.
	lags := condition("ArtifactOutdated").Status == metav1.ConditionTrue && condition("ArtifactInStorage").ObservedGeneration < verified.ObservedGeneration
	// Flux drops a Git source's failure when it tries again, and keeps the mode of the last pass.
	passedBefore := verified.Status == "" && flux.Status.SourceVerificationMode != ""
	// Notation's policy may exempt an artifact, and Flux then sets no condition.
	exempt := verified.Status == "" && flux.Spec.Verify.Provider == "notation" &&
		ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == flux.Metadata.Generation
	switch {
	case verified.Status == metav1.ConditionFalse:
		return &metav1.Condition{Type: SourceVerified, Status: metav1.ConditionFalse, Reason: verified.Reason}
	case err == nil && (verified.Status == metav1.ConditionTrue && !lags || passedBefore || exempt):
		return &metav1.Condition{Type: SourceVerified, Status: metav1.ConditionTrue}
	}
	return &metav1.Condition{Type: SourceVerified, Status: metav1.ConditionUnknown}
}
