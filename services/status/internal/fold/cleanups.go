package fold

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Cleanup is what one piece of a unit's work has deleted and left. It outlasts the unit.
type Cleanup struct {
	*wire.Cleanup
	Profile     api.Key
	Unit        api.UnitID
	Incarnation types.UID
	// outdated says that the unit has done other work since.
	outdated bool
}

// CleanupsOf returns those of a profile's units.
func (c *Cluster) CleanupsOf(profile api.Key) []Cleanup {
	from, to := span(c.Cleanups, func(known *Cleanup) int { return known.Profile.Compare(profile) })
	return c.Cleanups[from:to]
}

// span finds the run of a sorted list for which compare gives zero. If the run is empty, it is where such an item belongs.
func span[T any](sorted []T, compare func(*T) int) (from, to int) {
	from = sort.Search(len(sorted), func(i int) bool { return compare(&sorted[i]) >= 0 })
	to = from
	for to < len(sorted) && compare(&sorted[to]) == 0 {
		to++
	}
	return from, to
}

// noteCleanup keeps the last few cleanups of each unit, since their notices may not be sent yet. It reports whether
// the outcome has a new cleanup.
func (c *Cluster) noteCleanup(e Entry) (isNew bool) {
	const kept = 4
	o := e.common
	isNew = o.Cleanup != nil && !o.Cleanup.Time.IsZero()
	from, to := span(c.Cleanups, func(known *Cleanup) int { return cmp.Or(known.Profile.Compare(o.Profile), known.Unit.Compare(o.Unit)) })
	for i := from; i < to; i++ {
		known := &c.Cleanups[i]
		known.outdated = o.Cleanup == nil || !o.Cleanup.Time.Equal(known.Time)
		isNew = isNew && known.outdated
	}
	if !isNew {
		return false
	}
	c.Cleanups = slices.Insert(c.Cleanups, to, Cleanup{Cleanup: o.Cleanup, Profile: o.Profile, Unit: o.Unit, Incarnation: e.Incarnation})
	c.oldestCleanup = clock.Sooner(c.oldestCleanup, o.Cleanup.Time)
	c.leftSome = c.leftSome || len(o.Cleanup.Left) > 0
	if to-from == kept {
		c.Cleanups = slices.Delete(c.Cleanups, from, from+1)
	}
	return true
}

func (c *Cluster) dropCleanupsBefore(limit time.Time) {
	if !c.oldestCleanup.Before(limit) {
		return
	}
	c.Cleanups = slices.DeleteFunc(c.Cleanups, func(known Cleanup) bool { return known.Time.Before(limit) })
	c.oldestCleanup = time.Time{}
	for _, known := range c.Cleanups {
		c.oldestCleanup = clock.Sooner(c.oldestCleanup, known.Time)
	}
}

// leftContainers has a trouble for each Namespace and CRD that was left in place for what it holds.
func (c *Cluster) leftContainers(p *pools) (troubles []Trouble) {
	if !c.leftSome {
		return nil
	}
	for i := range c.Cleanups {
		cleanup := &c.Cleanups[i]
		for _, left := range cleanup.Left {
			if left.Container && !cleanup.outdated && c.Is(cleanup.Incarnation) {
				troubles = append(troubles, c.newTrouble(p, contract.FindingOrphaned, cleanup.Profile, cleanup.Unit, left.String()))
			}
		}
	}
	return troubles
}
