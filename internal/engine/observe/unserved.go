package observe

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/redact"
)

// errOtherVersion says that the kind's objects exist, and cannot be read as a selection asks.
var errOtherVersion = redact.Errorf("the cluster serves the kind only in other versions")

// lookUp finds the watch's kind. Units take any version of it, and selections only their own.
func (w *watch) lookUp(ctx context.Context) (kube.Resource, error) {
	resource, err := w.m.client.AnyResource(ctx, w.kind)
	if !w.hasSelections(ctx) {
		return resource, err
	}
	switch {
	case errors.Is(err, kube.ErrUnserved):
		// A selection takes this for "there are no objects", which may remove add-ons.
		if doubt := w.m.client.ConfirmUnserved(ctx, w.kind.GroupKind()); doubt != nil {
			return resource, doubt
		}
	case err != nil, resource.Version == w.kind.Version:
	case w.apart != nil:
		// The other version may go too.
		w.m.client.ForgetKind(w.kind.GroupKind())
		return resource, errOtherVersion
	default:
		w.ifCurrent(ctx, func() { w.setApart(func(s *selection) *apartKey { return &apartKey{kind: s.Kind} }) })
	}
	return resource, err
}

func (w *watch) hasSelections(ctx context.Context) (has bool) {
	w.ifCurrent(ctx, func() { has = len(w.selections) > 0 })
	return has
}

// failSelections tells the selections that the watch has ended. Unless the failure has lasted, they only wait.
func (w *watch) failSelections(err error, lasted bool) {
	for _, s := range w.selections {
		s.beginListing()
		switch {
		case errors.Is(err, kube.ErrUnserved):
			s.failure = nil
			s.endListing()
		case errors.Is(err, errOtherVersion):
			s.setFailure(err)
		case lasted:
			s.setFailure(unwatchable(err))
		}
	}
}

// unwatchable keeps only the public words of the cause. They hold no port or name, so a lasting failure keeps one text.
func unwatchable(err error) error {
	if status, is := errors.AsType[*apierrors.StatusError](err); is {
		err = status
	}
	cause := redact.Public(err)
	if strings.Contains(cause, redact.Hidden) {
		cause = "the request has failed"
	}
	return redact.Errorf("it cannot be watched: %s", redact.Safe(cause))
}

var definitionKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// mayBeDefined reports whether a CRD could bring the kind.
func mayBeDefined(kind schema.GroupVersionKind) bool {
	return strings.Contains(kind.Group, ".") && kind.Group != definitionKind.Group
}

// definitions tells a watch whose kind is missing when a CRD of its group changes, so that it need not ask often.
type definitions struct {
	w *watch
	// subscription is nil while there is none.
	subscription *Subscription
	changed      chan struct{}
}

// sleep waits for a while, and returns true as soon as a CRD of the group changes.
func (d *definitions) sleep(ctx context.Context, wait time.Duration) (changed bool) {
	if d.subscription == nil {
		d.subscribe()
	}
	over := time.After(wait)
	for {
		select {
		case <-ctx.Done():
			return false
		case <-over:
			return false
		case <-d.changed:
		}
		for name := range d.subscription.Take().Changes[0].Items {
			if _, group, _ := strings.Cut(name.Name, "."); group == d.w.kind.Group {
				return true
			}
		}
	}
}

func (d *definitions) subscribe() {
	changed := make(chan struct{}, 1)
	all := Filter{Kind: definitionKind, Labels: labels.Everything(), Deleting: true, Bookkeeping: true, MostObjects: math.MaxInt, MostBytes: math.MaxInt}
	d.changed = changed
	d.subscription = d.w.m.Subscription([]Filter{all}, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	d.w.m.Replace(nil, []*Subscription{d.subscription})
}

// close may be called at any time, and again.
func (d *definitions) close() {
	if d.subscription != nil {
		d.w.m.Replace([]*Subscription{d.subscription}, nil)
		d.subscription = nil
	}
}
