package contract

import (
	"errors"
	"fmt"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskReceipt is the only question that a publisher may ask. It and a tenant learn only of their own events.
var AskReceipt = Question[ReceiptQuery, Receipt]{"receipt", api.RolePublisher, "What became of an event: its verdict, and how far its rollout is"}

// Stage is how far an event has come.
type Stage string

// The stages, in order.
const (
	StageStored  Stage = "stored"
	StageVerdict Stage = "verdict"
	StageRollout Stage = "rollout"
)

// Patience says what an answer about an event waits for.
type Patience struct {
	// Until is the last stage that the answer covers.
	Until Stage `json:"until,omitempty"`
	// Wait is how many seconds the answer may wait until the event has come that far.
	Wait int `json:"wait,omitempty"`
	// SkipUnreachable lets a rollout be done without the clusters that do not answer.
	SkipUnreachable bool `json:"skipUnreachable,omitempty"`
}

// Validate refuses a wait of more than longest seconds.
func (p Patience) Validate(longest int) error {
	switch {
	case p.Until != "" && p.Until != StageStored && p.Until != StageVerdict && p.Until != StageRollout:
		return fmt.Errorf("until is %.40q; use stored, verdict or rollout", p.Until)
	case p.Wait < 0 || p.Wait > longest:
		return fmt.Errorf("wait must be from 0 to %d seconds", longest)
	}
	return nil
}

// LongestReceiptWait is in seconds. It is less than the two minutes for which NATS routes a reply to another account.
const LongestReceiptWait = 100

// ReceiptQuery asks about one event. By default the answer comes at once, and covers the rollout too.
type ReceiptQuery struct {
	// Source is the event's source.
	Source string `json:"source"`
	// ID is the event's id.
	ID string `json:"id"`
	Patience
	// After delays the answer, for a few seconds at most, until the status has moved on from an earlier rollout's position.
	After Position `json:"after,omitzero"`
	// Probe is as in a ProgressQuery.
	Probe bool `json:"probe,omitempty"`
}

// Validate says what is wrong with the query.
func (q ReceiptQuery) Validate() error {
	if q.Source == "" || q.ID == "" {
		return errors.New("source and id are required")
	}
	return q.Patience.Validate(LongestReceiptWait)
}

// Timeout implements Slow.
func (q ReceiptQuery) Timeout() time.Duration {
	return usualTimeout + time.Duration(min(max(q.Wait, 0), LongestReceiptWait))*time.Second
}

// EventState is what became of an event.
type EventState string

// The states of an event.
const (
	// EventPending has no verdict: the event waits for the planner, is another sender's, or is forgotten.
	EventPending EventState = "Pending"
	// EventRefused had no effect.
	EventRefused EventState = "Refused"
	// EventAccepted is stored, and its rollout is not done or was not asked about.
	EventAccepted EventState = "Accepted"
	// EventDone is rolled out.
	EventDone EventState = "Done"
)

// Receipt tells a sender what became of its event.
type Receipt struct {
	Source string     `json:"source,omitempty"`
	ID     string     `json:"id,omitempty"`
	State  EventState `json:"state"`
	// Reason is set if the event was refused.
	Reason Refusal `json:"reason,omitempty"`
	// Message has a line for each problem of a refused event.
	Message string `json:"message,omitempty"`
	// Verdict is missing while the event is Pending, and if the gateway itself refused it.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Rollout is the work that the event affects.
	Rollout *Progress `json:"rollout,omitempty"`
}

// Receipts answers a batch.
type Receipts struct {
	// Reason is that of the first event that was refused, if any.
	Reason  Refusal `json:"reason,omitempty"`
	Message string  `json:"message,omitempty"`
	// Items has a receipt for each event, in the batch's order.
	Items []Receipt `json:"items"`
}
