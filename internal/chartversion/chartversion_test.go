package chartversion

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"pgregory.net/rapid"
)

func newest(running string, available []string) string {
	var parsed []*semver.Version
	for _, text := range available {
		parsed = append(parsed, Parse(text))
	}
	newest, patch := Newest(Parse(running), parsed)
	return newest.Original() + " " + patch.Original()
}

func TestNewest(t *testing.T) {
	for name, c := range map[string]struct{ running, available, want string }{
		"numbers are not compared as text":      {"1.2.9", "1.2.10 1.10.0 1.9.0", "1.10.0 1.2.10"},
		"a new minor version is no patch":       {"1.2.3", "1.2.3 1.3.0 2.2.4", "2.2.4 1.2.3"},
		"a prefix is not newer":                 {"1.2.3", "v1.2.3", "1.2.3 1.2.3"},
		"a prefix is shown as it is published":  {"1.2.3", "v1.2.4", "v1.2.4 v1.2.4"},
		"a release is offered no pre-release":   {"1.2.3", "1.2.4-rc.1 2.0.0-beta", "1.2.3 1.2.3"},
		"a pre-release is":                      {"2.0.0-rc.2", "2.0.0-rc.10 2.1.0-alpha 1.9.0", "2.1.0-alpha 2.0.0-rc.10"},
		"a release follows its pre-releases":    {"2.0.0-rc.2", "2.0.0-rc.3 2.0.0", "2.0.0 2.0.0"},
		"a later build":                         {"1.2.3+up4", "1.2.3+up10 1.2.3+up5", "1.2.3+up10 1.2.3+up10"},
		"an earlier build":                      {"1.2.3+up1.10.0", "1.2.3+up1.9.0", "1.2.3+up1.10.0 1.2.3+up1.10.0"},
		"hashes have no order":                  {"1.2.3+a1f0", "1.2.3+b7c9", "1.2.3+a1f0 1.2.3+a1f0"},
		"a build is not newer than none":        {"1.2.3", "1.2.3+up4", "1.2.3 1.2.3"},
		"a dash in a build is no pre-release":   {"1.2.3", "1.2.4+build-7", "1.2.4+build-7 1.2.4+build-7"},
		"other tags are no versions":            {"1.2.3", "latest 2 2.1 20260301 sha256-abc.sig 1.2.3.4", "1.2.3 1.2.3"},
		"a withdrawn version has nothing newer": {"3.0.0", "2.0.0", "3.0.0 3.0.0"},
	} {
		if got := newest(c.running, Highest(strings.Fields(c.available))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestHighestLosesNothingThatNewestNeeds(t *testing.T) {
	version := rapid.Custom(func(r *rapid.T) string {
		number := rapid.IntRange(0, 2)
		return fmt.Sprintf("%s%d.%d.%d%s%s", rapid.SampledFrom([]string{"", "v"}).Draw(r, "prefix"),
			number.Draw(r, "major"), number.Draw(r, "minor"), number.Draw(r, "patch"),
			rapid.SampledFrom([]string{"", "-rc.1", "-rc.2"}).Draw(r, "pre-release"), rapid.SampledFrom([]string{"", "+up4", "+up10"}).Draw(r, "build"))
	})
	rapid.Check(t, func(r *rapid.T) {
		running, all := version.Draw(r, "running"), rapid.SliceOf(version).Draw(r, "available")
		if got, want := newest(running, Highest(rapid.Permutation(all).Draw(r, "order"))), newest(running, all); got != want {
			r.Fatalf("got %s, want %s", got, want)
		}
	})
}
