package outbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

const (
	// batchDelay is how long a change of status waits for more. Quick work is then written once, as done.
	batchDelay = 250 * time.Millisecond
	// clockInterval is the longest time between passes. A status can change with time alone, as when a credential nears its expiry.
	clockInterval = time.Minute
)

// Reporter writes status, reports, finalizers and Events.
type Reporter struct {
	Log      *slog.Logger
	Tender   *client.Client
	Store    *inbound.Follower
	Cluster  *management.Cluster
	View     *management.View
	Refusals func() inbound.Refusals

	Scope               management.Scope
	Summaries, ReadOnly bool

	attempts  map[api.Key]attempt
	known     map[api.Key]bool
	announced map[warning]bool
	// invited is when each cluster's join Secret was last looked at, and invitedThrough the change of the last token.
	invited        map[types.UID]time.Time
	invitedThrough api.ChangeNumber
}

// Listen calls moved whenever the status service has a change, until ctx ends.
func (r *Reporter) Listen(ctx context.Context, moved func()) error {
	// Only the answer's position matters, so the question asks for an object that is unlikely to exist.
	query := contract.ListQuery{Kind: api.KindNamespace, Name: management.Manager}
	for ctx.Err() == nil {
		listing, err := r.Tender.List(ctx, query)
		if err != nil {
			_ = clock.Sleep(ctx, time.Second)
		} else if listing.Position != query.After {
			query.After = listing.Position
			moved()
			_ = clock.Sleep(ctx, batchDelay)
		}
	}
	return ctx.Err()
}

// Run makes a pass after each waking, until ctx ends.
func (r *Reporter) Run(ctx context.Context, woken <-chan struct{}) error {
	r.attempts, r.known = map[api.Key]attempt{}, map[api.Key]bool{}
	again := time.Now()
	failures := 0
	var reading time.Duration
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-woken:
		case <-time.After(time.Until(again)):
		}
		// A large fleet takes long to list, and the status service has other callers.
		_ = clock.Sleep(ctx, max(batchDelay, min(2*reading, progressInterval)))
		select {
		case <-woken:
		default:
		}
		began := time.Now()
		again = began.Add(clockInterval)
		w, err := r.read(ctx)
		reading = time.Since(began)
		if w != nil {
			var next time.Time
			next, err = r.pass(ctx, w)
			again = clock.Sooner(again, next)
		}
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		// A failed write is logged at once, and a failed read only later: the status service may still be starting.
		failures++
		if failures == 1 && w != nil || failures == 4 && w == nil {
			r.Log.Warn("cannot bring the status in the management cluster up to date; trying again", "error", err)
		}
		again = clock.Sooner(again, time.Now().Add(management.RetryDelay(failures)))
	}
}

// read returns nil until the store is loaded. It reads the store, then the profiles, then the summaries. So no profile is
// Ready ahead of its summaries, and none loses its finalizer before its summaries show the withdrawal.
func (r *Reporter) read(ctx context.Context) (*world, error) {
	w := &world{stored: r.Store.Stored(), status: map[api.Key]*management.Object{}, scope: r.Scope, known: r.known, deployed: map[api.Key]bool{}}
	if w.stored == nil {
		return nil, nil
	}
	owners := r.View.Lists(api.Imported)
	for _, kind := range r.kindsToList(owners) {
		if err := r.readKind(ctx, w, kind); err != nil {
			return nil, err
		}
	}
	if anyDeleting(owners) && !r.Summaries {
		if err := r.readDeployed(ctx, w); err != nil {
			return nil, err
		}
	}
	w.lists, w.refusals = r.View.Lists(api.Exported), r.Refusals()
	maps.Copy(w.lists, owners)
	return w, nil
}

// pageSize bounds how long one list keeps the status service from its other work.
const pageSize = 5000

func (r *Reporter) readKind(ctx context.Context, w *world, kind api.Kind) error {
	query := contract.ListQuery{Kind: kind, Limit: pageSize, Freshness: contract.Freshness{Change: w.stored.Number}}
	for {
		listing, err := r.Tender.List(ctx, query)
		if err != nil {
			return err
		}
		for _, item := range listing.Items {
			object := &management.Object{Unstructured: &unstructured.Unstructured{}}
			if err := object.UnmarshalJSON(item); err != nil {
				return fmt.Errorf("read a %s: %w", kind, err)
			}
			if kind == api.KindClusterSummary {
				w.deployed[management.ProfileOf(object)] = true
			}
			w.status[api.KeyOf(object)] = object
		}
		if listing.Continue == "" {
			return nil
		}
		query.Continue = listing.Continue
	}
}

// readDeployed learns from the profiles' totals what the summaries would say, at a cost that does not grow with the clusters.
func (r *Reporter) readDeployed(ctx context.Context, w *world) error {
	graph, err := client.Ask(ctx, r.Tender, contract.AskGraph, contract.GraphQuery{Freshness: contract.Freshness{Change: w.stored.Number}})
	for _, node := range graph.Nodes {
		w.deployed[node.Profile] = node.Clusters.Total > 0
	}
	return err
}

// kindsToList has the kinds whose status may be written, then the reports, and the summaries last.
func (r *Reporter) kindsToList(owners management.Lists) (kinds []api.Kind) {
	for _, kind := range kindsWithStatus() {
		if list := owners[kind]; len(list.Objects) > 0 && (kind != api.KindClusterGroup || list.Home.Own) {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range reportKinds() {
		if kind != api.KindClusterSummary && (kind != api.KindClusterConfiguration || r.Summaries) {
			kinds = append(kinds, kind)
		}
	}
	for kind, observer := range observerFields {
		if r.Summaries && !r.Scope.Shared() && len(owners[observer.kind].Objects) > 0 {
			kinds = append(kinds, kind)
		}
	}
	if r.Summaries {
		kinds = append(kinds, api.KindClusterSummary)
	}
	return kinds
}

func anyDeleting(lists management.Lists) bool {
	for _, kind := range []api.Kind{api.KindClusterProfile, api.KindProfile, api.KindClusterPromotion} {
		for _, profile := range lists[kind].Objects {
			if profile.Deleting() {
				return true
			}
		}
	}
	return false
}

func (r *Reporter) pass(ctx context.Context, w *world) (again time.Time, failure error) {
	for _, edit := range w.pauseEdits() {
		_, err := r.Tender.Annotate(ctx, edit)
		failure = errors.Join(failure, err)
	}
	if r.ReadOnly {
		return again, failure
	}
	var ofObservers []write
	if r.Summaries {
		ofObservers = w.observerReportWrites()
	}
	for _, writes := range [][]write{w.reportWrites(), ofObservers, w.ownerWrites(time.Now())} {
		next, err := r.writeAll(ctx, writes)
		again = clock.Sooner(again, next)
		failure = errors.Join(failure, err)
	}
	r.remember(w)
	return again, errors.Join(failure, r.announceAll(ctx, w.warnings()), r.invite(ctx, w))
}

func (r *Reporter) remember(w *world) {
	for key, listed := range w.status {
		if key.Kind.Info().Bridge == api.Exported && w.serves(listed) {
			r.known[key] = true
		}
	}
	over := func(key api.Key) bool { return w.status[key] == nil && w.lists.Get(key) == nil }
	maps.DeleteFunc(r.known, func(key api.Key, _ bool) bool { return over(key) })
	maps.DeleteFunc(r.attempts, func(key api.Key, _ attempt) bool { return over(key) })
}
