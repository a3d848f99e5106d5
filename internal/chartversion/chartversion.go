// Package chartversion says which of a repository's versions of a chart are newer than the one that runs.
package chartversion

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Parse returns nil for text that is not one whole version. So it leaves out ranges such as 1.2, and a registry's other
// tags, such as latest or 20260301.
func Parse(text string) *semver.Version {
	core, _, _ := strings.Cut(strings.ReplaceAll(text, "+", "-"), "-")
	version, err := semver.NewVersion(text)
	if err != nil || strings.Count(core, ".") != 2 {
		return nil
	}
	return version
}

// Compare orders any texts, with those that are no versions first.
func Compare(a, b string) int {
	versionA, versionB := Parse(a), Parse(b)
	switch {
	case versionA != nil && versionB != nil:
		return order(versionA, versionB)
	case versionA != nil:
		return 1
	case versionB != nil:
		return -1
	}
	return cmp.Compare(a, b)
}

// Highest keeps, of each minor version, the highest release and the highest pre-release. That is all that Newest needs.
func Highest(versions []string) (kept []string) {
	type series struct {
		major, minor uint64
		prerelease   bool
	}
	highest := map[series]*semver.Version{}
	for _, text := range versions {
		version := Parse(text)
		if version == nil {
			continue
		}
		s := series{version.Major(), version.Minor(), version.Prerelease() != ""}
		if highest[s] == nil || order(version, highest[s]) > 0 {
			highest[s] = version
		}
	}
	for _, version := range slices.SortedFunc(maps.Values(highest), order) {
		kept = append(kept, version.Original())
	}
	return kept
}

// Newest returns the newest of the available versions, and the newest that has the running one's major and minor number.
// Each is the running version itself if none is newer. Pre-releases count only if the running version is one.
func Newest(running *semver.Version, available []*semver.Version) (newest, patch *semver.Version) {
	newest, patch = running, running
	for _, version := range available {
		if version.Prerelease() != "" && running.Prerelease() == "" || !isNewer(version, running) {
			continue
		}
		if order(version, newest) > 0 {
			newest = version
		}
		if version.Major() == running.Major() && version.Minor() == running.Minor() && order(version, patch) > 0 {
			patch = version
		}
	}
	return newest, patch
}

var digits = regexp.MustCompile(`[0-9]+`)

// isNewer takes up5 for a later build than up4. Builds that differ in more than their numbers, such as two hashes, have no order.
func isNewer(a, b *semver.Version) bool {
	if !a.Equal(b) {
		return a.GreaterThan(b)
	}
	alike := digits.ReplaceAllString(a.Metadata(), "0") == digits.ReplaceAllString(b.Metadata(), "0")
	return alike && compareBuilds(a, b) > 0
}

// order tells any two texts apart, so that no result depends on the order in which a server lists them.
func order(a, b *semver.Version) int {
	if byVersion := a.Compare(b); byVersion != 0 {
		return byVersion
	}
	return cmp.Or(compareBuilds(a, b), cmp.Compare(a.Original(), b.Original()))
}

// compareBuilds goes by the numbers in the builds, which may be of any length.
func compareBuilds(a, b *semver.Version) int {
	return slices.CompareFunc(digits.FindAllString(a.Metadata(), -1), digits.FindAllString(b.Metadata(), -1), func(x, y string) int {
		x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
}
