package helm

import (
	"context"

	"github.com/tenderfleet/tender/services/deployer/internal/apply"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
)

// Foresee is Render, and also tells whether the deployed revision may have been made with a Secret's values.
func (r *Release) Foresee(ctx context.Context) (objects []*kube.Object, wasConfidential bool, err error) {
	s, err := r.open(ctx)
	if err != nil {
		return nil, false, err
	}
	loaded, err := s.load()
	if err != nil {
		return nil, false, err
	}
	objects, err = s.render(loaded)
	return objects, s.deployedInConfidence(), err
}

// deployedInConfidence is true of somebody else's release too, of which it is not known where the values came from.
func (s *session) deployedInConfidence() bool {
	deployed := s.deployedRevision()
	return deployed != nil && (deployed.Labels[apply.MarkConfidential] != "" || deployed.Labels[labelDigest] == "")
}
