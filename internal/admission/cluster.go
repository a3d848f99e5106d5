package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/clock"
	"github.com/tenderfleet/tender/pkg/api"
)

func (r *review) checkCluster(spec *api.ClusterSpec) {
	at := field.NewPath("spec")
	r.checkName(at.Child("kubeconfigName"), spec.KubeconfigName)
	r.checkDataKey(at.Child("kubeconfigKeyName"), spec.KubeconfigKeyName)
	if spec.ConsecutiveFailureThreshold < 0 {
		r.refuse(at.Child("consecutiveFailureThreshold"), "must not be negative")
	}
	if window := spec.ActiveWindow; window != nil {
		r.checkCron(at.Child("activeWindow", "from"), window.From)
		r.checkCron(at.Child("activeWindow", "to"), window.To)
	}
	if renewal := spec.TokenRequestRenewalOption; renewal != nil {
		at := at.Child("tokenRequestRenewalOption")
		if renewal.RenewTokenRequestInterval.Duration == 0 {
			r.refuse(at.Child("renewTokenRequestInterval"), "is required, and must be more than 0s")
		}
		r.checkNamespace(at.Child("saNamespace"), renewal.SANamespace)
		r.checkName(at.Child("saName"), renewal.SAName)
		r.checkDataKey(at.Child("kubeconfigKeyName"), renewal.KubeconfigKeyName)
	}
}

func (r *review) checkCron(at *field.Path, expression string) {
	if _, err := clock.ParseSchedule(expression); err != nil {
		r.refuse(at, "%v", err)
	}
}
