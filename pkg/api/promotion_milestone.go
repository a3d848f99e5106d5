package api

import "time"

// Milestone is a step of a run that makes a notice.
type Milestone struct {
	Kind     MilestoneKind  `json:"kind"`
	Revision RevisionNumber `json:"revision"`
	Stage    string         `json:"stage,omitempty"`
	// Message is the cause of a start or of a failure.
	Message string `json:"message,omitempty"`
	// Time is later than that of the milestone before, so a reader needs to remember only the last time that it has seen.
	Time time.Time `json:"time"`
	// Trace is the run's.
	Trace string `json:"trace,omitempty"`
}

// MilestoneKind says what a run has done.
type MilestoneKind string

// The kinds of milestone.
const (
	MilestoneStarted    MilestoneKind = "Started"
	MilestonePassed     MilestoneKind = "Passed"
	MilestoneAwaiting   MilestoneKind = "Awaiting"
	MilestoneFailed     MilestoneKind = "Failed"
	MilestoneRolledBack MilestoneKind = "RolledBack"
	MilestoneCompleted  MilestoneKind = "Completed"
)
