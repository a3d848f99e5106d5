package check

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
)

// serviceHost gives the name and the namespace of a Service.
var serviceHost = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.cluster\.local)?$`)

// throughAPIServer rewrites a query to a Service for the API server's proxy, where the sender's roles decide.
func throughAPIServer(req *http.Request) error {
	service := serviceHost.FindStringSubmatch(req.URL.Hostname())
	if service == nil || req.URL.Port() == "" {
		return errors.New("a tenant's metricSource.url must name a Service of the cluster and its port, as in http://prometheus.monitoring.svc:9090")
	}
	// The API server would take them for the sender's own.
	if req.Header.Get("Authorization") != "" || req.URL.User != nil {
		return errors.New("a tenant's metricSource takes no credentials, since the API server's proxy passes none on")
	}
	proxy := &url.URL{Scheme: "http", Host: "cluster", Path: "/api/v1/namespaces", RawQuery: req.URL.RawQuery}
	req.URL = proxy.JoinPath(service[2], "services", req.URL.Scheme+":"+service[1]+":"+req.URL.Port(), "proxy", req.URL.EscapedPath())
	req.Header.Set("User-Agent", "tender")
	return nil
}
