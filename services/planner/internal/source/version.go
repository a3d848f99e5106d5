package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/tenderfleet/tender/internal/chartversion"
)

// exactVersion returns nil for a range. As in Helm, 1.2 is one: it stands for 1.2.x.
func exactVersion(text string) *semver.Version { return chartversion.Parse(text) }

// pickVersion returns the text that equals wanted, or else the highest version that wanted allows.
func pickVersion(wanted string, available []string) (string, error) {
	if wanted != "" && slices.Contains(available, wanted) {
		return wanted, nil
	}
	allows, err := versionFilter(wanted)
	if err != nil {
		return "", err
	}
	var allowed []*semver.Version
	for _, text := range available {
		if version, err := semver.NewVersion(text); err == nil && allows(version) {
			allowed = append(allowed, version)
		}
	}
	if len(allowed) == 0 {
		return "", fmt.Errorf("version %q: %w", cmp.Or(wanted, "*"), ErrNotFound)
	}
	if exact := exactVersion(wanted); exact != nil {
		// v1.2.3 is closer to 1.2.3 than 1.2.3+up4 is.
		if i := slices.IndexFunc(allowed, func(v *semver.Version) bool { return v.Metadata() == exact.Metadata() }); i >= 0 {
			return allowed[i].Original(), nil
		}
	}
	return slices.MaxFunc(allowed, compareVersions).Original(), nil
}

func versionFilter(wanted string) (func(*semver.Version) bool, error) {
	if exact := exactVersion(wanted); exact != nil {
		return func(v *semver.Version) bool {
			return v.Equal(exact) && (exact.Metadata() == "" || exact.Metadata() == v.Metadata())
		}, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return nil, fmt.Errorf("%q is neither a version nor a range of versions", wanted)
	}
	return constraint.Check, nil
}

// compareVersions also orders builds, which semver holds equal, so that the choice does not depend on a server's order.
func compareVersions(a, b *semver.Version) int {
	return cmp.Or(
		a.Compare(b),
		cmp.Compare(len(a.Metadata()), len(b.Metadata())),
		cmp.Compare(a.Metadata(), b.Metadata()),
		cmp.Compare(len(a.Original()), len(b.Original())),
		cmp.Compare(a.Original(), b.Original()),
	)
}
