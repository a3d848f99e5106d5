package check

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

const scalar = `{"status":"success","data":{"resultType":"scalar","result":[1.5,"2"]}}`

func vector(series ...string) string {
	return `{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(series, ",") + `]}}`
}

// querying makes a check with one query for each name, against a handler.
func querying(t *testing.T, handler http.HandlerFunc, names ...string) api.Check {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c := spec("")
	c.MetricSource = &api.MetricSource{URL: server.URL}
	for _, name := range names {
		c.MetricQueries = append(c.MetricQueries, api.MetricQuery{Name: name, Query: name + `{a="b&c"} + 1`})
	}
	return c
}

func TestQueryMetrics(t *testing.T) {
	var path, authorization string
	c := querying(t, func(w http.ResponseWriter, r *http.Request) {
		path, authorization = r.URL.Path, r.Header.Get("Authorization")
		_, _ = io.WriteString(w, map[string]string{`s{a="b&c"} + 1`: scalar, `v{a="b&c"} + 1`: vector(`{"metric":{},"value":[1,"0.25"]}`)}[r.FormValue("query")])
	}, "s", "v")
	c.MetricSource.URL += "/prom/"
	for _, want := range []struct {
		secret                     map[string][]byte
		path, asked, authorization string
	}{
		{nil, "", "/prom/api/v1/query", ""},
		{map[string][]byte{"token": []byte("t\n"), "username": []byte("u")}, "/q", "/prom/q", "Bearer t"},
		{map[string][]byte{"username": []byte("u"), "password": []byte("p")}, "q", "/prom/q", "Basic dTpw"},
	} {
		c.MetricSource.Path = want.path
		got, err := QueryMetrics(t.Context(), c, want.secret, nil)
		if err != nil || !maps.Equal(got, map[string]float64{"s": 2, "v": 0.25}) || path != want.asked || authorization != want.authorization {
			t.Errorf("got %v, %v from %s with %q, want %+v", got, err, path, authorization, want)
		}
	}
}

// apiServer answers each request with a scalar, and notes where it went.
type apiServer struct{ asked string }

func (a *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	a.asked = r.URL.RequestURI()
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(scalar))}, nil
}

func TestATenantsQueryGoesOnlyThroughTheAPIServer(t *testing.T) {
	c := querying(t, func(http.ResponseWriter, *http.Request) { t.Error("the worker has asked the address itself") })
	c.MetricQueries = []api.MetricQuery{{Name: "q", Query: "up"}}
	const services = "/api/v1/namespaces/shop/services/"
	for _, want := range []struct{ url, token, asked, refusal string }{
		{url: "http://prom.shop.svc:9090", asked: services + "http:prom:9090/proxy/api/v1/query?query=up"},
		{url: "https://prom.shop.svc.cluster.local:443/sub/", asked: services + "https:prom:443/proxy/sub/api/v1/query?query=up"},
		{url: c.MetricSource.URL, refusal: "must name a Service"},
		{url: "http://prom.shop.svc", refusal: "and its port"},
		{url: "http://prom.shop.svc:9090", token: "t", refusal: "takes no credentials"},
	} {
		server := &apiServer{}
		c.MetricSource.URL = want.url
		got, err := QueryMetrics(t.Context(), c, map[string][]byte{"token": []byte(want.token)}, server)
		passed := want.refusal == "" && err == nil && got["q"] == 2 || want.refusal != "" && isFault(err) && strings.Contains(err.Error(), want.refusal)
		if !passed || server.asked != want.asked {
			t.Errorf("got %v, %v from %q, want %+v", got, err, server.asked, want)
		}
	}
}

func TestAnswersThatAreNoValue(t *testing.T) {
	for want, answer := range map[string]struct {
		status int
		body   string
	}{
		"gave 0 series":          {http.StatusOK, vector()},
		"gave 2 series":          {http.StatusOK, vector("{}", "{}")},
		"gave a matrix":          {http.StatusOK, strings.Replace(vector(), "vector", "matrix", 1)},
		"not a number":           {http.StatusOK, vector(`{"histogram":[]}`)},
		"not a Prometheus":       {http.StatusOK, "<html>"},
		"at most 4 MiB":          {http.StatusOK, strings.Repeat(" ", limits.MetricBytes) + scalar},
		"HTTP 401":               {http.StatusUnauthorized, "hunter2 is wrong"},
		"not valid: parse error": {http.StatusBadRequest, `{"status":"error","errorType":"bad_data","error":"parse error"}`},
	} {
		_, err := QueryMetrics(t.Context(), querying(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(answer.status)
			_, _ = io.WriteString(w, answer.body)
		}, "q"), nil, nil)
		if err == nil || !strings.HasPrefix(err.Error(), prefix+"metric query q: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCredentialsStayOnTheServer(t *testing.T) {
	other := querying(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			_, _ = io.WriteString(w, scalar)
		}
	})
	c := querying(t, http.RedirectHandler(other.MetricSource.URL, http.StatusFound).ServeHTTP, "q")
	if _, err := QueryMetrics(t.Context(), c, map[string][]byte{"token": []byte("t")}, nil); err != nil {
		t.Errorf("the token followed a redirect: %v", err)
	}
}

func TestASilentPrometheus(t *testing.T) {
	c := querying(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "q")
	c.MetricSource.URL += "?key=hunter2"
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := QueryMetrics(ctx, c, nil, nil); !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	c.MetricSource.URL = "prometheus:9090"
	if _, err := QueryMetrics(t.Context(), c, nil, nil); !isFault(err) {
		t.Errorf("got %v for an address without a scheme", err)
	}
}
