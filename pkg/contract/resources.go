package contract

import (
	"encoding/json"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

// The questions behind `tender get resources`.
var (
	AskResources         = Question[ResourcesQuery, Resources]{"resources", api.RoleViewer, "What HealthChecks report on a page of clusters"}
	AskWithheldResources = Question[ResourcesQuery, Resources]{"withheldresources", api.RoleAdmin, "What HealthChecks report, with the messages and objects that may quote a Secret"}
)

// CoreGroup stands in a ResourcesQuery for the API group that has no name.
const CoreGroup = "core"

// ResourcesQuery keeps the entries that pass all its fields. An empty field passes every entry.
type ResourcesQuery struct {
	Freshness

	// Group, Kind and Namespace are the object's. Group and Kind may be in any case, and the group with no name is "core".
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Cluster and ClusterNamespace are the cluster's name and namespace, and Selector is for its labels.
	Cluster          string `json:"cluster,omitempty"`
	ClusterNamespace string `json:"clusterNamespace,omitempty"`
	Selector         string `json:"selector,omitempty"`
	HealthCheck      string `json:"healthCheck,omitempty"`
	// Failing leaves out the entries that are Healthy.
	Failing bool `json:"failing,omitempty"`
	// Full adds the objects that were collected.
	Full bool `json:"full,omitempty"`
	// Limit is the most clusters in one answer: 100 by default, and 1,000 at most. Large reports make a page shorter.
	Limit int `json:"limit,omitempty"`
	// Continue, from an earlier answer, asks for the next page.
	Continue string `json:"continue,omitempty"`
}

// Resources answers a ResourcesQuery, ordered by cluster and HealthCheck.
type Resources struct {
	Position Position `json:"position"`
	// Items lacks the reports that are up to date and have no entry that passes.
	Items []CheckedResources `json:"items"`
	// Continue is set if there is another page.
	Continue string `json:"continue,omitempty"`
}

// CheckedResources is what one HealthCheck reports on one cluster.
type CheckedResources struct {
	Cluster     api.Key `json:"cluster"`
	HealthCheck string  `json:"healthCheck"`
	// Unknown says why the present answer is not known. The entries are then those of the last that was.
	Unknown string `json:"unknown,omitempty"`
	// Time is when the answer came, if there has been one.
	Time time.Time `json:"time,omitzero"`
	// Withheld counts the entries whose message or object is left out, since it may quote a Secret.
	Withheld  int               `json:"withheld,omitempty"`
	Resources []CheckedResource `json:"resources,omitempty"`
}

// CheckedResource is one entry that a HealthCheck's script has returned.
type CheckedResource struct {
	APIVersion string           `json:"apiVersion,omitempty"`
	Kind       string           `json:"kind,omitempty"`
	Namespace  string           `json:"namespace,omitempty"`
	Name       string           `json:"name,omitempty"`
	Status     api.HealthStatus `json:"status"`
	Message    string           `json:"message,omitempty"`
	// Object is set if the query is Full and the HealthCheck has collectResources.
	Object json.RawMessage `json:"object,omitempty"`
}
