package wire

import (
	"encoding/json"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// The status service's record of its notices, each named after the struct that it carries.
const (
	TypeTold   contract.Type = "dev.tender.told.set.v1"
	TypeOutbox contract.Type = "dev.tender.outbox.set.v1"
)

// Subjects of that record.
const (
	AllTold       = "tender.told.*"
	OutboxSubject = "tender.told.outbox"
)

// ToldSubject holds what was told of the clusters of one partition.
func ToldSubject(partition int) string { return "tender.told." + strconv.Itoa(partition) }

// Told is what notices have said of the clusters of one partition. Whatever differs from it is news.
type Told struct {
	Clusters map[api.Key]*ToldCluster `json:"clusters,omitempty"`
}

// ToldCluster is what notices have said of one cluster.
type ToldCluster struct {
	Incarnation types.UID `json:"incarnation"`
	// Each job of a generation up to Through was told to be ready, but for those of the profiles in Open.
	Through PlanVersion `json:"through,omitempty"`
	Open    []api.Key   `json:"open,omitempty"`
	Down    bool        `json:"down,omitempty"`
	// Cleaned is the time of the last Cleanup that was told.
	Cleaned time.Time `json:"cleaned,omitzero"`
	// Pairs has the profiles of which there is more to say.
	Pairs map[api.Key]ToldPair `json:"pairs,omitempty"`
}

// ToldPair is what notices have said of a profile on a cluster.
type ToldPair struct {
	Failures []ToldFailure `json:"failures,omitempty"`
	// Repairs sums up those of all its units, of which Repaired is the last.
	Repairs  int       `json:"repairs,omitempty"`
	Repaired time.Time `json:"repaired,omitzero"`
	// AwaitsApprovalSince is that of the job when its removal was told to be held.
	AwaitsApprovalSince api.ChangeNumber `json:"withheld,omitempty"`
	// Requests are the workers' requests that were told to be held.
	Requests []api.Digest `json:"requests,omitempty"`
}

// ToldFailure is a unit that was told to have failed, and not yet to have recovered.
type ToldFailure struct {
	Unit       api.UnitID  `json:"unit"`
	Message    string      `json:"message"`
	Generation PlanVersion `json:"generation"`
}

// Outbox is stored together with Told, and before its letters are published. So they are neither lost nor sent twice.
type Outbox struct {
	Letters []Letter `json:"letters,omitempty"`
	// After is a sequence number of the notices that all the letters come after.
	After uint64 `json:"after,omitempty"`
	// Verdicts is the sequence number of the last verdict that needs no more telling.
	Verdicts uint64 `json:"verdicts,omitempty"`
	// Rolling are the profiles that were told to be ready on some clusters, and not since on all.
	Rolling []api.Key `json:"rolling,omitempty"`
}

// Letter is a notice that is yet to be published.
type Letter struct {
	ID   string        `json:"id"`
	Type contract.Type `json:"type"`
	Time time.Time     `json:"time"`
	// Trace is a traceparent.
	Trace string          `json:"trace,omitempty"`
	Body  json.RawMessage `json:"body"`
}
