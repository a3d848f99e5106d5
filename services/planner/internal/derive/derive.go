// Package derive lists the derivations. Each is a pure function, in a package below this one, that makes objects from
// other objects in the same change as their cause.
package derive

import (
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/classifiers"
	"github.com/tenderfleet/tender/services/planner/internal/derive/roles"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sessions"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
	"github.com/tenderfleet/tender/services/planner/internal/derive/triggers"
)

// Facts is what the derivations know of the clusters.
type Facts = triggers.Fleet

// All has the derivations in the order in which they run. Each sees what those before it have made.
func All(c *classifiers.Classifiers, s *sets.Sets, facts Facts) []change.Derivation {
	return []change.Derivation{
		sessions.Derive,
		c.Derive,
		s.Derive,
		triggers.Derivation(facts),
		roles.Derive,
	}
}
