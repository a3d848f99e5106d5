package notify

import (
	"fmt"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// outageDelay is how long a repository must have failed before that is told. The planner retries several times meanwhile.
const outageDelay = time.Minute

// ToldSyncs is what notices have said of each FleetSync.
type ToldSyncs map[api.Key]wire.NotifiedSync

// SyncNews is the notices about FleetSyncs that are due, and the record of having sent them.
type SyncNews struct {
	Notices []wire.PendingNotice
	Told    ToldSyncs
}

// News is nil in all folds but the first.
func (t ToldSyncs) News(f *fold.Fleet, now time.Time) *SyncNews {
	if !f.First() {
		return nil
	}
	news := &SyncNews{Told: ToldSyncs{}}
	for _, sync := range f.Desired.FleetSyncs() {
		key := api.KeyOf(sync)
		told := t[key]
		if told.UID != sync.UID {
			told = wire.NotifiedSync{UID: sync.UID}
		}
		add := func(kind contract.Type, what, reason string, body contract.FleetSyncNotice) {
			body.FleetSync, body.Notice = key, contract.Notice{Summary: wording.Summary(fmt.Sprint(key, " ", what), reason), Time: now}
			news.Notices = append(news.Notices, wire.PendingNotice{Type: kind, Time: now, Body: wire.Canonical(body)})
		}

		ready := sync.Ready()
		if told.Down && (ready.Reason == api.ReasonSynced || ready.Reason == api.ReasonCommitRefused) {
			told.Down = false
			add(contract.TypeRepositoryUp, "can fetch its repository again", "", contract.FleetSyncNotice{})
		}
		for _, v := range f.Desired.SyncVerdicts(key) {
			// A snapshot shows a verdict again, under a later change.
			if v.Change <= told.Through || v.Refused() == told.Refused {
				continue
			}
			told.Through, told.Refused = v.Change, v.Refused()
			body := contract.FleetSyncNotice{Commit: &v.Commit, Problems: v.Problems[:min(len(v.Problems), contract.MostNamed)]}
			if told.Refused == "" {
				add(contract.TypeFleetSyncRecovered, "is in sync again, at "+v.Commit.Short(), "", body)
			} else {
				add(contract.TypeCommitRefused, "refused "+v.Commit.Short(), v.Problems[0].String(), body)
			}
		}
		if !told.Down && ready.Reason == api.ReasonFetchFailed && now.Sub(ready.LastTransitionTime.Time) >= outageDelay {
			told.Down = true
			add(contract.TypeRepositoryDown, "cannot follow its repository", ready.Message, contract.FleetSyncNotice{Message: ready.Message})
		}
		news.Told[key] = told
	}
	return news
}
