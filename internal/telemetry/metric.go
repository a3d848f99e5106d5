package telemetry

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// namespace begins the name of every metric.
const namespace = "tender"

type metricsKey struct{}

type metrics struct {
	registry   *prometheus.Registry
	perCluster bool
}

// WithMetrics gathers the metrics that are made under ctx, with those of Go and the process.
func WithMetrics(ctx context.Context, perCluster bool) context.Context {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return context.WithValue(ctx, metricsKey{}, metrics{registry, perCluster})
}

func metricsOf(ctx context.Context) metrics {
	if m, kept := ctx.Value(metricsKey{}).(metrics); kept {
		return m
	}
	return metrics{registry: prometheus.NewRegistry()}
}

// PerCluster reports whether the operator has asked for a label for each cluster.
func PerCluster(ctx context.Context) bool { return metricsOf(ctx).perCluster }

// Counter returns the counter tender_<name>. A second call with the same arguments returns the same one.
func Counter(ctx context.Context, name, help string, labels ...string) *prometheus.CounterVec {
	return register(ctx, prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels))
}

// Gauge is as Counter, for a value that also falls.
func Gauge(ctx context.Context, name, help string, labels ...string) *prometheus.GaugeVec {
	return register(ctx, prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help}, labels))
}

// Durations is as Counter, for a histogram of seconds.
func Durations(ctx context.Context, name, help string, labels ...string) *prometheus.HistogramVec {
	buckets := []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600}
	return register(ctx, prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels))
}

// Report gives one value of a gauge, with a value for each of its labels.
type Report func(value float64, labels ...string)

// Observe has read called at each scrape, from any goroutine, for the gauge tender_<name>, until stop is called.
// A later call for the same name takes the gauge over.
func Observe(ctx context.Context, name, help string, labels []string, read func(Report)) (stop func()) {
	gauge := register(ctx, &observed{description: prometheus.NewDesc(namespace+"_"+name, help, labels, nil)})
	gauge.read.Store(&read)
	return func() { gauge.read.CompareAndSwap(&read, nil) }
}

type observed struct {
	description *prometheus.Desc
	read        atomic.Pointer[func(Report)]
}

func (o *observed) Describe(to chan<- *prometheus.Desc) { to <- o.description }

func (o *observed) Collect(to chan<- prometheus.Metric) {
	read := o.read.Load()
	if read == nil {
		return
	}
	(*read)(func(value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(o.description, prometheus.GaugeValue, value, labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(o.description, err)
		}
		to <- metric
	})
}

func register[C prometheus.Collector](ctx context.Context, collector C) C {
	var earlier prometheus.AlreadyRegisteredError
	switch err := metricsOf(ctx).registry.Register(collector); {
	case errors.As(err, &earlier):
		return earlier.ExistingCollector.(C)
	case err != nil:
		panic(err) // Two metrics of the program have one name.
	}
	return collector
}
