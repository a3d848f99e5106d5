package wire

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Allows reports whether a role may ask the question.
func (d Description) Allows(role api.Role) bool { return role == api.RoleAdmin || role == d.Role }

// Identity tells the holder of a token what it may do.
type Identity struct {
	// Name is empty for the root token.
	Name    Sender           `json:"name,omitempty"`
	Role    api.Role         `json:"role"`
	Objects *api.ObjectGrant `json:"objects,omitempty"`
	// ClusterLabels are the label keys that a publisher may set on clusters and remove from them.
	ClusterLabels []string `json:"clusterLabels,omitempty"`
	// EventsPerSecond is left out where there is no limit.
	EventsPerSecond int `json:"eventsPerSecond,omitempty"`
}

// Failure is the body of an HTTP response that has neither an answer nor a verdict.
type Failure struct {
	Reason  Refusal `json:"reason"`
	Message string  `json:"message"`
}

// Reasons that only the gateway gives.
const (
	Unauthorized Refusal = "Unauthorized"
	Unknown      Refusal = "NotFound"
	Taken        Refusal = "Conflict"
	Unavailable  Refusal = "Unavailable"
	StoreFull    Refusal = "StoreFull"
)

// MarshalText gives a form that fits in a URL. Callers treat it as opaque.
func (p Position) MarshalText() ([]byte, error) {
	return []byte(strconv.FormatUint(p.Desired, 10) + "." + strconv.FormatUint(p.Outcomes, 10)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) error {
	first, second, _ := strings.Cut(string(text), ".")
	desired, badFirst := strconv.ParseUint(first, 10, 64)
	outcomes, badSecond := strconv.ParseUint(second, 10, 64)
	if badFirst != nil || badSecond != nil {
		return errors.New("it is not the position of an earlier answer")
	}
	*p = Position{Desired: desired, Outcomes: outcomes}
	return nil
}

// Forbids says why a role may not ask the question.
func (d Description) Forbids(role api.Role) string {
	needed := "an admin"
	if d.Role != api.RoleAdmin {
		needed = "a " + string(d.Role) + " or an admin"
	}
	return "the token is a " + string(role) + "'s, and only " + needed + " may ask for " + d.Name
}

// SubjectFor is where a sender's question is asked. A publisher's answer depends on who asks, so its subject ends in the
// sender's name, which only the gateway and NATS itself can put there.
func (d Description) SubjectFor(sender Sender) string {
	if d.Role != api.RolePublisher || sender == "" {
		return d.Subject
	}
	return d.Subject + "." + string(sender)
}

const usualTimeout = 10 * time.Second

// Slow is a query whose answer may take longer than ten seconds.
type Slow interface{ Timeout() time.Duration }

// TimeoutOf is how long an asker waits for the answer to a query.
func TimeoutOf(query any) time.Duration {
	if slow, ok := query.(Slow); ok {
		return slow.Timeout()
	}
	return usualTimeout
}

// ErrNotFound is wrapped in a service's refusal of a query that names something which does not exist.
var ErrNotFound = errors.New("not found")

// Describe is the question for code that handles them all alike.
func (q Question[Query, Answer]) Describe() Description { return q.describe() }
