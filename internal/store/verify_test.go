package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/bus"
	"github.com/tenderfleet/tender/internal/store"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

func TestVerifyFindsWhatTheStoreHasLost(t *testing.T) {
	type numbers = []api.ChangeNumber
	for name, c := range map[string]struct {
		changes                 numbers
		snapshot, mark, verdict api.ChangeNumber
		verdictAge              time.Duration
		answered, purged        uint64
		want                    string
	}{
		"an empty store":                       {},
		"every change":                         {changes: numbers{1, 2, 3}, mark: 3, verdict: 3, answered: 3, purged: 3},
		"a folded log":                         {changes: numbers{7, 8}, snapshot: 7, mark: 8},
		"a gap that a snapshot covers":         {changes: numbers{2, 7, 8}, snapshot: 7},
		"a fold that was cut short":            {changes: numbers{5, 6, 7, 8}, snapshot: 7, mark: 8},
		"a verdict from before the stream":     {changes: numbers{1}, verdict: 50, verdictAge: time.Hour},
		"a restore that is under way":          {verdict: 50},
		"the first change is gone":             {changes: numbers{2, 3}, want: "lacks change 1"},
		"a change after the snapshot is gone":  {changes: numbers{7, 9}, snapshot: 7, want: "lacks change 8"},
		"the mark knows of a later change":     {changes: numbers{1}, mark: 2, want: "lacks change 2"},
		"a verdict knows of a later change":    {changes: numbers{1, 2}, mark: 2, verdict: 4, want: "lacks change 3"},
		"only the queue knows of later events": {changes: numbers{1}, mark: 1, answered: 1, purged: 3, want: "events 2 to 3"},
	} {
		t.Run(name, func(t *testing.T) {
			b, ctx := open(t), t.Context()
			for _, number := range c.changes {
				check(t, b.Publish(ctx, bus.Compose(ctx, b, wire.ChangeSubject(number), wire.TypeChange, wire.Change{Number: number, Snapshot: number == c.snapshot})))
			}
			for range c.purged {
				check(t, store.InboxOf(b).Submit(ctx, bus.Compose(ctx, b, wire.EventSubject("test"), "test", "")))
			}
			check(t, b.Purge(ctx, bus.Events, "", c.purged+1))
			check(t, b.Publish(ctx,
				bus.Compose(ctx, b, wire.MarkSubject, wire.TypeMark, wire.Mark{Change: c.mark}),
				bus.Compose(ctx, b, wire.IntakeSubject, wire.TypeIntake, wire.Intake{Stream: must(store.InboxOf(b).Backlog(ctx))(t).Created, Event: c.answered}),
				bus.Compose(ctx, b, wire.VerdictSubject("test", "1"), wire.TypeVerdict, contract.Verdict{Change: c.verdict, Time: time.Now().Add(-c.verdictAge)}),
			))
			if err := store.Verify(ctx, b); c.want == "" && err != nil || c.want != "" && (!errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
