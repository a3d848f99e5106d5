package documents

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// rolesPart is one fold's part of a RoleRequest's status, which is that of its generated profile.
type rolesPart struct {
	Object *api.RoleRequest
	// Profile is nil if another profile has the name.
	Profile  *profilePart
	Clusters []rolesOnCluster
}

type rolesOnCluster struct {
	Cluster api.Key
	Info    api.RoleClusterInfo
}

func partOfRoles(f fold.View, request *api.RoleRequest, brief bool) *rolesPart {
	part, key := &rolesPart{Object: request}, catalog.RolesProfile(request)
	entry := f.Desired.Catalog.Get(key)
	if entry == nil || entry.Roles == nil {
		return part
	}
	part.Profile = partOfProfile(f, entry.Object.(*api.Profile), brief)
	for _, cluster := range part.Profile.Matching {
		cell := f.Totals.Profile(key).Cell(f.Clusters.Get(cluster))
		info := api.RoleClusterInfo{Cluster: referenceTo(cluster), Hash: []byte(cell.Job.Revision), Status: api.StateProvisioning}
		switch cell.State {
		case api.StateProvisioned:
			info.Status = api.StateProvisioned
		case api.StateFailed, api.StateConflict:
			info.Status, info.FailureMessage = api.StateFailed, cell.Message
		default:
		}
		part.Clusters = append(part.Clusters, rolesOnCluster{cluster, info})
	}
	return part
}

func mergeRoles(parts []*item) *api.RoleRequest {
	request := *parts[0].Roles.Object
	var profiles []*item
	var clusters []rolesOnCluster
	for _, it := range parts {
		if it.Roles.Profile == nil {
			message := fmt.Sprintf("its roles need the name of %s, which is taken", catalog.RolesProfile(&request))
			conditions := readyCondition(metav1.ConditionFalse, string(api.StateFailed), message, request.Generation, request.CreationTimestamp)
			request.Status = api.RoleRequestStatus{FailureMessage: message, Conditions: conditions}
			return &request
		}
		profiles, clusters = append(profiles, &item{Profile: it.Roles.Profile}), append(clusters, it.Roles.Clusters...)
	}
	profile := mergeProfile(profiles).Status
	status := api.RoleRequestStatus{MatchingClusters: profile.MatchingClusters, Conditions: profile.Conditions}
	ready := &status.Conditions[0]
	if ready.ObservedGeneration != 0 {
		ready.ObservedGeneration = request.Generation
	}
	status.ObservedGeneration = ready.ObservedGeneration
	if ready.Reason == string(api.StateFailed) || ready.Reason == string(api.StateConflict) {
		status.FailureMessage = ready.Message
	}
	slices.SortFunc(clusters, func(a, b rolesOnCluster) int { return a.Cluster.Compare(b.Cluster) })
	for _, each := range clusters {
		status.ClusterInfo = append(status.ClusterInfo, each.Info)
	}
	request.Status = status
	return &request
}
