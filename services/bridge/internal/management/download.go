package management

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
)

// proxyTimeout is how long the Service's proxy may take to begin its answer. A NetworkPolicy drops packets silently.
const proxyTimeout = 5 * time.Second

// Download reads a file behind a Service through the API server, so it works from outside the cluster too.
//
// The Service's proxy needs the fewest rights. But Flux's default NetworkPolicy admits only Flux's own namespace, and
// so shuts out an API server on another node. A forwarded port is subject to no NetworkPolicy.
func (c *Cluster) Download(ctx context.Context, address wire.ServiceAddress) ([]byte, error) {
	data, errProxy := c.downloadByProxy(ctx, address)
	if errProxy == nil || errors.Is(errProxy, errTooLarge) {
		return data, errProxy
	}
	data, errForward := c.downloadByForwarding(ctx, address)
	if errForward != nil {
		return nil, fmt.Errorf("the Service %s/%s cannot be read through its proxy (%w) or a forwarded port (%w)", address.Namespace, address.Name, errProxy, errForward)
	}
	return data, nil
}

func (c *Cluster) downloadByProxy(ctx context.Context, address wire.ServiceAddress) ([]byte, error) {
	transport, err := rest.TransportFor(c.config)
	if err != nil {
		return nil, err
	}
	proxy := c.discovery.Get().AbsPath("/api/v1/namespaces", address.Namespace, "services", address.Name+":"+address.Port, "proxy", address.Path)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, proxy.URL().String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", Manager)
	silence := time.AfterFunc(proxyTimeout, func() { cancel(fmt.Errorf("no answer within %s", proxyTimeout)) })
	// A client would follow a redirect, and the transport would add the bridge's credentials to it.
	response, err := transport.RoundTrip(request)
	silence.Stop()
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return nil, errors.New("the bridge may not get services/proxy; with the chart, set bridge.fluxNamespace")
	}
	return readDownload(response)
}

var errTooLarge = fmt.Errorf("the content is larger than the limit of %d MiB", limits.DownloadBytes>>20)

func readDownload(response *http.Response) ([]byte, error) {
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limits.DownloadBytes+1))
	if len(data) > limits.DownloadBytes {
		return nil, errTooLarge
	}
	return data, err
}

// backend is a pod behind a Service.
type backend struct {
	pod  string
	port int
}

func (c *Cluster) findBackend(ctx context.Context, address wire.ServiceAddress) (backend, error) {
	core, errCore := coreclient.NewForConfig(c.config)
	discovery, errDiscovery := discoveryclient.NewForConfig(c.config)
	if err := errors.Join(errCore, errDiscovery); err != nil {
		return backend{}, err
	}
	service, err := core.Services(address.Namespace).Get(ctx, address.Name, metav1.GetOptions{})
	if err != nil {
		return backend{}, err
	}
	at := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return strconv.Itoa(int(port.Port)) == address.Port })
	if at < 0 {
		return backend{}, fmt.Errorf("it has no port %s", address.Port)
	}
	listed, err := discovery.EndpointSlices(address.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + address.Name})
	if err != nil {
		return backend{}, err
	}
	return readyBackend(listed.Items, service.Spec.Ports[at].Name)
}

// readyBackend picks a ready pod. Of Flux's replicas, only the one that serves the artifacts is ready.
func readyBackend(all []discoveryv1.EndpointSlice, portName string) (backend, error) {
	for _, slice := range all {
		at := slices.IndexFunc(slice.Ports, func(port discoveryv1.EndpointPort) bool {
			return port.Port != nil && port.Name != nil && *port.Name == portName
		})
		for _, endpoint := range slice.Endpoints {
			ready := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
			if at >= 0 && ready && endpoint.TargetRef != nil && endpoint.TargetRef.Kind == "Pod" {
				return backend{pod: endpoint.TargetRef.Name, port: int(*slice.Ports[at].Port)}, nil
			}
		}
	}
	return backend{}, errors.New("it has no ready pod")
}

// downloadByForwarding is kubectl port-forward for one request, with no local port.
func (c *Cluster) downloadByForwarding(ctx context.Context, address wire.ServiceAddress) ([]byte, error) {
	to, err := c.findBackend(ctx, address)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	forward := c.discovery.Post().AbsPath("/api/v1").Namespace(address.Namespace).Resource("pods").Name(to.pod).SubResource("portforward")
	if err := forward.Error(); err != nil {
		return nil, err
	}
	upgrade, err := http.NewRequestWithContext(ctx, http.MethodPost, forward.URL().String(), nil)
	if err != nil {
		return nil, err
	}
	connection, _, err := spdy.Negotiate(upgrader, &http.Client{Transport: transport}, upgrade, portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { connection.Close() })()

	headers := func(streamType string) http.Header {
		header := http.Header{}
		header.Set(corev1.StreamType, streamType)
		header.Set(corev1.PortHeader, strconv.Itoa(to.port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return header
	}
	// The kubelet connects to the pod once it has both streams.
	if _, err := connection.CreateStream(headers(corev1.StreamTypeError)); err != nil {
		return nil, err
	}
	stream, err := connection.CreateStream(headers(corev1.StreamTypeData))
	if err != nil {
		return nil, err
	}
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: address.Path}, Host: address.Name, Close: true}
	if err := request.Write(stream); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(stream), request) //nolint:bodyclose // That would read all the rest. The connection is closed.
	if err != nil {
		return nil, fmt.Errorf("the pod %s does not answer on port %d: %w", to.pod, to.port, err)
	}
	return readDownload(response)
}
