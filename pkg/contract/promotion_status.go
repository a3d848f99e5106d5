package contract

import "github.com/tenderfleet/tender/pkg/api"

// PromotionProgress is where the latest run of a promotion stands.
type PromotionProgress struct {
	Promotion string             `json:"promotion"`
	Revision  api.RevisionNumber `json:"revision,omitempty"`
	Phase     api.RunPhase       `json:"phase"`
	// Stage is the one that the run is at, or has ended at, and Step is that stage's.
	Stage string        `json:"stage,omitempty"`
	Step  api.StageStep `json:"step,omitempty"`
	// Preparing says that a change has yet to become a revision. The other fields are then of the run before.
	Preparing bool `json:"preparing,omitempty"`
	// Summary says it all in one line, with what the run waits for.
	Summary string `json:"summary"`
}

// StageExplanation says of a generated profile which stage it is for.
type StageExplanation struct {
	Name string        `json:"name"`
	Step api.StageStep `json:"step"`
	// Revision is what the stage's clusters get, or zero if no run has reached it.
	Revision api.RevisionNumber `json:"revision,omitempty"`
	Run      PromotionProgress  `json:"run"`
	// Summary names the promotion, the stage, its revision and what it waits for, in one line.
	Summary string `json:"summary"`
}

// PromotionNotice is about one step of a promotion's run.
type PromotionNotice struct {
	Notice

	Promotion api.Key            `json:"promotion"`
	Revision  api.RevisionNumber `json:"revision"`
	// Stage is the one that the run was at.
	Stage string `json:"stage,omitempty"`
	// Message is what has made the revision, or why the stage has failed.
	Message string `json:"message,omitempty"`
}
