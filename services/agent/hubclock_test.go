package agent

import (
	"testing"
	"time"

	"github.com/tenderfleet/tender/internal/agentlink"
	"github.com/tenderfleet/tender/internal/wire"
)

func TestTheHubsLead(t *testing.T) {
	asked := time.Now()
	for name, c := range map[string]struct{ hub, answered, want time.Duration }{
		"the clocks agree":        {50 * time.Millisecond, 100 * time.Millisecond, 0},
		"the welcome was stalled": {0, 9 * time.Second, 0},
		"the agent is behind":     {time.Hour, 100 * time.Millisecond, time.Hour},
		"the agent is ahead":      {-48 * time.Hour, 100 * time.Millisecond, -48 * time.Hour},
	} {
		clock := hubClock{hub: asked.Add(c.hub).Round(0), asked: asked, answered: asked.Add(c.answered)}
		if got := clock.lead(asked.Add(time.Minute)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestARetryDoesNotWaitForAClockThatWasSetBack(t *testing.T) {
	now := time.Now()
	failed := wire.Outcome{Time: now.AddDate(1, 0, 0), NextRetry: now.AddDate(1, 0, 0).Add(time.Minute)}
	loaded, err := recordOf(&agentlink.Update{Entries: []agentlink.Entry{{Outcome: failed}}, Report: &wire.Report{}}, now)
	must(t, err)
	entries, err := loaded.entriesFrom(0)
	must(t, err)
	if got := entries[0].Outcome.NextRetry.Sub(now); got != time.Minute {
		t.Errorf("the retry is in %s", got)
	}
}
