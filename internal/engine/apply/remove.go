package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// removalTimeout is how long one attempt waits for an object to go, before it fails with the object's finalizers.
const removalTimeout = 30 * time.Second

// Delete sends every deletion of a deployed object, on the ledger's decision. It deletes the object as it was judged, and
// fails with a conflict if that has changed since.
func Delete(ctx context.Context, cluster *kube.Client, step ledger.Step, live *kube.Object, propagation metav1.DeletionPropagation) error {
	if step.Action != ledger.Delete {
		return redact.Errorf("the ledger has not let %s go", step.ObjectID)
	}
	if step.Live.Terminating {
		return nil
	}
	objects, err := cluster.For(ctx, live)
	if err != nil {
		return err
	}
	err = objects.Delete(ctx, live.GetName(), metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
		PropagationPolicy: &propagation,
	})
	if isCRD(live) {
		cluster.ForgetKinds()
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Remover takes one unit's objects off a cluster.
type Remover struct {
	Cluster     *kube.Client
	Owner       wire.Owner
	Share       Share
	Propagation metav1.DeletionPropagation
	// Waiting, if set, has the remover wait until each object is gone. It is told of each wait.
	Waiting func(message string)
	// Unreadable has the objects that a tenant may not read and that Tender has never written. Read counts them as absent,
	// or one slip in a chart would keep its unit on record for good.
	Unreadable []api.ObjectID
}

// StateOf is the package's StateOf, and also says whose the object is.
func (r *Remover) StateOf(object wire.OwnedObject, live *kube.Object) ledger.LiveState {
	seen := StateOf(live)
	if live != nil {
		shares, others := r.Share.Holders(live)
		seen.Ours = shares || Marked(live, r.Owner) || Marked(live, object.Former)
		seen.Shared = others
	}
	return seen
}

// LiveObjects has objects as the cluster gave them, and nil for those that it lacks.
type LiveObjects map[api.ObjectID]*kube.Object

// Read adds the objects that live does not have yet.
func (r *Remover) Read(ctx context.Context, live LiveObjects, owned []wire.OwnedObject) error {
	var unread []wire.OwnedObject
	for _, object := range owned {
		if _, read := live[object.ObjectID]; !read && !object.IsRelease() {
			unread = append(unread, object)
		}
	}
	var mu sync.Mutex
	return each(unread, func(object wire.OwnedObject) error {
		o, err := r.Cluster.Live(ctx, object)
		mu.Lock()
		defer mu.Unlock()
		if apierrors.IsForbidden(err) && r.Cluster.User() != "" && object.Fields == "" && object.Former == "" {
			live[object.ObjectID], r.Unreadable = nil, append(r.Unreadable, object.ObjectID)
			return nil
		} else if err != nil {
			return redact.Errorf("read %s: %w", object.ObjectID, err)
		}
		live[object.ObjectID] = o
		return nil
	})
}

// Result is what has come of one step.
type Result struct {
	ledger.Step
	// Deleted says that the deletion was sent, and Settled that the unit need no longer answer for the object.
	Deleted, Settled bool
	// Changed says that the object must be read and judged again.
	Changed bool
}

// Execute acts on steps to forget, leave or delete. It returns their results, also with an error.
func (r *Remover) Execute(ctx context.Context, steps []ledger.Step, live LiveObjects) ([]*Result, error) {
	results := make([]*Result, len(steps))
	for i, step := range steps {
		results[i] = &Result{Step: step}
	}
	err := each(results, func(result *Result) error {
		err := r.execute(ctx, result, live[result.ObjectID])
		if apierrors.IsConflict(err) {
			result.Changed = true
		} else if err != nil {
			return redact.Errorf("delete %s: %w", result.ObjectID, err)
		}
		return nil
	})
	for _, result := range results {
		if err == nil && !result.Settled && !result.Changed {
			err = r.awaitGone(ctx, live[result.ObjectID])
			result.Settled = err == nil
		}
	}
	return results, err
}

func (r *Remover) execute(ctx context.Context, result *Result, live *kube.Object) error {
	if result.Action != ledger.Delete {
		err := r.giveUpShare(ctx, live)
		result.Settled = err == nil
		return err
	}
	propagation := cmp.Or(r.Propagation, metav1.DeletePropagationBackground)
	if err := Delete(ctx, r.Cluster, result.Step, live, propagation); err != nil {
		return err
	}
	result.Deleted = !result.Live.Terminating
	awaitsDependents := result.Deleted && propagation != metav1.DeletePropagationBackground
	lingers := len(result.Live.Finalizers) > 0 || result.Defines != "" || awaitsDependents
	// A custom resource that lingers goes back to the ledger, which says what must wait for its finalizers.
	result.Changed = lingers && ledger.IsCustom(result.ObjectID)
	result.Settled = !result.Changed && (!lingers || r.Waiting == nil || result.IsNamespace())
	return nil
}

func (r *Remover) giveUpShare(ctx context.Context, live *kube.Object) error {
	if live == nil {
		return nil
	}
	if shares, _ := r.Share.Holders(live); !shares {
		return nil
	}
	objects, err := r.Cluster.For(ctx, live)
	if err != nil {
		return err
	}
	return r.Share.giveUp(ctx, objects, live)
}

func (r *Remover) awaitGone(ctx context.Context, o *kube.Object) error {
	r.Waiting(fmt.Sprintf("waits for %s to go, with the finalizers [%s]", kube.IDOf(o), strings.Join(o.GetFinalizers(), " ")))
	if err := AwaitGone(ctx, r.Cluster, o, removalTimeout); err != nil {
		return redact.Errorf("%s %w", kube.IDOf(o), err)
	}
	return nil
}

// Disown strips the marks of ownership from objects, and leaves them.
func (r *Remover) Disown(ctx context.Context, owned []wire.OwnedObject) error {
	return each(owned, func(object wire.OwnedObject) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.disown(ctx, object) })
	})
}

// disown fails if the object has changed since it was read: the marks may be an heir's by then.
func (r *Remover) disown(ctx context.Context, object wire.OwnedObject) error {
	live, err := r.Cluster.Live(ctx, object)
	if err != nil || live == nil || !Marked(live, r.Owner) && !Marked(live, object.Former) {
		return err
	}
	var stripped metadataPatch
	stripped.Metadata.Annotations, stripped.Metadata.ResourceVersion = map[string]*string{}, live.GetResourceVersion()
	for key := range live.GetAnnotations() {
		if isOwnership(key) {
			stripped.Metadata.Annotations[key] = nil
		}
	}
	objects, err := r.Cluster.For(ctx, live)
	if err == nil && len(stripped.Metadata.Annotations) > 0 {
		_, err = objects.Patch(ctx, object.Name, types.MergePatchType, wire.Canonical(stripped), metav1.PatchOptions{})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return redact.Errorf("take Tender's marks off %s: %w", object.ObjectID, err)
	}
	return nil
}

// metadataPatch is a merge patch in which nil removes a key.
type metadataPatch struct {
	Metadata struct {
		Annotations     map[string]*string `json:"annotations"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
	} `json:"metadata"`
}
