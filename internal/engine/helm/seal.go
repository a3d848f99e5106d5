package helm

import (
	"slices"

	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
)

// A repair, a rollback and an uninstall carry out what a stored revision says. A tenant that may write the namespace's
// Secrets could have it say anything. So the unit's record keeps a seal of the revision that Tender made, and in such a
// namespace nothing is taken from any other.

// sealOf covers all that Tender may write from a revision, and with whose rights.
func (r *Release) sealOf(rel *release.Release) string {
	parts := []string{r.Cluster.User(), rel.Manifest}
	for _, hook := range rel.Hooks {
		parts = append(parts, hook.Manifest)
	}
	return labelOf(wire.DigestOf(parts))
}

// trusts reports whether a revision may be carried out. It may be nil.
func (s *session) trusts(rel *release.Release) (bool, error) {
	if rel == nil {
		return true, nil
	}
	seal := s.sealOf(rel)
	if slices.Contains(s.seals, seal) {
		return true, nil
	}
	if exposed, err := s.isExposed(); exposed || err != nil {
		return false, err
	}
	s.seals = append(s.seals, seal)
	return true, nil
}

func (s *session) isExposed() (bool, error) {
	if s.Exposed == nil {
		return false, nil
	}
	return s.Exposed(s.ctx)
}

// renewSeal moves the seal to the revision that runs, or else to the last one, if that is trusted.
func (s *session) renewSeal() {
	for _, rel := range []*release.Release{s.records.deployed(), s.records.last()} {
		if rel == nil {
			continue
		}
		if seal := s.sealOf(rel); slices.Contains(s.seals, seal) {
			s.Seal = seal
			return
		}
	}
}

// fallback is the revision to which Helm rolls an atomic upgrade back, or nil.
func (r *records) fallback() *release.Release {
	for _, rel := range slices.Backward(r.history) {
		if rel.Info.Status == release.StatusDeployed || rel.Info.Status == release.StatusSuperseded {
			return rel
		}
	}
	return nil
}

// refuseExposedValues fails an upgrade that would build on stored values, which no seal covers.
func (s *session) refuseExposedValues() error {
	if !s.reusesValues() {
		return nil
	}
	if exposed, err := s.isExposed(); !exposed || err != nil {
		return err
	}
	return fault.Lasting(redact.Errorf("the release's values are not reused, since a tenant that does not own it may write Helm's records in the namespace %s; "+
		"give all values in the profile, and take reuseValues and resetThenReuseValues out", redact.Safe(s.Namespace)))
}
