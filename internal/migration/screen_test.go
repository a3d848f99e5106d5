package migration

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestAnOutcomeOfTheFirstReleaseIsScreened(t *testing.T) {
	stored := wire.Outcome{
		State: api.StateFailed, Message: "hunter now", History: []api.Conclusion{{State: api.StateFailed, Message: "hunter before"}},
		DryRun: &wire.DryRunReport{
			Release: &api.ReleaseReport{Action: api.ActionUpdateValues, Message: "hunter in values"},
			Objects: []api.ResourceReport{{Action: api.ActionUpdate, Message: "hunter in a diff"}},
		},
	}
	o, err := decodeOutcome(wire.Canonical(stored))
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(o.Withheld, "hunter"); got != 4 {
		t.Errorf("an admin gets %d of 4 texts: %s", got, o.Withheld)
	}
	o.Withheld = ""
	if shown := string(wire.Canonical(o)); strings.Contains(shown, "hunter") {
		t.Errorf("a text is left in %s", shown)
	}
}
