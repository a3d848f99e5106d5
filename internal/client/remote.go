package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/internal/connect"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/contract"
)

// remote is a gateway.
type remote struct {
	base  *url.URL
	token string
	http  *http.Client
}

func newRemote(o connect.Options) (*remote, error) {
	base, err := url.Parse(strings.TrimSpace(o.Server))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil {
		return nil, errors.New("--server must be the gateway's URL with no credentials in it, such as https://tender.example.com")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if o.CA != "" {
		text, err := os.ReadFile(o.CA)
		if err != nil {
			return nil, fmt.Errorf("read --ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--ca: %s holds no certificate in PEM", o.CA)
		}
	}
	// A redirect would turn a POST into a GET, or take the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &remote{base: base, token: strings.TrimSpace(o.Bearer), http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// response is what the gateway, or something in its place, has said.
type response struct {
	status int
	body   []byte
}

func (r *remote) post(ctx context.Context, path, query, contentType string, body []byte) (response, error) {
	return r.send(ctx, http.MethodPost, path, query, contentType, body)
}

func (r *remote) send(ctx context.Context, method, path, query, contentType string, body []byte) (response, error) {
	address := r.base.JoinPath(path)
	address.RawQuery = query
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	request.Header.Set("Content-Type", contentType)
	raw, err := r.http.Do(request)
	if err == nil {
		defer raw.Body.Close()
		body, err = io.ReadAll(raw.Body)
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	switch {
	case err == nil:
		return response{raw.StatusCode, body}, nil
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return response{}, deniedError(fmt.Sprintf("cannot trust %s: %v; name its CA with --ca", r.base, err))
	case errors.Is(err, http.ErrSchemeMismatch):
		return response{}, deniedError(fmt.Sprintf("%s has no TLS; write http://", r.base))
	}
	return response{}, fmt.Errorf("%w from %s: %w", ErrUnavailable, r.base, err)
}

// failure explains a response that is no answer or verdict.
func (r *remote) failure(got response) error {
	var failure contract.Failure
	if json.Unmarshal(got.body, &failure) != nil || failure.Reason == "" {
		what := fmt.Sprintf("%s answers %d %s", r.base, got.status, http.StatusText(got.status))
		if got.status >= http.StatusInternalServerError {
			return fmt.Errorf("%w: %s", ErrUnavailable, what)
		}
		return deniedError(fmt.Sprintf("%s, and not as a gateway of Tender's does: %.100q", what, bytes.TrimSpace(got.body)))
	}
	switch failure.Reason {
	case contract.Unknown:
		return notFoundError(failure.Message)
	case contract.Unavailable, contract.TooFrequent:
		return unavailableError(failure.Message)
	case contract.StoreFull:
		return refusedForRoom(failure.Message)
	case contract.Unauthorized, contract.Forbidden:
		return deniedError(failure.Message)
	default:
		return bus.Refusal(failure.Message)
	}
}

func askRemote[Answer, Query any](ctx context.Context, r *remote, question contract.Description, query Query) (answer Answer, err error) {
	// The gateway itself asks again for a while.
	asking, cancel := context.WithTimeout(ctx, contract.TimeoutOf(query)+failoverTimeout)
	defer cancel()
	got, err := r.post(asking, "api/v1/"+question.Name, "", event.ApplicationJSON, wire.Canonical(query))
	switch {
	case ctx.Err() != nil:
		return answer, ctx.Err()
	case err != nil:
		return answer, err
	case got.status != http.StatusOK || json.Unmarshal(got.body, &answer) != nil:
		return answer, r.failure(got)
	}
	return answer, nil
}

// resendPause spaces the tries of an event that the gateway could not take.
const resendPause = 500 * time.Millisecond

// submit sends the event again while the gateway cannot take it or the gateway's answer is lost. The planner recognises
// a repeat, so it has no second effect.
func (r *remote) submit(ctx context.Context, e *event.Event) (contract.Verdict, error) {
	body, err := e.MarshalJSON()
	if err != nil {
		return contract.Verdict{}, err
	}
	limit := time.Now().Add(verdictTimeout)
	for try := 1; ; try++ {
		verdict, err := r.submitOnce(ctx, body)
		network, _ := errors.AsType[*net.OpError](err)
		neverReached := try == 1 && network != nil && network.Op == "dial"
		switch {
		case !errors.Is(err, ErrUnavailable), errors.Is(err, errQueued), neverReached:
			return verdict, err
		case time.Now().After(limit):
			return verdict, fmt.Errorf("the change may or may not be queued: %w", err)
		}
		if err := clock.Sleep(ctx, resendPause); err != nil {
			return verdict, err
		}
	}
}

func (r *remote) submitOnce(ctx context.Context, body []byte) (contract.Verdict, error) {
	// A large change takes its time on a slow line.
	ctx, cancel := context.WithTimeout(ctx, 5*verdictTimeout)
	defer cancel()
	got, err := r.post(ctx, "events", fmt.Sprint("wait=", int(verdictTimeout.Seconds())), event.ApplicationCloudEventsJSON, body)
	if err != nil {
		return contract.Verdict{}, err
	}
	var receipt contract.Receipt
	switch readable := json.Unmarshal(got.body, &receipt) == nil; {
	case readable && receipt.Verdict != nil && receipt.Reason != contract.TooFrequent:
		return *receipt.Verdict, nil
	case readable && receipt.State == contract.EventPending:
		return contract.Verdict{}, errQueued
	}
	return contract.Verdict{}, r.failure(got)
}
