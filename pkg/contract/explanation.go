package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// The questions about why things are as they are.
var (
	AskExplanation = Question[ExplanationQuery, Explanation]{"explanation", api.RoleViewer, "Why a cluster has a profile or not, what that waits for, and its units"}
	AskGraph       = Question[GraphQuery, Graph]{"graph", api.RoleViewer, "The profiles' dependencies and states, in the fleet or on one cluster"}
)

// ExplanationQuery asks about one profile and one cluster, or with no profile about the cluster's labels.
type ExplanationQuery struct {
	Freshness

	Profile api.Key `json:"profile,omitzero"`
	Cluster api.Key `json:"cluster"`
}

// Explanation answers an ExplanationQuery.
type Explanation struct {
	Position Position `json:"position"`
	Profile  api.Key  `json:"profile,omitzero"`
	Cluster  api.Key  `json:"cluster"`
	// MatrixCell has no state if the cluster does not have the profile. Its message is whole here.
	MatrixCell

	// Unplanned says that the last change of the profile or the cluster is not planned yet.
	Unplanned bool  `json:"unplanned,omitempty"`
	Match     Match `json:"match"`
	// Labels has what classifiers make of the labels that the profile's selector reads, or with no profile of all labels.
	Labels []LabelCause `json:"labels,omitempty"`
	// Stage is set for a profile that a promotion has generated.
	Stage *StageExplanation `json:"stage,omitempty"`
	// Trigger is set for a profile that an EventTrigger has generated.
	Trigger *TriggerExplanation `json:"trigger,omitempty"`
	// PulledInBy has a chain for each profile on the cluster that depends on this one. If app matches the cluster and
	// depends on dns, which depends on cni, then the chain for cni is [dns, app].
	PulledInBy [][]api.Key `json:"pulledInBy,omitempty"`
	// Blockers begin with this profile. Each waits for the next, and the last is the first cause.
	Blockers []Blocker `json:"blockers,omitempty"`
	// NextRetry is when the first cause is tried again, if it has failed and a time is set.
	NextRetry time.Time    `json:"nextRetry,omitzero"`
	Units     []UnitDetail `json:"units,omitempty"`
}

// TriggerExplanation says what has caused a generated profile.
type TriggerExplanation struct {
	// Trigger and Record name an EventTrigger and an EventRecord.
	Trigger string `json:"trigger"`
	Record  string `json:"record"`
	// Cluster is the source cluster, if there is one.
	Cluster api.Key `json:"cluster,omitzero"`
	// Causes has the first few objects and events, such as "Service shop/web", and CauseCount counts them all.
	Causes     []string `json:"causes,omitempty"`
	CauseCount int      `json:"causeCount"`
	// Unconfirmed says that the profile is as Sveltos left it, since the source cluster has not reported its object.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Failure says why the profile is not rendered from the latest of these.
	Failure string `json:"failure,omitempty"`
}

// Match says whether a profile itself selects a cluster.
type Match struct {
	Matches bool   `json:"matches"`
	Reason  string `json:"reason"`
	// Requirements are those of the clusterSelector.
	Requirements []Requirement `json:"requirements,omitempty"`
}

// Requirement is one term of a selector, tested against a cluster.
type Requirement struct {
	// Term is in the form of -l, such as "env in (prod,staging)".
	Term string `json:"term"`
	Met  bool   `json:"met"`
	// Label is the key that the term reads. Value is the cluster's value for it, if the cluster has that label.
	Label string  `json:"label"`
	Value *string `json:"value,omitempty"`
}

// LabelCause says why a classifier sets a label on a cluster, or does not.
type LabelCause struct {
	// Label is such as "hardware=gpu".
	Label      string  `json:"label"`
	Classifier api.Key `json:"classifier"`
	// Owns says that the cluster has the label from this classifier.
	Owns    bool   `json:"owns"`
	Summary string `json:"summary"`
	// Objects are a few of those that the classifier has found, and FoundIn is their cluster.
	Objects []api.ObjectID `json:"objects,omitempty"`
	FoundIn api.Key        `json:"foundIn,omitzero"`
}

// Blocker is a step on the way to a first cause: a profile on the cluster, or a unit of that profile. With no profile it
// stands for the cluster itself.
type Blocker struct {
	Profile  api.Key    `json:"profile,omitzero"`
	Unit     api.UnitID `json:"unit,omitzero"`
	State    api.State  `json:"state,omitempty"`
	Message  string     `json:"message,omitempty"`
	Attempts int        `json:"attempts,omitempty"`
	// Lasting says that the unit has failed and is not tried again by itself.
	Lasting bool   `json:"lasting,omitempty"`
	TraceID string `json:"traceID,omitempty"`
}

// UnitDetail is a unit's status, with what it has on the cluster.
type UnitDetail struct {
	api.UnitStatus

	// History has the last few conclusions, newest first. It is empty if the unit has only ever succeeded, once.
	History []api.Conclusion `json:"history,omitempty"`
	// Leaving says that the unit is to be removed.
	Leaving bool        `json:"leaving,omitempty"`
	Chart   ChartOrigin `json:"chart,omitzero"`
	// ObjectCount counts the unit's objects, and Objects has the first thousand.
	ObjectCount int            `json:"objectCount"`
	Objects     []api.ObjectID `json:"objects,omitempty"`
}

// GraphQuery asks for the dependencies.
type GraphQuery struct {
	Freshness

	// Cluster narrows the answer to what one cluster has.
	Cluster api.Key `json:"cluster,omitzero"`
}

// Graph answers a GraphQuery. Prerequisites come before their dependents.
type Graph struct {
	Position Position    `json:"position"`
	Cluster  api.Key     `json:"cluster,omitzero"`
	Nodes    []GraphNode `json:"nodes"`
}

// GraphNode is a profile and its prerequisites, each of which has a node too.
type GraphNode struct {
	ProfileOverview

	DependsOn []api.Key `json:"dependsOn,omitempty"`
	// Missing says that profiles depend on this one, and that it does not exist.
	Missing bool `json:"missing,omitempty"`
	// Foreign is in place of Missing for a tenant, who is not told whether a profile that is not its own exists.
	Foreign bool `json:"foreign,omitempty"`
}

// ChartOrigin says where a chart came from, for status only. A change of it does not deploy the unit again.
type ChartOrigin struct {
	URL        string `json:"url,omitempty"`
	Repository string `json:"repository,omitempty"`
	Name       string `json:"name,omitempty"`
	Version    string `json:"version,omitempty"`
}

// AskWithheld is the question of `tender explain --reveal`.
var AskWithheld = Question[ExplanationQuery, Revelation]{"withheld", api.RoleAdmin, "An explanation, with the whole of each message that may quote a Secret"}

// Revelation answers AskWithheld.
type Revelation struct {
	Explanation

	Withheld []WithheldText `json:"withheld,omitempty"`
}

// WithheldText is the whole of a message that a unit's status and report give only in part. It may quote a Secret.
type WithheldText struct {
	Unit api.UnitID `json:"unit"`
	Text string     `json:"text"`
}
