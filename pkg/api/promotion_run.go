package api

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindPromotionRun is the kind of a PromotionRun.
const KindPromotionRun Kind = "PromotionRun"

// PromotionRun is how far the promotion of the same name has come. It is an object of its own, so that no edit of the
// promotion loses it.
type PromotionRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec PromotionRunSpec `json:"spec"`
}

// RevisionNumber counts the revisions of one promotion, from 1.
type RevisionNumber int

// PromotionRunSpec is the latest run, and what earlier ones have left. It holds nothing that a Secret has shaped.
type PromotionRunSpec struct {
	// Revision is zero until the first has all its content.
	Revision RevisionNumber `json:"revision,omitempty"`
	Phase    RunPhase       `json:"phase"`
	// Stage is the one that the run is at, or has ended at.
	Stage string `json:"stage,omitempty"`
	// Message says what the run waits for, or how it has ended. It names no count that changes with each cluster.
	Message string `json:"message,omitempty"`
	// Fetching says that the promotion or its content has changed, and that the next revision lacks some content yet.
	Fetching bool `json:"fetching,omitempty"`
	// Reads lists the stored objects that the latest content is made from, so that a wait for one covers the run.
	Reads []Key `json:"reads,omitempty"`
	// Trace is the traceparent of the change that began the run.
	Trace    string     `json:"trace,omitempty"`
	Stages   []StageRun `json:"stages,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	// GoodRevision is that of the last run which has completed and was not rolled back.
	GoodRevision RevisionNumber `json:"goodRevision,omitempty"`
	// Preserves is the promotion's preserveClusterProfilesOnDelete, for when the promotion is gone.
	Preserves bool `json:"preserves,omitempty"`
	// Retired has the stages that were renamed or removed. Their profiles stay until a run has completed.
	Retired []StageRun `json:"retired,omitempty"`
	// History has the last runs, from the oldest.
	History []PastRun `json:"history,omitempty"`
	// Milestones has the last steps that make notices, from the oldest.
	Milestones []Milestone `json:"milestones,omitempty"`
}

// StageNamed returns a stage that no run has reached if there is none of the name.
func (r *PromotionRunSpec) StageNamed(name string) StageRun {
	for _, stage := range r.Stages {
		if stage.Name == name {
			return stage
		}
	}
	return StageRun{Name: name, Step: StageWaiting}
}

// RunPhase is where a run stands as a whole.
type RunPhase string

// The phases.
const (
	RunProgressing RunPhase = "Progressing"
	// RunCompleted says that every stage has passed.
	RunCompleted RunPhase = "Completed"
	// RunHalted says that a stage has failed, and keeps the revision.
	RunHalted      RunPhase = "Halted"
	RunRollingBack RunPhase = "RollingBack"
	RunRolledBack  RunPhase = "RolledBack"
	// RunSuperseded is only in the history. A newer revision came in mid-run.
	RunSuperseded RunPhase = "Superseded"
)

// StageStep is where one stage stands in the latest run.
type StageStep string

// The steps, in their order. A stage skips those that it has no use for.
const (
	// StageWaiting has not been reached.
	StageWaiting StageStep = "Waiting"
	// StageDeploying lasts until its clusters are Provisioned and their objects ready.
	StageDeploying        StageStep = "Deploying"
	StageSoaking          StageStep = "Soaking"
	StageVerifying        StageStep = "Verifying"
	StageAwaitingWindow   StageStep = "AwaitingWindow"
	StageAwaitingApproval StageStep = "AwaitingApproval"
	StagePassed           StageStep = "Passed"
	StageFailed           StageStep = "Failed"
	StageRollingBack      StageStep = "RollingBack"
	StageRolledBack       StageStep = "RolledBack"
)

// StageRun is one stage's part in the runs.
type StageRun struct {
	Name string    `json:"name"`
	Step StageStep `json:"step"`
	// Revision is what its clusters get, or zero if no run has reached it. GoodRevision is the last that it has passed.
	Revision     RevisionNumber `json:"revision,omitempty"`
	GoodRevision RevisionNumber `json:"goodRevision,omitempty"`
	// Entered is when it got its revision, Ready when it was first ready with it, and Since when it came to its step.
	Entered metav1.Time `json:"entered,omitzero"`
	Ready   metav1.Time `json:"ready,omitzero"`
	Since   metav1.Time `json:"since,omitzero"`
	// Until is when its soak ends, its window opens or its time runs out.
	Until metav1.Time `json:"until,omitzero"`
	// Failure says why it has failed.
	Failure string `json:"failure,omitempty"`
	// ApprovedRevision is the last that its gate was opened for, by ApprovedBy.
	ApprovedRevision RevisionNumber `json:"approvedRevision,omitempty"`
	ApprovedBy       string         `json:"approvedBy,omitempty"`
	// SaysApproved is the last value seen of its trigger's field approved, which counts only when it turns true.
	SaysApproved bool `json:"saysApproved,omitempty"`
	// Fallback is the revision that a rollback of this run gives it, or zero if there is none.
	Fallback RevisionNumber `json:"fallback,omitempty"`
	// Verifies says that it has its verification profile.
	Verifies bool `json:"verifies,omitempty"`
	// SpareSlots is how many of maxUpdate's slots are held by clusters whose failure is tolerated. So many more are given out.
	SpareSlots int `json:"spareSlots,omitempty"`
	// ExactReady and ExactSince are Ready and Since with their fractions of a second, for its deadlines.
	ExactReady time.Time `json:"exactReady,omitzero"`
	ExactSince time.Time `json:"exactSince,omitzero"`
	// Lapses has the clusters that had stopped being ready before the stage was Ready. Only later lapses count as failures.
	Lapses []EarlierLapses `json:"lapses,omitempty"`
}

// EarlierLapses says how often a cluster has stopped being ready in one generation of its job.
type EarlierLapses struct {
	Cluster    Key    `json:"cluster"`
	Generation uint64 `json:"generation"`
	Count      int    `json:"count"`
}

// PastRun is one run in a promotion's history.
type PastRun struct {
	Revision RevisionNumber `json:"revision"`
	// Cause says in a few words what made the revision, and Author who.
	Cause   string       `json:"cause"`
	Author  string       `json:"author,omitempty"`
	Change  ChangeNumber `json:"change,omitempty"`
	Started metav1.Time  `json:"started"`
	Ended   metav1.Time  `json:"ended,omitzero"`
	Phase   RunPhase     `json:"phase"`
	// Stage is the last that it has reached.
	Stage string `json:"stage,omitempty"`
}
