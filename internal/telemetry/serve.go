package telemetry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	gracePeriod   = 2 * time.Second
	// scrapesAtOnce bounds what /metrics can cost, since it needs no token.
	scrapesAtOnce = 4
)

// ProbeRoutes has /healthz, which passes while the process runs, and /readyz, which fails with the error of ready.
func ProbeRoutes(ready func(context.Context) error) *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return routes
}

// Serve answers requests until ctx ends, and closes the listener. It adds /metrics, and gives each request the values of ctx.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metricsHandler(ctx))
	routes.Handle("/", handler)
	server := &http.Server{
		Handler: routes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), gracePeriod)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close() // It can only fail to close the listener a second time.
	}
	<-failed
	return nil
}

func metricsHandler(ctx context.Context) http.Handler {
	return promhttp.HandlerFor(metricsOf(ctx).registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce, ErrorHandling: promhttp.ContinueOnError})
}
