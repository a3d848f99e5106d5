package management

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/internal/clock"
)

// mapping is where a kind is served. With neither a resource nor an error, the kind is not served.
type mapping struct {
	resource   schema.GroupVersionResource
	namespaced bool
	err        error

	// crdChanges is the View's count at the time of the look-up. Discovery lags behind the CRDs, so a kind that was not
	// found is also looked up again when it is due.
	crdChanges, misses int
	due                time.Time
}

// refreshed returns the mapping itself while it is current, and otherwise looks the kind up again. m may be nil.
func (m *mapping) refreshed(ctx context.Context, v *View, kind schema.GroupVersionKind) *mapping {
	crdChanges := v.crdChangeCount()
	same := m != nil && m.crdChanges == crdChanges
	if same && (m.due.IsZero() || time.Now().Before(m.due)) {
		return m
	}
	next := &mapping{crdChanges: crdChanges}
	if err := v.cluster.discover(ctx, kind, next); err != nil {
		next.err = fmt.Errorf("look up the kind %s: %w", kind.GroupKind(), err)
	}
	if next.resource.Empty() {
		next.misses = 1
		if same {
			next.misses += m.misses
		}
		next.due = time.Now().Add(clock.Backoff(next.misses, 250*time.Millisecond))
	}
	return next
}

// discover finds a kind's resource. For a kind without a version it takes the server's most preferred version that has the kind.
func (c *Cluster) discover(ctx context.Context, kind schema.GroupVersionKind, into *mapping) error {
	for _, part := range []string{kind.Group, kind.Version} {
		if part != "" && validation.IsDNS1123Subdomain(part) != nil {
			return nil
		}
	}
	root, versions := "/api/", []metav1.GroupVersionForDiscovery{{Version: kind.Version}}
	if kind.Group != "" {
		root = "/apis/" + kind.Group + "/"
	}
	if kind.Version == "" && kind.Group != "" {
		group, err := readDiscovery[metav1.APIGroup](ctx, c, root)
		versions = group.Versions
		if err != nil {
			return err
		}
	}
	for _, version := range versions {
		served, err := readDiscovery[metav1.APIResourceList](ctx, c, root+version.Version)
		if err != nil {
			return err
		}
		for _, resource := range served.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				into.resource = schema.GroupVersionResource{Group: kind.Group, Version: version.Version, Resource: resource.Name}
				into.namespaced = resource.Namespaced
				return nil
			}
		}
	}
	return nil
}

// readDiscovery returns an empty document for what is not served.
func readDiscovery[T metav1.APIGroup | metav1.APIResourceList](ctx context.Context, c *Cluster, path string) (document T, err error) {
	data, err := c.discovery.Get().AbsPath(strings.TrimSuffix(path, "/")).Timeout(RequestTimeout).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return document, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	return document, err
}
