package contract

import (
	"github.com/tenderfleet/tender/pkg/api"
)

// AskOverview is the question behind `tender status`.
var AskOverview = Question[OverviewQuery, Overview]{"overview", api.RoleViewer, "Totals, groups, profiles and grouped troubles, of the fleet or of one profile, cluster or group"}

// OverviewQuery asks how the fleet is doing.
type OverviewQuery struct {
	Freshness

	// Of narrows the answer to one profile, cluster or ClusterGroup.
	Of api.Key `json:"of,omitzero"`
	// Limit is the most groups, profiles, and findings of each kind in the answer: 100 by default, and 1000 at most.
	Limit int `json:"limit,omitempty"`
}

// Overview answers an OverviewQuery. Its lists begin with the worst.
type Overview struct {
	Position Position `json:"position"`
	Of       api.Key  `json:"of,omitzero"`
	// Tenant is set if the overview is of that tenant's share alone.
	Tenant api.Tenant `json:"tenant,omitzero"`
	// Unplanned says that the last change is not planned yet, so that the figures are of the time before it.
	Unplanned bool `json:"unplanned,omitempty"`

	Clusters ClusterCounts `json:"clusters"`
	Work

	Findings []Finding `json:"findings"`
	// Groups are all those of the fleet, or those that the cluster is in.
	Groups   []GroupOverview   `json:"groups"`
	Profiles []ProfileOverview `json:"profiles"`
	// FleetSyncs are all those of the fleet, or the one that the profile, cluster or group belongs to.
	FleetSyncs []FleetSyncOverview `json:"fleetSyncs,omitempty"`
	// More counts what the limit has left out.
	More OverviewRest `json:"more,omitzero"`
	// Cluster is set in the overview of a cluster.
	Cluster *ClusterOverview `json:"cluster,omitempty"`
}

// OverviewRest counts the entries that the limit has left out of an Overview.
type OverviewRest struct {
	Findings   map[FindingKind]int `json:"findings,omitempty"`
	Groups     int                 `json:"groups,omitempty"`
	Profiles   int                 `json:"profiles,omitempty"`
	FleetSyncs int                 `json:"fleetSyncs,omitempty"`
}

// Phase sums up a cluster, or a profile on all its clusters, in one word. Profiles in DryRun do not count.
type Phase string

// The phases, from the worst.
const (
	// PhaseFailed is for a unit that is Failed or in Conflict.
	PhaseFailed Phase = "Failed"
	// PhaseProgressing is for any other work that is not done.
	PhaseProgressing Phase = "Progressing"
	// PhaseNotReady says that all is Provisioned, and that some object is not ready now.
	PhaseNotReady Phase = "NotReady"
	PhaseReady    Phase = "Ready"
)

// ClusterCounts counts clusters by phase, and Total is the sum of the four phases. A cluster in any phase may also be
// unreachable or paused.
type ClusterCounts struct {
	Total       int `json:"total"`
	Ready       int `json:"ready"`
	NotReady    int `json:"notReady"`
	Progressing int `json:"progressing"`
	Failed      int `json:"failed"`
	Unreachable int `json:"unreachable"`
	Paused      int `json:"paused"`
}

// Work counts what is wanted on some clusters.
type Work struct {
	// A pair is one profile on one cluster. NotReadyPairs are Provisioned, and have an object that is not ready now.
	// DryRunPairs may be in any state.
	Pairs         api.Counts `json:"pairs"`
	NotReadyPairs int        `json:"notReadyPairs"`
	DryRunPairs   int        `json:"dryRunPairs"`
	Units         api.Counts `json:"units"`
	// Health counts the Provisioned units that report their health.
	Health  HealthCounts       `json:"health"`
	Objects api.ResourceCounts `json:"objects"`
}

// HealthCounts counts units by whether their objects are ready now.
type HealthCounts struct {
	Ready    int `json:"ready"`
	NotReady int `json:"notReady"`
	Unknown  int `json:"unknown"`
}

// FindingKind is a kind of trouble.
type FindingKind string

