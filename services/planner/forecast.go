package planner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"golang.org/x/sync/errgroup"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/plan"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// fetchesAtOnce bounds a forecast's own fetches.
const fetchesAtOnce = 8

// rehearsal is a change that is planned on copies, away from the term's goroutine. It stores nothing.
type rehearsal struct {
	*term
	verdict  contract.Verdict
	after    *catalog.Catalog
	snapshot plan.Snapshot
	changed  []contract.ChangedRelease

	pins map[api.Digest]*wire.Source
	// missing has the sources that the last planning asked for and that have no pin.
	missing map[api.Digest]resolve.Want
	// content is what the plans name and the store may lack.
	content map[api.Digest][]byte
}

func (t *term) forecast(ctx context.Context, query contract.PreviewQuery) (contract.Preview, error) {
	ctx, cancel := context.WithTimeout(ctx, contract.PreviewTime)
	defer cancel()
	r, err := between(ctx, t, func() (*rehearsal, error) { return t.rehearse(ctx, query) })
	if err != nil {
		return contract.Preview{}, err
	}
	forecast := contract.Preview{Results: r.verdict.Results, Problems: r.verdict.Problems}
	if r.after == nil {
		forecast.Changed = leftChanged(r.changed, forecast)
		return forecast, nil
	}
	tries := query.Diffs || query.Deletions
	outlook, err := r.foresee(ctx, tries)
	if err != nil {
		return forecast, err
	}
	prospects := outlook.Prospects
	groups := make([]contract.PreviewGroup, len(prospects))
	for i, p := range prospects {
		groups[i] = contract.PreviewGroup{Clusters: []api.Key{p.Plan.Cluster}, Steps: p.Steps, Note: p.Plan.Paused}
		if p.Plan.Gone {
			groups[i].Note = "forgotten; nothing is uninstalled"
		}
	}
	if tries {
		err = r.tryAll(ctx, prospects, groups, query.Diffs)
	}
	withdrawal := outlook.Withdrawal()
	forecast.Losing, forecast.Held = withdrawal.Clusters, withdrawal.Held
	forecast.Groups, forecast.Diffs = gather(groups)
	forecast.Changed = leftChanged(r.changed, forecast)
	return forecast, err
}

// leftChanged returns those of the changed releases whose profile the forecast names, and for which it has no step.
func leftChanged(changed []contract.ChangedRelease, forecast contract.Preview) []contract.ChangedRelease {
	return slices.DeleteFunc(changed, func(release contract.ChangedRelease) bool {
		named := slices.ContainsFunc(forecast.Results, func(result contract.Result) bool { return result.Object == release.Profile })
		return !named || slices.ContainsFunc(forecast.Groups, func(group contract.PreviewGroup) bool {
			writes := func(step contract.Step) bool { return step.Profile == release.Profile && step.Unit == release.Unit }
			return slices.ContainsFunc(group.Steps, writes) && slices.Contains(group.Clusters, release.Cluster)
		})
	})
}

// rehearse runs on the term's goroutine.
func (t *term) rehearse(ctx context.Context, query contract.PreviewQuery) (*rehearsal, error) {
	e := event.New()
	e.SetType(string(cmp.Or(query.Type, contract.TypeApply)))
	e.SetSource("/tender/plan")
	e.SetExtension(contract.ExtensionPrune, query.Prune)
	e.SetExtension(contract.ExtensionForce, query.Force)
	e.DataEncoded = []byte(query.Data)
	r := &rehearsal{term: t, changed: t.fleet.Changed(), pins: map[api.Digest]*wire.Source{}, content: map[api.Digest][]byte{}}
	var accepted *wire.Change
	accepted, r.verdict = t.decide(ctx, request{Event: &e, token: t.tokenOf("")}, change.New(&t.stored, time.Now()))
	if accepted == nil {
		return r, nil
	}
	r.after = t.stored.Clone()
	touched, err := r.after.Fold(accepted)
	r.snapshot = t.fleet.Snapshot(touched)
	for id, tracked := range t.sources.tracked {
		r.pins[id] = tracked.pin
	}
	return r, err
}

// Want implements resolve.Pins.
func (r *rehearsal) Want(want resolve.Want) *wire.Source {
	id := want.ID()
	if r.pins[id] == nil && !want.Suspended {
		r.missing[id] = want
	}
	return r.pins[id]
}

// foresee plans, and with fetch plans again for as long as that shows sources to fetch: a chart may lie in a tree.
func (r *rehearsal) foresee(ctx context.Context, fetch bool) (plan.Outlook, error) {
	for {
		r.missing = map[api.Digest]resolve.Want{}
		resolver := resolve.New(r.after, r)
		known := &revisions{resolver: resolver, cache: r.revisions.cache}
		outlook := r.snapshot.Foresee(r.after, resolver, plan.Guard{Limit: *r.RemovalLimit, Revision: known.in(ctx)}, time.Now())
		if known.failure != nil || len(r.missing) == 0 || !fetch {
			maps.Copy(r.content, resolver.TakeBlobs())
			return outlook, known.failure
		}
		r.fetchMissing(ctx)
	}
}

func (r *rehearsal) fetchMissing(ctx context.Context) {
	var mu sync.Mutex
	shelf := shelf{
		put: func(_ context.Context, data []byte) error {
			mu.Lock()
			defer mu.Unlock()
			r.content[wire.Sum(data)] = data
			return nil
		},
		get: func(ctx context.Context, digest api.Digest) ([]byte, error) {
			mu.Lock()
			data := r.content[digest]
			mu.Unlock()
			if data != nil {
				return data, nil
			}
			return r.bus.Blob(ctx, digest)
		},
	}
	var group errgroup.Group
	group.SetLimit(fetchesAtOnce)
	for id, want := range r.missing {
		group.Go(func() error {
			pin := r.sources.fetch(ctx, shelf, want, wire.Source{ID: id, Owner: want.Owner})
			mu.Lock()
			defer mu.Unlock()
			r.pins[id] = &pin
			return nil
		})
	}
	_ = group.Wait() // A failure is in its pin.
}
