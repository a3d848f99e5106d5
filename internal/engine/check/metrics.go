package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	defaultQueryPath = "/api/v1/query"
	maxRedirects     = 10
)

// QueryMetrics runs a check's instant queries against Prometheus, and returns the results by name. secret holds a
// token, or a username and a password, or nothing. A tenant's check goes through apiServer, and never reaches the
// worker's own network. For the platform's that is nil.
func QueryMetrics(ctx context.Context, c api.Check, secret map[string][]byte, apiServer http.RoundTripper) (map[string]float64, error) {
	results := make(map[string]float64, len(c.MetricQueries))
	for _, query := range c.MetricQueries {
		value, err := queryMetric(ctx, c.MetricSource, query.Query, secret, apiServer)
		if err != nil {
			return nil, failed(c, fmt.Errorf("metric query %s: %w", query.Name, err))
		}
		results[query.Name] = value
	}
	return results, nil
}

func queryMetric(ctx context.Context, source *api.MetricSource, query string, secret map[string][]byte, apiServer http.RoundTripper) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.MetricTime)
	defer cancel()
	req, err := newQuery(ctx, source, query, secret)
	if err != nil {
		return 0, &FaultError{Err: err}
	}
	host, send := req.URL.Host, (&http.Client{CheckRedirect: stayOnServer}).Do
	if apiServer != nil {
		if err := throughAPIServer(req); err != nil {
			return 0, &FaultError{Err: err}
		}
		send = apiServer.RoundTrip
	}
	res, err := send(req)
	if err != nil {
		// The address may hold credentials.
		if withAddress := (*url.Error)(nil); errors.As(err, &withAddress) {
			err = withAddress.Err
		}
		return 0, err
	}
	defer res.Body.Close()

	var got answer
	err = json.NewDecoder(io.LimitReader(res.Body, limits.MetricBytes)).Decode(&got)
	switch {
	case err == nil && got.ErrorType == "bad_data":
		return 0, fmt.Errorf("the query is not valid: %.200s", got.Error)
	case res.StatusCode == http.StatusForbidden && apiServer != nil:
		return 0, fmt.Errorf("%s answered HTTP 403 Forbidden; the tenant's roles must allow get on its services/proxy", host)
	case res.StatusCode != http.StatusOK:
		return 0, fmt.Errorf("%s answered HTTP %d %s", host, res.StatusCode, http.StatusText(res.StatusCode))
	case err != nil, got.Status != "success":
		return 0, fmt.Errorf("the answer is not a Prometheus result of at most %d MiB", limits.MetricBytes>>20)
	}
	return got.Data.value()
}

func newQuery(ctx context.Context, source *api.MetricSource, query string, secret map[string][]byte) (*http.Request, error) {
	if source == nil {
		return nil, errors.New("metricSource is required")
	}
	address, err := url.Parse(source.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("metricSource.url must be an http or https URL")
	}
	address = address.JoinPath(cmp.Or(source.Path, defaultQueryPath))
	parameters := address.Query()
	parameters.Set("query", query)
	address.RawQuery = parameters.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	field := func(key string) string { return strings.TrimRight(string(secret[key]), "\r\n") }
	switch {
	case field("token") != "":
		req.Header.Set("Authorization", "Bearer "+field("token"))
	case field("username") != "":
		req.SetBasicAuth(field("username"), field("password"))
	}
	return req, nil
}

// stayOnServer keeps the credentials from other ports and subdomains, to which net/http would pass them.
func stayOnServer(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	if first := via[0].URL; req.URL.Host != first.Host || req.URL.Scheme != first.Scheme && req.URL.Scheme != "https" {
		req.Header = http.Header{}
	}
	return nil
}

type answer struct {
	Status    string `json:"status"`
	ErrorType string `json:"errorType"`
	Error     string `json:"error"`
	Data      result `json:"data"`
}

type result struct {
	ResultType string          `json:"resultType"`
	Result     json.RawMessage `json:"result"`
}

// sample is a time and a number as text.
type sample [2]any

func (r result) value() (float64, error) {
	var (
		point sample
		err   error
	)
	switch r.ResultType {
	case "scalar":
		err = json.Unmarshal(r.Result, &point)
	case "vector":
		var series []struct {
			Value sample `json:"value"`
		}
		if json.Unmarshal(r.Result, &series) != nil || len(series) != 1 {
			return 0, fmt.Errorf("it must give a scalar or exactly one series, and gave %d series", len(series))
		}
		point = series[0].Value
	default:
		return 0, fmt.Errorf("it must give a scalar or exactly one series, and gave a %.20s", r.ResultType)
	}
	text, _ := point[1].(string)
	number, parseErr := strconv.ParseFloat(text, 64)
	if err != nil || parseErr != nil {
		return 0, errors.New("its value is not a number")
	}
	return number, nil
}
