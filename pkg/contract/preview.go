package contract

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// AskPreview is the question of what an event would do. A template can read any Secret, so a reviewer's answer is made with
// stand-ins for their values.
var AskPreview = Question[PreviewQuery, Preview]{"plan", api.RoleReviewer, "What an event would do, with nothing stored or written"}

// PreviewQuery describes the event to preview.
type PreviewQuery struct {
	// Type is that of an apply if it is left out.
	Type Type `json:"type,omitempty"`
	// Data is the event's data, as text.
	Data string `json:"data"`
	// Sync asks about a commit in place of an event: the next of the repository that this FleetSync follows. Data is then a
	// tar.gz of the repository's files, in base64.
	Sync api.Key `json:"sync,omitzero"`
	// Prune and Force are the extensions of those names.
	Prune string `json:"prune,omitempty"`
	Force bool   `json:"force,omitempty"`
	// WithObjects is the extension withobjects.
	WithObjects bool `json:"withObjects,omitempty"`
	// Diffs asks each cluster for a dry run.
	Diffs bool `json:"diffs,omitempty"`
	// Deletions asks for a dry run of only those steps that may delete something.
	Deletions bool `json:"deletions,omitempty"`
}

// PreviewTime is how long fetches and dry runs may take together, and DryRunTime the dry run on one cluster.
const (
	PreviewTime = 3 * time.Minute
	DryRunTime  = time.Minute
)

// Timeout implements Slow.
func (PreviewQuery) Timeout() time.Duration { return PreviewTime + 30*time.Second }

// Preview answers a PreviewQuery.
type Preview struct {
	// Results and Problems are those of the verdict that the event would get.
	Results  []Result  `json:"results,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	// Warnings are those of that verdict too.
	Warnings []Problem `json:"warnings,omitempty"`
	// Losing counts the clusters that would lose an add-on, and AwaitsApproval says that this would wait for approval.
	Losing         int  `json:"losing,omitempty"`
	AwaitsApproval bool `json:"held,omitempty"`
	// Groups are the clusters with the same steps, the largest first.
	Groups []PreviewGroup `json:"groups,omitempty"`
	// Turns has the order of the clusters, for each profile that maxUpdate paces.
	Turns []Turns `json:"turns,omitempty"`
	// Changed lists the releases that others have changed and that no step would write, of the profiles that the event is about.
	Changed []ChangedRelease `json:"changed,omitempty"`
	// Promotions lists those that the event bears on. The steps are those of the first stage.
	Promotions []PromotionPreview `json:"promotions,omitempty"`
	// Diffs has each unified diff once.
	Diffs []string `json:"diffs,omitempty"`
	// Files lists those of a followed repository that a commit would add, edit or remove.
	Files []string `json:"files,omitempty"`
	// Review says that the plan is a reviewer's. Its diffs are from what the stored objects render to, and not from what
	// the clusters have.
	Review bool `json:"review,omitempty"`
	// Unchecked lists the objects of which the plan cannot tell whether they, or what is made of them, would change.
	Unchecked []Problem `json:"unchecked,omitempty"`
}

// Turns is the order in which a profile's clusters would update.
type Turns struct {
	Profile api.Key `json:"profile"`
	// AtOnce is how many clusters maxUpdate allows at one time.
	AtOnce   int       `json:"atOnce"`
	Clusters []api.Key `json:"clusters"`
}

// PreviewGroup is some clusters on which the same would happen.
type PreviewGroup struct {
	Clusters []api.Key `json:"clusters"`
	// Note says why the steps would wait, or have no diffs.
	Note string `json:"note,omitempty"`
	// Untried says that a dry run was asked for, and could not be made.
	Untried bool `json:"untried,omitempty"`
	// Steps are in an order in which they could run. Those of independent profiles run side by side.
	Steps []Step `json:"steps,omitempty"`
}

// Move is what a step does with its unit.
type Move string

// The moves.
const (
	Gain   Move = "gain"
	Update Move = "change"
	Lose   Move = "lose"
	// Leave stops managing the unit, and removes nothing.
	Leave Move = "leave"
	// HandOver passes the unit to another profile that wants the same.
	HandOver Move = "hand over"
)

// Step is one unit's part in a preview.
type Step struct {
	Profile api.Key    `json:"profile"`
	Unit    api.UnitID `json:"unit"`
	Move    Move       `json:"move"`
	// After lists the profiles that come first.
	After []api.Key `json:"after,omitempty"`
	// Note says what the step would wait for, and Failure why it would fail.
	Note    string `json:"note,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Objects are those that the dry run found to change.
	Objects []ObjectStep `json:"objects,omitempty"`
	// Major says that more than half of the unit's objects would go, and that the planner has not counted that yet.
	Major bool `json:"major,omitempty"`
	// Hooks are those that Helm would run. No dry run tries them.
	Hooks []Hook `json:"hooks,omitempty"`
	// Chart is set for a release.
	Chart *ChartChange `json:"chart,omitempty"`
	// Unchecked says what a reviewer's plan could not find out about the step.
	Unchecked []string `json:"unchecked,omitempty"`
}

// ChartChange has a release's chart versions before and after a step. One that there is not, or that is not known, is empty.
type ChartChange struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Hook is one run of a chart's hook.
type Hook struct {
	// Event is such as pre-upgrade.
	Event string `json:"event"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// Fails reports whether the step, or one of its objects, would fail.
func (s Step) Fails() bool {
	return s.Failure != "" || slices.ContainsFunc(s.Objects, func(o ObjectStep) bool { return o.Action == api.ActionError || o.Action == api.ActionConflict })
}

// The actions that only a preview has.
const (
	// ActionReplace deletes an object and makes it again.
	ActionReplace api.Action = "Replace"
	// ActionLeave stops managing an object that is no longer wanted, and does not delete it.
	ActionLeave api.Action = "Leave"
)

// ObjectStep is what would happen to one object.
type ObjectStep struct {
	api.ObjectID
	// Action is Create, Update, Replace, Delete, Leave, Conflict or Error.
	Action  api.Action `json:"action"`
	Message string     `json:"message,omitempty"`
	// Diff is the number of the object's diff in the preview's Diffs, from 1.
	Diff int `json:"diff,omitempty"`
	// Destructive is set on the deletion of a Namespace, a CRD or a volume, which takes data along.
	Destructive bool `json:"destructive,omitempty"`
	// NeedsConsent is set on a volume that would be held until somebody consents.
	NeedsConsent bool `json:"needsConsent,omitempty"`
}

// ChangedRelease is a release that somebody has upgraded, rolled back or uninstalled behind Tender's back.
type ChangedRelease struct {
	Cluster api.Key    `json:"cluster"`
	Profile api.Key    `json:"profile"`
	Unit    api.UnitID `json:"unit"`
	Message string     `json:"message"`
}
