package kube

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenderfleet/tender/internal/telemetry"
)

var errUnanswered = errors.New("no answer")

// Meter counts and times requests. Its vectors have the label method, and Requests also code. The zero value does neither.
type Meter struct {
	Requests *prometheus.CounterVec
	Seconds  prometheus.ObserverVec
}

// send gives a request a span if the work that sends it has one. The request must be a copy.
func (m Meter) send(to http.RoundTripper, request *http.Request) (*http.Response, error) {
	method := request.Method
	if isWatch(request) {
		method = "WATCH"
	}
	span, began := startSpan(method, request), time.Now()
	response, err := to.RoundTrip(request)
	code, failure := "none", errUnanswered
	switch {
	case err == nil:
		code, failure = strconv.Itoa(response.StatusCode), nil
		span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
		// Most work begins with a read that finds nothing, or with a try at creating that may find the object there.
		if response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusNotFound && response.StatusCode != http.StatusConflict {
			failure = errors.New(http.StatusText(response.StatusCode))
		}
	case errors.Is(request.Context().Err(), context.Canceled):
		code, failure = "cancelled", nil
	}
	span.End(failure)
	if m.Requests != nil {
		m.Requests.WithLabelValues(method, code).Inc()
		m.Seconds.WithLabelValues(method).Observe(time.Since(began).Seconds())
	}
	return response, err
}

// startSpan passes the span on in the request's header, for API servers that trace too.
func startSpan(method string, request *http.Request) telemetry.Span {
	if !telemetry.Open(request.Context()) {
		return telemetry.None()
	}
	ctx, span := telemetry.StartWith(request.Context(), method, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
		attribute.String("http.request.method", request.Method), attribute.String("server.address", request.URL.Hostname()),
	))
	if !hidesPaths(ctx) {
		span.SetAttributes(attribute.String("url.path", request.URL.EscapedPath()))
	}
	request.Header = request.Header.Clone()
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	return span
}
