// Package client sends CloudEvents to Tender's gateway, and learns what became of them.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

const (
	// pollSeconds is how long the gateway may hold one request, which is less than proxies tend to allow.
	pollSeconds = "5"
	retryPause  = 500 * time.Millisecond
)

// Client is safe for concurrent use.
type Client struct {
	server *url.URL
	token  string
	http   *http.Client
}

// New returns a client of the gateway at a URL. The token is a publisher's or an admin's. A nil httpClient stands for
// http.DefaultClient; give your own for a private CA.
func New(server, token string, httpClient *http.Client) (*Client, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the server must be a URL such as https://tender.example.com")
	}
	if httpClient == nil {
		httpClient = http.DefaultClient
	}
	return &Client{server: address, token: strings.TrimSpace(token), http: httpClient}, nil
}

// Send returns once the event is stored. The receipt is Accepted, or Pending if the verdict takes longer than a few
// seconds. A refusal is an *Error. After any error it is safe to send the same event again.
func (c *Client) Send(ctx context.Context, e event.Event) (Receipt, error) {
	if err := e.Validate(); err != nil {
		return Receipt{}, fmt.Errorf("the event is not valid: %w", err)
	}
	body, err := e.MarshalJSON()
	if err != nil {
		return Receipt{}, err
	}
	return c.do(ctx, http.MethodPost, c.server.JoinPath("events"), body)
}

// WaitForVerdict returns once the event is Accepted, or with an *Error once it is refused. An event that the token did
// not send stays Pending, so ctx should have a deadline.
func (c *Client) WaitForVerdict(ctx context.Context, source, id string) (Receipt, error) {
	return c.wait(ctx, source, id, "verdict", Accepted)
}

// WaitForRollout returns once the event is Done, or with an *Error once it is refused. Tender retries a unit that fails,
// so ctx should have a deadline. When ctx ends, the last receipt comes with its error, and says what is outstanding.
func (c *Client) WaitForRollout(ctx context.Context, source, id string) (Receipt, error) {
	return c.wait(ctx, source, id, "rollout", Done)
}

// wait outlasts a restart of the gateway.
func (c *Client) wait(ctx context.Context, source, id, stage string, wanted State) (last Receipt, _ error) {
	address := c.server.JoinPath("api/v1/receipt")
	query := url.Values{"source": {source}, "id": {id}, "until": {stage}}
	var trouble error
	for ctx.Err() == nil {
		address.RawQuery = query.Encode()
		// The first request is answered at once, so that even a short wait has a receipt to return.
		query.Set("wait", pollSeconds)
		receipt, err := c.do(ctx, http.MethodGet, address, nil)
		refusal, refused := errors.AsType[*Error](err)
		switch {
		case err == nil && receipt.State != wanted:
			last, trouble = receipt, nil
		case err == nil, refused && refusal.StatusCode < http.StatusInternalServerError:
			return receipt, err
		case ctx.Err() == nil:
			trouble = err
			select {
			case <-ctx.Done():
			case <-time.After(retryPause):
			}
		}
	}
	return last, errors.Join(ctx.Err(), trouble)
}

func (c *Client) do(ctx context.Context, method string, address *url.URL, body []byte) (Receipt, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return Receipt{}, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if body != nil {
		request.Header.Set("Content-Type", event.ApplicationCloudEventsJSON)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Receipt{}, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return Receipt{}, err
	}
	var answer struct {
		Receipt
		Reason, Message string
	}
	if json.Unmarshal(body, &answer) != nil || answer.State == "" && answer.Reason == "" {
		return Receipt{}, &Error{StatusCode: response.StatusCode, Message: response.Status + " is no answer of Tender's"}
	}
	if answer.Reason == "" {
		return answer.Receipt, nil
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Most refusals have none.
	return answer.Receipt, &Error{
		StatusCode: response.StatusCode, Reason: answer.Reason, Message: answer.Message, RetryAfter: time.Duration(seconds) * time.Second,
	}
}
