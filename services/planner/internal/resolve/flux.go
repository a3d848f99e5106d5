package resolve

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/pkg/api"
)

// fluxStatus returns the artifact of a repository that Flux fetches, and Flux's verdict if it has verify. Each may be nil.
func fluxStatus(repository api.Object) (artifact *api.Artifact, verdict *metav1.Condition) {
	var status api.SourceStatus
	switch repository := repository.(type) {
	case *api.GitRepository:
		status = repository.Status
	case *api.OCIRepository:
		status = repository.Status
	}
	return status.Artifact, meta.FindStatusCondition(status.Conditions, admission.SourceVerified)
}

// unverifiedByFlux is nil if a repository's artifact has passed Flux's check, or needs none.
func unverifiedByFlux(repository api.Object) error {
	switch _, verdict := fluxStatus(repository); {
	case verdict == nil || verdict.Status == metav1.ConditionTrue:
		return nil
	case verdict.Status == metav1.ConditionFalse:
		return fmt.Errorf("verification failed for %s: Flux's condition %s is False, with the reason %q", api.KeyOf(repository), verdict.Type, verdict.Reason)
	}
	return &unfetched{api.StatePending, fmt.Sprintf("waits for Flux to verify %s", api.KeyOf(repository))}
}

// recheckByFlux refuses content that is kept from before Flux was asked to verify it, unless Flux still serves that very content.
func recheckByFlux(kept, stored api.Object) error {
	keptArtifact, keptVerdict := fluxStatus(kept)
	artifact, verdict := fluxStatus(stored)
	switch {
	case verdict == nil, keptVerdict != nil, isVerified(kept):
		return nil
	case keptArtifact != nil && keptArtifact.Digest != "" && keptArtifact.Digest == artifact.Digest:
		return unverifiedByFlux(stored)
	}
	return fmt.Errorf("verification failed for %s: what is kept of it is from before it had verify, and Flux checks only its latest revision", api.KeyOf(stored))
}
