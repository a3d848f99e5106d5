package wire

import "github.com/tenderfleet/tender/pkg/api"

// PushSubject is where the leading planner takes a Push.
const PushSubject = "tender.push"

// Push asks for a repository to be fetched now. It is not stored: if it is lost, the next poll finds the commit.
type Push struct {
	Repository api.Key `json:"repository"`
}
