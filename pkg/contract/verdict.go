package contract

import (
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Verdict is the planner's answer to an event. With a Refusal nothing was stored.
type Verdict struct {
	// Source, ID and Type are the event's, as far as it could be read.
	Source string    `json:"source,omitempty"`
	ID     string    `json:"id,omitempty"`
	Type   Type      `json:"type,omitempty"`
	Sender Sender    `json:"sender,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Tenant is the sender's, if it has one. Each tenant has its sources and ids to itself.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// TraceID is that of the trace in which the change is carried out.
	TraceID string `json:"traceID,omitempty"`

	// Change is the number of the change or, if nothing changed, of the last one before it.
	Change  api.ChangeNumber `json:"change,omitempty"`
	Results []Result         `json:"results,omitempty"`
	// Repeated says that the event has come again since, to no effect.
	Repeated bool `json:"repeated,omitempty"`
	// AwaitsApproval counts the clusters on which the change's removals wait for approval.
	AwaitsApproval int `json:"held,omitempty"`
	// Twins has the first few other clusters that are the same API server as a cluster that this event has registered.
	// It is set only for an admin's event.
	Twins []api.Key `json:"twins,omitempty"`

	Refusal  Refusal   `json:"refusal,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	// Warnings name the triggers that cannot render their events after this change, and so keep their earlier profiles.
	// They also tell of a set that is named and does not exist.
	Warnings []Problem `json:"warnings,omitempty"`
}

// Receipt makes a receipt that has no rollout.
func (v Verdict) Receipt() Receipt {
	receipt := Receipt{Source: v.Source, ID: v.ID, State: EventAccepted, Verdict: &v}
	if v.Refusal == "" {
		return receipt
	}
	lines := make([]string, len(v.Problems))
	for i, problem := range v.Problems {
		if problem.Object != (api.Key{}) {
			lines[i] = strings.TrimSpace(problem.Object.String()) + ": "
		}
		if problem.Field != "" {
			lines[i] += problem.Field + ": "
		}
		lines[i] += problem.Message
	}
	receipt.State, receipt.Reason, receipt.Message = EventRefused, v.Refusal, strings.Join(lines, "\n")
	return receipt
}

// Work asks about the work that an accepted change affects. If the query has no Objects, there is no such work.
func (v Verdict) Work() (query ProgressQuery) {
	for _, result := range v.Results {
		query.Objects = append(query.Objects, result.Object)
		// If nothing changed, the verdict's number is that of somebody else's change.
		if result.Effect != Unchanged && result.Effect != NotFound {
			query.Change = v.Change
		}
		query.Aborted = query.Aborted || result.Effect == Aborted
	}
	return query
}

// Refusal is the kind of reason for which an event was refused.
type Refusal string

// The refusals.
const (
	// Malformed is for what is no CloudEvent.
	Malformed   Refusal = "Malformed"
	TooLarge    Refusal = "TooLarge"
	TooFrequent Refusal = "TooFrequent"
	Forbidden   Refusal = "Forbidden"
	// Invalid is for an event whose data cannot be carried out.
	Invalid Refusal = "Invalid"
)

// An accepted event is remembered for VerdictLife, unless MostVerdicts other events come sooner.
const (
	VerdictLife  = 24 * time.Hour
	MostVerdicts = 500_000
)

// Result says what a change did to one object.
type Result struct {
	Object api.Key `json:"object"`
	Effect Effect  `json:"effect"`
}

// Effect is what happened to an object, in kubectl's words.
type Effect string

// The effects.
const (
	Created    Effect = "created"
	Configured Effect = "configured"
	Unchanged  Effect = "unchanged"
	Deleted    Effect = "deleted"
	Pruned     Effect = "pruned"
	NotFound   Effect = "not found"
)

// Problem is one reason to refuse a change.
type Problem struct {
	Object  api.Key `json:"object,omitzero"`
	Field   string  `json:"field,omitempty"`
	Message string  `json:"message"`
}
