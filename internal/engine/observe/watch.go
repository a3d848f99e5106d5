package observe

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/engine/apply"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// failuresTolerated is how many failures in a row, but for a refusal, make a kind count as one that cannot be watched.
	failuresTolerated = 5
	firstRetry        = 250 * time.Millisecond
)

// watch follows one kind. The monitor's lock guards it.
type watch struct {
	m    *Monitor
	kind schema.GroupVersionKind
	// life ends when nobody has an interest in the kind any more.
	life context.Context
	end  context.CancelFunc

	// apart is nil for the kind's one watch. Any other has only selections.
	apart *apartKey

	observers  map[api.ObjectID][]*Observer
	selections []*selection
	// wanted is the scope that the observers need. inUse has that of the selections too.
	wanted, inUse scope
	// stop ends the following of inUse.
	stop    context.CancelFunc
	failure failure
	// statusless says that the kind has turned out to have no status, and so no readiness.
	statusless bool

	// objects has the status of everything in the scope, so that an object which becomes of interest needs no read.
	objects map[name]objectStatus
	// tracked has the value of the scope's label, for each object that has one.
	tracked map[name]string
	// listed says that objects is whole, and doubting that the unconfirmed ones are about to be read.
	listed, confirming bool
}

// failure is why a kind cannot be watched.
type failure struct {
	message             string
	forbidden, unserved bool
}

// adjust ends the watch, starts it, or starts it again, as the interests now ask.
func (w *watch) adjust() {
	if len(w.observers)+len(w.selections) == 0 {
		w.close()
		return
	}
	if len(w.observers) == 0 {
		w.wanted = scope{}
		clear(w.objects)
	}
	s := w.wanted
	if w.statusless {
		s = scope{set: w.anyWantsChanges()}
	}
	for _, each := range w.selections {
		s = s.with(each.scope())
	}
	if w.stop != nil && s == w.inUse {
		return
	}
	if w.stop != nil {
		w.stop()
	}
	ctx, stop := context.WithCancel(w.life)
	w.stop, w.inUse, w.listed = stop, s, false
	if s.set {
		w.m.group.Go(func() { w.keepFollowing(ctx, s) })
	}
}

func (w *watch) close() {
	w.end()
	switch {
	case w.apart == nil && w.m.watches[w.kind.GroupKind()] == w:
		delete(w.m.watches, w.kind.GroupKind())
	case w.apart != nil && w.m.apart[*w.apart] == w:
		delete(w.m.apart, *w.apart)
	}
}

// listAgain has the next call of adjust start the watch again, even with the same scope.
func (w *watch) listAgain() { w.inUse = scope{} }

func (w *watch) anyWantsChanges() bool {
	for id, observers := range w.observers {
		for _, o := range observers {
			if o.interests[id].wantsChanges() {
				return true
			}
		}
	}
	return false
}

