package source

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestWhichAddressesATenantReaches(t *testing.T) {
	var reach Reach
	for _, place := range []string{"10.1.0.0/16", " fd00::1", "Git.example"} {
		if err := reach.Open(place); err != nil {
			t.Fatal(err)
		}
	}
	wantError(t, reach.Open("https://git.example"), "is none of")
	if !reach.opensHost("GIT.example") || reach.opensHost("a.git.example") {
		t.Error("a name must open that host and no other")
	}
	// These are only compared. Nothing connects to them.
	for want, addresses := range map[bool]string{
		true:  "203.0.113.1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1 2001:db8::1 10.1.2.3 ::ffff:10.1.2.3 fd00::1",
		false: "127.0.0.1 0.0.0.0 10.2.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 :: ::1 fd00::2 fe80::1%eth0 ::ffff:10.2.0.1 64:ff9b::10.2.0.1 2002:a02:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if reach.covers(netip.MustParseAddr(address)) != want {
				t.Errorf("%s is covered: %t", address, !want)
			}
		}
	}
}

func TestATenantsFetchStaysWithinReach(t *testing.T) {
	const refused = "no public address is found for 127.0.0.1"
	closed := serve(t, nil)
	// The name localhost is opened, and the address that it stands for is not.
	byName := func(s *server) string { return strings.Replace(s.URL, "127.0.0.1", "localhost", 1) }
	opened := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			_, _ = w.Write([]byte("a"))
		case "/linking/index.yaml":
			_, _ = w.Write([]byte("entries: {web: [{name: web, version: 1.0.0, urls: ['oci://" + closed.host() + "/web']}]}"))
		default:
			http.Redirect(w, r, closed.URL, http.StatusFound)
		}
	}))
	f, confined := NewFetcher(), Access{Confined: true, PlainHTTP: true}
	f.Reach.hosts = []string{"localhost"}
	wantFiles(t, fetch(t, f, with(urlAt(byName(opened)+"/page"), confined), "").Data, contentFile, "a")

	for way, req := range map[string]Request{
		"a URL":           with(urlAt(closed.URL), confined),
		"a chart":         with(chartAt(closed.URL, "1.0.0"), confined),
		"a registry":      with(ociAt("oci://"+closed.host()+"/a", api.OCIRef{}), confined),
		"Git":             with(gitAt(closed.URL, api.GitRef{}), confined),
		"a redirect":      with(urlAt(byName(opened)), confined),
		"an index's link": with(chartAt(byName(opened)+"/linking", "1.0.0"), confined),
		"its own proxy":   with(urlAt(byName(opened)+"/page"), Access{Confined: true, Proxy: Proxy{Address: closed.URL}}),
	} {
		t.Run(way, func(t *testing.T) {
			_, err := f.Fetch(t.Context(), req, "")
			wantError(t, err, refused)
		})
	}
	_, err := f.List(t.Context(), *chartAt(closed.URL, "").Chart, confined, time.Now())
	wantError(t, err, refused)
	tree := tarOf("Chart.yaml", "name: a\ndependencies: [{name: web, repository: '"+closed.URL+"'}]")
	_, err = f.PackChart(t.Context(), tree, ".", Dependencies{Update: true, Confined: true})
	wantError(t, err, refused)
	_, err = must(newRoute(confined)).dialSSH(t.Context(), closed.host())
	wantError(t, err, refused)
	// A name may stand for another address by the time of the connection.
	_, err = must(newRoute(confined)).dial(t.Context(), "tcp", closed.host())
	wantError(t, err, refused)
	if !confined.forSubmodule(must(parseURL(byName(opened), "http")), must(parseURL(closed.URL, "http"))).Confined {
		t.Error("a submodule on another host is not confined")
	}
	if len(closed.requests) > 0 {
		t.Errorf("the closed server was asked for %s", closed.requests[0].URL)
	}
}
