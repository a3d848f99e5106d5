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
		got, err := QueryMetrics(t.Context(), c, want.secret)
		if err != nil || !maps.Equal(got, map[string]float64{"s": 2, "v": 0.25}) || path != want.asked || authorization != want.authorization {
			t.Errorf("got %v, %v from %s with %q, want %+v", got, err, path, authorization, want)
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
		}, "q"), nil)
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
	if _, err := QueryMetrics(t.Context(), c, map[string][]byte{"token": []byte("t")}); err != nil {
		t.Errorf("the token followed a redirect: %v", err)
	}
}

func TestASilentPrometheus(t *testing.T) {
	c := querying(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "q")
	c.MetricSource.URL += "?key=hunter2"
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := QueryMetrics(ctx, c, nil); !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	c.MetricSource.URL = "prometheus:9090"
	if _, err := QueryMetrics(t.Context(), c, nil); !isFault(err) {
		t.Errorf("got %v for an address without a scheme", err)
	}
}