// ifCurrent runs change under the lock, unless ctx has ended, which says that the watch was stopped or started again.
func (w *watch) ifCurrent(ctx context.Context, change func()) {
	w.m.mu.Lock()
	defer w.m.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

func (w *watch) keepFollowing(ctx context.Context, s scope) {
	definitions := definitions{w: w}
	defer definitions.close()
	// tries counts those since the last watch, and failures those since the cluster last said that it lacks the kind.
	var tries, failures int
	for {
		err := w.follow(ctx, s, func() {
			tries, failures = 0, 0
			definitions.close()
			w.ifCurrent(ctx, w.granted)
		})
		if ctx.Err() != nil {
			return
		}
		if apierrors.IsNotFound(err) {
			w.m.client.ForgetKind(w.kind.GroupKind())
		}
		tries++
		failures++
		if errors.Is(err, kube.ErrUnserved) {
			failures = 0
		}
		w.ifCurrent(ctx, func() { w.ended(err, failures) })
		w.m.log.Debug("a watch ended", "kind", w.kind.GroupKind(), "error", err)

		wait := clock.Backoff(tries, firstRetry)
		missing := errors.Is(err, kube.ErrUnserved) || errors.Is(err, errOtherVersion)
		if !missing || !mayBeDefined(w.kind) || !w.hasSelections(ctx) {
			_ = clock.Sleep(ctx, wait)
		} else if definitions.sleep(ctx, wait) {
			tries = 0 // The kind is served a moment after its CRD has changed.
		}
	}
}

func (w *watch) granted() {
	w.setFailure(failure{})
	for _, s := range w.selections {
		s.setFailure(nil)
	}
}

// ended takes in why the watch has ended, after some failures in a row.
func (w *watch) ended(err error, failures int) {
	w.listed = false
	why := failure{message: err.Error(), forbidden: apierrors.IsForbidden(err), unserved: errors.Is(err, kube.ErrUnserved)}
	if why.forbidden && w.splitByNamespace() {
		w.listAgain()
		w.adjust()
		return
	}
	if why.forbidden || why.unserved || failures == failuresTolerated {
		w.setFailure(why)
	}
	w.failSelections(err, why.forbidden || failures >= failuresTolerated)
}

// follow returns an error, or nil once ctx has ended.
func (w *watch) follow(ctx context.Context, s scope, watching func()) error {
	resource, err := w.lookUp(ctx)
	s.namespace = cmp.Or(w.m.namespace, s.namespace)
	switch {
	case err != nil:
		return err
	case !s.whole:
		return w.m.client.FollowMetadata(ctx, resource, s.namespace, s.options(), w.follower(ctx, watching))
	case resource.HasStatus, !s.readiness:
		return w.m.client.Follow(ctx, resource, s.namespace, s.options(), w.follower(ctx, watching))
	}
	w.ifCurrent(ctx, func() {
		w.statusless, w.failure = true, failure{}
		clear(w.objects)
		w.adjust()
		w.notifyAll()
	})
	return nil
}

func (w *watch) setFailure(t failure) {
	if w.failure != t {
		w.failure = t
		w.notifyAll()
	}
}

func (w *watch) notifyAll() {
	for id := range w.observers {
		w.notify(id)
	}
}

func (w *watch) notify(id api.ObjectID) {
	for _, o := range w.observers[id] {
		o.notify()
	}
}

func (w *watch) follower(ctx context.Context, watching func()) kube.Follower {
	// missing holds the objects that a listing has yet to show.
	var missing map[api.ObjectID]bool
	return kube.Follower{
		Watching: watching,
		Listing: func() {
			w.ifCurrent(ctx, func() {
				missing = make(map[api.ObjectID]bool, len(w.observers))
				for id := range w.observers {
					missing[id] = true
				}
				w.unconfirmAll()
				w.listed, w.tracked = false, nil
				for _, s := range w.selections {
					s.beginListing()
				}
			})
		},
		Seen: func(object metav1.Object, gone bool) bool {
			id := api.ObjectID{Group: w.kind.Group, Kind: w.kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
			delete(missing, id)
			if gone {
				object = nil
			}
			w.ifCurrent(ctx, func() { w.see(id, object) })
			return false
		},
		Listed: func() bool {
			w.ifCurrent(ctx, func() {
				for id := range missing {
					w.reportChange(id, nil)
				}
				w.listed = true
				w.notifyAll()
				for _, s := range w.selections {
					s.endListing()
				}
			})
			return false
		},
	}
}

// see takes in an object, or with nil that it has left the scope.
func (w *watch) see(id api.ObjectID, object metav1.Object) {
	w.track(id, object)
	w.reportChange(id, object)
	for _, s := range w.selections {
		s.see(types.NamespacedName{Namespace: id.Namespace, Name: id.Name}, object)
	}
	if w.inUse.readiness {
		live, _ := object.(*kube.Object)
		w.judge(id, live)
	}
}

func (w *watch) reportChange(id api.ObjectID, object metav1.Object) {
	for _, o := range w.observers[id] {
		interest := o.interests[id]
		if !interest.wantsChanges() {
			continue
		}
		var now Observation
		if object != nil {
			now.Plain, now.Helm = apply.Fields(object, apply.ManagerPlain), apply.Fields(object, apply.ManagerHelm)
			if interest.AnyChange {
				now.Version = object.GetResourceVersion()
			}
		}
		if last, seen := o.last[id]; !seen || last != now {
			if o.last == nil {
				o.last = map[api.ObjectID]Observation{}
			}
			o.last[id] = now
			o.add(id, now)
		}
	}
}
