package audit_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/audit"
)

const day = 24 * time.Hour

var began = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnEntrySaysWhatWasDone(t *testing.T) {
	web, eu := api.Key{Kind: api.KindClusterProfile, Name: "web"}, api.Key{Kind: api.KindCluster, Namespace: "default", Name: "eu"}
	result := func(key api.Key, effect contract.Effect) []contract.Result {
		return []contract.Result{{Object: key, Effect: effect}}
	}
	promotion, summary := api.Key{Kind: api.KindClusterPromotion, Name: "p"}, api.Key{Kind: api.KindClusterSummary, Name: "s"}
	for _, c := range []struct {
		event  audit.Event
		change wire.Change
		want   string
	}{
		{
			audit.Event{Type: contract.TypeApply, Results: append(result(eu, contract.Unchanged), result(web, contract.Pruned)...)},
			wire.Change{Delete: []api.Key{web, {Kind: api.KindSession, Name: "s"}, summary}, Steering: wire.Steering{Approves: true}},
			"apply [{ClusterProfile web pruned} {Session s deleted}] approves its removals",
		},
		{
			audit.Event{Type: contract.TypeApprove, Data: []byte(`{"cluster":"SveltosCluster/default/eu"}`), Results: result(web, contract.Approved)}, wire.Change{},
			"approve [{ClusterProfile web approved} {SveltosCluster default/eu approved}] SveltosCluster default/eu",
		},
		{
			audit.Event{Type: contract.TypePromote, Data: []byte(`{"stage":"prod","revision":3}`), Results: result(promotion, contract.Promoted)}, wire.Change{},
			"promote [{ClusterPromotion p promoted}] revision 3 at stage prod",
		},
		{audit.Event{Type: contract.TypeAbort, Results: result(promotion, contract.Aborted)}, wire.Change{}, "abort [{ClusterPromotion p aborted}] "},
		{
			audit.Event{Type: contract.TypeRetry, Data: []byte(`{"profile":"ClusterProfile/web"}`), Results: result(summary, contract.Retried)}, wire.Change{},
			"retry [{ClusterProfile web retried}] ClusterProfile web",
		},
		{audit.Event{Type: contract.TypePause, Data: []byte(`{"reason":"freeze"}`)}, wire.Change{}, "pause [] the fleet: freeze"},
		{audit.Event{Type: contract.TypeAnnotate, Data: []byte(`{"set":{"a":"VALUE"},"remove":["b"]}`)}, wire.Change{}, "annotate [] a b-"},
		{audit.Event{Type: contract.TypeSync, Results: result(web, contract.Created)}, wire.Change{}, "sync [{ClusterProfile web created}] "},
		{audit.Event{Type: contract.TypeSync}, wire.Change{Delete: []api.Key{{Kind: api.KindConfigMap, Name: "noted"}}}, ""},
		{audit.Event{Type: "com.example.order", Results: result(web, contract.Created)}, wire.Change{}, ""},
	} {
		audit.RecordEvent(&c.change, c.event)
		got := ""
		for _, entry := range c.change.Audit.Entries {
			got += fmt.Sprintf("%s %v %s", entry.Action, entry.Objects, entry.Detail)
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestEveryEventOfUsersHasAnEntry(t *testing.T) {
	for _, e := range contract.Events() {
		var c wire.Change
		audit.RecordEvent(&c, audit.Event{Type: e.Type})
		if len(c.Audit.Entries) != 1 || !slices.Contains(contract.Actions(), c.Audit.Entries[0].Action) {
			t.Errorf("%s has the entries %v", e.Type, c.Audit.Entries)
		}
	}
}

func TestPagesOfAnswersHaveEachKeptEntryOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var trail wire.Audit
	var all []contract.AuditEntry
	blobs, now := map[api.Digest][]byte{}, began
	for n := range 600 {
		now = now.Add(day)
		entry := contract.AuditEntry{Change: api.ChangeNumber(2*n + 1), Time: now, By: []string{"ci", "corp:ada"}[random.IntN(2)]}
		for i := range random.IntN(320) {
			entry.Objects = append(entry.Objects, contract.Result{Object: api.Key{Kind: api.KindSecret, Name: fmt.Sprint(i)}})
		}
		all = append(all, entry)
		trail.Fold(wire.Audit{Entries: []contract.AuditEntry{entry}}, false)
		if random.IntN(20) == 0 {
			sealed, pages := audit.Seal(trail, now)
			trail.Fold(sealed, true)
			maps.Copy(blobs, pages)
		}
	}
	if len(trail.Pages) < 2 || len(trail.Pages) == len(blobs) {
		t.Fatalf("%d of %d pages are kept", len(trail.Pages), len(blobs))
	}
	since, until := now.Add(-90*day), now.Add(-60*day)
	for _, c := range []struct {
		query  contract.AuditQuery
		passes func(contract.AuditEntry) bool
	}{
		{contract.AuditQuery{Limit: 1000}, func(contract.AuditEntry) bool { return true }},
		{contract.AuditQuery{By: "Ada"}, func(e contract.AuditEntry) bool { return e.By == "corp:ada" }},
		{contract.AuditQuery{Kind: api.KindSecret, Name: "300"}, func(e contract.AuditEntry) bool { return len(e.Objects) > 300 }},
		{contract.AuditQuery{Since: since, Until: until, Limit: 7}, func(e contract.AuditEntry) bool { return !e.Time.Before(since) && e.Time.Before(until) }},
	} {
		var got, want []api.ChangeNumber
		for _, entry := range slices.Backward(all[len(all)-limits.AuditDays-1:]) {
			if c.passes(entry) {
				want = append(want, entry.Change)
			}
		}
		pages := 0
		for query := c.query; pages == 0 || query.Continue != 0; pages++ {
			answer, err := audit.Search(trail, query, now, func(digest api.Digest) ([]byte, error) { return blobs[digest], nil })
			if err != nil {
				t.Fatal(err)
			}
			for _, entry := range answer.Items {
				got = append(got, entry.Change)
			}
			query.Continue = answer.Continue
		}
		if !slices.Equal(got, want) || pages < 2 {
			t.Errorf("%+v gives in %d pages\n%v, want\n%v", c.query, pages, got, want)
		}
	}
	if _, err := audit.Search(trail, contract.AuditQuery{}, now, func(api.Digest) ([]byte, error) { return nil, nil }); err == nil {
		t.Error("a lost page has gone unnoticed")
	}
}

func TestAPageGoesOnceLaterOnesHaveThePromisedRows(t *testing.T) {
	for last, want := range map[int]int{limits.AuditRows - 1: 2, limits.AuditRows: 1} {
		sealed, _ := audit.Seal(wire.Audit{Pages: []wire.AuditPage{{Rows: 500, Latest: began}, {Rows: 500, Latest: began}, {Rows: last, Latest: began}}}, began)
		if len(sealed.Pages) != want || sealed.Pages[want-1].Rows != last {
			t.Errorf("with %d later rows, these stay: %v", last, sealed.Pages)
		}
	}
}
