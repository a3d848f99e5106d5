package admission

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/pkg/api"
)

// Prerequisites returns the profiles that a profile depends on, each once, in the order of dependsOn.
func Prerequisites(p *api.Profile) []api.Key {
	key := api.KeyOf(p)
	var keys []api.Key
	seen := make(map[string]bool, len(p.Spec.DependsOn))
	for _, name := range p.Spec.DependsOn {
		if !seen[name] {
			seen[name] = true
			key.Name = name
			keys = append(keys, key)
		}
	}
	return keys
}

// FindCycle returns a cycle that can be reached from the given keys, with its first key repeated at the end, or nil.
// It calls dependsOn at most once for each key.
func FindCycle(from []api.Key, dependsOn func(api.Key) []api.Key) []api.Key {
	var path []api.Key
	onPath := map[api.Key]bool{}
	var visit func(keys []api.Key) []api.Key
	visit = func(keys []api.Key) []api.Key {
		for _, key := range keys {
			switch open, visited := onPath[key]; {
			case open:
				return append(path[slices.Index(path, key):], key)
			case visited:
				continue
			}
			onPath[key] = true
			path = append(path, key)
			if cycle := visit(dependsOn(key)); cycle != nil {
				return cycle
			}
			onPath[key] = false
			path = path[:len(path)-1]
		}
		return nil
	}
	return visit(from)
}

// FindProfileCycle is FindCycle for the profiles that get returns, which is nil for any other key. It follows only
// dependencies within one owner: a tenant may wait for the platform, and nobody for a tenant, so no others form a cycle.
func FindProfileCycle(from []api.Key, get func(api.Key) *api.Profile) []api.Key {
	return FindCycle(from, func(key api.Key) []api.Key {
		profile := get(key)
		if profile == nil {
			return nil
		}
		return slices.DeleteFunc(Prerequisites(profile), func(key api.Key) bool {
			other := get(key)
			return other == nil || api.TenantOf(other) != api.TenantOf(profile)
		})
	})
}

// CycleProblem describes a result of FindCycle as a fault of its first profile.
func CycleProblem(cycle []api.Key) Problem {
	names := make([]string, len(cycle))
	for i, key := range cycle {
		names[i] = key.Name
	}
	return Problem{Object: cycle[0], Field: "spec.dependsOn", Message: "forms a cycle: " + strings.Join(names, " -> ")}
}

func cycleProblems(admitted []Admitted) Problems {
	var keys []api.Key
	profiles := map[api.Key]*api.Profile{}
	origins := map[api.Key]document.Origin{}
	for _, each := range admitted {
		if profile, ok := each.Object.(*api.Profile); ok && profile.Name != "" {
			key := api.KeyOf(profile)
			keys = append(keys, key)
			profiles[key] = profile
			origins[key] = each.Origin
		}
	}
	cycle := FindProfileCycle(keys, func(key api.Key) *api.Profile { return profiles[key] })
	if cycle == nil {
		return nil
	}
	problem := CycleProblem(cycle)
	problem.Origin = origins[problem.Object]
	return Problems{problem}
}
