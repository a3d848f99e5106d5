// Package apply writes objects to a cluster and takes them off it, for all three features alike.
package apply

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/tenderfleet/tender/internal/engine/fault"
	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	objectsAtOnce = 8
	// settleTimeout bounds the wait for a CRD to be served, or for an object to go before it is made again.
	settleTimeout = time.Minute
)

// Writer writes the objects of one unit.
type Writer struct {
	Cluster *kube.Client
	Manager string
	// Exclusions are the fields in which an object that exists keeps what it has.
	Exclusions []api.DriftExclusion
	// Force deletes and makes again what cannot be changed. Replace overwrites objects whole, as helm --force does.
	Force, Replace bool
	// Permissions say what the unit has been allowed to delete.
	Permissions ledger.Permissions
	// Lenient lets the server drop the fields that it does not know.
	Lenient         bool
	CreateNamespace bool
	Subresources    []string
	Share           Share
	// Record is what the unit has on record. It tells which autoscalers leave, and which replicas were wanted last.
	Record []wire.OwnedObject
}

// Item is an object as it is wanted and as it is, nil if it does not exist.
type Item struct {
	Wanted, Live *kube.Object
	Written      bool
	// Created says that the write has made the object, and Replaced that force has deleted it first.
	Created, Replaced bool
	// AwaitsConsent says that it is not written, since its replacement waits for consent.
	AwaitsConsent bool

	// unread says why Live is not known, and failure why the last write has failed.
	unread, failure error
}

// Observe reads the live state of each object.
func Observe(ctx context.Context, cluster *kube.Client, objects []*kube.Object) ([]*Item, error) {
	items := make([]*Item, len(objects))
	for i, o := range objects {
		items[i] = &Item{Wanted: o}
	}
	return items, Refresh(ctx, cluster, items)
}

// ObserveForWriting is Observe, but goes on if the server of a kind is down, such as its conversion webhook: another of
// the objects may mend that. Write fails the items that could not be read, and writes the others.
func ObserveForWriting(ctx context.Context, cluster *kube.Client, objects []*kube.Object) ([]*Item, error) {
	items, err := Observe(ctx, cluster, objects)
	unread := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.unread == nil })
	fatal := func(item *Item) bool {
		return !isOutsideKubernetes(item.Wanted) || !apierrors.IsInternalError(item.unread) && !apierrors.IsServiceUnavailable(item.unread)
	}
	if len(unread) == 0 || slices.ContainsFunc(unread, fatal) {
		return items, err
	}
	return items, nil
}

// Refresh reads the live state of items again.
func Refresh(ctx context.Context, cluster *kube.Client, items []*Item) error {
	return each(items, func(item *Item) error {
		item.Live, item.unread = cluster.Live(ctx, Owned(item.Wanted))
		if item.unread != nil {
			return redact.Errorf("read %s: %w", kube.IDOf(item.Wanted), item.unread)
		}
		return nil
	})
}

// Write applies the items in order, and updates their Live. Neighbours of one kind go side by side. A refusal stops no
// other item. The refused ones are tried again after the others, which may have brought what they lacked.
func (w *Writer) Write(ctx context.Context, all []*Item) error {
	unanswered := w.Cluster.Unanswered()
	var errs []error
	for due, again := inWritingOrder(all), true; again; {
		again = false
		refused := false
		for rest := due; len(rest) > 0; {
			var neighbours []*Item
			neighbours, rest = nextNeighbours(rest)
			neighbours = slices.DeleteFunc(neighbours, func(item *Item) bool { return refused && lacksOwnNamespace(item, all) })
			errs = append(errs, w.writeNeighbours(ctx, neighbours))
			refused = refused || slices.ContainsFunc(neighbours, func(item *Item) bool { return item.failure != nil })
			again = again || refused && slices.ContainsFunc(neighbours, func(item *Item) bool { return item.Written && item.failure == nil })
			// A cluster that does not answer would have each object wait for its timeout.
			if refused && (ctx.Err() != nil || w.Cluster.Unanswered() != unanswered) {
				return writeError(all, errs)
			}
		}
		due = slices.DeleteFunc(due, func(item *Item) bool {
			return item.Written && item.failure == nil || item.AwaitsConsent || fault.IsLasting(item.failure)
		})
	}
	return writeError(all, errs)
}

func nextNeighbours(items []*Item) (neighbours, rest []*Item) {
	n := 1
	for n < len(items) && items[n].Wanted.GetKind() == items[0].Wanted.GetKind() {
		n++
	}
	return slices.Clone(items[:n]), items[n:]
}

