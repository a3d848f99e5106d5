package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
)

const probeTimeout = 10 * time.Second

// ServerInfo is a cluster's answer to a probe.
type ServerInfo struct {
	Version string
	// Identity is the UID of kube-system, or empty if that may not be read.
	Identity types.UID
}

// Probe asks the cluster what it is. It does not queue behind other requests.
func (c *Client) Probe(ctx context.Context) (ServerInfo, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, probing{}, true), probeTimeout)
	defer cancel()
	var info version.Info
	if err := c.getJSON(ctx, "/version", &info); err != nil {
		return ServerInfo{}, plain(ctx, err)
	}
	if info.GitVersion == "" {
		return ServerInfo{}, errors.New("the address is not that of a Kubernetes API server")
	}
	c.catalog.sawVersion(info)
	identity, err := c.identity(ctx)
	return ServerInfo{Version: info.GitVersion, Identity: identity}, err
}

// Identify is half a probe: it asks only for the cluster's identity.
func (c *Client) Identify(ctx context.Context) (types.UID, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, probing{}, true), probeTimeout)
	defer cancel()
	return c.identity(ctx)
}

func (c *Client) identity(ctx context.Context) (types.UID, error) {
	var system struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
	}
	err := c.getJSON(ctx, "/api/v1/namespaces/"+metav1.NamespaceSystem, &system)
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return "", plain(ctx, err)
	}
	return system.Metadata.UID, nil
}

func (c *Client) getJSON(ctx context.Context, path string, into any) error {
	read := func(answer []byte) error {
		if json.Unmarshal(answer, into) != nil {
			return fmt.Errorf("the answer to %s is not that of a Kubernetes API server", path)
		}
		return nil
	}
	// Probes are most of what an idle fleet costs, so they go without client-go.
	if isProbe(ctx) {
		if err := c.do(ctx, call{method: http.MethodGet, path: path}, read); !errors.Is(err, errFallBack) {
			return err
		}
	}
	request := c.core().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json")
	if isProbe(ctx) {
		request.MaxRetries(0) // client-go would sit out a reset connection for ten seconds.
	}
	result := request.Do(ctx)
	data, err := result.Raw()
	if err != nil {
		return result.Error()
	}
	return read(data)
}

// plain drops the stand-in address from an error.
func plain(ctx context.Context, err error) error {
	var failed *url.Error
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s", probeTimeout)
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster does not accept the kubeconfig's credentials (Unauthorized)")
	case errors.As(err, &failed):
		return failed.Err
	}
	return err
}
