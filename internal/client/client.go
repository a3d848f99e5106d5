// Package client asks Tender for changes and for status, over NATS or through a gateway.
package client

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Client is safe for concurrent use.
type Client struct {
	// A client has either a bus, on which it has a login, or a remote.
	bus    *bus.Bus
	login  login
	remote *remote
	// Force lets Apply and Delete take objects from the bridge.
	Force bool
}

// New returns a client on a connection that the caller closes.
func New(conn *nats.Conn) (*Client, error) {
	b, err := bus.New(conn, "client")
	return &Client{bus: b}, err
}

// Apply stores objects as one change.
func (c *Client) Apply(ctx context.Context, objects []api.Object, prune string) (contract.Verdict, error) {
	return c.Do(ctx, Applying(objects, prune), NoConsent)
}

// Sync sends what a bridge has seen change.
func (c *Client) Sync(ctx context.Context, changes wire.Sync) (contract.Verdict, error) {
	return Send(ctx, c, contract.TypeSync, changes, nil)
}

// Label edits the labels of one object.
func (c *Client) Label(ctx context.Context, edit contract.MetadataEdit) (contract.Verdict, error) {
	return Send(ctx, c, contract.TypeLabel, edit, nil)
}

// Annotate edits the annotations of one object.
func (c *Client) Annotate(ctx context.Context, edit contract.MetadataEdit) (contract.Verdict, error) {
	return Send(ctx, c, contract.TypeAnnotate, edit, nil)
}

// List returns objects, with their status.
func (c *Client) List(ctx context.Context, query contract.ListQuery) (contract.Listing, error) {
	if query.Kind != "" && query.Kind.Confidential() {
		return Ask(ctx, c, contract.AskSecrets, query)
	}
	listing, err := Ask(ctx, c, contract.AskList, query)
	// The gateway conceals nothing from an admin, but on NATS the status service cannot tell who asks.
	if listing.Concealed && c.remote == nil && c.login.confined == "" {
		return Ask(ctx, c, contract.AskSecrets, query)
	}
	return listing, err
}

// Progress says what is not done yet.
func (c *Client) Progress(ctx context.Context, query contract.ProgressQuery) (contract.Progress, error) {
	return Ask(ctx, c, contract.AskProgress, query)
}

// Workers says who serves the fleet.
func (c *Client) Workers(ctx context.Context) (contract.Workers, error) {
	return Ask(ctx, c, contract.AskWorkers, contract.WorkersQuery{})
}

// Rollout says how far the work of an accepted change is. Unlike Progress, it is open to a publisher.
func (c *Client) Rollout(ctx context.Context, verdict contract.Verdict, after contract.Position, skipUnreachable bool) (contract.Progress, error) {
	query := contract.ReceiptQuery{Source: verdict.Source, ID: verdict.ID, After: after, Probe: after == contract.Position{}, Patience: contract.Patience{SkipUnreachable: skipUnreachable}}
	receipt, err := Ask(ctx, c, contract.AskReceipt, query)
	if err == nil && receipt.State == contract.EventPending {
		// A verdict reaches its sender a moment before it is stored.
		query.Wait = 1
		receipt, err = Ask(ctx, c, contract.AskReceipt, query)
	}
	switch {
	case err != nil:
		return contract.Progress{}, err
	case receipt.Rollout == nil:
		return contract.Progress{}, unavailableError("the store does not have the change's verdict")
	}
	return *receipt.Rollout, nil
}
