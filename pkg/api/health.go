package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HealthState says whether something that was deployed is ready now.
type HealthState string

// The states of health.
const (
	HealthReady    HealthState = "Ready"
	HealthNotReady HealthState = "NotReady"
	HealthMissing  HealthState = "Missing"
	HealthUnknown  HealthState = "Unknown"
)

// Health says whether a unit's objects are ready now. It has no bearing on the unit's state.
type Health struct {
	// State is that of the worst object: Missing, then NotReady, then Unknown.
	State HealthState `json:"state"`
	// Message names that object, and says what is wrong with it.
	Message string `json:"message,omitempty"`
	// Ready counts the objects that are ready. An object whose kind has no readiness is ready once it is applied.
	Ready int `json:"ready,omitempty"`
	// Unready lists all the other objects.
	Unready []ObjectHealth `json:"unready,omitempty"`
}

// ObjectHealth describes one object that is not ready.
type ObjectHealth struct {
	Group     string      `json:"group,omitempty"`
	Kind      string      `json:"kind"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name"`
	State     HealthState `json:"state"`
	Message   string      `json:"message,omitempty"`
}

// Conclusion is how an attempt at a unit ended.
type Conclusion struct {
	// State is Provisioned, Failed or Conflict.
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	// Change is the number of the change that asked for the work.
	Change int64 `json:"change,omitempty"`
	// Revision is the Helm release's revision.
	Revision int `json:"revision,omitempty"`
	// Repeats counts the attempts straight before this one that ended the same way.
	Repeats int         `json:"repeats,omitempty"`
	Time    metav1.Time `json:"time"`
	TraceID string      `json:"traceID,omitempty"`
}
