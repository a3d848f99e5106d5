package contract

import "github.com/tenderfleet/tender/pkg/api"

// The events that steer a promotion.
const (
	// TypePromote carries a PromoteRequest.
	TypePromote Type = "dev.tender.promotion.promote.v1"
	// TypeAbort carries an AbortRequest.
	TypeAbort Type = "dev.tender.promotion.abort.v1"
)

// Effects of steering a promotion. The result's object is the promotion.
const (
	Promoted Effect = "promoted"
	Aborted  Effect = "aborted"
)

// AskPromotionDiff is the question of how two revisions of a promotion differ.
var AskPromotionDiff = Question[PromotionDiffQuery, PromotionDiff]{"promotiondiff", api.RoleViewer, "How two revisions of a promotion differ"}

// PromoteRequest opens a manual gate for one revision. It is refused unless that revision is at that stage.
type PromoteRequest struct {
	Promotion string             `json:"promotion"`
	Stage     string             `json:"stage"`
	Revision  api.RevisionNumber `json:"revision"`
}

// AbortRequest rolls a promotion's latest run back.
type AbortRequest struct {
	Promotion string `json:"promotion"`
	// Revision, if set, has the request refused unless the run is that revision's.
	Revision api.RevisionNumber `json:"revision,omitempty"`
}

// PromotionDiffQuery asks how two revisions of a promotion differ.
type PromotionDiffQuery struct {
	Promotion string `json:"promotion"`
	// From is zero for a stage that has no revision yet.
	From api.RevisionNumber `json:"from,omitempty"`
	To   api.RevisionNumber `json:"to"`
}

// PromotionDiff is the answer to a PromotionDiffQuery.
type PromotionDiff struct {
	Items []RevisionDifference `json:"items"`
}

// RevisionDifference is one thing in which two revisions differ: the spec, an object or a source.
type RevisionDifference struct {
	// Name is such as "profileSpec", "ConfigMap default/web" or "chart web".
	Name string `json:"name"`
	// Summary is one line. Diff is a unified diff, and is empty for a Secret or a source.
	Summary string `json:"summary"`
	Diff    string `json:"diff,omitempty"`
}

// PromotionPreview says in a Preview what a change would do to a promotion.
type PromotionPreview struct {
	Promotion string `json:"promotion"`
	// Revision is that of the run which would start, or zero if none would.
	Revision api.RevisionNumber `json:"revision,omitempty"`
	Stages   []StagePreview     `json:"stages"`
}

// StagePreview is one stage of a PromotionPreview.
type StagePreview struct {
	Name     string `json:"name"`
	Clusters int    `json:"clusters"`
	// Revision is what the stage has now.
	Revision api.RevisionNumber `json:"revision,omitempty"`
}
