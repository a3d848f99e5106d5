package management

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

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
