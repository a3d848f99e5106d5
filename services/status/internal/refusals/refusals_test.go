package refusals_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/refusals"
)

var start = time.Unix(1_000_000, 0)

func read(t *testing.T, letters []wire.Letter) (notices []contract.RefusalNotice) {
	notices = make([]contract.RefusalNotice, len(letters))
	for i, letter := range letters {
		if err := json.Unmarshal(letter.Body, &notices[i]); err != nil {
			t.Fatal(err)
		}
	}
	return notices
}

func TestARefusalNamesItsCause(t *testing.T) {
	heap := refusals.New(4)
	heap.Add(5, contract.Verdict{Change: 1}, "", start)
	heap.Add(6, contract.Verdict{Refusal: contract.Invalid, Sender: "ci", Problems: []contract.Problem{{Field: "spec.x", Message: "unknown\nfield"}}}, "trace", start)
	heap.Add(7, contract.Verdict{Change: 2}, "", start)
	if heap.Due(start) != nil || heap.Told() != 5 {
		t.Fatalf("told through %d at once", heap.Told())
	}
	letters := heap.Due(start.Add(time.Second))
	if got := read(t, letters)[0].Summary; got != "refused an event from ci as Invalid: spec.x: unknown field" || letters[0].Trace != "trace" || heap.Told() != 7 {
		t.Errorf("%q in %q, through %d", got, letters[0].Trace, heap.Told())
	}
}

func TestAFloodMakesFewNoticesAndLosesNoCount(t *testing.T) {
	verdict := contract.Verdict{Refusal: contract.Malformed, ID: strings.Repeat("x", 1<<16), Problems: make([]contract.Problem, 100)}
	verdict.Problems[0].Object = api.Key{Kind: api.KindSecret, Name: verdict.ID}
	for _, gap := range []time.Duration{10 * time.Millisecond, 2 * time.Second} {
		heap, sent := refusals.New(0), 0
		var letters []wire.Letter
		for passed := time.Duration(0); passed < 11*time.Minute; passed += 10 * time.Millisecond {
			if passed%gap == 0 && passed < 10*time.Minute {
				sent++
				heap.Add(uint64(sent), verdict, "", start.Add(passed))
			}
			letters = append(letters, heap.Due(start.Add(passed))...)
		}
		for i, notice := range read(t, letters) {
			sent -= notice.EventCount
			if len(letters[i].Body) > 16<<10 {
				t.Errorf("a notice of %d bytes", len(letters[i].Body))
			}
		}
		if sent != 0 || len(letters) > 16 {
			t.Errorf("one in each %s: %d notices, and %d refusals untold", gap, len(letters), sent)
		}
	}
}
