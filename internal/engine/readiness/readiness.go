// Package readiness judges whether objects are ready, and sums that up for a unit. It does no I/O.
package readiness

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

// longestMessage is short, since each object of a unit may have one.
const longestMessage = 300

// Status is the health of one object. The zero value says that it has not been seen yet.
type Status struct {
	State   api.HealthState
	Message string
	// Reason is a controller's one word for the message. Unlike that, it quotes nothing of the object.
	Reason string
}

// Ready is the status of an object with nothing wrong.
var Ready = Status{State: api.HealthReady}

// Unknown is the status of an object that cannot be looked at.
func Unknown(why string) Status { return Status{State: api.HealthUnknown, Message: shorten(why)} }

// Applies reports whether an object's kind may have a readiness. kstatus also has rules for Services,
// PodDisruptionBudgets and CRDs, but those hold from when the object is applied.
func Applies(id api.ObjectID) bool {
	switch id.Group {
	case "":
		return id.Kind == "Pod" || id.Kind == "PersistentVolumeClaim"
	case "apps":
		return id.Kind != "ControllerRevision"
	case "batch":
		return id.Kind == "Job"
	}
	return isCustom(id)
}

func isCustom(id api.ObjectID) bool {
	return !id.IsRelease() && !scheme.Scheme.IsGroupRegistered(id.Group) && id.Group != "apiextensions.k8s.io" && id.Group != "apiregistration.k8s.io"
}

// Judge is kstatus's status, but that a paused Deployment is ready, as for Helm, and a Pod that has failed is not.
func Judge(live *unstructured.Unstructured) Status {
	kind := live.GroupVersionKind()
	if paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused"); paused && kind.Group == "apps" && kind.Kind == "Deployment" {
		return Ready
	}
	result, err := status.Compute(live)
	if err != nil {
		const reason = "its status cannot be read"
		return Status{State: api.HealthUnknown, Message: shorten(reason + ": " + err.Error()), Reason: reason}
	}
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	if result.Status == status.CurrentStatus && (kind.Group != "" || phase != "Failed") {
		return Ready
	}
	unready := Status{State: api.HealthNotReady}
	if len(result.Conditions) > 0 {
		unready.Reason = shorten(result.Conditions[0].Reason)
	}
	unready.Message = shorten(cmp.Or(result.Message, unready.Reason, "it is not ready"))
	return unready
}

// Gone is the status of an object that does not exist. A Job has run, and has been cleaned up.
func Gone(id api.ObjectID) Status {
	if id.Group == "batch" && id.Kind == "Job" {
		return Ready
	}
	return Status{State: api.HealthMissing, Message: "it does not exist"}
}

func shorten(message string) string { return wording.Shorten(message, longestMessage) }
