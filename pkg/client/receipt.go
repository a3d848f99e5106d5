package client

import "time"

// State is what became of an event.
type State string

// The states of an event.
const (
	// Pending has no verdict yet.
	Pending State = "Pending"
	// Refused had no effect.
	Refused State = "Refused"
	// Accepted is stored, and its rollout is not known to be done.
	Accepted State = "Accepted"
	// Done is rolled out.
	Done State = "Done"
)

// Receipt tells what became of an event.
type Receipt struct {
	Source string `json:"source"`
	ID     string `json:"id"`
	State  State  `json:"state"`
	// Verdict is nil until the planner has given one.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Rollout is set by WaitForRollout.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Verdict is the planner's answer to an event.
type Verdict struct {
	Results []Result `json:"results,omitempty"`
	// Problems may also come with an accepted event, as from a trigger that could not render it.
	Problems []Problem `json:"problems,omitempty"`
	// Repeated says that the event had been accepted before, and had no second effect.
	Repeated bool   `json:"repeated,omitempty"`
	TraceID  string `json:"traceID,omitempty"`
	// Held counts the clusters on which the event's removals wait for an admin's approval.
	Held int `json:"held,omitempty"`
}

// Result says what an event did to one object.
type Result struct {
	// Object is Kind/name or Kind/namespace/name.
	Object string `json:"object"`
	// Effect is such as created, configured, unchanged or deleted.
	Effect string `json:"effect"`
}

// Problem is one thing that is wrong with an event.
type Problem struct {
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Rollout is the work that an event bears on.
type Rollout struct {
	Clusters    int `json:"clusters"`
	Units       int `json:"units"`
	Provisioned int `json:"provisioned"`
	// Outstanding names what is not done, worst first, up to a limit.
	Outstanding []Outstanding `json:"outstanding,omitempty"`
}

// Outstanding is a unit that is not done. Without a profile it speaks for the whole cluster.
type Outstanding struct {
	Cluster string `json:"cluster"`
	Profile string `json:"profile,omitempty"`
	Unit    Unit   `json:"unit"`
}

// Unit is one Helm release, or one entry of a profile's policyRefs or kustomizationRefs, on one cluster.
type Unit struct {
	Name    string `json:"name,omitempty"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// Error is a refusal, of an event or of the request.
type Error struct {
	// StatusCode is the response's. It is 200 for a refusal that a wait has learnt of.
	StatusCode int
	// Reason is Malformed, Unauthorized, Forbidden, Conflict, TooLarge, Invalid, TooFrequent, Unavailable or StoreFull.
	// It is empty if something else has answered in the gateway's place.
	Reason  string
	Message string
	// RetryAfter is set if sending again then may work.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }
