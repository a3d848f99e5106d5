package contract

import (
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// The questions behind `tender get releases`.
var (
	AskReleases        = Question[ReleasesQuery, Releases]{"releases", api.RoleViewer, "Each version of a chart that runs, with the newest that its repository has"}
	AskClusterReleases = Question[ClusterReleasesQuery, ClusterReleases]{"clusterreleases", api.RoleViewer, "A page of clusters' Helm releases, with what each runs"}
)

// ReleaseFilter keeps the releases that pass all its fields. An empty field passes every release.
type ReleaseFilter struct {
	// Chart, Repository and Version are as an answer has them.
	Chart      string  `json:"chart,omitempty"`
	Repository string  `json:"repository,omitempty"`
	Version    string  `json:"version,omitempty"`
	Cluster    api.Key `json:"cluster,omitzero"`
	// Selector is for the clusters' labels.
	Selector string `json:"selector,omitempty"`
	// Outdated keeps the releases for which a newer version is known.
	Outdated bool `json:"outdated,omitempty"`
}

// ReleasesQuery asks which versions of which charts run.
type ReleasesQuery struct {
	Freshness
	ReleaseFilter

	// Limit is the most items in the answer. Without it there are all.
	Limit int `json:"limit,omitempty"`
}

// Releases answers a ReleasesQuery, ordered by chart and repository, and then from the highest version.
type Releases struct {
	Position Position       `json:"position"`
	Items    []ReleaseGroup `json:"items"`
	// Total counts the items, with those that the limit has left out. Unknown counts the versions of which nobody knows
	// whether they are outdated, with those that the filter Outdated has left out.
	Total   int `json:"total"`
	Unknown int `json:"unknown"`
}

// ReleaseGroup is the releases that run one version of one chart.
type ReleaseGroup struct {
	RunningChart

	ReleaseCount int `json:"releaseCount"`
	// Clusters and Profiles name the first few.
	ClusterCount int       `json:"clusterCount"`
	Clusters     []api.Key `json:"clusters"`
	ProfileCount int       `json:"profileCount"`
	Profiles     []api.Key `json:"profiles"`
}

// RunningChart is the chart of a release's deployed revision. What a Secret has shaped is ***.
type RunningChart struct {
	Chart string `json:"chart"`
	// Repository is empty if it is not known, as when somebody has installed another chart by hand.
	Repository string `json:"repository,omitempty"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`

	VersionState VersionState `json:"versionState"`
	// NewestVersion and NewestPatch equal Version if the repository has nothing newer, and are empty if the state is Unknown.
	// The patch has the same major and minor number.
	NewestVersion string `json:"newestVersion,omitempty"`
	NewestPatch   string `json:"newestPatch,omitempty"`
	// CheckedTime is when the repository listed them.
	CheckedTime time.Time `json:"checkedTime,omitzero"`
	// Message says why the state is Unknown, or that the last check has failed.
	Message string `json:"message,omitempty"`
}

// VersionState says whether a repository has a newer version than the one that runs.
type VersionState string

// The states.
const (
	VersionUpToDate VersionState = "UpToDate"
	VersionOutdated VersionState = "Outdated"
	VersionUnknown  VersionState = "Unknown"
)

// ClusterReleasesQuery asks for single releases.
type ClusterReleasesQuery struct {
	Freshness
	ReleaseFilter

	// Limit is the most clusters in the answer: 100 by default, and 1000 at most.
	Limit int `json:"limit,omitempty"`
	// Continue, from an earlier answer, asks for the next page.
	Continue string `json:"continue,omitempty"`
}

// ClusterReleases answers a ClusterReleasesQuery, ordered by cluster, profile and release.
type ClusterReleases struct {
	Position Position         `json:"position"`
	Items    []ClusterRelease `json:"items"`
	// Continue is empty on the last page.
	Continue string `json:"continue,omitempty"`
}

// ClusterRelease is one release on one cluster.
type ClusterRelease struct {
	Cluster api.Key `json:"cluster"`
	Profile api.Key `json:"profile"`
	// Release is NAMESPACE/NAME, which is also its unit's name. Revision is Helm's.
	Release  string `json:"release"`
	Revision int    `json:"revision"`
	// State is the unit's. It is empty if no profile or tombstone accounts for the release.
	State api.State `json:"state,omitempty"`
	// Wanted is the version that the cluster's plan asks for, if that is another. The chart's name comes first if it differs too.
	Wanted string `json:"wanted,omitempty"`

	RunningChart
}
