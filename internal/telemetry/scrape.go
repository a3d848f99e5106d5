package telemetry

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// scrapesAtOnce bounds what the open route can cost.
const scrapesAtOnce = 4

// Handler serves the metrics that are gathered under ctx.
func Handler(ctx context.Context) http.Handler {
	return promhttp.HandlerFor(metricsOf(ctx).registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce, ErrorHandling: promhttp.ContinueOnError})
}
