package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/client"
	"github.com/tenderfleet/tender/internal/natstest"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func wantUnavailable(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want no answer and %q", err, text)
	}
}

func TestEachMissingPartIsNamed(t *testing.T) {
	server := natstest.Start(t)
	c, err := client.New(natstest.Connect(t, server))
	if err != nil {
		t.Fatal(err)
	}
	keys := []api.Key{{Kind: api.KindClusterProfile, Name: "web"}}
	_, err = c.Do(t.Context(), client.Deleting(keys), client.NoConsent)
	wantUnavailable(t, err, "holds no Tender")
	_, err = c.List(t.Context(), contract.ListQuery{})
	wantUnavailable(t, err, "tender run status")

	b, err := store.Open(t.Context(), natstest.Connect(t, server), "status")
	if err != nil {
		t.Fatal(err)
	}
	err = bus.Serve(t.Context(), b, contract.AskList.Subject(), func(context.Context, contract.ListQuery) (contract.Listing, error) {
		server.Close()
		return contract.Listing{}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = c.List(t.Context(), contract.ListQuery{})
	wantUnavailable(t, err, "the connection to NATS is lost")
}
