package client

import (
	"context"
	"encoding/json"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Get returns one object with its status, or nil if it is not stored. T is the Go type of the key's kind.
func Get[T any](ctx context.Context, c *Client, key api.Key) (*T, error) {
	listing, err := c.List(ctx, contract.ListQuery{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
	if err != nil || len(listing.Items) == 0 {
		return nil, err
	}
	object := new(T)
	return object, json.Unmarshal(listing.Items[0], object)
}
