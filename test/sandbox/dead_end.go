package sandbox

import (
	"net/http"
	"net/http/httptest"
	"sync"
)

// deadEnd returns the variables that lead HTTPS to a proxy which refuses all. Slack and the other chats have default
// addresses, which a test's Secret need not name. Requests to loopback pass it by.
var deadEnd = sync.OnceValue(func() []string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "tests reach only loopback", http.StatusForbidden)
	}))
	// The names in lower case would win over these, and over a test's own.
	return []string{"HTTPS_PROXY=" + proxy.URL, "https_proxy=", "NO_PROXY=127.0.0.1,localhost", "no_proxy="}
})
