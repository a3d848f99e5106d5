package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func isReview(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") }

func reviewOf(user string) string { return `{"status": {"userInfo": {"username": "` + user + `"}}}` }

func post(t *testing.T, c *Client) (code int, err error) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, placeholderHost+"/api", strings.NewReader("body"))
	request.Header.Set("Impersonate-Group", "system:masters")
	response, err := c.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestNothingIsSentUnlessTheClusterHonoursTheImpersonation(t *testing.T) {
	for name, c := range map[string]struct {
		code           int
		answer, refuse string
	}{
		"it does":                  {http.StatusCreated, reviewOf("shop"), ""},
		"it is too old to ask":     {http.StatusNotFound, "", ""},
		"a proxy drops the header": {http.StatusCreated, reviewOf("admin"), "ignores the impersonation"},
		"Tender may not":           {http.StatusForbidden, `User "tender" cannot impersonate resource "shop"`, "may not impersonate shop"},
		"the answer is lost":       {http.StatusBadGateway, "", "HTTP 502"},
	} {
		var sent, reviews int
		client := answering(t, func(r *http.Request) (int, string) {
			if r.Header.Get("Impersonate-User") != "shop" || r.Header.Get("Impersonate-Group") != "" {
				t.Errorf("%s: the header is %v", name, r.Header)
			}
			if isReview(r) {
				reviews++
				return c.code, c.answer
			}
			sent++
			return http.StatusOK, "{}"
		}).As("shop")
		_, _ = post(t, client)
		_, err := post(t, client)
		if c.refuse == "" && (err != nil || sent != 2 || reviews != 1) || c.refuse != "" && (err == nil || !strings.Contains(err.Error(), c.refuse) || sent > 0) {
			t.Errorf("%s: %d requests and %d reviews were sent, with the error %v", name, sent, reviews, err)
		}
	}
}

func TestADenialIsRepeatedOnlyJustAfterTheRolesHaveChanged(t *testing.T) {
	codes := []int{http.StatusForbidden, http.StatusForbidden, http.StatusOK}
	client := answering(t, func(r *http.Request) (code int, _ string) {
		if isReview(r) {
			return http.StatusCreated, reviewOf("shop")
		}
		if body, _ := io.ReadAll(r.Body); string(body) != "body" {
			t.Errorf("the body is %q", body)
		}
		code, codes = codes[0], codes[1:]
		return code, "{}"
	}).As("shop")
	if code, err := post(t, client); code != http.StatusForbidden {
		t.Fatalf("before the change the answer is %d, %v", code, err)
	}
	client.guise.rightsChanged.Store(new(time.Now().Add(time.Hour))) // However slow the test, the change is recent.
	if code, err := post(t, client); code != http.StatusOK {
		t.Errorf("after the change the answer is %d, %v", code, err)
	}
}

func TestOnlyAWatchWaitsForTheAuthorizerToLearnOfNewRoles(t *testing.T) {
	for path, want := range map[string]time.Duration{"/api/v1/configmaps": 0, "/api/v1/configmaps?watch=true": rightsLag} {
		synctest.Test(t, func(t *testing.T) {
			g, changed := &guise{user: "shop"}, time.Now()
			g.rightsChanged.Store(&changed)
			response, err := g.send(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			})
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if got := time.Since(changed); got != want {
				t.Errorf("%s has waited %s, want %s", path, got, want)
			}
		})
	}
}
