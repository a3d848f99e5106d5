package wire

import (
	"reflect"

	"github.com/tenderfleet/tender/pkg/api"
)

// Question is a query that some service answers, with the types of its two bodies.
type Question[Query, Answer any] struct {
	// Name is the last token of the subject, and the last element of the route under /api/v1.
	Name string
	// Role may ask, and so may an admin.
	Role    api.Role
	Summary string
}

// Subject is where the question is asked.
func (q Question[Query, Answer]) Subject() string { return "tender.query." + q.Name }

// Description is a Question for code that handles them all alike.
type Description struct {
	Name, Subject, Summary string
	Role                   api.Role
	Query, Answer          reflect.Type
}

func (q Question[Query, Answer]) describe() Description {
	return Description{
		Name: q.Name, Subject: q.Subject(), Summary: q.Summary, Role: q.Role,
		Query: reflect.TypeFor[Query](), Answer: reflect.TypeFor[Answer](),
	}
}

// Questions lists all that users may ask. Routes, permissions and the contract are made from it.
func Questions() []Description {
	return []Description{
		AskList.describe(),
		AskSecrets.describe(),
		AskReceipt.describe(),
		AskProgress.describe(),
		AskForecast.Describe(),
		AskRemovals.Describe(),
		AskHistory.Describe(),
		AskWorkers.describe(),
		AskOverview.describe(),
		AskMatrix.describe(),
		AskGraph.describe(),
		AskExplanation.describe(),
		AskWithheld.describe(),
		AskNames.describe(),
		AskNotices.describe(),
	}
}

// IsPlanners reports whether the leading planner answers on a subject. The status service answers all other questions.
func IsPlanners(subject string) bool {
	return subject == AskForecast.Subject() || subject == AskRemovals.Subject() || subject == AskHistory.Subject()
}
