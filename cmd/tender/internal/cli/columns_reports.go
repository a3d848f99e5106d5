package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenderfleet/tender/pkg/api"
)

func summaryTable() table {
	const headings = "NAME STATE UNITS AGE HELMCHARTS+ KUSTOMIZEREFS+ POLICYREFS+ MESSAGE"
	return tableOf(headings, func(s *api.ClusterSummary, now time.Time) []string {
		units := api.Counts{Total: len(s.Status.Units)}
		for _, unit := range s.Status.Units {
			if unit.State == api.StateProvisioned {
				units.Provisioned++
			}
		}
		features := map[api.Feature]string{}
		for _, feature := range s.Status.FeatureSummaries {
			features[feature.FeatureID] = string(feature.Status)
		}
		return []string{
			s.Name, string(s.Status.State), share(units), age(s.CreationTimestamp, now),
			features[api.FeatureHelm], features[api.FeatureKustomize], features[api.FeatureResources],
			readiness(s.Status.Conditions).Message,
		}
	})
}

func unitTable() table {
	headings := strings.Fields("CLUSTER PROFILE FEATURE UNIT STATE HEALTH REVISION+ ATTEMPTS+ REPAIRS+ TRACE+ AGE MESSAGE")
	return table{headings, func(object api.Object, now time.Time) (rows [][]string) {
		s := object.(*api.ClusterSummary)
		units := s.Status.Units
		// A profile that waits for its first turn has no units yet, and must not vanish from the list for that.
		if len(units) == 0 {
			units = []api.UnitStatus{{State: s.Status.State, Message: readiness(s.Status.Conditions).Message}}
		}
		for _, u := range units {
			health := cmp.Or(u.Health, &api.Health{})
			if u.State == api.StateProvisioned {
				u.Message = cmp.Or(u.Message, health.Message)
			}
			rows = append(rows, []string{
				s.Spec.ClusterName, s.Spec.Profile.Path(), string(u.Feature), u.Name, string(u.State), string(health.State),
				nonZero(u.Revision), nonZero(u.Attempts), nonZero(u.Drift.Repairs), u.TraceID, age(u.LastTransitionTime, now), u.Message,
			})
		}
		return rows
	}}
}

func nonZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func configurationTable() table {
	return tableOf("NAME PROFILES RELEASES RESOURCES", func(c *api.ClusterConfiguration, _ time.Time) []string {
		profiles := slices.Concat(c.Status.ClusterProfileResources, c.Status.ProfileResources)
		var releases, objects int
		for _, profile := range profiles {
			for _, feature := range profile.Features {
				releases, objects = releases+len(feature.Charts), objects+len(feature.Resources)
			}
		}
		return []string{c.Name, strconv.Itoa(len(profiles)), strconv.Itoa(releases), strconv.Itoa(objects)}
	})
}

func reportTable() table {
	return tableOf("NAME CLUSTER PROFILE ACTIONS", func(r *api.ClusterReport, _ time.Time) []string {
		counts := map[api.Action]int{}
		for _, release := range r.Status.ReleaseReports {
			counts[release.Action]++
		}
		for _, object := range slices.Concat(r.Status.ResourceReports, r.Status.KustomizeResourceReports) {
			counts[object.Action]++
		}
		var actions []string
		for _, action := range slices.Sorted(maps.Keys(counts)) {
			actions = append(actions, fmt.Sprintf("%d %s", counts[action], action))
		}
		return []string{r.Name, r.Spec.ClusterName, r.Spec.Profile.Path(), strings.Join(actions, ", ")}
	})
}
