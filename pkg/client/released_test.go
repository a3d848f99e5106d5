package client_test

import (
	"context"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/pkg/client"
)

// These are the Go names that the released manual and its examples show, and what it takes to use them. This file
// stops compiling if one is removed or changes its type, which would break those who import it.
var (
	_ func(server, token string, httpClient *http.Client) (*client.Client, error) = client.New
	_ func(source, id string, documents []byte) event.Event                       = client.Apply

	_ interface {
		Send(context.Context, event.Event) (client.Receipt, error)
		WaitForVerdict(ctx context.Context, source, id string) (client.Receipt, error)
		WaitForRollout(ctx context.Context, source, id string) (client.Receipt, error)
	} = (*client.Client)(nil)

	_ error = &client.Error{StatusCode: integer, Reason: text, Message: text, RetryAfter: time.Second}

	_ = []client.State{client.Pending, client.Refused, client.Accepted, client.Done}
	_ = client.Receipt{
		Source: text, ID: text, State: client.Done,
		Verdict: &client.Verdict{
			Results:  []client.Result{{Object: text, Effect: text}},
			Problems: []client.Problem{{Object: text, Field: text, Message: text}},
			Repeated: true, TraceID: text, Held: integer,
		},
		Rollout: &client.Rollout{
			Clusters: integer, Units: integer, Provisioned: integer,
			Outstanding: []client.Outstanding{{Cluster: text, Profile: text, Unit: client.Unit{Name: text, State: text, Message: text}}},
		},
	}

	// Unlike constants, these fit only fields of exactly their type.
	text    string
	integer int
)
