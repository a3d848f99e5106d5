package instrument

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenderfleet/tender/internal/engine/kube"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/pkg/api"
)

const clusterLabel = "cluster"

// meters are the metrics of the work on clusters.
type meters struct {
	perCluster                           bool
	requests, attempts, retries, repairs *prometheus.CounterVec
	requestSeconds, rolloutSeconds       *prometheus.HistogramVec
}

// newMeters gives the counters a label for the cluster if the operator asks. Histograms never have it: they have too many series.
func newMeters(ctx context.Context) meters {
	m := meters{perCluster: telemetry.PerCluster(ctx)}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		if m.perCluster {
			labels = append(labels, clusterLabel)
		}
		return telemetry.Counter(ctx, name, help, labels...)
	}
	m.requests = counter("cluster_requests_total", "Requests to clusters, by method and HTTP status.", "method", "code")
	m.attempts = counter("unit_attempts_total", "Attempts to deploy or remove a unit, by the state in which they ended.", "state")
	m.retries = counter("unit_retries_total", "Attempts that followed a failure with the same inputs.")
	m.repairs = counter("drift_repairs_total", "Objects that were repaired after somebody else had changed them.")
	m.requestSeconds = telemetry.Durations(ctx, "cluster_request_seconds", "Time until a cluster began to answer a request.", "method")
	m.rolloutSeconds = telemetry.Durations(ctx, "change_to_provisioned_seconds", "Time from a change until a profile was Provisioned on a cluster.")
	m.rolloutSeconds.WithLabelValues()
	return m
}

// of returns the meters of one cluster. They begin at zero, so that a rate shows their first step too.
func (m meters) of(cluster api.Key) meters {
	if m.perCluster {
		for _, vector := range m.counters() {
			*vector = (*vector).MustCurryWith(prometheus.Labels{clusterLabel: cluster.Path()})
		}
	}
	for _, state := range []api.State{api.StateProvisioned, api.StateFailed} {
		m.attempts.WithLabelValues(string(state))
	}
	m.retries.WithLabelValues()
	m.repairs.WithLabelValues()
	return m
}

// forget drops the series of a cluster that the worker serves no more.
func (m meters) forget(cluster api.Key) {
	if m.perCluster {
		for _, vector := range m.counters() {
			(*vector).DeletePartialMatch(prometheus.Labels{clusterLabel: cluster.Path()})
		}
	}
}

func (m *meters) counters() []**prometheus.CounterVec {
	return []**prometheus.CounterVec{&m.requests, &m.attempts, &m.retries, &m.repairs}
}

func (m meters) forRequests() kube.Meter {
	return kube.Meter{Requests: m.requests, Seconds: m.requestSeconds}
}
