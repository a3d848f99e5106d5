package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/redact"
)

const (
	pageSize = 500
	// wholePageSize is smaller, since a worker that starts lists on all its clusters at once.
	wholePageSize = 100
	// shortestRewatch spaces out the watches of a server that ends each at once.
	shortestRewatch = 250 * time.Millisecond
	// slowestRewatch is the longest pause after a watch that has failed.
	slowestRewatch = 2 * time.Second
)

var errWatchUnanswered = redact.Errorf("the request for a watch gets no answer")

// Follower hears what becomes of a set of objects. A function that returns true ends the following.
type Follower struct {
	// Listing is called before the objects are listed, which may be more than once, and Listed after.
	Listing func()
	Listed  func() (stop bool)
	// Seen gets each object of a listing, and then each change.
	Seen func(object metav1.Object, gone bool) (stop bool)
	// Watching, if set, is called whenever the cluster has granted a watch. A watch that gets no answer is then an error.
	Watching func()
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// FollowMetadata follows the metadata of the selected objects, in one namespace or in all with "". It returns nil only if
// the follower stops it.
func (c *Client) FollowMetadata(ctx context.Context, resource Resource, namespace string, selector metav1.ListOptions, f Follower) error {
	if !resource.Namespaced {
		namespace = ""
	}
	return follow(ctx, c.metadata().Resource(resource.GroupVersionResource).Namespace(namespace), selector, f)
}

// Follow is FollowMetadata for whole objects.
func (c *Client) Follow(ctx context.Context, resource Resource, namespace string, selector metav1.ListOptions, f Follower) error {
	selector.Limit = wholePageSize
	return follow(ctx, c.In(resource, namespace), selector, f)
}

// Until calls done with the selected objects, in order, at first and after each change, until it returns true.
func (c *Client) Until(ctx context.Context, resource Resource, namespace string, selector metav1.ListOptions, done func([]*Object) bool) error {
	objects, listed := map[string]*Object{}, false
	judge := func() bool {
		var all []*Object
		for _, key := range slices.Sorted(maps.Keys(objects)) {
			all = append(all, objects[key])
		}
		return done(all)
	}
	return follow(ctx, c.In(resource, namespace), selector, Follower{
		Listing: func() { clear(objects); listed = false },
		Listed:  func() bool { listed = true; return judge() },
		Seen: func(object metav1.Object, gone bool) bool {
			key := object.GetNamespace() + "/" + object.GetName()
			delete(objects, key)
			if !gone {
				objects[key] = object.(*Object)
			}
			return listed && judge()
		},
	})
}

// UntilOne is Until for one object, which done gets as nil while there is none. It outlasts the errors that may pass,
// such as a proxy's 502: they say nothing of the object.
func (c *Client) UntilOne(ctx context.Context, o *Object, done func(live *Object) bool) error {
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", o.GetName()).String()}
	for failures := 1; ; failures++ {
		resource, err := c.Resource(ctx, o.GroupVersionKind())
		if err == nil {
			err = c.Until(ctx, resource, o.GetNamespace(), named, func(objects []*Object) bool { return done(append(objects, nil)[0]) })
		}
		if err == nil || errors.Is(err, ErrUnserved) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return err
		}
		if clock.Sleep(ctx, min(clock.Backoff(failures, shortestRewatch), slowestRewatch)) != nil {
			return err
		}
	}
}

func follow[L runtime.Object](ctx context.Context, source listWatcher[L], selector metav1.ListOptions, f Follower) error {
	for version := ""; ; {
		var stop bool
		var err error
		if version == "" {
			if version, err = list(ctx, source, selector, f); err != nil || f.Listed() {
				return err
			}
		}
		calm := time.After(shortestRewatch)
		version, stop, err = watchFrom(ctx, source, selector, version, f)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsTimeout(err) {
			version = ""
		} else if stop || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-calm:
		}
	}
}

func list[L runtime.Object](ctx context.Context, source listWatcher[L], options metav1.ListOptions, f Follower) (version string, err error) {
	f.Listing()
	for options.Limit = cmp.Or(options.Limit, pageSize); ; {
		page, err := source.List(ctx, options)
		if err != nil {
			return "", err
		}
		err = meta.EachListItem(page, func(item runtime.Object) error {
			f.Seen(item.(metav1.Object), false)
			return nil
		})
		head := any(page).(metav1.ListInterface)
		options.Continue = head.GetContinue()
		if err != nil || options.Continue == "" {
			return head.GetResourceVersion(), err
		}
	}
}

func watchFrom[L runtime.Object](ctx context.Context, source listWatcher[L], options metav1.ListOptions, version string, f Follower) (last string, stop bool, err error) {
	options.ResourceVersion, options.AllowWatchBookmarks, options.Limit = version, true, 0
	watcher, err := source.Watch(ctx, options)
	if err != nil {
		return version, false, err
	}
	defer watcher.Stop()
	if f.Watching != nil {
		// client-go gives an empty watch in place of the error of a connection that is cut, or times out.
		if reflect.TypeOf(watcher) == reflect.TypeOf(watch.NewEmptyWatch()) {
			return version, false, errWatchUnanswered
		}
		f.Watching()
	}
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return version, false, apierrors.FromObject(event.Object)
		}
		object := event.Object.(metav1.Object)
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark && f.Seen(object, event.Type == watch.Deleted) {
			return version, true, nil
		}
	}
	return version, false, ctx.Err()
}
