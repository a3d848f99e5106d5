package source

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestWhoGetsAHelper(t *testing.T) {
	helpers := []Helper{
		must(ParseHelper("name=own registry=reg.test/platform registry=other.test:5000")),
		must(ParseHelper("name=shared registry=reg.test/shop/ tenant=teams/shop reviewers=true")),
	}
	shop := Access{Tenant: api.Tenant{Namespace: "teams", Name: "shop"}}
	for _, c := range []struct {
		address, name string
		access        Access
		reviewer      bool
		want          string
	}{
		{"oci://reg.test/platform", "app", Access{}, false, "own"},
		{"oci://REG.test:443", "platform:1.0.0", Access{}, false, "own"},
		{"oci://other.test:5000/any", "app", Access{}, false, "own"},
		{"oci://other.test/any", "app", Access{}, false, ""},
		{"oci://reg.test.evil.test/platform", "app", Access{}, false, ""},
		{"oci://reg.test/platform-2", "app", Access{}, false, ""},
		{"https://reg.test/platform", "app", Access{}, false, ""},
		{"oci://reg.test/platform", "app", Access{Username: "ann"}, false, ""},
		{"oci://reg.test/platform", "app", Access{PlainHTTP: true}, false, ""},
		{"oci://reg.test/platform", "app", Access{Insecure: true}, false, ""},
		{"oci://reg.test/platform", "app", Access{CA: []byte("ca")}, false, ""},
		{"oci://reg.test/platform", "app", Access{Proxy: Proxy{Address: "a"}}, false, ""},
		{"oci://reg.test/platform", "app", shop, false, ""},
		{"oci://reg.test/platform", "app", Access{}, true, ""},
		{"oci://reg.test/shop", "app", shop, true, "shared"},
		{"oci://reg.test/shop", "../platform/app", shop, false, ""},
		{"oci://reg.test/shop", "app:1/../../platform/app", shop, false, ""},
		{"oci://reg.test/shop", "app", Access{Tenant: api.Tenant{Namespace: "teams", Name: "bank"}}, false, ""},
	} {
		helper, _, _ := helperFor(helpers, Request{Chart: &ChartRequest{RepositoryURL: c.address, Name: c.name}, Access: c.access, ForReviewer: c.reviewer})
		if helper == nil && c.want != "" || helper != nil && helper.Name != c.want {
			t.Errorf("%+v: got %v", c, helper)
		}
	}
	for _, text := range []string{"", "name=a", "registry=reg.test", "name=../a registry=reg.test", "name=a registry=*.test", "name=a registry=oci://reg.test", "name=a registry=reg.test tenant=shop"} {
		if _, err := ParseHelper(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

func TestAHelpersAnswersExpireAndAreNeverShown(t *testing.T) {
	registry, folder := newRegistryHandler(), t.TempDir()
	open, s := serve(t, registry), serve(t, guarded(registry))
	push(t, open, "charts/app", "1.0.0", layer{chartMediaType, chartOf("app", "1.0.0")})
	log := filepath.Join(folder, "log")
	install := func(script string) {
		text := fmt.Sprintf("#!/bin/sh\necho \"$1 $(cat)$TENDER_TOKEN\" >>%s\n%s\n", log, script)
		if err := os.WriteFile(filepath.Join(folder, "docker-credential-cloud"), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	answer := func(user string) string {
		return fmt.Sprintf(`echo '{"Username": %q, "Secret": %q}'`, user, testPassword)
	}
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	t.Setenv("TENDER_TOKEN", "root")
	f, now := NewFetcher(must(ParseHelper("name=cloud registry="+s.host()))), time.Now()
	f.logins.now = func() time.Time { return now }
	chart := with(chartAt("oci://"+s.host()+"/charts", "1.0.0"), Access{PlainHTTP: true})
	chart.Chart.Name = "app"
	wantRuns := func(runs int) {
		t.Helper()
		if got := string(must(os.ReadFile(log))); got != strings.Repeat("get "+s.host()+"\n", runs) {
			t.Errorf("want %d runs, got %q", runs, got)
		}
	}
	install(answer("ann"))
	fetch(t, f, chart, "")
	fetch(t, f, with(ociAt("oci://"+s.host()+"/charts/app", api.OCIRef{Tag: "1.0.0"}), chart.Access), "")
	must(f.List(t.Context(), *chart.Chart, chart.Access, now))
	wantRuns(1)

	tenant, reviewer := chart, chart
	tenant.Access.Tenant, reviewer.ForReviewer = api.Tenant{Namespace: "teams", Name: "shop"}, true
	_, err := f.Fetch(t.Context(), tenant, "")
	wantError(t, err, "not for the tenant teams/shop")
	if _, err := f.Fetch(t.Context(), reviewer, ""); !errors.Is(err, ErrNotForReviewers) {
		t.Errorf("a reviewer got %v", err)
	}

	now = now.Add(loginLife)
	for script, failure := range map[string]string{
		answer("bob"): "were refused", "echo " + testPassword: "is not JSON", answer("ann") + "; echo " + testPassword + " >&2; exit 3": "exit status 3",
	} {
		install(script)
		_, err := f.Fetch(t.Context(), chart, "")
		wantError(t, err, failure)
	}
	install(answer("ann"))
	fetch(t, f, chart, "")
	wantRuns(5)
}

func TestAnIdentityTokenFollowsNoRedirectToAnotherServer(t *testing.T) {
	other := serve(t, http.NotFoundHandler())
	s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("Www-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	access := Access{PlainHTTP: true, Password: testPassword, identityToken: true}
	wantFailure(t, with(ociAt("oci://"+s.host()+"/app", api.OCIRef{}), access), "redirects the login")
	if got := other.got(""); len(got) > 0 {
		t.Errorf("another server got %d requests", len(got))
	}
}
