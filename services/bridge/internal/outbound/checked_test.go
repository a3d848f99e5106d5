package outbound

import "testing"

func TestACheckThatFindsNothingNewRewritesNoSummary(t *testing.T) {
	status := func(release string) string {
		return ofTender + ", status: {helmReleaseSummaries: [{releaseName: a, releaseNamespace: b, " + release + "}]}"
	}
	const then, now = "lastCheckedTime: '2026-01-01T00:00:00Z'", "lastCheckedTime: '2026-01-01T01:00:00Z'"
	for name, c := range map[string]struct {
		live, listed string
		written      bool
	}{
		"only the time":      {then + ", latestVersion: 2.0.0", now + ", latestVersion: 2.0.0", false},
		"a newer version":    {then + ", latestVersion: 2.0.0", now + ", latestVersion: 3.0.0", true},
		"a patch":            {then, now + ", latestPatchVersion: 1.0.1", true},
		"the first check":    {"", now, true},
		"a check has failed": {then, "", true},
	} {
		w := takenOver()
		w.set(summary, status(c.live))
		next, _ := w.reportWrite(summary, object(summary, status(c.listed)))
		want := c.live
		if c.written {
			want = c.listed
		}
		if !same(next.status, statusOf(object(summary, status(want)))) {
			t.Errorf("%s: the status is %v, want %s", name, next.status, want)
		}
	}
}
