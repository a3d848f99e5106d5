package source

import "testing"

func TestAStoredChartMustHaveTheDigestInItsName(t *testing.T) {
	for _, c := range []struct {
		name, revision string
		want           bool
	}{
		{"app@sha256:aa", "1.0.0@sha256:bb", true},
		{"app:1.0.0@sha256:aa", "1.0.0@sha256:aa", false},
		{"app", "1.0.0@sha256:bb", false},
	} {
		if got := (Request{Chart: &ChartRequest{Name: c.name}}).Contradicts(c.revision); got != c.want {
			t.Errorf("%s at %s: got %t, want %t", c.name, c.revision, got, c.want)
		}
	}
}
