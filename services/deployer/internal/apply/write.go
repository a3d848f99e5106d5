// Package apply writes objects to a cluster and takes them off it, for all three features alike.
package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
	"github.com/tenderfleet/tender/services/deployer/internal/ledger"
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
	// Terms say what the unit has been allowed to delete.
	Terms ledger.Terms
	// Lenient lets the server drop the fields that it does not know.
	Lenient         bool
	CreateNamespace bool
	Subresources    []string
	Share           Share
	// ContinueOnError goes on to the objects after one that failed.
	ContinueOnError bool
}

// Item is an object as it is wanted and as it is, nil if it does not exist.
type Item struct {
	Wanted, Live *kube.Object
	Written      bool
	// Created says that the write has made the object, and Replaced that force has deleted it first.
	Created, Replaced bool
	// Held says that it is not written, since its replacement waits for consent.
	Held bool
}

// Observe reads the live state of each object.
func Observe(ctx context.Context, cluster *kube.Client, objects []*kube.Object) ([]*Item, error) {
	items := make([]*Item, len(objects))
	for i, o := range objects {
		items[i] = &Item{Wanted: o}
	}
	return items, Refresh(ctx, cluster, items)
}

// Refresh reads the live state of items again.
func Refresh(ctx context.Context, cluster *kube.Client, items []*Item) error {
	return each(items, func(item *Item) (err error) {
		if item.Live, err = cluster.Live(ctx, HoldingOf(item.Wanted)); err != nil {
			return redact.Errorf("read %s: %w", kube.IDOf(item.Wanted), err)
		}
		return nil
	})
}

// Write applies the items in order, neighbours of one kind side by side, and updates their Live.
func (w *Writer) Write(ctx context.Context, all []*Item) error {
	var errs []error
	for items := all; len(items) > 0; {
		n := 1
		for n < len(items) && items[n].Wanted.GetKind() == items[0].Wanted.GetKind() {
			n++
		}
		err := w.writeNeighbours(ctx, items[:n])
		if errs, items = append(errs, err), items[n:]; err != nil && !w.ContinueOnError {
			break
		}
	}
	err := join(errs)
	if err == nil && slices.ContainsFunc(all, func(item *Item) bool { return item.Held }) {
		return ErrHeld
	}
	return err
}

// writeNeighbours waits for CRDs only when all are written.
func (w *Writer) writeNeighbours(ctx context.Context, items []*Item) error {
	named := func(item *Item, err error) error {
		if err != nil {
			return redact.Errorf("%s: %w", kube.IDOf(item.Wanted), err)
		}
		return nil
	}
	err := each(items, func(item *Item) error { return named(item, w.write(ctx, item)) })
	crds := slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return !item.Written || !isCRD(item.Live) })
	if len(crds) == 0 {
		return err
	}
	await := func(item *Item) error { return named(item, AwaitServed(ctx, w.Cluster, item.Live)) }
	// The server establishes them in turn, so after the last one discovery tells of most, and none of those need be read.
	last := len(crds) - 1
	err = join([]error{err, await(crds[last])})
	defer w.Cluster.Forget()
	unlisted := slices.DeleteFunc(crds[:last], func(item *Item) bool { return isListed(ctx, w.Cluster, item.Live) })
	return join([]error{err, each(unlisted, await)})
}

func (w *Writer) write(ctx context.Context, item *Item) error {
	if item.Live != nil && item.Live.GetDeletionTimestamp() != nil {
		if err := AwaitGone(ctx, w.Cluster, item.Live, settleTimeout); err != nil {
			return err
		}
		item.Live = nil
	}
	wanted, err := w.adapt(item)
	if err != nil {
		return err
	}
	objects, err := w.Cluster.For(ctx, wanted)
	if err != nil {
		return err
	}
	live, err := w.send(ctx, objects, wanted, item.Live)
	if lacksNamespace(err) && w.CreateNamespace {
		if err = EnsureNamespace(ctx, w.Cluster, wanted.GetNamespace()); err == nil {
			live, err = w.send(ctx, objects, wanted, nil)
		}
	}
	if apierrors.IsInvalid(err) && item.Live != nil {
		live, err = w.replace(ctx, objects, item, err)
	}
	if err != nil || item.Held {
		return err
	}
	item.Created = item.Live == nil
	if err := w.Share.take(ctx, objects, live); err != nil {
		return err
	}
	item.Live, item.Written = live, true
	for _, subresource := range w.Subresources {
		_, err := objects.Patch(ctx, wanted.GetName(), types.ApplyPatchType, wire.Canonical(wanted.Object), w.options(), subresource)
		// One source may hold kinds that lack the subresource.
		if err != nil && !apierrors.IsNotFound(err) {
			return redact.Errorf("subresource %s: %w", redact.Safe(subresource), err)
		}
	}
	return nil
}

func (w *Writer) options() metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: w.Manager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	if w.Lenient {
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	return options
}

func (w *Writer) send(ctx context.Context, objects dynamic.ResourceInterface, wanted, live *kube.Object) (*kube.Object, error) {
	options, name := w.options(), wanted.GetName()
	if live != nil && w.Replace {
		wanted = wanted.DeepCopy()
		wanted.SetResourceVersion(live.GetResourceVersion())
		return objects.Update(ctx, wanted, metav1.UpdateOptions{FieldManager: w.Manager, FieldValidation: options.FieldValidation})
	}
	if live != nil {
		upgrade, err := w.inheritFields(live)
		if err == nil && upgrade != nil {
			_, err = objects.Patch(ctx, name, types.JSONPatchType, upgrade, metav1.PatchOptions{})
		}
		if err != nil {
			return nil, redact.Errorf("take over its fields: %w", err)
		}
	}
	// Server-side apply refuses an unknown field whatever it is told. Strict would only have the server parse the body a
	// second time, for duplicate keys, which an encoded map cannot have.
	once := options
	once.FieldValidation = metav1.FieldValidationIgnore
	applied, err := objects.Patch(ctx, name, types.ApplyPatchType, wire.Canonical(wanted.Object), once)
	if err != nil && w.Lenient && strings.Contains(err.Error(), "field not declared in schema") {
		// The older verbs can drop such a field.
		if live == nil {
			return objects.Create(ctx, wanted, metav1.CreateOptions{FieldManager: w.Manager, FieldValidation: options.FieldValidation})
		}
		options.Force = nil
		return objects.Patch(ctx, name, types.MergePatchType, wire.Canonical(wanted.Object), options)
	}
	return applied, err
}
