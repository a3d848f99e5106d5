package notify_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/notify"
)

var start = time.Unix(1_000_000, 0)

func read(t *testing.T, pending []wire.PendingNotice) (notices []contract.RefusalNotice) {
	notices = make([]contract.RefusalNotice, len(pending))
	for i, each := range pending {
		if err := json.Unmarshal(each.Body, &notices[i]); err != nil {
			t.Fatal(err)
		}
	}
	return notices
}

func TestARefusalNamesItsCause(t *testing.T) {
	refusals := notify.NewRefusals(4)
	refusals.Add(5, contract.Verdict{Change: 1}, "", start)
	refusals.Add(6, contract.Verdict{Refusal: contract.Invalid, Sender: "ci", Problems: []contract.Problem{{Field: "spec.x", Message: "unknown\nfield"}}}, "trace", start)
	refusals.Add(7, contract.Verdict{Change: 2}, "", start)
	if refusals.Flush(start) != nil || refusals.Handled() != 5 {
		t.Fatalf("handled through %d at once", refusals.Handled())
	}
	pending := refusals.Flush(start.Add(time.Second))
	if got := read(t, pending)[0].Summary; got != "refused an event from ci as Invalid: spec.x: unknown field" || pending[0].Trace != "trace" || refusals.Handled() != 7 {
		t.Errorf("%q in %q, through %d", got, pending[0].Trace, refusals.Handled())
	}
}

func TestAFloodMakesFewNoticesAndLosesNoCount(t *testing.T) {
	verdict := contract.Verdict{Refusal: contract.Malformed, ID: strings.Repeat("x", 1<<16), Problems: make([]contract.Problem, 100)}
	verdict.Problems[0].Object = api.Key{Kind: api.KindSecret, Name: verdict.ID}
	for _, gap := range []time.Duration{10 * time.Millisecond, 2 * time.Second} {
		refusals, sent := notify.NewRefusals(0), 0
		var pending []wire.PendingNotice
		for passed := time.Duration(0); passed < 11*time.Minute; passed += 10 * time.Millisecond {
			if passed%gap == 0 && passed < 10*time.Minute {
				sent++
				refusals.Add(uint64(sent), verdict, "", start.Add(passed))
			}
			pending = append(pending, refusals.Flush(start.Add(passed))...)
		}
		for i, notice := range read(t, pending) {
			sent -= notice.EventCount
			if len(pending[i].Body) > 16<<10 {
				t.Errorf("a notice of %d bytes", len(pending[i].Body))
			}
		}
		if sent != 0 || len(pending) > 16 {
			t.Errorf("one in each %s: %d notices, and %d refusals lost", gap, len(pending), sent)
		}
	}
}
