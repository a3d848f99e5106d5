package core

import (
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/derive/sets"
)

// FailOver takes in the result of a roll call. It returns the change that replaces the set's clusters which are down, or nil.
func (c *Core) FailOver(call sets.RollCall, presence wire.Presence, now time.Time) *wire.Change {
	draft := change.New(c.Catalog, now)
	if !c.Sets.FailOver(draft, call, presence) {
		return nil
	}
	moved, _ := draft.Finish(c.derivations()...)
	return moved
}
