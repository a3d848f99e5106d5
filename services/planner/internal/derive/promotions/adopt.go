package promotions

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Found is what another controller has left of one stage.
type Found struct {
	// Spec is that of the stage's profile, or nil if it has none.
	Spec *api.ProfileSpec
	// Verifies says that it has a verification profile.
	Verifies bool
}

// Adopt stands in for the first Start. It takes the run up at the stage foundAt, and moves no stage: each keeps the spec
// that it was found with. Older has the specs that are not the promotion's own, which become the revisions from 1. The
// run's revision is the next.
func Adopt(run Run, spec *api.ClusterPromotionSpec, found []Found, foundAt string, origin Origin, now time.Time) (next Run, older []api.ProfileSpec) {
	m := edit(run, now)
	own := wire.Canonical(spec.ProfileSpec)
	reached := max(indexOf(m.Stages, foundAt), 0)
	for i := range slices.Backward(found) {
		if found[i].Spec == nil {
			reached = min(reached, i)
			continue
		}
		promoted := promotedSpec(*found[i].Spec, &spec.Stages[i], &spec.ProfileSpec)
		text := wire.Canonical(promoted)
		if bytes.Equal(text, own) {
			continue
		}
		reached = min(reached, i)
		at := slices.IndexFunc(older, func(other api.ProfileSpec) bool { return bytes.Equal(wire.Canonical(other), text) })
		if at < 0 {
			at, older = len(older), append(older, promoted)
		}
		s := &m.Stages[i]
		s.Revision = api.RevisionNumber(at + 1)
		s.GoodRevision = s.Revision
	}
	m.GoodRevision = m.Stages[len(m.Stages)-1].GoodRevision
	m.begin(api.RevisionNumber(len(older)+1), origin)
	for i := range m.Stages {
		s := &m.Stages[i]
		if found[i].Spec != nil {
			s.Revision = cmp.Or(s.Revision, m.Revision)
		}
		if i < reached {
			s.GoodRevision = m.Revision
			m.moveTo(s, api.StagePassed)
		}
	}
	s := &m.Stages[reached]
	verifies := found[reached].Verifies && s.Revision == m.Revision && hasVerification(&spec.Stages[reached])
	m.enter(reached)
	s.Verifies = verifies
	return m.done(), older
}

// promotedSpec takes out of a stage's profile what Sveltos adds to profileSpec: the selector, and the stage's checks.
func promotedSpec(found api.ProfileSpec, stage *api.Stage, own *api.ProfileSpec) api.ProfileSpec {
	has := func(checks []api.Check, name string) bool {
		return slices.ContainsFunc(checks, func(c api.Check) bool { return c.Name == name })
	}
	found.ClusterSelector = nil
	found.ValidateHealths = slices.DeleteFunc(slices.Clone(found.ValidateHealths), func(c api.Check) bool {
		return has(stage.Soak().PostDelayHealthChecks, c.Name) && !has(own.ValidateHealths, c.Name)
	})
	return found
}
