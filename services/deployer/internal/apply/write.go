// Package apply writes objects to a cluster and takes them off it, for all three features alike.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/deployer/internal/fault"
	"github.com/tenderfleet/tender/services/deployer/internal/kube"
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
			return fmt.Errorf("read %s: %w", kube.IDOf(item.Wanted), err)
		}
		return nil
	})
}

// each works on all, a few at a time, and reports the errors in their order.
func each[T any](all []T, work func(T) error) error {
	if len(all) == 1 {
		return work(all[0])
	}
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(objectsAtOnce)
	for i, one := range all {
		group.Go(func() error { errs[i] = work(one); return nil })
	}
	_ = group.Wait()
	return join(errs)
}

// join keeps a message short, and lasts only if a retry could cure none of the errors.
func join(errs []error) error {
	const most = 3
	var texts []string
	lasting := true
	for _, err := range errs {
		if err != nil {
			texts, lasting = append(texts, err.Error()), lasting && fault.IsLasting(err)
		}
	}
	switch {
	case len(texts) <= 1:
		return cmp.Or(errs...)
	case len(texts) > most:
		texts = append(texts[:most], fmt.Sprintf("and %d more", len(texts)-most))
	}
	err := errors.New(strings.Join(texts, "; "))
	if !lasting {
		return err
	}
	return fault.Lasting(err)
}

// Write applies the items in order, neighbours of one kind side by side, and updates their Live.
func (w *Writer) Write(ctx context.Context, items []*Item) error {
	var errs []error
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].Wanted.GetKind() == items[0].Wanted.GetKind() {
			n++
		}
		err := each(items[:n], func(item *Item) error {
			if err := w.write(ctx, item); err != nil {
				return fmt.Errorf("%s: %w", kube.IDOf(item.Wanted), err)
			}
			return nil
		})
		if errs, items = append(errs, err), items[n:]; err != nil && !w.ContinueOnError {
			break
		}
	}
	return join(errs)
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
		live, err = w.recreate(ctx, objects, item, err)
	}
	if err != nil {
		return err
	}
	if err := w.Share.take(ctx, objects, live); err != nil {
		return err
	}
	item.Live, item.Written = live, true
	for _, subresource := range w.Subresources {
		_, err := objects.Patch(ctx, wanted.GetName(), types.ApplyPatchType, wire.Canonical(wanted.Object), w.options(), subresource)
		// One source may hold kinds that lack the subresource.
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("subresource %s: %w", subresource, err)
		}
	}
	return AwaitServed(ctx, w.Cluster, live)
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
			return nil, fmt.Errorf("take over its fields: %w", err)
		}
	}
	applied, err := objects.Patch(ctx, name, types.ApplyPatchType, wire.Canonical(wanted.Object), options)
	if err != nil && w.Lenient && strings.Contains(err.Error(), "field not declared in schema") {
		// Server-side apply refuses an unknown field whatever it is told, and the older verbs do not.
		if live == nil {
			return objects.Create(ctx, wanted, metav1.CreateOptions{FieldManager: w.Manager, FieldValidation: options.FieldValidation})
		}
		options.Force = nil
		return objects.Patch(ctx, name, types.MergePatchType, wire.Canonical(wanted.Object), options)
	}
	return applied, err
}

// recreate answers the refusal of a change to an object that exists.
func (w *Writer) recreate(ctx context.Context, objects dynamic.ResourceInterface, item *Item, refusal error) (*kube.Object, error) {
	_, asked := item.Wanted.GetAnnotations()[api.AnnotationForceRecreate]
	switch {
	case IsContainer(item.Wanted):
		return nil, refusal
	case !w.Force && !asked && isImmutable(refusal):
		return nil, fault.Lasting(fmt.Errorf("%w; to have the object deleted and made again, use force: the field of a policyRefs or kustomizationRefs entry, or the annotation %s on the object", refusal, api.AnnotationForceRecreate))
	case !w.Force && !asked:
		return nil, refusal
	}
	// The server validates before it finds the name taken, so an object that is simply wrong does not cost the old one.
	_, err := objects.Create(ctx, item.Wanted, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "already allocated") {
		return nil, err
	}
	if err := deleteExactly(ctx, objects, item.Live, metav1.DeletePropagationBackground); err != nil {
		return nil, err
	}
	if err := AwaitGone(ctx, w.Cluster, item.Live, settleTimeout); err != nil {
		return nil, err
	}
	return w.send(ctx, objects, item.Wanted, nil)
}

// isImmutable matches the wordings of the API server, which has no code for this.
func isImmutable(err error) bool {
	for _, words := range []string{"immutable", "may not change", "cannot change", "updates to statefulset spec", "updates to parameters are forbidden"} {
		if strings.Contains(err.Error(), words) {
			return true
		}
	}
	return false
}

func lacksNamespace(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsNotFound(err) && errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces"
}

// InNamespace runs a creation, and once more after making the namespace if that was what it lacked.
func InNamespace(ctx context.Context, cluster *kube.Client, namespace string, create func() error) error {
	err := create()
	if !lacksNamespace(err) {
		return err
	}
	if err := EnsureNamespace(ctx, cluster, namespace); err != nil {
		return err
	}
	return create()
}

// EnsureNamespace makes a bare namespace, which no unit answers for and none removes.
func EnsureNamespace(ctx context.Context, cluster *kube.Client, name string) error {
	_, err := cluster.Core().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("make the namespace %s: %w", name, err)
	}
	return nil
}