// lacksOwnNamespace reports whether an item's Namespace is among the others and was refused. A bare one must not take its place.
func lacksOwnNamespace(item *Item, all []*Item) bool {
	return slices.ContainsFunc(all, func(other *Item) bool {
		return other.failure != nil && other.Live == nil && kube.IDOf(other.Wanted).IsNamespace() && other.Wanted.GetName() == item.Wanted.GetNamespace()
	})
}

// writeError is the error of a whole Write.
func writeError(items []*Item, others []error) error {
	var errs []error
	for _, item := range items {
		errs = append(errs, named(item, item.failure))
	}
	err := join(append(errs, others...))
	if err == nil && slices.ContainsFunc(items, func(item *Item) bool { return item.AwaitsConsent }) {
		return ErrAwaitsConsent
	}
	return err
}

func named(item *Item, err error) error {
	if err != nil {
		return redact.Errorf("%s: %w", kube.IDOf(item.Wanted), err)
	}
	return nil
}

// writeNeighbours leaves each refusal in its item. It waits for CRDs only when all are written.
func (w *Writer) writeNeighbours(ctx context.Context, items []*Item) error {
	err := each(items, func(item *Item) error {
		item.Written = false
		item.failure = w.write(ctx, item)
		return nil
	})
	crds := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return !item.Written || !isCRD(item.Live) })
	if len(crds) == 0 {
		return err
	}
	await := func(item *Item) error { return named(item, AwaitServed(ctx, w.Cluster, item.Live)) }
	// The server establishes them in turn, so after the last one discovery tells of most, and none of those need be read.
	last := len(crds) - 1
	err = join([]error{err, await(crds[last])})
	defer w.Cluster.ForgetKinds()
	unlisted := slices.DeleteFunc(crds[:last], func(item *Item) bool { return isListed(ctx, w.Cluster, item.Live) })
	return join([]error{err, each(unlisted, await)})
}

func (w *Writer) write(ctx context.Context, item *Item) error {
	if item.unread != nil {
		return redact.Errorf("read it: %w", item.unread)
	}
	if item.Live != nil && item.Live.GetDeletionTimestamp() != nil {
		if err := AwaitGone(ctx, w.Cluster, item.Live, settleTimeout); err != nil {
			return err
		}
		item.Live = nil
	}
	live, err := w.deliver(ctx, item, nil)
	if lacksNamespace(err) && w.CreateNamespace {
		if err = EnsureNamespace(ctx, w.Cluster, item.Wanted.GetNamespace()); err == nil {
			item.Live = nil
			live, err = w.deliver(ctx, item, nil)
		}
	}
	if apierrors.IsInvalid(err) && item.Live != nil {
		live, err = w.replace(ctx, item, err)
	}
	if err != nil || item.AwaitsConsent {
		return err
	}
	item.Created = item.Created || item.Live == nil
	return w.finish(ctx, item, live)
}

// deliver sends an item. If the object has changed since it was read, it reads that again and starts over.
func (w *Writer) deliver(ctx context.Context, item *Item, dryRun []string) (sent *kube.Object, err error) {
	objects, err := w.Cluster.For(ctx, item.Wanted)
	if err != nil {
		return nil, err
	}
	outdated := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || item.Live != nil && apierrors.IsNotFound(err) && !lacksNamespace(err)
	}
	first := true
	err = retry.OnError(retry.DefaultBackoff, outdated, func() error {
		if !first {
			live, err := w.Cluster.Live(ctx, Owned(item.Wanted))
			if err != nil {
				return err
			}
			item.Live = live
		}
		first = false
		wanted, err := w.adapt(ctx, item)
		if err == nil {
			sent, err = sender{w, objects, dryRun}.send(ctx, wanted, item.Live)
		}
		return err
	})
	return sent, err
}

// finish takes the cluster's share in a written object, and writes its subresources.
func (w *Writer) finish(ctx context.Context, item *Item, live *kube.Object) error {
	objects, err := w.Cluster.For(ctx, item.Wanted)
	if err != nil {
		return err
	}
	if err := w.Share.take(ctx, objects, live); err != nil {
		return err
	}
	before := *item
	item.Live, item.Written = live, true
	for _, subresource := range w.Subresources {
		wanted, err := w.adapt(ctx, &before)
		if err != nil {
			return err
		}
		options := metav1.PatchOptions{FieldManager: w.Manager, Force: new(true), FieldValidation: w.validation()}
		_, err = objects.Patch(ctx, wanted.GetName(), types.ApplyPatchType, wire.Canonical(wanted.Object), options, subresource)
		// One source may hold kinds that lack the subresource.
		if err != nil && !apierrors.IsNotFound(err) {
			return redact.Errorf("subresource %s: %w", redact.Safe(subresource), err)
		}
	}
	return nil
}
