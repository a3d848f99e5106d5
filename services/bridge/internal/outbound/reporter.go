package outbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/bridge/internal/desired"
	"github.com/tenderfleet/tender/services/bridge/internal/inbound"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

const (
	// gathering is how long news waits for more. Quick work is then written once, as done.
	gathering = 250 * time.Millisecond
	// clockInterval serves what moves with the clock alone, such as a warning of an expiry.
	clockInterval = time.Minute
)

// Reporter writes status, reports, finalizers and Events.
type Reporter struct {
	Log      *slog.Logger
	Tender   *client.Client
	Store    *desired.Follower
	Cluster  *management.Cluster
	View     *management.View
	Refusals func() inbound.Refusals

	Scope               management.Scope
	Summaries, ReadOnly bool

	attempts map[api.Key]attempt
	known    map[api.Key]bool
	told     map[warning]bool
}

// Listen calls moved whenever the status service has news, until ctx ends.
func (r *Reporter) Listen(ctx context.Context, moved func()) error {
	// Only the answer's position matters, so the question is one with next to no answer.
	query := contract.ListQuery{Kind: api.KindNamespace, Name: management.Manager}
	for ctx.Err() == nil {
		listing, err := r.Tender.List(ctx, query)
		if err != nil {
			_ = clock.Sleep(ctx, time.Second)
		} else if listing.Position != query.After {
			query.After = listing.Position
			moved()
			_ = clock.Sleep(ctx, gathering)
		}
	}
	return ctx.Err()
}

// Run makes a pass after each waking, until ctx ends.
func (r *Reporter) Run(ctx context.Context, woken <-chan struct{}) error {
	r.attempts, r.known = map[api.Key]attempt{}, map[api.Key]bool{}
	again, failures := time.Now(), 0
	var reading time.Duration
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-woken:
		case <-time.After(time.Until(again)):
		}
		// A large fleet takes long to list, and the status service has other callers.
		_ = clock.Sleep(ctx, max(gathering, min(2*reading, progressInterval)))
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
		// The status service may still be starting.
		failures++
		if failures == 1 && w != nil || failures == 4 && w == nil {
			r.Log.Warn("cannot bring the status in the management cluster up to date; trying again", "error", err)
		}
		again = clock.Sooner(again, time.Now().Add(management.Pause(failures)))
	}
}

// read returns nil while there is nothing to go by. Each part is at least as new as the one before it, so that no profile
// is Ready ahead of its summaries, or released before its withdrawal shows.
func (r *Reporter) read(ctx context.Context) (*world, error) {
	w := &world{stored: r.Store.State(), status: map[api.Key]*management.Object{}, scope: r.Scope, known: r.known, shadowed: map[api.Key]bool{}}
	if w.stored == nil {
		return nil, nil
	}
	owners := r.View.Lists(api.Imported)
	for _, kind := range r.kindsToList(owners) {
		listing, err := r.Tender.List(ctx, contract.ListQuery{Kind: kind, Freshness: contract.Freshness{Change: w.stored.Number}})
		if err != nil {
			return nil, err
		}
		for _, item := range listing.Items {
			object := &management.Object{Unstructured: &unstructured.Unstructured{}}
			if err := object.UnmarshalJSON(item); err != nil {
				return nil, fmt.Errorf("read a %s: %w", kind, err)
			}
			if namesake := w.status[api.KeyOf(object)]; namesake != nil && kind == api.KindClusterSummary {
				w.shadowed[management.ProfileOf(namesake)] = true
			}
			w.status[api.KeyOf(object)] = object
		}
	}
	w.lists, w.refusals = r.View.Lists(api.Exported), r.Refusals()
	maps.Copy(w.lists, owners)
	return w, nil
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
	// Even if no summaries are written, they tell when a deleted profile has been withdrawn.
	if r.Summaries || anyDeleting(owners) {
		kinds = append(kinds, api.KindClusterSummary)
	}
	return kinds
}

func anyDeleting(lists management.Lists) bool {
	for _, kind := range []api.Kind{api.KindClusterProfile, api.KindProfile} {
		for _, profile := range lists[kind].Objects {
			if profile.Deleting() {
				return true
			}
		}
	}
	return false
}

func (r *Reporter) pass(ctx context.Context, w *world) (again time.Time, failure error) {
	for _, edit := range w.pauses() {
		_, err := r.Tender.Annotate(ctx, edit)
		failure = errors.Join(failure, err)
	}
	if r.ReadOnly {
		return again, failure
	}
	for _, writes := range [][]write{w.reports(), w.owners(time.Now())} {
		next, err := r.writeAll(ctx, writes)
		again, failure = clock.Sooner(again, next), errors.Join(failure, err)
	}
	r.remember(w)
	return again, errors.Join(failure, r.announceAll(ctx, w.warnings()))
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
