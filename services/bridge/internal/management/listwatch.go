package management

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"

	"github.com/tenderfleet/tender/internal/clock"
)

const listTimeout = 2 * time.Minute

// detail is how much of a resource a listWatch reads.
type detail int

const (
	wholeObjects detail = iota
	metadataOnly
	// changesOnly lists nothing, and watches metadata.
	changesOnly
)

// listWatch lists and watches one resource. An informer would not do: it goes on serving its cache when it has lost the
// server, and resumes a watch on a cluster that has been rebuilt.
type listWatch struct {
	resource schema.GroupVersionResource
	// versions, if set, replace the resource's version: the first that the CRD serves is read.
	versions []string
	detail   detail
	// listed gets a list only if it is complete.
	listed  func([]metav1.Object)
	changed func(object metav1.Object, deleted bool)
	// broken says that nothing is known until the next list.
	broken func(error)
}

// follow runs a listWatch until ctx ends or the cluster is replaced.
func (c *Cluster) follow(ctx context.Context, lw listWatch) error {
	for failures := 1; ; failures++ {
		began := time.Now()
		err := c.listAndWatch(ctx, lw)
		if ctx.Err() != nil || errors.Is(err, ErrReplaced) {
			return errors.Join(ctx.Err(), err)
		}
		lw.broken(fmt.Errorf("watch %s: %w", lw.resource.GroupResource(), err))
		if time.Since(began) > listTimeout {
			failures = 1
		}
		// A new CRD takes a moment to be served, and an old watch may expire.
		if failures == 4 {
			c.log.Warn("cannot watch the management cluster; trying again", "resource", lw.resource.GroupResource().String(), "error", err)
		}
		_ = clock.Sleep(ctx, RetryDelay(failures))
	}
}

func (c *Cluster) listAndWatch(ctx context.Context, lw listWatch) error {
	served, err := c.servedVersion(ctx, lw)
	if err != nil {
		return err
	}
	lw.resource.Version = served
	version, objects, err := c.list(ctx, lw)
	if err == nil {
		err = c.checkIdentity(ctx)
	}
	if err != nil {
		return err
	}
	lw.listed(objects)
	for {
		if version, err = c.watch(ctx, lw, version); err != nil {
			return err
		}
		// The server ends its watches when a CRD changes.
		if err := cmp.Or(c.checkIdentity(ctx), c.checkVersion(ctx, lw)); err != nil {
			return err
		}
	}
}

func (c *Cluster) list(ctx context.Context, lw listWatch) (version string, objects []metav1.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	page := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if lw.detail == wholeObjects {
			return c.Objects.Resource(lw.resource).List(ctx, options)
		}
		return c.metadata.Resource(lw.resource).List(ctx, options)
	}
	var list runtime.Object
	if lw.detail == changesOnly {
		list, err = page(ctx, metav1.ListOptions{Limit: 1})
	} else {
		list, _, err = pager.New(page).List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return "", nil, err
	}
	head, err := meta.ListAccessor(list)
	if err != nil {
		return "", nil, err
	}
	err = meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		objects = append(objects, item.(metav1.Object))
		return nil
	})
	return head.GetResourceVersion(), objects, err
}

// watch returns the version to go on from when the server has ended the watch in good order.
func (c *Cluster) watch(ctx context.Context, lw listWatch, version string) (string, error) {
	open := c.metadata.Resource(lw.resource).Watch
	if lw.detail == wholeObjects {
		open = c.Objects.Resource(lw.resource).Watch
	}
	began := time.Now()
	events, err := open(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
	if err != nil {
		return "", err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(metav1.Object)
		if event.Type == watch.Error || !isObject {
			return "", apierrors.FromObject(event.Object)
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			lw.changed(object, event.Type == watch.Deleted)
		}
	}
	if time.Since(began) < time.Second {
		return "", errors.New("the watch ended at once")
	}
	return version, nil
}

// servedVersion is the first of a listWatch's versions that its CRD serves. It reads the CRD, since discovery lags behind:
// to read an older version for a moment would change what templates see, and then change it back.
func (c *Cluster) servedVersion(ctx context.Context, lw listWatch) (string, error) {
	if len(lw.versions) == 0 {
		return lw.resource.Version, nil
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	crd, err := c.Objects.Resource(definitions).Get(ctx, lw.resource.GroupResource().String(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	defined, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, name := range lw.versions {
		if slices.ContainsFunc(defined, func(item any) bool {
			version, _ := item.(map[string]any)
			return version["name"] == name && version["served"] == true
		}) {
			return name, nil
		}
	}
	return "", fmt.Errorf("its CRD serves none of the versions %s", strings.Join(lw.versions, ", "))
}

// checkVersion fails once an upgrade of the CRD has changed the version to read.
func (c *Cluster) checkVersion(ctx context.Context, lw listWatch) error {
	version, err := c.servedVersion(ctx, lw)
	if err == nil && version != lw.resource.Version {
		return fmt.Errorf("it is now served as %s", version)
	}
	return err
}
