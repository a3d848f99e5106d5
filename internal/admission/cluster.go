package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkCluster(c *fields.Checker, spec *api.ClusterSpec) {
	at := field.NewPath("spec")
	c.Name(at.Child("kubeconfigName"), spec.KubeconfigName)
	c.DataKey(at.Child("kubeconfigKeyName"), spec.KubeconfigKeyName)
	if spec.ConsecutiveFailureThreshold < 0 {
		c.Refuse(at.Child("consecutiveFailureThreshold"), "must not be negative")
	}
	if window := spec.ActiveWindow; window != nil {
		checkCron(c, at.Child("activeWindow", "from"), window.From)
		checkCron(c, at.Child("activeWindow", "to"), window.To)
	}
	if renewal := spec.TokenRequestRenewalOption; renewal != nil {
		at := at.Child("tokenRequestRenewalOption")
		if renewal.RenewTokenRequestInterval.Duration == 0 {
			c.Refuse(at.Child("renewTokenRequestInterval"), "is required, and must be more than 0s")
		}
		c.Namespace(at.Child("saNamespace"), renewal.SANamespace)
		c.Name(at.Child("saName"), renewal.SAName)
		c.DataKey(at.Child("kubeconfigKeyName"), renewal.KubeconfigKeyName)
	}
	if spec.PullMode {
		checkPullMode(c, at, spec)
	}
	checkClusterChecks(c, at.Child("readinessChecks"), spec.ReadinessChecks)
	checkClusterChecks(c, at.Child("livenessChecks"), spec.LivenessChecks)
}

func checkPullMode(c *fields.Checker, at *field.Path, spec *api.ClusterSpec) {
	const unsuited = "must not be set with spec.pullMode, since the hub has no kubeconfig of such a cluster"
	if spec.KubeconfigName != "" {
		c.Refuse(at.Child("kubeconfigName"), unsuited)
	}
	if spec.KubeconfigKeyName != "" {
		c.Refuse(at.Child("kubeconfigKeyName"), unsuited)
	}
	if spec.TokenRequestRenewalOption != nil {
		c.Refuse(at.Child("tokenRequestRenewalOption"), unsuited)
	}
}

// checkClusterChecks compiles their code, unlike checkChecks: a fault here would hold up the whole cluster.
func checkClusterChecks(c *fields.Checker, list *field.Path, checks []api.ClusterCheck) {
	for i, check := range checks {
		at := list.Index(i)
		c.Required(at.Child("name"), check.Name)
		if len(check.ResourceSelectors) == 0 && check.Condition == "" {
			c.Refuse(at.Child("resourceSelectors"), "is required, unless there is a condition")
		}
		checkResourceSelectors(c, at.Child("resourceSelectors"), check.ResourceSelectors)
		checkLua(c, at.Child("condition"), check.Condition)
	}
	fields.Distinct(c, list, checks, "name", func(check api.ClusterCheck) string { return check.Name })
}

func checkCron(c *fields.Checker, at *field.Path, expression string) {
	if _, err := clock.ParseSchedule(expression); err != nil {
		c.Refuse(at, "%v", err)
	}
}
