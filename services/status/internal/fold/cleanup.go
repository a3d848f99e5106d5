package fold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// cleanupLife is how long the store keeps the last outcome of a unit that is removed.
const cleanupLife = 7 * 24 * time.Hour

// Cleanup is what one piece of a unit's work has deleted and left. It outlasts the unit.
type Cleanup struct {
	*wire.Cleanup
	Profile     api.Key
	Unit        api.UnitID
	Incarnation types.UID
	// outdated says that the unit has done other work since.
	outdated bool
}

// noteCleanup keeps the last few cleanups of each unit, since their notices may not be sent yet. It reports whether
// the outcome has a new cleanup.
func (c *Cluster) noteCleanup(o *wire.Outcome) (isNew bool) {
	const kept = 3
	isNew = o.Cleanup != nil && !o.Cleanup.Time.IsZero()
	earlier := 0
	for i, known := range slices.Backward(c.Cleanups) {
		switch {
		case o.Time.Sub(known.Time) > cleanupLife:
			c.Cleanups = slices.Delete(c.Cleanups, i, i+1)
		case known.Profile != o.Profile || known.Unit != o.Unit:
		case o.Cleanup != nil && o.Cleanup.Time.Equal(known.Time):
			isNew = false
		case earlier == kept:
			c.Cleanups = slices.Delete(c.Cleanups, i, i+1)
		default:
			c.Cleanups[i].outdated = true
			earlier++
		}
	}
	if isNew {
		c.Cleanups = append(c.Cleanups, Cleanup{Cleanup: o.Cleanup, Profile: o.Profile, Unit: o.Unit, Incarnation: o.Incarnation})
	}
	return isNew
}

// leftContainers has a trouble for each Namespace and CRD that was left in place for what it holds.
func (c *Cluster) leftContainers(p *pools) (troubles []Trouble) {
	for _, cleanup := range c.Cleanups {
		for _, left := range cleanup.Left {
			if left.Container && !cleanup.outdated && c.Is(cleanup.Incarnation) {
				troubles = append(troubles, c.newTrouble(p, contract.FindingOrphaned, cleanup.Profile, cleanup.Unit, left.String()))
			}
		}
	}
	return troubles
}
