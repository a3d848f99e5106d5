package outbound

import "slices"

// keepCheckedTimes gives each release of a summary's status the lastCheckedTime that the live object has, unless the
// check has found something else since. Otherwise each hourly check would rewrite every summary of the fleet.
func keepCheckedTimes(status, live fields) {
	const checked = "lastCheckedTime"
	liveStatus, _ := live["status"].(fields)
	written := releasesIn(liveStatus)
	for _, release := range releasesIn(status) {
		at := slices.IndexFunc(written, func(other fields) bool {
			differs := func(name string) bool { return release[name] != other[name] }
			return !slices.ContainsFunc([]string{"releaseNamespace", "releaseName", "chartVersion", "latestVersion", "latestPatchVersion"}, differs)
		})
		if at >= 0 && release[checked] != nil && written[at][checked] != nil {
			release[checked] = written[at][checked]
		}
	}
}

func releasesIn(status fields) (releases []fields) {
	items, _ := status["helmReleaseSummaries"].([]any)
	for _, item := range items {
		if release, ok := item.(fields); ok {
			releases = append(releases, release)
		}
	}
	return releases
}
