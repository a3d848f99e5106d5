package source

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func chartAt(address, version string) Request {
	return Request{Chart: &ChartRequest{RepositoryURL: address, Name: "web", Version: version}}
}

func urlAt(address string) Request { return Request{URL: &URLRequest{URL: address}} }

func gitAt(address string, ref api.GitRef) Request {
	return Request{Git: &api.GitRepositorySpec{SourceSpec: api.SourceSpec{URL: address}, Ref: ref}}
}

func ociAt(address string, ref api.OCIRef) Request {
	return Request{OCI: &api.OCIRepositorySpec{SourceSpec: api.SourceSpec{URL: address}, Ref: ref, Insecure: true}}
}

func with(req Request, access Access) Request {
	req.Access = access
	return req
}

func TestFloating(t *testing.T) {
	for floating, requests := range map[bool][]Request{
		true: {
			chartAt("", "1.2.x"), chartAt("", "1.2"), chartAt("", ""), chartAt("", "^1.2.3"), chartAt("", ">=1.2.3-0"), chartAt("", "1.2-rc.1"),
			urlAt("https://h/a@sha256:ab"), urlAt("oci://h/a:v1"),
			gitAt("", api.GitRef{}), gitAt("", api.GitRef{Tag: "v1"}), ociAt("", api.OCIRef{Tag: "v1"}),
		},
		false: {
			chartAt("", "1.2.3"), chartAt("", "v1.2.3"), chartAt("", "1.2.3+up4.5"), chartAt("", "1.2.3-rc.1"), urlAt("oci://h/a@sha256:ab"),
			gitAt("", api.GitRef{Branch: "b", Commit: "abcd"}), ociAt("", api.OCIRef{Tag: "v1", Digest: "sha256:ab"}),
		},
	} {
		for _, req := range requests {
			if req.Floating() != floating {
				t.Errorf("%s: want floating %t", must(json.Marshal(req)), floating)
			}
		}
	}
}

func TestRequestsSurviveJSON(t *testing.T) {
	req := with(gitAt("ssh://h/r", api.GitRef{Tag: "v1"}), Access{Password: "p", Identity: []byte{0, 255}, PlainHTTP: true})
	var back Request
	if err := json.Unmarshal(must(json.Marshal(req)), &back); err != nil || !reflect.DeepEqual(req, back) {
		t.Errorf("got %+v, %v, want %+v", back, err, req)
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	wantFailure(t, Request{}, "exactly one")
	wantFailure(t, Request{URL: &URLRequest{}, Chart: &ChartRequest{}}, "exactly one")
	folder := t.TempDir()
	for _, address := range []string{"file://" + folder, "file://localhost" + folder, folder, "git@h:a/b", "https://ann:" + testPassword + "@bad host/", ""} {
		for _, req := range []Request{chartAt(address, "1.0.0"), urlAt(address), gitAt(address, api.GitRef{}), ociAt(address, api.OCIRef{})} {
			wantFailure(t, req, "must be a URL with a host and one of the schemes")
		}
	}
}

func TestADeadlineEndsASilentServer(t *testing.T) {
	// The kernel accepts connections for a listener that never does.
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	host := listener.Addr().String()
	key := newKey()
	for _, req := range []Request{
		chartAt("http://"+host, "1.0.0"), chartAt("oci://"+host, "1.0.0"), urlAt("https://" + host), ociAt("oci://"+host+"/a", api.OCIRef{}),
		gitAt("http://"+host, api.GitRef{}),
		with(gitAt("ssh://"+host+"/r", api.GitRef{}), Access{Identity: key.pem, KnownHosts: key.knownAs(host)}),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := NewFetcher().Fetch(ctx, req, ""); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "did not finish answering") {
			t.Errorf("%s: got %v, want the deadline", req.describe(), err)
		}
		cancel()
	}
}

func TestHTTPSProxy(t *testing.T) {
	repository := newRepository(t)
	repository.commit("a.yaml", "a")
	mux := http.NewServeMux()
	mux.Handle("/v2/", newRegistryHandler())
	mux.Handle("/a.yaml", text("a"))
	mux.Handle("/", repository.handler())
	target := serveTLS(t, mux)
	push(t, target, "config", "latest", layer{data: []byte("a")})

	// Only this proxy knows where the name leads.
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream := must(net.Dial("tcp", target.host()))
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "https_proxy": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	for _, req := range []Request{urlAt("https://sources.invalid/a.yaml"), urlAt("oci://sources.invalid/config"), gitAt("https://sources.invalid/repo", api.GitRef{})} {
		before := len(proxy.got(""))
		fetch(t, NewFetcher(), with(req, Access{Insecure: true}), "")
		if len(proxy.got("")) == before {
			t.Errorf("%s did not go through the proxy", req.describe())
		}
	}
}

func TestRedact(t *testing.T) {
	cause := errors.New(`Get "https://ann:pw@h/blob?signature=abc": ` + testPassword + " is wrong at https://h/x: no")
	err := redact(cause, Access{Token: testPassword + "\n"})
	if want := `Get "https://h/blob": *** is wrong at https://h/x: no`; err.Error() != want || !errors.Is(err, cause) {
		t.Errorf("got %q, want %q", err, want)
	}
}
