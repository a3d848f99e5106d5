package query

import (
	"context"

	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/engine/observe"
)

// These bound one job of the renderer for a script that gets one object at a time, so that the job stays a light one.
const (
	objectsPerJob = 200
	bytesPerJob   = 2 << 20
)

// runOnEach calls a script on each of some objects alone, and passes on what it says. An error leaves the rest undone.
func (q *Query) runOnEach(ctx context.Context, script renderer.ObserverScript, places []place, items map[place]observe.Item, said func(place, renderer.Observed)) error {
	for len(places) > 0 {
		script.Pools = nil
		for bytes := 0; len(script.Pools) < min(len(places), objectsPerJob) && bytes < bytesPerJob; {
			item := items[places[len(script.Pools)]]
			script.Pools = append(script.Pools, renderer.EncodedPool{Objects: [][]byte{item.JSON}, Secret: item.Secret})
			bytes += len(item.JSON)
		}
		results, err := q.scripts.Observe(ctx, script)
		if err != nil {
			return err
		}
		for i, result := range results {
			said(places[i], result)
		}
		places = places[len(results):]
	}
	return nil
}

// runOnAll calls the query's script once.
func (q *Query) runOnAll(ctx context.Context, pool renderer.EncodedPool) (renderer.Observed, error) {
	script := q.script()
	script.Pools = []renderer.EncodedPool{pool}
	results, err := q.scripts.Observe(ctx, script)
	if err != nil {
		return renderer.Observed{}, err
	}
	return results[0], nil
}

// encode gives some of the pool's objects as a script gets them.
func (p *pool) encode(places []place) (encoded renderer.EncodedPool) {
	for _, at := range places {
		item := p.picked[at]
		encoded.Objects, encoded.Secret = append(encoded.Objects, item.JSON), encoded.Secret || item.Secret
	}
	return encoded
}
