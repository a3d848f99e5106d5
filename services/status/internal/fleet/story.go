package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// story is the items of one topic, on their way into a notice.
type story struct {
	affected contract.Affected
	last     *member
	units    map[contract.ProfileUnit]bool
	profiles map[api.Key]bool
	messages multiset[string]
	// newest is the job that the latest change has caused.
	newest    *wire.Job
	deletions deletions
}

func newStory() *story {
	return &story{units: map[contract.ProfileUnit]bool{}, profiles: map[api.Key]bool{}, messages: multiset[string]{}}
}

// add must get the clusters in order.
func (s *story) add(m *member, it item) {
	if m != s.last {
		s.last, s.affected.ClusterCount = m, s.affected.ClusterCount+1
		if len(s.affected.Clusters) < contract.MostNamed {
			s.affected.Clusters = append(s.affected.Clusters, m.key)
		}
	}
	if it.job != nil && (s.newest == nil || it.job.Change > s.newest.Change) {
		s.newest = it.job
	}
	s.deletions.add(it)
	if it.topic.kind != contract.TypeProfileReady {
		s.units[contract.ProfileUnit{Profile: it.profile, UnitID: it.unit}], s.profiles[it.profile] = true, true
		s.messages.count(it.message, +1)
	}
}

func (s *story) letter(t topic, now time.Time) wire.Letter {
	job := cmp.Or(s.newest, &wire.Job{})
	letter := wire.Letter{Type: t.kind, Time: now, Trace: job.Trace}
	head := func(reason, format string, args ...any) contract.Notice {
		return contract.Notice{Summary: wording.Summary(fmt.Sprintf(format, args...), reason), Time: now}
	}
	clusters := wording.OneOrMany(s.affected.ClusterCount, s.affected.Clusters[0].Path(), "clusters")
	message := wordsOf(s.messages, t.pattern)
	switch t.kind {
	case contract.TypeProfileReady:
		letter.Body = wire.Canonical(contract.ProfileNotice{
			Notice: head("", "%s is ready on %s", t.profile, clusters), Affected: s.affected, Profile: t.profile, Change: job.Change,
		})
	case contract.TypeProfileCompleted:
		letter.Body = wire.Canonical(contract.ProfileNotice{
			Notice: head("", "%s is ready on all its clusters (%d)", t.profile, s.affected.ClusterCount), Affected: s.affected, Profile: t.profile, Change: job.Change,
		})
	case contract.TypeDriftRepaired:
		objects, _ := cut(slices.Sorted(maps.Keys(s.messages)), contract.MostNamed)
		// No change has caused drift, so it is in no trace.
		letter.Trace, letter.Body = "", wire.Canonical(contract.DriftNotice{
			Notice:   head("", "repaired %s of %s on %s", wording.OneOrMany(len(s.messages), objects[0], "objects"), t.profile, clusters),
			Affected: s.affected, Profile: t.profile, Objects: objects,
		})
	case contract.TypeClusterDown:
		letter.Body = wire.Canonical(contract.ClusterNotice{Notice: head(message, "%s went down", clusters), Affected: s.affected, Message: message})
	case contract.TypeClusterUp:
		letter.Body = wire.Canonical(contract.ClusterNotice{Notice: head("", "%s came back", clusters), Affected: s.affected})
	case contract.TypeRemovalHeld:
		profiles, _ := cut(slices.SortedFunc(maps.Keys(s.profiles), api.Key.Compare), contract.MostNamed)
		summary := "removals of %s from %s wait for `tender approve`"
		if t.restored {
			summary = "units of %s on %s differ from the restored backup, and wait for `tender approve`"
		}
		letter.Body = wire.Canonical(contract.RemovalNotice{
			Notice:   head(firstOf(s.deletions.held), summary, wording.OneOrMany(len(s.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: s.affected, Profiles: profiles, Held: s.deletions.held,
		})
	case contract.TypeRemovalDone:
		profiles, _ := cut(slices.SortedFunc(maps.Keys(s.profiles), api.Key.Compare), contract.MostNamed)
		d := s.deletions
		letter.Body = wire.Canonical(contract.CleanupNotice{
			Notice:   head(firstOf(d.left), "%s of %s on %s", d.summary(), wording.OneOrMany(len(s.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: s.affected, Profiles: profiles, DeletedCount: d.deletedCount, Deleted: d.deleted, LeftCount: d.leftCount, Left: d.left,
		})
	default:
		units, _ := cut(slices.SortedFunc(maps.Keys(s.units), func(a, b contract.ProfileUnit) int {
			return cmp.Or(a.Profile.Compare(b.Profile), a.Compare(b.UnitID))
		}), contract.MostNamed)
		what := wording.OneOrMany(len(s.units), units[0].Name+" of "+units[0].Profile.String(), "units")
		notice := head(message, "%s failed on %s", what, clusters)
		if t.gone {
			notice = head("", "%s, which had failed, left %s", what, clusters)
		} else if t.kind == contract.TypeUnitRecovered {
			notice = head("", "%s recovered on %s", what, clusters)
		}
		letter.Body = wire.Canonical(contract.UnitNotice{Notice: notice, Affected: s.affected, Units: units, Message: message})
	}
	return letter
}
