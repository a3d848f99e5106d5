package chaos

import (
	"slices"
	"testing"
)

func TestJudge(t *testing.T) {
	// The profile top has the object web, and depends on base, which has db.
	both := func(value int) wish {
		return wish{objects: map[string]wanted{"db": {value, "base"}, "web": {value, "top"}}, needs: map[string][]string{"base": {}, "top": {"base"}}}
	}
	moved := wish{objects: map[string]wanted{"db": {1, "other"}, "web": {1, "other"}}, needs: map[string][]string{"other": {}}}
	paced := func(value int) wish {
		w := both(value)
		w.paced = []string{"top"}
		return w
	}
	set := func(object string, value, sent int) event { return event{object: object, value: value, sent: sent} }
	del := func(object string, sent int) event { return event{object: object, deleted: true, sent: sent} }
	for _, c := range []struct {
		name    string
		wishes  []wish
		history []event
		want    []string
	}{
		{"a rollout in order", []wish{{}, both(1)}, []event{set("db", 1, 1), set("web", 1, 1)}, nil},
		{"a skipped edit", []wish{both(1), both(2), both(3)}, []event{set("db", 3, 2), set("web", 3, 2)}, nil},
		{"work that finishes after a newer edit", []wish{both(1), both(2), both(3)}, []event{set("db", 2, 1), set("db", 3, 2), set("web", 2, 2), set("web", 3, 2)}, nil},
		{"a removal in reverse", []wish{both(1), {}}, []event{del("web", 1), del("db", 1)}, nil},
		{"a late removal that is made good", []wish{both(1), {}, both(1)}, []event{del("web", 2), set("web", 1, 2)}, nil},
		{"a move in place", []wish{both(1), moved}, []event{set("web", 1, 1)}, nil},
		{"a paced dependent that lags", []wish{paced(1), paced(2), paced(3)}, []event{set("db", 3, 2), set("web", 2, 2), set("web", 3, 2)}, nil},

		{"a dependent that lags", []wish{both(1), both(2), both(3)}, []event{set("db", 3, 2), set("web", 2, 2), set("web", 3, 2)}, []string{"web was set to 2 before its prerequisite db"}},
		{"a paced dependent goes first", []wish{paced(1), paced(2)}, []event{set("web", 2, 1), set("db", 2, 1)}, []string{"web was set to 2 before its prerequisite db"}},
		{"a dependent goes first", []wish{both(1), both(2)}, []event{set("web", 2, 1), set("db", 2, 1)}, []string{"web was set to 2 before its prerequisite db"}},
		{"a prerequisite leaves first", []wish{both(1), {}}, []event{del("db", 1), del("web", 1)}, []string{"db was deleted before its dependent web"}},
		{"a move by deleting", []wish{both(1), moved}, []event{del("web", 1), set("web", 1, 1)}, []string{"web was deleted while it was wanted"}},
		{"a removal before its edit", []wish{both(1), {}}, []event{del("web", 0), del("db", 1)}, []string{"web was deleted while it was wanted"}},
		{"an old job comes back", []wish{both(1), both(2)}, []event{set("db", 2, 1), set("web", 2, 1), set("db", 1, 1), set("db", 2, 1)}, []string{"db went back from 2 to 1"}},
		{"an unwanted object comes and goes", []wish{{}}, []event{set("db", 1, 0), del("db", 0)}, []string{"db was set to 1, which nothing wanted"}},
		{"a lost edit", []wish{both(1), both(2)}, nil, []string{"it ends with map[db:1 web:1], not map[db:2 web:2]"}},
		{"a forgotten object", []wish{both(1), {}}, []event{del("web", 1)}, []string{"it ends with map[db:1], not map[]"}},
	} {
		if got := review(c.wishes, c.history, &tally{}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
