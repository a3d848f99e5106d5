// Package sendertest has stand-ins on loopback for the services that get alerts. Each refuses what the real one would.
package sendertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"
)

// Main is the TestMain of any package whose tests run a sender. The chats have default addresses, so it leads all HTTP
// but that to loopback to a proxy that refuses it. It runs no test unless that works.
func Main(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "tests reach only loopback", http.StatusForbidden)
	}))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "HTTP_PROXY": proxy.URL, "NO_PROXY": "", "https_proxy": "", "http_proxy": "", "no_proxy": ""} {
		_ = os.Setenv(name, value) // The check below shows a failure.
	}
	// This dials nothing. Go reads the variables only once, so an earlier request would have fixed others.
	chosen, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: "service.invalid"}})
	if err != nil || chosen == nil || chosen.String() != proxy.URL {
		panic(fmt.Sprint("requests would leave this machine: ", chosen, err))
	}
	m.Run()
}
