package progress_test

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var shop = api.Tenant{Namespace: "teams", Name: "shop"}

func TestATenantBeginsAfterItsRolesAndLeavesBeforeThem(t *testing.T) {
	// A job is its name, with - if it leaves and + if it is deployed. Those whose names begin with r hold roles.
	for jobs, want := range map[string]string{
		"web":                "",
		"r1 web":             "r1",
		"r1+ web":            "web",
		"r1+ r2 web":         "r2",
		"r1+- web+":          "",
		"r1+- web":           "r1",
		"r1+- web+-":         "web",
		"r1+- r2+ web+ new":  "r1",
		"r1+- r2+ web+- new": "web",
	} {
		s := newScene()
		for word := range strings.FieldsSeq(jobs) {
			name := strings.TrimRight(word, "+-")
			job, _ := s.job(name, "unit")
			if name[0] == 'r' {
				job.RolesOf = shop
			} else {
				job.Tenant = shop
			}
			if strings.Contains(word, "-") {
				job.Phase = wire.Leaving
			}
			if strings.Contains(word, "+") {
				s.outcome(name, "unit", "new", api.StateProvisioned)
			}
		}
		var turns []string
		for _, pair := range progress.Assess(s.Facts) {
			if pair.Units[0].Turn {
				turns = append(turns, pair.Job.Profile.Name)
			}
		}
		if got := strings.Join(turns, " "); got != want {
			t.Errorf("of %s it is the turn of %q, want %q: %s", jobs, got, want, s)
		}
	}
}
