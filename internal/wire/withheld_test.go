package wire

import (
	"strings"
	"testing"

	"github.com/tenderfleet/tender/pkg/api"
)

func TestAnOutcomeOfTheFirstReleaseIsScreened(t *testing.T) {
	stored := Outcome{
		State: api.StateFailed, Message: "hunter now", History: []api.Conclusion{{State: api.StateFailed, Message: "hunter before"}},
		DryRun: &DryRunReport{
			Release: &api.ReleaseReport{Action: api.ActionUpdateValues, Message: "hunter in values"},
			Objects: []api.ResourceReport{{Action: api.ActionUpdate, Message: "hunter in a diff"}},
		},
	}
	o, err := DecodeOutcome(Canonical(stored))
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(o.Withheld, "hunter"); got != 4 {
		t.Errorf("an admin gets %d of 4 texts: %s", got, o.Withheld)
	}
	o.Withheld = ""
	if shown := string(Canonical(o)); strings.Contains(shown, "hunter") {
		t.Errorf("a text is left in %s", shown)
	}

	stored.Screened = true
	if o, _ := DecodeOutcome(Canonical(stored)); o.Message != stored.Message {
		t.Errorf("a later outcome's message is now %q", o.Message)
	}
}
