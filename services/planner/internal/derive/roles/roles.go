// Package roles keeps a generated profile for each RoleRequest. The profile is the platform's, so it is deployed with
// Tender's own rights.
package roles

import (
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/rehearsal"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Derive is the change.Derivation.
func Derive(d *change.Draft) {
	for _, key := range requestsToDerive(d) {
		var wanted api.Key
		if entry := d.Current(key); entry != nil {
			profile := profileOf(entry)
			wanted = api.KeyOf(profile.Object)
			if other := d.Current(wanted); other != nil && (other.Roles == nil || other.Roles.Request != key.Name) {
				d.Refuse(key, "metadata.name", "its roles need the name of %s, which exists; delete that, or rename the request", wanted)
			} else {
				d.Replace(profile)
			}
		}
		for _, made := range d.Stored().Linked(key) {
			if made != wanted && d.Stored().Get(made).Roles != nil {
				d.Remove(made)
			}
		}
	}
}

// requestsToDerive lists, in order, the requests that the draft touches, and those whose profile's name it frees.
func requestsToDerive(d *change.Draft) (requests []api.Key) {
	freed := map[api.Key]bool{}
	for _, key := range d.Touched() {
		switch {
		case key.Kind == api.KindRoleRequest:
			requests = append(requests, key)
		case key.Kind == api.KindClusterProfile && d.Stored().Count(api.KindRoleRequest) > 0 && d.Current(key) == nil:
			freed[key] = true
		}
	}
	if len(freed) > 0 {
		for key, entry := range d.Stored().All(api.KindRoleRequest) {
			if freed[catalog.RolesProfile(entry.Object.(*api.RoleRequest))] {
				requests = append(requests, key)
			}
		}
	}
	slices.SortFunc(requests, api.Key.Compare)
	return slices.Compact(requests)
}

func profileOf(entry *catalog.Entry) *catalog.Entry {
	request := entry.Object.(*api.RoleRequest)
	profile := api.New(api.KindClusterProfile).(*api.Profile)
	profile.Name = catalog.RolesProfile(request).Name
	profile.Spec = api.ProfileSpec{
		ClusterSelector: &request.Spec.ClusterSelector, SyncMode: api.SyncDriftDetection,
		// One broken reference must not keep an edit of another from taking rights away.
		ContinueOnError: true, ContinueOnConflict: true,
	}
	if _, rehearsed := request.Annotations[rehearsal.Annotation]; rehearsed && entry.Origin != nil {
		profile.Spec.SyncMode = api.SyncDryRun
	}
	for _, ref := range request.Spec.RoleRefs {
		profile.Spec.PolicyRefs = append(profile.Spec.PolicyRefs, api.PolicyRef{Reference: api.Reference{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}})
	}
	return &catalog.Entry{Object: profile, Memory: wire.Memory{
		Roles: &wire.Roles{Request: request.Name, Tenant: request.Tenant(), Bridged: entry.Origin != nil},
		Links: []api.Key{api.KeyOf(request)},
	}}
}
