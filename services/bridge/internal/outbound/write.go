package outbound

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/bridge/internal/management"
)

const writesAtOnce = 8

// writeAll makes the writes that are due, and returns when the next is due. Its error is the first failure that is not a repeat.
func (r *Reporter) writeAll(ctx context.Context, writes []write) (again time.Time, err error) {
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	var mu sync.Mutex
	for _, w := range writes {
		mu.Lock()
		last := r.attempts[w.key]
		at, ever := last.earliest(w)
		waits := time.Now().Before(at)
		if waits {
			again = clock.Sooner(again, at)
		}
		mu.Unlock()
		if waits || !ever {
			continue
		}
		group.Go(func() error {
			next := attempt{wanted: w.digest(), warned: last.warned}
			err := r.write(ctx, w, &next)
			mu.Lock()
			defer mu.Unlock()
			// Somebody else wrote first, and the watch will show what they wrote.
			if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && w.live != nil {
				next.wanted = ""
				next.replaced = append(next.replaced, w.version(), next.result)
				err = nil
				again = clock.Sooner(again, time.Now().Add(watchLag))
			} else if err != nil {
				next.failures = last.failures + 1
				err = fmt.Errorf("write %s: %w", w.key, err)
				again = clock.Sooner(again, time.Now().Add(time.Second))
			}
			next.time = time.Now()
			r.attempts[w.key] = next
			if next.failures > 1 {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	return again, err
}

func (r *Reporter) write(ctx context.Context, w write, record *attempt) (err error) {
	ctx, cancel := context.WithTimeout(ctx, management.RequestTimeout)
	defer cancel()
	kind := w.key.Kind.Info()
	objects := r.Cluster.Objects.Resource(kind.GroupVersionResource()).Namespace(w.key.Namespace)
	var current *unstructured.Unstructured
	record.result = w.version()
	switch {
	case w.remove:
		record.replaced = []string{w.version()}
		return objects.Delete(ctx, w.key.Name, *metav1.NewRVDeletionPrecondition(w.version()))
	case w.live == nil:
		current, err = objects.Create(ctx, w.object, metav1.CreateOptions{})
		if apierrors.IsNotFound(err) && w.key.Namespace == api.ManagementCluster().Namespace && r.createNamespace(ctx, w.key.Namespace) == nil {
			current, err = objects.Create(ctx, w.object, metav1.CreateOptions{})
		}
	case w.object != nil:
		current, err = objects.Update(ctx, w.object, metav1.UpdateOptions{})
	default:
		current = w.live.DeepCopy()
	}
	if err != nil {
		return err
	}
	record.advance(current)
	if w.status == nil {
		return nil
	}
	if kind.Bridge == api.Exported {
		setObservedGeneration(w.status, current.GetGeneration())
	}
	before, _, _ := unstructured.NestedMap(current.Object, "status")
	if same(before, w.status) {
		return nil
	}
	current.Object["status"] = w.status
	if current, err = objects.UpdateStatus(ctx, current, metav1.UpdateOptions{}); err != nil {
		return err
	}
	record.advance(current)
	if event, failed := failure(current, w.status); failed && event != record.warned {
		record.warned = event
		return r.announce(ctx, event)
	}
	return nil
}

func (a *attempt) advance(object *unstructured.Unstructured) {
	if version := object.GetResourceVersion(); version != a.result {
		a.replaced = append(a.replaced, a.result)
		a.result = version
	}
}

// createNamespace makes room for the reports on a cluster that the bridge has registered itself.
func (r *Reporter) createNamespace(ctx context.Context, name string) error {
	namespace := &unstructured.Unstructured{Object: fields{"apiVersion": "v1", "kind": "Namespace", "metadata": fields{"name": name}}}
	if _, err := r.Cluster.Objects.Resource(management.Namespaces).Create(ctx, namespace, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// announceAll creates each warning's Event once.
func (r *Reporter) announceAll(ctx context.Context, warnings []warning) (failure error) {
	announced := make(map[warning]bool, len(warnings))
	for _, w := range warnings {
		announced[w] = r.announced[w]
		if !announced[w] && failure == nil {
			failure = r.announce(ctx, w)
			announced[w] = failure == nil
		}
	}
	r.announced = announced
	return failure
}

const (
	// progressInterval spaces out the writes that only say how work under way is getting on.
	progressInterval = 5 * time.Second
	// watchLag is how long the watch may take to show a write.
	watchLag = 2 * time.Second
)

// attempt is the last write to one object.
type attempt struct {
	wanted api.Digest
	time   time.Time
	// replaced has the resource versions that the write made obsolete, with "" for no object. result is the new version.
	replaced []string
	result   string
	failures int
	// warned is the last failure that became an Event, which a retry does not repeat.
	warned warning
}

func (w write) digest() api.Digest {
	var object fields
	if w.object != nil {
		bare := w.object.DeepCopy()
		bare.SetResourceVersion("")
		bare.SetGeneration(0)
		delete(bare.Object, "status")
		object = bare.Object
	}
	return wire.DigestOf([]fields{object, w.status})
}

func (w write) version() string {
	if w.live == nil {
		return ""
	}
	return w.live.GetResourceVersion()
}

// earliest is when the write may follow the attempt. ever is false if the server has accepted this very write and kept
// less of it, as when a CRD of Sveltos's prunes Tender's fields: to write it again would never end.
func (a attempt) earliest(w write) (at time.Time, ever bool) {
	repeated := a.wanted == w.digest()
	switch {
	case a.failures > 0 && repeated:
		return a.time.Add(clock.Backoff(a.failures, time.Second)), true
	case slices.Contains(a.replaced, w.version()):
		return a.time.Add(watchLag), true
	case repeated && !w.remove && w.live != nil && a.result == w.version():
		return time.Time{}, false
	case w.onlyProgress():
		return a.time.Add(progressInterval), true
	}
	return time.Time{}, true
}

// onlyProgress reports whether the write only takes one generation's status from one unfinished state to another.
func (w write) onlyProgress() bool {
	if w.object != nil || w.status == nil {
		return false
	}
	before, after := readyOf(statusOf(w.live)), readyOf(w.status)
	return underWay(before) && underWay(after) && before.ObservedGeneration == after.ObservedGeneration
}

func underWay(ready metav1.Condition) bool {
	states := []api.State{api.StatePending, api.StateBlocked, api.StateProvisioning, api.StateRemoving}
	return slices.Contains(states, api.State(ready.Reason)) || ready.Reason == string(api.StageDeploying) || ready.Reason == api.ReasonCatchingUp
}
