package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// AwaitGone waits until an object that is being deleted is no more. Past the limit it names what holds the object.
func AwaitGone(ctx context.Context, cluster *kube.Client, o *kube.Object, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	finalizers := o.GetFinalizers()
	err := cluster.UntilOne(limited, o, func(live *kube.Object) bool {
		if live != nil {
			finalizers = live.GetFinalizers()
		}
		return live == nil || live.GetUID() != o.GetUID()
	})
	switch {
	case err == nil, errors.Is(err, kube.ErrUnserved), apierrors.IsNotFound(err):
		return nil
	case ctx.Err() == nil && limited.Err() != nil:
		return redact.Errorf("is still being deleted after %s, with the finalizers [%s]", limit, redact.Safe(strings.Join(finalizers, " ")))
	}
	return err
}

// AwaitChange returns once an object has changed in a way that bears on its deletion.
func AwaitChange(ctx context.Context, cluster *kube.Client, o *kube.Object) error {
	before := StateOf(o)
	return cluster.UntilOne(ctx, o, func(live *kube.Object) bool { return !reflect.DeepEqual(StateOf(live), before) })
}

// AwaitServed waits, if the object is a CRD, until objects of its kind can be written.
func AwaitServed(ctx context.Context, cluster *kube.Client, crd *kube.Object) error {
	if !isCRD(crd) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	defer cluster.ForgetKinds()
	established := func(live *kube.Object) bool { return live != nil && Condition(live, "Established") != nil }
	if !established(crd) {
		live, err := cluster.Live(ctx, Owned(crd))
		if err == nil && !established(live) {
			err = cluster.UntilOne(ctx, crd, established)
		}
		if err != nil {
			return redact.Errorf("is not established: %w", err)
		}
	}
	kind, served := servedKind(crd)
	if !served {
		return nil
	}
	// Discovery follows the condition by some milliseconds, and has no watch.
	pace := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Steps: 12}
	return wait.ExponentialBackoffWithContext(ctx, pace, func(ctx context.Context) (bool, error) {
		_, err := cluster.Resource(ctx, kind)
		if errors.Is(err, kube.ErrUnserved) {
			return false, nil
		}
		return true, err
	})
}

// servedKind is a CRD's kind in the last version that it serves, if it serves any.
func servedKind(crd *kube.Object) (kind schema.GroupVersionKind, served bool) {
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	list, _ := versions.([]any)
	for _, version := range slices.Backward(list) {
		if fields, _ := version.(map[string]any); fields["served"] == true {
			return definedBy(crd).WithVersion(fmt.Sprint(fields["name"])), true
		}
	}
	return kind, false
}

// isListed reports whether discovery has a CRD, as it has only those that are established.
func isListed(ctx context.Context, cluster *kube.Client, crd *kube.Object) bool {
	kind, served := servedKind(crd)
	if !served {
		return false
	}
	resource, err := cluster.Resource(ctx, kind)
	return err == nil && resource.GroupResource().String() == crd.GetName()
}

// Condition returns the condition of a type if it is true, and else nil.
func Condition(o *kube.Object, conditionType string) map[string]any {
	conditions, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	list, _ := conditions.([]any)
	for _, condition := range list {
		if fields, _ := condition.(map[string]any); fields["type"] == conditionType && fields["status"] == "True" {
			return fields
		}
	}
	return nil
}
