package ledger_test

import (
	"testing"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/pkg/api"
)

func TestSurvey(t *testing.T) {
	type marks = []ledger.Marks
	ahead := ledger.Finding{Ahead: true}
	waits := func(reason string) ledger.Finding { return ledger.Finding{Reason: "ConfigMap x " + reason} }
	for name, c := range map[string]struct {
		marks marks
		asked bool
		want  ledger.Finding
	}{
		"in sync":                          {marks: marks{{Live: "1", Recorded: "1"}}},
		"a first deployment is still due":  {marks: marks{{Wanted: "1"}}},
		"an update is still due":           {marks: marks{{Live: "1", Recorded: "1", Wanted: "2"}}},
		"the update has been made since":   {marks: marks{{Live: "2", Recorded: "1", Wanted: "2"}}, want: ahead},
		"half of the update has been made": {marks: marks{{Live: "2", Recorded: "1", Wanted: "2"}, {Live: "1", Recorded: "1", Wanted: "2"}}, want: ahead},
		"the removal has been made since":  {marks: marks{{Recorded: "1", Unwanted: true}}, want: ahead},
		"a later update has been made":     {marks: marks{{Live: "3", Recorded: "1", Wanted: "2"}}, want: waits("has changed since the backup")},
		"an object has been added":         {marks: marks{{Live: "1"}}, want: waits("has been added since the backup")},
		"an object has gone":               {marks: marks{{Recorded: "1"}}, want: waits("has been removed or handed over since the backup")},
		"a removal is still due":           {marks: marks{{Live: "1", Recorded: "1", Unwanted: true}}, want: waits("was yet to be removed when the backup was restored")},
		"an update cannot be read":         {marks: marks{{Live: "1", Recorded: "1", Unreadable: "bad"}}, want: waits("may be removed by an update that cannot be read: bad")},
		"such an update has nothing there": {marks: marks{{Unreadable: "bad"}}},
		"a user now asks for that update":  {marks: marks{{Live: "1", Recorded: "1", Unreadable: "bad"}}, asked: true},
		"a removal that a user now asks":   {marks: marks{{Live: "1", Recorded: "1", Unwanted: true}}, asked: true},
		"an edit does not drop additions":  {marks: marks{{Live: "1", Unwanted: true}}, asked: true, want: waits("has been added since the backup")},
		"what has moved is named first": {
			marks: marks{{Live: "1", Recorded: "1", Unwanted: true}, {Live: "2", Recorded: "1"}}, want: waits("has changed since the backup (and 1 more)"),
		},
	} {
		for i := range c.marks {
			c.marks[i].ID = api.ObjectID{Kind: "ConfigMap", Name: "x"}
		}
		if got := ledger.Compare(c.marks, c.asked); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
