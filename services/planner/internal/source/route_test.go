package source

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func relay(client net.Conn, to string) {
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// httpProxy lets in ann with testPassword, and counts what it carries.
func httpProxy(carried *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		if user, password, _ := login.BasicAuth(); user != "ann" || password != testPassword {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		carried.Add(1)
		if r.Method != http.MethodConnect {
			(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}).ServeHTTP(w, r)
		} else if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			relay(client, r.Host)
		}
	})
}

// serveSOCKS is the same in SOCKS 5, for IPv4 addresses.
func serveSOCKS(t *testing.T, carried *atomic.Int64) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	carry := func(client net.Conn) {
		defer client.Close()
		read := func(n byte) []byte {
			data := make([]byte, n)
			_, _ = io.ReadFull(client, data)
			return data
		}
		read(read(2)[1])
		_, _ = client.Write([]byte{5, 2})
		if user, password := read(read(2)[1]), read(read(1)[0]); string(user) != "ann" || string(password) != testPassword {
			_, _ = client.Write([]byte{1, 1})
			return
		}
		_, _ = client.Write([]byte{1, 0})
		port := binary.BigEndian.Uint16(read(10)[8:])
		carried.Add(1)
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		relay(client, fmt.Sprint("127.0.0.1:", port))
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go carry(client)
		}
	}()
	return "socks5://" + listener.Addr().String()
}

func TestASourcesOwnProxy(t *testing.T) {
	r := newRepository(t)
	r.commit("a.yaml", "a")
	secure, registry := serveTLS(t, r.handler()), serveTLS(t, newRegistryHandler())
	push(t, registry, "config", "latest", layer{data: tarOf("a.yaml", "a")})
	sshAddress, sshAccess, _ := r.serveSSH(newKey())
	overSSH := with(gitAt(sshAddress, api.GitRef{}), sshAccess)
	var carried atomic.Int64
	socks, plain := serveSOCKS(t, &carried), serve(t, httpProxy(&carried)).URL
	check := func(req Request, address string) {
		t.Helper()
		before := carried.Load()
		req.Access.CA, req.Access.Proxy = secure.ca(), Proxy{Address: address, Username: "ann", Password: testPassword}
		wantFiles(t, fetch(t, NewFetcher(), req, "").Data, "a.yaml", "a")
		if carried.Load() == before {
			t.Errorf("%s went round %s", req.describe(), address)
		}
		req.Access.Proxy.Username = "bob"
		wantFailure(t, req, "uthentication")
	}
	for _, address := range []string{plain, serveTLS(t, httpProxy(&carried)).URL, socks} {
		check(gitAt(secure.URL+"/repo", api.GitRef{}), address)
		check(gitAt(serve(t, r.handler()).URL+"/repo", api.GitRef{}), address)
		check(Request{OCI: &api.OCIRepositorySpec{SourceSpec: api.SourceSpec{URL: "oci://" + registry.host() + "/config"}}}, address)
	}
	check(overSSH, socks)
	for address, failure := range map[string]string{plain: "only through a socks5", "ann:" + testPassword + "@proxy": "the proxy's address must be a URL"} {
		overSSH.Access.Proxy.Address = address
		wantFailure(t, overSSH, failure)
	}
}

func TestLocalAddresses(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.2": true, "::1": true, "::ffff:127.0.0.1": true, "0.0.0.0": true, "169.254.0.7": true, "fe80::1%eth0": true, "LocalHost.": true, "a.localhost": true,
		"10.0.0.1": false, "git.test": false, "notlocalhost": false,
	} {
		if isLocal(host) != want {
			t.Errorf("isLocal(%s) is not %t", host, want)
		}
	}
	// A name that looks like any other is refused once it is resolved.
	if _, err := (&route{remoteOnly: true}).dial(context.Background(), "tcp", serve(t, nil).host()); !errors.Is(err, errLocalAddress) {
		t.Errorf("got %v", err)
	}
}
