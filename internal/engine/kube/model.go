package kube

import (
	"context"
	"net/http"
	"net/url"
)

// NewModel returns a client whose requests go to a model of a cluster, and never to the network.
func NewModel(ctx context.Context, model http.RoundTripper) (*Client, error) {
	c := New(func(context.Context) error { return nil }, func() {})
	c.ReadOnly = true
	c.target.Store(&target{base: &url.URL{Scheme: "http", Host: "cluster"}, transport: model})
	_, err := c.Probe(ctx)
	return c, err
}
