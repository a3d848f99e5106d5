// Package kube talks to one managed cluster.
package kube

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

const (
	// requestsAtOnce bounds the load on one API server. Watches and probes do not count.
	requestsAtOnce = 16
	// requestTimeout is the API server's own, so only a server that has stopped answering runs into it.
	requestTimeout = time.Minute
	// placeholderHost is the address of every request, until RoundTrip replaces it.
	placeholderHost = "http://cluster"
)

// Client is safe for concurrent use. Its kubeconfig can be replaced at any time, and the next request uses the new one.
type Client struct {
	*link
	// guise is nil for the client that has the kubeconfig's own rights. See As.
	guise *guise

	// client-go's clients are made when they are first needed, since they take more memory than all the rest.
	dynamic  func() *dynamic.DynamicClient
	metadata func() metadata.Interface
	core     func() *corev1.CoreV1Client
}

// link is what the clients of one cluster share. It keeps no object of the cluster, only the list of its APIs.
type link struct {
	// ReadOnly refuses all but reads and dry runs. It is set before the first request.
	ReadOnly bool
	// Meter is set before the first request too, and so is Transport, which if set replaces the kubeconfig's.
	Meter     Meter
	Transport http.RoundTripper
	// Activity tells whether the cluster answers.
	Activity Activity

	target       atomic.Pointer[target]
	inFlight     chan struct{}
	permit       func(context.Context) error
	onUnanswered func()
	unanswered   atomic.Int64
	catalog      catalog
	// guises has the *Client of each user that As has been asked for.
	guises sync.Map
}

// target is where requests go, and with which credentials.
type target struct {
	base      *url.URL
	transport http.RoundTripper
	lifetime  Lifetime
}

// New returns a client with no kubeconfig yet. Every request waits for permit, as the last thing before it is sent.
// The client calls onUnanswered when a request gets no answer, or is not let in.
func New(permit func(context.Context) error, onUnanswered func()) *Client {
	return newClient(&link{inFlight: make(chan struct{}, requestsAtOnce), permit: permit, onUnanswered: onUnanswered}, nil)
}

func newClient(shared *link, as *guise) *Client {
	c := &Client{link: shared, guise: as}
	c.dynamic, c.metadata, c.core = lazily(c, dynamic.NewForConfigAndClient), lazily(c, metadata.NewForConfigAndClient), lazily(c, corev1.NewForConfigAndClient)
	return c
}

func lazily[T any](c *Client, construct func(*rest.Config, *http.Client) (T, error)) func() T {
	return sync.OnceValue(func() T {
		client, err := construct(c.restConfig(), &http.Client{Transport: c})
		if err != nil {
			panic(err) // The config is a constant.
		}
		return client
	})
}

func (c *Client) restConfig() *rest.Config {
	return &rest.Config{Host: placeholderHost, UserAgent: "tender", QPS: -1, WarningHandler: rest.NoWarnings{}}
}

// Bound returns a config for libraries that take no context. Their requests end with ctx.
func (c *Client) Bound(ctx context.Context) *rest.Config {
	config := c.restConfig()
	config.Transport = roundTripper(func(r *http.Request) (*http.Response, error) { return c.RoundTrip(r.WithContext(ctx)) })
	return config
}

// Core is the typed client of the core API group.
func (c *Client) Core() corev1.CoreV1Interface { return c.core() }

// Unanswered counts the requests that got no answer, or were not let in.
func (c *Client) Unanswered() int64 { return c.unanswered.Load() }

// Close drops the idle connections.
func (c *Client) Close() { c.target.Swap(nil).close() }

func (t *target) close() {
	if t != nil {
		utilnet.CloseIdleConnectionsFor(t.transport)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type probing struct{}

func isProbe(ctx context.Context) bool { return ctx.Value(probing{}) != nil }

// RoundTrip implements http.RoundTripper.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.ReadOnly && request.Method != http.MethodGet && request.URL.Query().Get("dryRun") != metav1.DryRunAll {
		return nil, unsent(request, errors.New("the deployer is read-only"))
	}
	if c.guise != nil {
		return c.guise.send(request, c.exchange)
	}
	return c.exchange(request)
}

// exchange sends a request once there is room for it, and notes whether it is answered.
func (c *Client) exchange(request *http.Request) (*http.Response, error) {
	asked := request.Context()
	probe := isProbe(asked)
	ctx, cancel := asked, context.CancelFunc(func() {})
	if !probe && !isWatch(request) {
		select {
		case c.inFlight <- struct{}{}:
			defer func() { <-c.inFlight }()
		case <-asked.Done():
		}
		ctx, cancel = c.open(asked)
	}
	sent := time.Now()
	response, err := c.send(request.WithContext(ctx))
	if err == nil {
		c.Activity.answer(sent, time.Now())
	}
	if !probe && asked.Err() == nil && isUnanswered(response, err) {
		c.unanswered.Add(1)
		c.onUnanswered()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

func isUnanswered(response *http.Response, err error) bool {
	if err != nil {
		return !errors.As(err, new(unconfirmedGuise))
	}
	return response.StatusCode == http.StatusUnauthorized
}

// open gives a request its deadline, and counts it as open until it is cancelled.
func (c *Client) open(asked context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(asked, requestTimeout)
	end := c.Activity.begin(time.Now())
	return ctx, func() {
		end()
		cancel()
	}
}

func isWatch(request *http.Request) bool {
	return request.Method == http.MethodGet && request.URL.RawQuery != "" && request.URL.Query().Get("watch") == "true"
}

// send changes the request, which must be a copy.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	err := cmp.Or(c.permit(request.Context()), request.Context().Err())
	to := c.target.Load()
	if err == nil && to == nil {
		err = errors.New("the cluster has no usable kubeconfig")
	}
	if err != nil {
		return nil, unsent(request, err)
	}
	if c.guise != nil {
		if err := c.confirmGuise(request.Context(), to); err != nil {
			return nil, unsent(request, err)
		}
	}
	return c.sendTo(to, request)
}

// sendTo is the one way out, so no request of a client goes without its guise.
func (c *Client) sendTo(to *target, request *http.Request) (*http.Response, error) {
	if c.guise != nil {
		request.Header = c.guise.header(request.Header)
	}
	address := *request.URL
	address.Scheme, address.Host, address.RawPath = to.base.Scheme, to.base.Host, ""
	address.Path = strings.TrimSuffix(to.base.Path, "/") + address.Path
	request.URL, request.Host = &address, ""
	return c.Meter.send(cmp.Or(c.Transport, to.transport), request)
}

// unsent closes the body, as a RoundTripper must.
func unsent(request *http.Request, why error) error {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return why
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
