package catalog

import (
	"regexp"
	"strings"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// RolesProfile names the profile that deploys a RoleRequest's roles. The name changes with the tenant, so that the former
// tenant's roles leave as those of a deleted request do.
func RolesProfile(request *api.RoleRequest) api.Key {
	return RolesProfileOf(request.Name, request.Tenant())
}

// RolesProfileOf is RolesProfile for a request that may be deleted.
func RolesProfileOf(request string, tenant api.Tenant) api.Key {
	const longestStart, hashLength = 40, 8
	start := strings.TrimRight(request[:min(len(request), longestStart)], "-.")
	hash := wire.Sum([]byte(request + "/" + tenant.String()))[:hashLength]
	return api.Key{Kind: api.KindClusterProfile, Name: "roles-" + start + "-" + string(hash)}
}

var rolesName = regexp.MustCompile(`^roles-.*-[0-9a-f]{8}$`)

// MayBeRolesProfile reports whether some RoleRequest could need a key for its profile.
func MayBeRolesProfile(key api.Key) bool {
	return key.Kind == api.KindClusterProfile && rolesName.MatchString(key.Name)
}
