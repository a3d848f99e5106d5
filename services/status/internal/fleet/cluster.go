package fleet

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	expiryNotice = 24 * time.Hour
)

func (f *Fleet) clusterStatus(m *member, now time.Time) api.ClusterStatus {
	stored, connection := m.object.Status, m.connection()
	window := catalog.WindowAt(m.object.Spec.ActiveWindow, now)
	status := api.ClusterStatus{
		Version:              cmp.Or(connection.Version, stored.Version),
		ConnectionFailures:   connection.Failures,
		NextPause:            metav1.NewTime(window.NextPause),
		NextUnpause:          metav1.NewTime(window.NextUnpause),
		CredentialExpiryTime: metav1.NewTime(connection.Expiry),
		Warning:              credentialWarning(connection, m.object.Spec.TokenRequestRenewalOption != nil, now),
	}
	if twins := f.twinWarning(m); twins != "" {
		status.Warning = strings.TrimPrefix(status.Warning+"; "+twins, "; ")
	}
	status.Ready = stored.Ready || connection.Reachable || status.Version != ""
	if !connection.Reachable {
		status.FailureMessage, status.LastSeenTime = connection.Message, metav1.NewTime(connection.LastSeen)
	}
	status.Worker = string(f.worker(m))
	if m.unserved {
		status.FailureMessage = progress.NoWorker(m.plan.Shard)
	}
	if m.plan != nil {
		status.FailureMessage = cmp.Or(m.plan.Access.Problem, status.FailureMessage)
		status.LastReconciledTokenRequestAt = metav1.NewTime(m.plan.Access.RenewedAt)
	}
	switch {
	case m.down(), m.unserved && m.report != nil:
		status.ConnectionStatus = api.ConnectionDown
	case status.Ready && m.report != nil:
		status.ConnectionStatus = api.ConnectionHealthy
	}
	status.Profiles = m.work.counts(pairsIn)
	return status
}

// addClusterCondition calls a cluster Ready while it is served and answers, whatever its add-ons do.
func (f *Fleet) addClusterCondition(cluster *api.Cluster) {
	status, m := &cluster.Status, f.clusters[api.KeyOf(cluster)]
	ready, reason, since := metav1.ConditionTrue, "Reachable", cluster.CreationTimestamp
	switch {
	case status.FailureMessage != "":
		ready, reason, since = metav1.ConditionFalse, "Unreachable", later(since, status.LastSeenTime)
	case status.ConnectionStatus == "", m.plan != nil && m.untried():
		ready, reason = metav1.ConditionUnknown, "NotProbed"
	}
	status.ObservedGeneration = f.observedGeneration(api.KeyOf(cluster), cluster.Generation)
	status.Conditions = readyCondition(ready, reason, status.FailureMessage, status.ObservedGeneration, since)
}

func credentialWarning(connection wire.Connection, renews bool, now time.Time) string {
	expiry := connection.Expiry.UTC().Format(time.RFC3339)
	warning := ""
	switch left := connection.Expiry.Sub(now); {
	case connection.Expiry.IsZero():
	case left <= 0:
		warning = "the credential expired at " + expiry
	case connection.RenewalFailure != "", left <= expiryNotice && !renews:
		warning = "the credential expires at " + expiry
	}
	if connection.RenewalFailure != "" {
		return cmp.Or(warning, "the credential may expire") + ", and its renewal fails: " + connection.RenewalFailure
	}
	return warning
}

// unreachable says that the kubeconfig now wanted was tried and failed, or that there is none.
func (m *member) unreachable() bool {
	if m.plan == nil {
		return false
	}
	connection := m.connection()
	return m.plan.Access.Problem != "" || !connection.Reachable && connection.Message != "" && !m.untried()
}

func (m *member) whyUnreachable() string {
	return cmp.Or(m.plan.Access.Problem, m.connection().Message)
}

// phase is that of some of the cluster's work. It is never Ready with no worker, since then nobody looks at the cluster.
func (m *member) phase(work *tally) contract.Phase {
	phase := work.phase()
	if phase == contract.PhaseReady && m.unserved {
		return contract.PhaseNotReady
	}
	return phase
}

func (m *member) down() bool {
	return m.connection().Failures >= catalog.FailureThreshold(m.object)
}

// untried says that the last probe was made with an earlier kubeconfig.
func (m *member) untried() bool {
	probed := m.connection().Kubeconfig
	return probed != "" && probed != m.plan.Access.Kubeconfig
}
