package source

import (
	"testing"

	"pgregory.net/rapid"
)

func TestTheChoiceOfAVersionIgnoresOrder(t *testing.T) {
	version := rapid.StringMatching(`v?[12]\.[01]\.[01](-rc\.[12])?(\+up(1|2|10))?`)
	rapid.Check(t, func(t *rapid.T) {
		available := rapid.SliceOf(version).Draw(t, "available")
		wanted := rapid.OneOf(version, rapid.SampledFrom([]string{"", "1.x", ">=1.0.0-0", "~2.1"})).Draw(t, "wanted")
		first, firstErr := pickVersion(wanted, available)
		second, secondErr := pickVersion(wanted, rapid.Permutation(available).Draw(t, "shuffled"))
		if first != second || (firstErr == nil) != (secondErr == nil) {
			t.Fatalf("got %q, %v and then %q, %v", first, firstErr, second, secondErr)
		}
	})
}
