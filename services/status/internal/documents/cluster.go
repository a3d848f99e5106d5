package documents

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// expiryWarning is how long before its credential expires a cluster has a warning.
const expiryWarning = 24 * time.Hour

func clusterStatus(f fold.View, c *fold.Cluster, now time.Time) api.ClusterStatus {
	stored, connection := c.Object.Status, c.Connection()
	window := catalog.WindowAt(c.Object.Spec.ActiveWindow, now)
	status := api.ClusterStatus{
		ObservedGeneration:   observedGeneration(&f.Desired, c.Key, c.Object.Generation),
		Agent:                c.Agent(),
		Profiles:             c.Work.Pairs(),
		Worker:               string(f.Roster.WorkerOf(c.Key)),
		Version:              cmp.Or(connection.Version, stored.Version),
		ConnectionFailures:   connection.Failures,
		NextPause:            metav1.NewTime(window.NextPause),
		NextUnpause:          metav1.NewTime(window.NextUnpause),
		CredentialExpiryTime: metav1.NewTime(connection.Expiry),
		Warning:              credentialWarning(connection, c.Object.Spec.TokenRequestRenewalOption != nil, now),
	}
	if twins := twinWarning(f, c); twins != "" {
		status.Warning = strings.TrimPrefix(status.Warning+"; "+twins, "; ")
	}
	if secret := c.Object.KubeconfigSecret(); status.Agent != nil && f.Desired.Catalog.Get(secret) != nil {
		status.Warning = strings.TrimPrefix(status.Warning+"; the hub still holds "+secret.String()+", which pull mode does not need", "; ")
	}
	status.Ready = stored.Ready || connection.Reachable || status.Version != ""
	if connection.CheckFailed {
		status.FailureMessage = connection.Message
	} else if !connection.Reachable {
		status.FailureMessage, status.LastSeenTime = connection.Message, metav1.NewTime(connection.LastSeen)
	}
	if c.Unserved {
		status.FailureMessage = progress.NoWorker(c.Plan.Shard)
	}
	if c.Plan != nil {
		status.FailureMessage = cmp.Or(c.Plan.Access.Problem, status.FailureMessage)
		status.LastReconciledTokenRequestAt = metav1.NewTime(c.Plan.Access.RenewedAt)
	}
	switch {
	case c.Down(), c.Unserved && c.Report != nil:
		status.ConnectionStatus = api.ConnectionDown
	case status.Agent != nil && status.Agent.State != api.AgentConnected:
	case status.Ready && c.Report != nil:
		status.ConnectionStatus = api.ConnectionHealthy
	}
	status.Conditions = clusterCondition(c, &status)
	return status
}

// clusterCondition calls a cluster Ready while it is served, answers and passes its checks, whatever its add-ons do.
func clusterCondition(c *fold.Cluster, status *api.ClusterStatus) []metav1.Condition {
	ready, reason, since := metav1.ConditionTrue, "Reachable", c.Object.CreationTimestamp
	switch {
	case c.Connection().CheckFailed && status.FailureMessage == c.Connection().Message:
		ready, reason = metav1.ConditionFalse, api.ReasonCheckFailed
	case status.Agent != nil && status.Agent.State == api.AgentNotJoined:
		ready, reason = metav1.ConditionFalse, api.ReasonAgentNotJoined
	case status.Agent != nil && status.Agent.State == api.AgentAway:
		ready, reason, since = metav1.ConditionFalse, api.ReasonAgentAway, later(since, status.LastSeenTime)
	case status.FailureMessage != "":
		ready, reason, since = metav1.ConditionFalse, "Unreachable", later(since, status.LastSeenTime)
	case status.ConnectionStatus == "", c.KubeconfigUntried():
		ready, reason = metav1.ConditionUnknown, "NotProbed"
	}
	return readyCondition(ready, reason, status.FailureMessage, status.ObservedGeneration, since)
}

// twinWarning names another registration of a cluster's API server, or is empty.
func twinWarning(f fold.View, c *fold.Cluster) string {
	if c.Plan == nil {
		return ""
	}
	twins := f.Common.Twins[c.Plan.Server]
	for _, other := range twins.First {
		switch {
		case other == c.Key:
		case twins.Count > 2:
			return fmt.Sprintf("it is the same API server as the cluster %s and %d more", other.Path(), twins.Count-2)
		default:
			return "it is the same API server as the cluster " + other.Path()
		}
	}
	return ""
}

func credentialWarning(connection wire.Connection, renews bool, now time.Time) string {
	expiry := connection.Expiry.UTC().Format(time.RFC3339)
	warning := ""
	switch left := connection.Expiry.Sub(now); {
	case connection.Expiry.IsZero():
	case left <= 0:
		warning = "the credential expired at " + expiry
	case connection.RenewalFailure != "", left <= expiryWarning && !renews:
		warning = "the credential expires at " + expiry
	}
	if connection.RenewalFailure != "" {
		return cmp.Or(warning, "the credential may expire") + ", and its renewal fails: " + connection.RenewalFailure
	}
	return warning
}
