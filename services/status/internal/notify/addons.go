package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// findAddons finds the add-ons that have gone down, and those that were told to be down and are so no more.
func (n *news) findAddons(d *damper) {
	c := n.cluster
	for i := range c.Cells {
		down, profile := c.Cells[i].Addon.Down, c.Cells[i].Job.Profile
		if down != nil && !slices.Contains(n.notified.AddonsDown, profile) && d.reached(down.Due) && d.current() {
			message := wording.Shorten(down.Message, longestMessage)
			n.add(item{topic: topic{kind: contract.TypeAddonDown, profile: profile, pattern: n.pattern(message)}, profile: profile, message: message})
		}
	}
	for _, profile := range n.notified.AddonsDown {
		up := topic{kind: contract.TypeAddonUp, profile: profile}
		at, has := c.Position(profile)
		up.gone = !has || !c.Cells[at].Addon.Wanted
		// A pod that crashes again and again is ready for a moment each time.
		if up.gone || c.Cells[at].Addon.Ready && d.lasted(wait{up.kind, profile.String()}) {
			n.add(item{topic: up, profile: profile})
		}
	}
}

func nextAddonsDown(down []api.Key, it item) []api.Key {
	if it.topic.kind == contract.TypeAddonDown {
		return fold.SortedKeys(down, []api.Key{it.profile})
	}
	return slices.DeleteFunc(slices.Clone(down), func(profile api.Key) bool { return profile == it.profile })
}

func (c *content) addonNotice(t topic, clusters string, now time.Time) []byte {
	body := contract.AddonNotice{Affected: c.Affected, Profile: t.profile, Gone: t.gone}
	summary := "%s is ready again on %s"
	if t.kind == contract.TypeAddonDown {
		summary, body.Message = "%s is down on %s", fold.CommonMessage(c.Messages, t.pattern)
	} else if t.gone {
		summary = "%s, which was down, is wanted no more on %s"
	}
	body.Notice = contract.Notice{Summary: wording.Summary(fmt.Sprintf(summary, t.profile, clusters), body.Message), Time: now}
	return wire.Canonical(body)
}
