package wire

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// TypeCommitMarks is the type of a CommitMarks.
const TypeCommitMarks contract.Type = "dev.tender.commits.set.v1"

// CommitMarksSubject lies among the sinks' subjects, since a Git host is one more receiver. No sink's name has a slash.
func CommitMarksSubject(sync api.Key) string { return SinkSubject(sync.Path()) }

// CommitMarks is what a Git host was last told of a FleetSync's commits.
type CommitMarks struct {
	Sync    api.Key    `json:"sync"`
	UID     types.UID  `json:"uid"`
	Applied CommitMark `json:"applied,omitzero"`
	Refused CommitMark `json:"refused,omitzero"`
	// Failure is why the last attempt failed, if it did. Since is when attempts began to fail, or to succeed.
	Failure string    `json:"failure,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Gone    bool      `json:"gone,omitempty"`
}

// CommitMark is the status of one commit.
type CommitMark struct {
	Hash        string      `json:"hash"`
	State       CommitState `json:"state"`
	Description string      `json:"description"`
}

// CommitState is how a commit fares. Each Git host has its own words for these.
type CommitState string

// The states of a commit.
const (
	CommitRollingOut CommitState = "RollingOut"
	CommitDeployed   CommitState = "Deployed"
	CommitFailed     CommitState = "Failed"
	// CommitSuperseded is for a commit that the next one has replaced in mid-rollout.
	CommitSuperseded CommitState = "Superseded"
)