// The kinds, in the order of an Overview.
const (
	// FindingAwaitsApproval is for removals that wait for `tender approve`.
	FindingAwaitsApproval FindingKind = "Held"
	// FindingCommitRefused and FindingFetchFailed are for a FleetSync that is behind its repository. They have no clusters.
	FindingCommitRefused FindingKind = "CommitRefused"
	FindingFetchFailed   FindingKind = "FetchFailed"
	// FindingPromotionFailed is for a run that is halted or goes back, and FindingPromotionAwaits for one that waits
	// for `tender promote`. Their clusters are those of the run's stage, which may have none.
	FindingPromotionFailed FindingKind = "PromotionFailed"
	FindingPromotionAwaits FindingKind = "AwaitsPromotion"
	FindingFailed          FindingKind = "Failed"
	FindingUnreachable     FindingKind = "Unreachable"
	// FindingStuck is for a prerequisite that does not exist, and a shard with no worker.
	FindingStuck    FindingKind = "Stuck"
	FindingNotReady FindingKind = "NotReady"
	// FindingCheckFailed and FindingCheckUnknown are for a HealthCheck of a ClusterHealthCheck that fails, or cannot be judged.
	FindingCheckFailed  FindingKind = "CheckFailed"
	FindingCheckUnknown FindingKind = "CheckUnknown"
	FindingPaused       FindingKind = "Paused"
	// FindingOrphaned is for deployed work that no profile or tombstone accounts for, and for a Namespace or CRD that
	// was left because it holds other objects. Tender does not delete either.
	FindingOrphaned FindingKind = "Orphaned"
	// FindingTwin is for an API server that is registered under several names.
	FindingTwin FindingKind = "Twin"
)

// Finding is one trouble, with all the clusters that have it.
type Finding struct {
	Kind FindingKind `json:"kind"`
	// Message has the placeholders <cluster>, <address> and <n> if it is not the same everywhere.
	Message      string `json:"message"`
	ClusterCount int    `json:"clusterCount"`
	// ProfileCount counts the profiles that have the trouble, and Profiles names the first few. A trouble of whole
	// clusters has no profile.
	ProfileCount int       `json:"profileCount,omitempty"`
	Profiles     []api.Key `json:"profiles,omitempty"`
	// FleetSync is set if the trouble is one's.
	FleetSync api.Key `json:"fleetSync,omitzero"`
	// Examples are of the first few clusters.
	Examples []Example `json:"examples"`
}

// Example is a finding on one cluster, with that cluster's own message.
type Example struct {
	Cluster api.Key    `json:"cluster"`
	Profile api.Key    `json:"profile,omitzero"`
	Unit    api.UnitID `json:"unit,omitzero"`
	Message string     `json:"message"`
}

// GroupOverview is one ClusterGroup.
type GroupOverview struct {
	Group    api.Key       `json:"group"`
	Phase    Phase         `json:"phase"`
	Clusters ClusterCounts `json:"clusters"`
	Pairs    api.Counts    `json:"pairs"`
}

// ProfileOverview is one profile, on the clusters that were asked about.
type ProfileOverview struct {
	Profile api.Key `json:"profile"`
	Phase   Phase   `json:"phase"`
	// State is that of its worst cluster, and empty if it has none.
	State    api.State  `json:"state,omitempty"`
	Clusters api.Counts `json:"clusters"`
	// NotReady, DryRun, AwaitsApproval and Paused count clusters too, whatever their state.
	NotReady       int `json:"notReady,omitempty"`
	DryRun         int `json:"dryRun,omitempty"`
	AwaitsApproval int `json:"held,omitempty"`
	Paused         int `json:"paused,omitempty"`
	// Deleted says that the profile is gone, and is yet to leave its clusters.
	Deleted bool `json:"deleted,omitempty"`
	// RolledBack says what the profile was rolled back to, until it is applied again.
	RolledBack string `json:"rolledBack,omitempty"`
	// Message says why it is not ready. It is set if the question is about one cluster.
	Message string `json:"message,omitempty"`
}

// ClusterOverview is one cluster.
type ClusterOverview struct {
	Cluster api.Key           `json:"cluster"`
	Labels  map[string]string `json:"labels,omitempty"`
	Phase   Phase             `json:"phase"`
	Pairs   api.Counts        `json:"pairs"`
	Version string            `json:"version,omitempty"`
	Shard   api.Shard         `json:"shard,omitempty"`
	Worker  api.WorkerID      `json:"worker,omitempty"`
	// Unreachable and Paused give the reason, if the cluster is unreachable or paused.
	Unreachable string `json:"unreachable,omitempty"`
	Paused      string `json:"paused,omitempty"`
	// Agent is set on a cluster in pull mode.
	Agent *api.AgentStatus `json:"agent,omitempty"`
}
