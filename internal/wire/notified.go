package wire

import (
	"encoding/json"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// The status service's record of its notices, each named after the struct that it carries.
const (
	TypeNotified contract.Type = "dev.tender.told.set.v1"
	TypeOutbox   contract.Type = "dev.tender.outbox.set.v1"
)

// Subjects of that record.
const (
	AllNotified   = "tender.told.*"
	OutboxSubject = "tender.told.outbox"
)

// NotifiedSubject holds what notices have said of the clusters of one partition.
func NotifiedSubject(partition int) string { return "tender.told." + strconv.Itoa(partition) }

// Notified is what notices have said of the clusters of one partition. Whatever differs from it is news.
type Notified struct {
	Clusters map[api.Key]*NotifiedCluster `json:"clusters,omitempty"`
}

// NotifiedCluster is what notices have said of one cluster.
type NotifiedCluster struct {
	Incarnation types.UID `json:"incarnation"`
	// A notice has called each job ready whose generation is at most Through, except those of the profiles in Open.
	Through PlanVersion `json:"through,omitempty"`
	Open    []api.Key   `json:"open,omitempty"`
	Down    bool        `json:"down,omitempty"`
	// Faults are those that have had a notice and are not over. An alert lasts while some cluster has its notice here.
	Faults []NotifiedFault `json:"faults,omitempty"`
	// Cleaned is the time of the last Cleanup that has had its notice.
	Cleaned time.Time `json:"cleaned,omitzero"`
	// Pairs has the profiles of which there is more to say.
	Pairs map[api.Key]NotifiedPair `json:"pairs,omitempty"`
	// AddonsDown has the profiles that a notice has called down, and none since up.
	AddonsDown []api.Key       `json:"addonsDown,omitempty"`
	Checks     []NotifiedCheck `json:"checks,omitempty"`
}

// NotifiedCheck is the last verdict that a notice has given of one liveness check of a ClusterHealthCheck.
type NotifiedCheck struct {
	// Name and UID are the ClusterHealthCheck's, and Check is such as HealthCheck:pods.
	Name   string                 `json:"name"`
	UID    types.UID              `json:"uid"`
	Check  string                 `json:"check"`
	Status metav1.ConditionStatus `json:"status"`
	// Culprits stand for the things that have been told to fail, since the check last did anything else.
	Culprits []api.Digest `json:"culprits,omitempty"`
}

// SameCheck reports whether two verdicts are of one check.
func (c NotifiedCheck) SameCheck(other NotifiedCheck) bool {
	return c.Name == other.Name && c.UID == other.UID && c.Check == other.Check
}

// NotifiedPair is what notices have said of a profile on a cluster.
type NotifiedPair struct {
	Failures []NotifiedFailure `json:"failures,omitempty"`
	// Repairs counts the repairs of all its units, and Repaired is the time of the last.
	Repairs  int       `json:"repairs,omitempty"`
	Repaired time.Time `json:"repaired,omitzero"`
	// AwaitsApprovalSince is the job's, as of the last notice that its removal waits for approval.
	AwaitsApprovalSince api.ChangeNumber `json:"withheld,omitempty"`
	// Requests are the workers' requests of which a notice has said that they wait.
	Requests []api.Digest `json:"requests,omitempty"`
}

// NotifiedFault names the last notice that has told of a fault.
type NotifiedFault struct {
	Type contract.Type `json:"type"`
	// Object is the profile or the ClusterHealthCheck, if the fault has one. Part is its unit or its check.
	Object api.Key `json:"object,omitzero"`
	Part   string  `json:"part,omitempty"`
	Notice string  `json:"notice"`
}

// Same reports whether two notices tell of one fault.
func (f NotifiedFault) Same(other NotifiedFault) bool {
	return f.Type == other.Type && f.Object == other.Object && f.Part == other.Part
}

// NotifiedFailure is a unit that has had a notice of its failure, and none yet of its recovery.
type NotifiedFailure struct {
	Unit       api.UnitID  `json:"unit"`
	Message    string      `json:"message"`
	Generation PlanVersion `json:"generation"`
}

// Outbox is stored together with Notified, and before its notices are published. So they are neither lost nor sent twice.
type Outbox struct {
	Notices []PendingNotice `json:"letters,omitempty"`
	// After is a sequence number of the notices that all of these come after.
	After uint64 `json:"after,omitempty"`
	// Verdicts is the sequence number up to which every refused event has had its notice.
	Verdicts uint64 `json:"verdicts,omitempty"`
	// Rolling are the profiles that a notice has called ready on some clusters, and none has since on all.
	Rolling []api.Key `json:"rolling,omitempty"`
	// Promotions has the time of the last milestone that has had its notice, by the promotion's name.
	Promotions map[string]time.Time     `json:"promotions,omitempty"`
	FleetSyncs map[api.Key]NotifiedSync `json:"fleetSyncs,omitempty"`
}

// NotifiedSync is what notices have said of a FleetSync.
type NotifiedSync struct {
	UID types.UID `json:"uid"`
	// Through is the change of the last verdict that has had its notice. Refused is that commit's hash, if it was refused.
	Through api.ChangeNumber `json:"through,omitempty"`
	Refused string           `json:"refused,omitempty"`
	Down    bool             `json:"down,omitempty"`
}

// PendingNotice is a notice that is yet to be published.
type PendingNotice struct {
	ID   string        `json:"id"`
	Type contract.Type `json:"type"`
	Time time.Time     `json:"time"`
	// Trace is a traceparent.
	Trace string          `json:"trace,omitempty"`
	Body  json.RawMessage `json:"body"`
}
