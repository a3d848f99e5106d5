package record

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

var (
	web, db = ledger.Key{Profile: api.Key{Name: "web"}}, ledger.Key{Profile: api.Key{Name: "db"}}
	noon    = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
)

func object(name string) wire.OwnedObject {
	return wire.OwnedObject{ObjectID: api.ObjectID{Kind: "ConfigMap", Name: name}}
}

func enter(r *Record, key ledger.Key, entry Entry) { r.Enter(r.Of(key, "one"), entry, noon) }

func describe(writes []Write) (text string) {
	for _, w := range writes {
		text += fmt.Sprintf("%s:%s:%d:%s ", w.Outcome.Profile.Name, w.Outcome.State, len(w.Outcome.Objects), w.Outcome.Applied)
	}
	return strings.TrimSpace(text)
}

func TestWritesKeepTheOrderOfEntries(t *testing.T) {
	r := New(api.Key{}, progress.Outcomes{})
	enter(r, web, Begun{Wanted: []wire.OwnedObject{object("a")}})
	enter(r, web, Waiting("for a hook"))
	handover := []ledger.Transfer{{From: web, To: db, Object: object("a")}}
	enter(r, db, Received(handover))
	enter(r, web, Gave(handover))
	// A crash after any of these must leave the object on some unit's record.
	if got, want := describe(r.TakeWrites()), "web:Provisioning:1: db:Pending:1: web:Provisioning:0:"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEntryThatMayBeLostIsDeferred(t *testing.T) {
	r := New(api.Key{}, progress.Outcomes{})
	enter(r, web, Begun{})
	begun := r.TakeWrites()[0].Outcome
	enter(r, web, Applied("digest"))
	if writes := r.TakeWrites(); len(writes) > 0 || begun.Applied != "" {
		t.Errorf("wrote %q at once, or edited the outcome before", describe(writes))
	}
	r.QueueDeferred(web)
	r.QueueDeferred(web)
	if got, want := describe(r.TakeWrites()), "web:Provisioning:0:digest"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAConclusionCountsOnlyTheUnitsOwnFailures(t *testing.T) {
	for name, c := range map[string]struct {
		result   Result
		attempts int
		retry    time.Duration
	}{
		"a success":             {Result{State: api.StateProvisioned}, 0, 0},
		"a conflict":            {Result{State: api.StateConflict}, 0, 0},
		"a failure":             {Result{State: api.StateFailed}, 3, 3 * time.Second},
		"a lasting failure":     {Result{State: api.StateFailed, Lasting: true}, 3, 0},
		"an unanswered request": {Result{State: api.StateFailed, Lasting: true, Unanswered: true}, 2, 2 * time.Second},
	} {
		o := wire.Outcome{Attempts: 2}
		Concluded{Result: c.result, Backoff: func(n int) time.Duration { return time.Duration(n) * time.Second }}.apply(&o, noon)
		if o.Attempts != c.attempts || o.NextRetry.IsZero() != (c.retry == 0) || c.retry != 0 && o.NextRetry.Sub(noon) != c.retry {
			t.Errorf("%s: %d attempts, and a retry at %s", name, o.Attempts, o.NextRetry)
		}
	}
}

func TestOnlyAnOverrideTurnsAWantedObjectStale(t *testing.T) {
	for _, override := range []bool{false, true} {
		o := wire.Outcome{Objects: []wire.OwnedObject{object("wanted"), object("other")}}
		Unwanted{Objects: []wire.OwnedObject{object("wanted"), object("former")}, Override: override}.apply(&o, noon)
		if len(o.Objects) != 3 || o.Objects[0].Stale != override || o.Objects[1].Stale || !o.Objects[2].Stale {
			t.Errorf("with Override %t: %+v", override, o.Objects)
		}
	}
}
