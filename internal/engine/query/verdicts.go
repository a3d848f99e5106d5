package query

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/wire"
)

// verdicts has what a HealthCheck's script says of each object of a large pool, which it gets one at a time. So a change
// of one object costs one call, and the finding does not depend on the order in which objects have changed.
type verdicts struct {
	pool     *pool
	unjudged map[place]bool
	// entries leaves out the objects of which the script has returned nothing.
	entries map[place][]wire.Found
	faults  faults
	// again has the objects for which the script has asked to be run again.
	again map[place]bool
	// differ says that the entries are not those of the last finding. confidential is that finding's.
	differ, confidential bool
}

func newVerdicts(p *pool) *verdicts {
	v := &verdicts{pool: p, unjudged: map[place]bool{}, entries: map[place][]wire.Found{}, again: map[place]bool{}, differ: true}
	for at := range p.picked {
		v.unjudged[at] = true
	}
	return v
}

// update judges the objects that have changed. After an error it can be called again.
func (v *verdicts) update(ctx context.Context) error {
	var present []place
	for _, at := range inOrder(v.unjudged) {
		if _, picked := v.pool.picked[at]; picked {
			present = append(present, at)
		} else {
			v.set(at, renderer.Observed{}, nil)
		}
	}
	var hidingErr error
	err := v.pool.query.runOnEach(ctx, v.pool.query.script(), present, v.pool.picked, func(at place, said renderer.Observed) {
		if hidingErr != nil {
			return
		}
		entries := foundOf(said.Entries)
		if _, hidingErr = v.pool.hideSecretNames(ctx, []place{at}, entries); hidingErr == nil {
			v.set(at, said, entries)
		}
	})
	if err := errors.Join(err, hidingErr); err != nil {
		return err
	}
	// A map keeps the room that it once needed, and a walk through it the cost.
	v.unjudged = map[place]bool{}
	return nil
}

func (v *verdicts) set(at place, said renderer.Observed, entries []wire.Found) {
	v.differ = v.differ || !slices.EqualFunc(v.entries[at], entries, func(a, b wire.Found) bool { return compareEntries(a, b) == 0 })
	v.faults.set(at, said.Fault)
	delete(v.unjudged, at)
	delete(v.entries, at)
	delete(v.again, at)
	if len(entries) > 0 {
		v.entries[at] = entries
	}
	if said.Again {
		v.again[at] = true
	}
}

// newFinding returns nil if the last one still holds.
func (v *verdicts) newFinding() *wire.Finding {
	confidential := v.pool.secrets > 0
	if !v.differ && v.confidential == confidential {
		return nil
	}
	v.differ, v.confidential = false, confidential
	return healthFinding(v.pool.query, slices.Concat(slices.Collect(maps.Values(v.entries))...), false)
}
