package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// RollCallSubject is where a worker answers a RollCall.
func RollCallSubject(id api.WorkerID) string { return "tender.rollcall." + token(string(id)) }

// RollCall asks a worker which of some clusters answer now. Reports cannot tell: one that says "reachable" may be a
// whole probe interval old.
type RollCall struct {
	Clusters []api.Key `json:"clusters"`
	// Wait is how long a cluster may take to answer.
	Wait time.Duration `json:"wait"`
}

// Presence says of each cluster whether it has passed a probe. It lacks the clusters that no worker has probed.
type Presence map[api.Key]bool
