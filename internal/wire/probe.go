package wire

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// ProbeTime is how long a ProbeRequest is waited for. A cluster that takes longer is judged by its last probe.
const ProbeTime = 2 * time.Second

// ProbeSubject is where a worker answers a ProbeRequest, once what it has found is stored.
func ProbeSubject(id api.WorkerID) string { return "tender.probe." + token(string(id)) }

// ProbeRequest asks a worker to probe some of its clusters now.
type ProbeRequest struct {
	Clusters []api.Key `json:"clusters"`
}
