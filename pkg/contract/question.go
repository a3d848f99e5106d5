// Package contract is what other systems see of Tender: events, verdicts, receipts, questions and notices.
// The OpenAPI and AsyncAPI documents are made from these types.
package contract

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// Question is a query that some service answers, with the types of its two bodies.
type Question[Query, Answer any] struct {
	// Name is the last token of the subject, and the last element of the route under /api/v1.
	Name string
	// Role is the role that may ask, besides an admin. A reviewer may ask what a viewer may, and a tenant what forTenants lists.
	Role    api.Role
	Summary string
}

// Subject is where the question is asked.
func (q Question[Query, Answer]) Subject() string { return "tender.query." + q.Name }

// Description describes a Question, for code that handles all questions alike.
type Description struct {
	Name, Subject, Summary string
	Role                   api.Role
	Query, Answer          reflect.Type
}

// Describe returns the question without its type parameters.
func (q Question[Query, Answer]) Describe() Description {
	return Description{
		Name: q.Name, Subject: q.Subject(), Summary: q.Summary, Role: q.Role,
		Query: reflect.TypeFor[Query](), Answer: reflect.TypeFor[Answer](),
	}
}

// forTenants names the questions that a tenant may ask. Each is served on its TenantSubject, from that tenant's share alone.
var forTenants = []string{
	AskList.Name, AskNames.Name, AskOverview.Name, AskMatrix.Name, AskGraph.Name, AskExplanation.Name, AskReleases.Name, AskClusterReleases.Name,
	AskProgress.Name, AskReceipt.Name, AskPreview.Name, AskHistory.Name, AskHistoryDiff.Name, AskRemovals.Name, AskPromotionDiff.Name,
}

// Allows reports whether a role may ask the question.
func (d Description) Allows(role api.Role) bool {
	if role == api.RoleTenant {
		return slices.Contains(forTenants, d.Name)
	}
	return role == api.RoleAdmin || role == d.Role || role == api.RoleReviewer && d.Role == api.RoleViewer
}

// Forbids says why a role may not ask the question.
func (d Description) Forbids(role api.Role) string {
	needed := "an admin"
	if d.Role != api.RoleAdmin {
		needed = "a " + string(d.Role) + " or an admin"
	}
	return "the token is a " + string(role) + "'s, and only " + needed + " may ask for " + d.Name
}

// SubjectAs is where the question of a token with some role arrives.
func (d Description) SubjectAs(role api.Role, sender Sender) string {
	switch role {
	case api.RoleAdmin:
		return d.Subject
	case api.RoleTenant:
		return d.TenantSubject(sender)
	default:
		return d.SubjectFor(sender)
	}
}

// TenantSubject is where the question of a tenant's token arrives. No other role's question does, so a service that has not
// thought of tenants never hears theirs. A service subscribes with the sender "*".
func (d Description) TenantSubject(sender Sender) string {
	return d.Subject + ".tenant." + string(sender)
}

// TenantSender is the sender in a TenantSubject.
func (d Description) TenantSender(subject string) Sender {
	return Sender(strings.TrimPrefix(subject, d.TenantSubject("")))
}

// SubjectFor is where a sender asks the question. The answer to a publisher or a reviewer depends on who asks, so the
// subject ends in the sender's name, which only the gateway and NATS itself can put there.
func (d Description) SubjectFor(sender Sender) string {
	if d.Role != api.RolePublisher && d.Role != api.RoleReviewer || sender == "" {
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

// Questions lists all that users may ask. Routes, permissions and the OpenAPI document are made from it.
func Questions() []Description {
	return []Description{
		AskList.Describe(),
		AskSecrets.Describe(),
		AskReceipt.Describe(),
		AskProgress.Describe(),
		AskPreview.Describe(),
		AskRemovals.Describe(),
		AskHistory.Describe(),
		AskHistoryDiff.Describe(),
		AskPromotionDiff.Describe(),
		AskWorkers.Describe(),
		AskOverview.Describe(),
		AskMatrix.Describe(),
		AskGraph.Describe(),
		AskReleases.Describe(),
		AskClusterReleases.Describe(),
		AskResources.Describe(),
		AskWithheldResources.Describe(),
		AskExplanation.Describe(),
		AskWithheld.Describe(),
		AskNames.Describe(),
		AskNotices.Describe(),
		AskSinkTest.Describe(),
		AskAudit.Describe(),
	}
}

// IsPlanners reports whether the leading planner answers on a subject. The status service answers all other questions.
func IsPlanners(subject string) bool {
	planners := []string{AskPreview.Subject(), AskRemovals.Subject(), AskHistory.Subject(), AskHistoryDiff.Subject(), AskPromotionDiff.Subject(), AskAudit.Subject()}
	return slices.ContainsFunc(planners, func(own string) bool { return strings.HasPrefix(subject+".", own+".") })
}
