package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

// publish makes these the versions of the chart web under /charts.
func publish(s *server, versions ...string) {
	index := "apiVersion: v1\nentries:\n  web:\n"
	for _, version := range versions {
		index += fmt.Sprintf("  - version: %s\n    urls: [files/web-%[1]s.tgz]\n", version)
		s.put("/charts/files/web-"+version+".tgz", chartOf("web", version))
	}
	s.put("/charts/index.yaml", []byte(index))
}

func linkingTo(address string) []byte {
	return fmt.Appendf(nil, "entries:\n  web:\n  - {version: 1.0.0, urls: [%q]}\n", address)
}

func TestChartVersionsInBothKindsOfRepository(t *testing.T) {
	versions := []string{"1.2.0", "v1.2.3", "1.2.10", "1.3.0+up4", "1.3.0+up10", "2.0.0-rc.1"}
	web, oci := serve(t, nil), serve(t, newRegistryHandler())
	publish(web, versions...)
	digests := map[string]string{}
	for _, version := range versions {
		digests[version] = push(t, oci, "charts/web", tagOf(version), layer{"application/x-prov", []byte("x")}, layer{chartMediaType, chartOf("web", version)})
	}
	for wanted, version := range map[string]string{
		"1.2.0": "1.2.0", "v1.2.0": "1.2.0", "v1.2.3": "v1.2.3", "1.2.3": "v1.2.3", "1.3.0+up4": "1.3.0+up4", "1.3.0": "1.3.0+up10",
		"1.2.x": "1.2.10", "1.2": "1.2.10", "": "1.3.0+up10", ">=2.0.0-0": "2.0.0-rc.1", "1.3.0+up5": "", "9.x": "",
	} {
		for address, revision := range map[string]string{web.URL + "/charts/": version, "oci://" + oci.host() + "/charts/": version + "@" + digests[version]} {
			got, err := NewFetcher().Fetch(t.Context(), with(chartAt(address, wanted), Access{PlainHTTP: true}), "")
			switch {
			case version == "" && errors.Is(err, ErrNotFound):
			case err != nil, got.Revision != revision, !bytes.Equal(got.Data, chartOf("web", version)):
				t.Errorf("%q in %s: got %q, %v, want %q", wanted, address, got.Revision, err, revision)
			}
		}
	}
	wantFailure(t, chartAt(web.URL, "newest"), `"newest" is neither a version nor a range`)
}

func TestTheIndexIsRefreshedOnAMissAndForRanges(t *testing.T) {
	s, f := serve(t, nil), NewFetcher()
	address := s.URL + "/charts"
	wantRequests := func(indexes, charts int) {
		t.Helper()
		if len(s.got("index.yaml")) != indexes || len(s.got(".tgz")) != charts {
			t.Fatalf("got %d requests for the index and %d for charts, want %d and %d", len(s.got("index.yaml")), len(s.got(".tgz")), indexes, charts)
		}
	}
	publish(s, "1.0.0", "1.0.1")
	fetch(t, f, chartAt(address, "1.0.0"), "")
	fetch(t, f, chartAt(address, "1.0.1"), "")
	wantRequests(1, 2)

	publish(s, "1.0.0", "1.0.1", "1.0.2")
	fetch(t, f, chartAt(address, "1.0.2"), "")
	wantRequests(2, 3)
	if _, err := f.Fetch(t.Context(), chartAt(address, "1.0.3"), ""); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v for a missing version", err)
	}
	wantRequests(3, 3)

	fetch(t, f, chartAt(address, "1.0.x"), "1.0.2")
	wantRequests(4, 3)
	publish(s, "1.0.3")
	if got := fetch(t, f, chartAt(address, "1.0.x"), "1.0.2").Revision; got != "1.0.3" {
		t.Errorf("a poll found %s", got)
	}
	fetch(t, f, with(chartAt(address, "1.0.3"), Access{Token: "another"}), "")
	wantRequests(6, 5)
}

