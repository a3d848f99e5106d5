// Package management reads the management cluster, and never confuses an object that is absent with one that could not be read.
package management

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

// RequestTimeout bounds a request for one object.
const RequestTimeout = 15 * time.Second

// Resources that the bridge uses whatever the table of kinds says.
var (
	Secrets     = api.KindSecret.Info().GroupVersionResource()
	Namespaces  = api.KindNamespace.Info().GroupVersionResource()
	configMaps  = api.KindConfigMap.Info().GroupVersionResource()
	definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

// ErrReplaced says that the address now leads to another cluster.
var ErrReplaced = errors.New("the management cluster has been replaced")

// Cluster is a connection to a management cluster. A cluster that is rebuilt at the same address needs a new one.
type Cluster struct {
	Objects dynamic.Interface

	config    *rest.Config
	metadata  metadata.Interface
	discovery rest.Interface
	log       *slog.Logger
	id        types.UID
}

// Connect waits until the cluster answers, and calls failed each time that it does not. Every write waits for mayWrite.
func Connect(ctx context.Context, own *rest.Config, mayWrite func(context.Context) error, log *slog.Logger, failed func(error)) (*Cluster, error) {
	config := rest.CopyConfig(own)
	config.QPS, config.UserAgent, config.WarningHandler = -1, Manager, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeGate{next, mayWrite} })
	objects, err1 := dynamic.NewForConfig(config)
	heads, err2 := metadata.NewForConfig(config)
	kinds, err3 := discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, fmt.Errorf("connect to the management cluster: %w", err)
	}
	c := &Cluster{Objects: objects, config: own, metadata: heads, discovery: kinds.RESTClient(), log: log}
	for failures := 1; ; failures++ {
		id, err := c.identify(ctx)
		if err == nil || ctx.Err() != nil {
			c.id = id
			return c, ctx.Err()
		}
		failed(err)
		if failures == 1 {
			log.Warn("cannot read the management cluster; trying again", "error", err)
		}
		_ = clock.Sleep(ctx, RetryDelay(failures))
	}
}

// writeGate holds back every request that is not a read.
type writeGate struct {
	next     http.RoundTripper
	mayWrite func(context.Context) error
}

func (g writeGate) RoundTrip(request *http.Request) (*http.Response, error) {
	var err error
	if request.Method != http.MethodGet {
		err = g.mayWrite(request.Context())
	}
	if err == nil {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		request.Body.Close()
	}
	return nil, err
}

// RetryDelay is the wait after some failures in a row.
func RetryDelay(failures int) time.Duration {
	return clock.Backoff(min(failures, 8), 100*time.Millisecond)
}

func (c *Cluster) metadataOf(ctx context.Context, resource schema.GroupVersionResource, name string) (*metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return c.metadata.Resource(resource).Get(ctx, name, metav1.GetOptions{})
}

func (c *Cluster) identify(ctx context.Context) (types.UID, error) {
	namespace, err := c.metadataOf(ctx, Namespaces, metav1.NamespaceSystem)
	if err != nil {
		return "", err
	}
	return namespace.UID, nil
}

func (c *Cluster) checkIdentity(ctx context.Context) error {
	id, err := c.identify(ctx)
	if err == nil && id != c.id {
		return ErrReplaced
	}
	return err
}

// Home is where the objects of a resource live: one management cluster, and one CRD in it. A CRD that is deleted and
// installed again is a new home. An object counts as deleted only if it is missing from the home that it came from.
type Home struct {
	Resource schema.GroupResource
	// ID names the cluster and the CRD, if there is one. It is empty if the resource is not served.
	ID string
	// Deleting says that the CRD is being deleted, and takes its objects along.
	Deleting bool
	// Own says that the CRD has api.LabelOwnCRD.
	Own bool
}

func (c *Cluster) home(resource schema.GroupResource, crd definition) Home {
	return Home{Resource: resource, ID: string(c.id + "/" + crd.uid), Deleting: crd.deleting, Own: crd.own}
}

// HomeUnchanged asks the server whether the home is still as it was seen. Watches lag behind each other, so objects
// may be seen to go before the deletion of their CRD is.
func (c *Cluster) HomeUnchanged(ctx context.Context, home Home) (bool, error) {
	var crd definition
	if home.Resource.Group != "" {
		head, err := c.metadataOf(ctx, definitions, home.Resource.String())
		switch {
		case err == nil:
			crd = definitionOf(head)
		case !apierrors.IsNotFound(err):
			return false, err
		}
	}
	if err := c.checkIdentity(ctx); err != nil {
		return false, err
	}
	return c.home(home.Resource, crd) == home, nil
}

// definition is what matters of a CRD. The zero value stands for none.
type definition struct {
	uid           types.UID
	deleting, own bool
}

func definitionOf(crd metav1.Object) definition {
	return definition{uid: crd.GetUID(), deleting: crd.GetDeletionTimestamp() != nil, own: crd.GetLabels()[api.LabelOwnCRD] == "true"}
}
