// Package management reads the management cluster, and tells what it has seen from what it could not see.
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

// ErrReplaced says that the address now leads to another cluster.
var ErrReplaced = errors.New("the management cluster has been replaced")

// Cluster is one life of a management cluster: a rebuilt one is another.
type Cluster struct {
	Objects dynamic.Interface

	config    *rest.Config
	metadata  metadata.Interface
	discovery rest.Interface
	log       *slog.Logger
	id        types.UID
}

// Connect waits until the cluster answers, and tells failed of each time that it does not. Every write waits for mayWrite.
func Connect(ctx context.Context, own *rest.Config, mayWrite func(context.Context) error, log *slog.Logger, failed func(error)) (*Cluster, error) {
	config := rest.CopyConfig(own)
	config.QPS, config.UserAgent, config.WarningHandler = -1, Manager, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gate{next, mayWrite} })
	objects, err1 := dynamic.NewForConfig(config)
	heads, err2 := metadata.NewForConfig(config)
	kinds, err3 := discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, fmt.Errorf("connect to the management cluster: %w", err)
	}
	c := &Cluster{Objects: objects, config: own, metadata: heads, discovery: kinds.RESTClient(), log: log}
	for failures := 1; ; failures++ {
		var err error
		if c.id, err = c.identify(ctx); err == nil || ctx.Err() != nil {
			return c, ctx.Err()
		}
		failed(err)
		if failures == 1 {
			log.Warn("cannot read the management cluster; trying again", "error", err)
		}
		_ = clock.Sleep(ctx, Pause(failures))
	}
}

// gate holds back every request that is not a read.
type gate struct {
	next     http.RoundTripper
	mayWrite func(context.Context) error
}

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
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

// Pause is the wait after some failures in a row.
func Pause(failures int) time.Duration { return clock.Backoff(min(failures, 8), 100*time.Millisecond) }

func (c *Cluster) head(ctx context.Context, resource schema.GroupVersionResource, name string) (*metav1.PartialObjectMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return c.metadata.Resource(resource).Get(ctx, name, metav1.GetOptions{})
}

func (c *Cluster) identify(ctx context.Context) (types.UID, error) {
	namespace, err := c.head(ctx, Namespaces(), metav1.NamespaceSystem)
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

// Home is where the objects of a resource live. What is missing from one home was not deleted from another.
type Home struct {
	Resource schema.GroupResource
	// ID names the cluster and the CRD, if there is one. It is empty if the resource is not served.
	ID string
	// Closing says that the CRD is being deleted, and takes its objects along.
	Closing bool
	// Own says that the CRD has api.LabelOwnCRD.
	Own bool
}

func (c *Cluster) home(resource schema.GroupResource, crd definition) Home {
	return Home{Resource: resource, ID: string(c.id + "/" + crd.uid), Closing: crd.closing, Own: crd.own}
}

// Stands asks the server whether the home is still as it was seen. Watches lag behind each other, so objects may be
// seen to go before their CRD is.
func (c *Cluster) Stands(ctx context.Context, home Home) (bool, error) {
	var crd definition
	if home.Resource.Group != "" {
		switch head, err := c.head(ctx, definitions(), home.Resource.String()); {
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
	uid          types.UID
	closing, own bool
}

func definitionOf(crd metav1.Object) definition {
	return definition{uid: crd.GetUID(), closing: crd.GetDeletionTimestamp() != nil, own: crd.GetLabels()[api.LabelOwnCRD] == "true"}
}