func TestAFleetFetchesAnIndexOnce(t *testing.T) {
	s, f := serve(t, nil), NewFetcher()
	publish(s, "1.0.0")
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() {
			if _, err := f.Fetch(t.Context(), chartAt(s.URL+"/charts", "1.0.0"), "1.0.0"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := len(s.got("")); got != 1 {
		t.Errorf("got %d requests, want 1", got)
	}
}

func TestWaitersShareAFailureButNotADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			cache, asked = &indexCache{loading: semaphore.NewWeighted(1)}, time.Now()
			loads        atomic.Int32
			wg           sync.WaitGroup
		)
		wait := func(limit time.Duration, want error) {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			_, err := cache.since(ctx, asked, func(*indexSnapshot) (*indexSnapshot, error) {
				loads.Add(1)
				select {
				case <-ctx.Done():
					return nil, ctx.Err()
				case <-time.After(time.Minute):
					return nil, errNoIndex
				}
			})
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		wg.Go(func() { wait(2*time.Second, context.DeadlineExceeded) })
		synctest.Wait()
		wg.Go(func() { wait(time.Second, context.DeadlineExceeded) })
		for range 10 {
			wg.Go(func() { wait(time.Hour, errNoIndex) })
		}
		wg.Wait()
		if loads.Load() != 2 {
			t.Errorf("got %d loads, want 2", loads.Load())
		}
	})
}

func TestCredentialsGoToAnotherHostOnlyIfAsked(t *testing.T) {
	for _, pass := range []bool{false, true} {
		other := serve(t, text(string(chartOf("web", "1.0.0"))))
		for _, link := range []string{other.URL, "moved"} {
			mux := http.NewServeMux()
			mux.Handle("/index.yaml", text(string(linkingTo(link))))
			mux.Handle("/moved", http.RedirectHandler(other.URL, http.StatusFound))
			req := with(chartAt(serve(t, guarded(mux)).URL, "1.0.0"), Access{Username: "ann", Password: testPassword})
			req.Chart.PassCredentialsAll = pass
			fetch(t, NewFetcher(), req, "")
		}
		for _, r := range other.got("") {
			if _, _, passed := r.BasicAuth(); passed != pass {
				t.Errorf("passCredentialsAll %t: credentials passed %t", pass, passed)
			}
		}
	}
}

func TestLinksInAnIndex(t *testing.T) {
	s, oci, chart := serve(t, nil), serve(t, newRegistryHandler()), chartOf("web", "1.0.0")
	push(t, oci, "web", "1.0.0", layer{chartMediaType, chart})
	s.put("/web.tgz", chart)
	s.put("/unzipped.tgz", gunzipped(chart))
	s.put("/login", []byte("<html>"))
	s.put("/other.tgz", tarOf("a.yaml", "a"))
	req := with(chartAt(s.URL+"?key="+testPassword, "1.0.0"), Access{PlainHTTP: true})
	for _, link := range []string{"web.tgz", "/web.tgz", "unzipped.tgz", "oci://" + oci.host() + "/web:1.0.0", "oci://" + oci.host() + "/web"} {
		s.put("/index.yaml", linkingTo(link))
		if !bytes.Equal(fetch(t, NewFetcher(), req, "").Data, chart) {
			t.Errorf("%s gave another chart", link)
		}
	}
	if got := s.got("web.tgz")[0].URL.Query().Get("key"); got != testPassword {
		t.Errorf("a relative link has the key %q", got)
	}
	for link, want := range map[string]string{"login": "not a chart", "other.tgz": "no folder with a Chart.yaml", "gone.tgz": "not found", "file://" + t.TempDir(): "must be a URL"} {
		s.put("/index.yaml", linkingTo(link))
		wantFailure(t, req, want)
	}
	req.Chart.Name = "db"
	wantFailure(t, req, "lists no chart of this name")
	s.put("/index.yaml", []byte("<html>"))
	wantFailure(t, req, "index.yaml: not the index of a chart repository")
}
