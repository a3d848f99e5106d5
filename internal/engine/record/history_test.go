package record

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestHistory(t *testing.T) {
	moves := map[rune]wire.Outcome{
		'.': {State: api.StateProvisioning},
		'P': {State: api.StateProvisioned},
		'a': {State: api.StateFailed, Message: "a", Attempts: 1},
		'b': {State: api.StateFailed, Message: "b", Attempts: 1},
		'?': {State: api.StateFailed, Message: "a check does not pass yet"},
		'D': {State: api.StateProvisioned, Inputs: wire.Inputs{DryRun: true}},
	}
	for story, want := range map[string]string{
		".P":        "",
		"?P":        "",
		"D.P":       "",
		".P.":       "P",
		".P.a.a.a":  "a+2 P",
		"aab.P":     "P b a+1",
		"Pababab.P": "P b a b a",
	} {
		last := wire.Outcome{State: api.StatePending}
		for _, move := range story {
			next := moves[move]
			next.History = history(&last, &next)
			last = next
		}
		var got []string
		for _, c := range last.History {
			word := map[bool]string{true: "P", false: c.Message}[c.State == api.StateProvisioned]
			got = append(got, strings.TrimSuffix(fmt.Sprint(word, "+", c.Repeats), "+0"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", story, got, want)
		}
	}
}
