package notify

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// Told has the time of the last milestone that has had its notice, by the promotion's name. It is nil if there is no
// record of earlier notices, as after a restore.
type Told map[string]time.Time

// Untold has an entry for each stored promotion, with the milestones that have had no notice.
type Untold map[string][]api.Milestone

// Untold is empty in all folds but the first. Without a record it leaves out the runs before the latest.
func (t Told) Untold(f *fold.Fleet) Untold {
	if !f.First() {
		return nil
	}
	untold := Untold{}
	for _, p := range f.Desired.Promotions() {
		var news []api.Milestone
		for _, m := range p.Run.Milestones {
			if t == nil && m.Kind == api.MilestoneStarted {
				news = nil
			}
			if m.Time.After(t[p.Object.Name]) {
				news = append(news, m)
			}
		}
		untold[p.Object.Name] = news
	}
	return untold
}

// Tell makes a notice of each milestone in the surveys, and returns the record of having sent them.
func (t Told) Tell(surveys []Survey, now time.Time) (notices []wire.PendingNotice, next Told) {
	next = Told{}
	for i := range surveys {
		untold := surveys[i].Untold
		for _, name := range slices.Sorted(maps.Keys(untold)) {
			next[name] = t[name]
			for _, m := range untold[name] {
				notices, next[name] = append(notices, noticeOf(name, m, now)), m.Time
			}
		}
	}
	return notices, next
}

func noticeOf(promotion string, m api.Milestone, now time.Time) wire.PendingNotice {
	var kind contract.Type
	var what string
	switch m.Kind {
	case api.MilestoneStarted:
		kind, what = contract.TypePromotionStarted, "has started"
	case api.MilestonePassed:
		kind, what = contract.TypeStagePassed, "has passed the stage "+m.Stage
	case api.MilestoneAwaiting:
		kind, what = contract.TypePromotionAwaiting, fmt.Sprintf("waits in the stage %s for `tender promote %s`", m.Stage, promotion)
	case api.MilestoneFailed:
		kind, what = contract.TypePromotionFailed, "has failed in the stage "+m.Stage
	case api.MilestoneRolledBack:
		kind, what = contract.TypePromotionRolledBack, "is rolled back"
	case api.MilestoneCompleted:
		kind, what = contract.TypePromotionCompleted, "has passed every stage"
	}
	key := api.Key{Kind: api.KindClusterPromotion, Name: promotion}
	head := contract.Notice{Summary: wording.Summary(fmt.Sprintf("revision %d of %s %s", m.Revision, key, what), m.Message), Time: now}
	body := contract.PromotionNotice{Notice: head, Promotion: key, Revision: m.Revision, Stage: m.Stage, Message: m.Message}
	return wire.PendingNotice{Type: kind, Time: now, Trace: m.Trace, Body: wire.Canonical(body)}
}
