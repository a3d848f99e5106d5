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
)

// story is the items of one topic, on their way into a notice.
type story struct {
	affected wire.Affected
	last     *member
	units    map[wire.ProfileUnit]bool
	profiles map[api.Key]bool
	messages multiset[string]
	// newest is the job that the latest change has caused.
	newest    *wire.Job
	deletions deletions
}

func newStory() *story {
	return &story{units: map[wire.ProfileUnit]bool{}, profiles: map[api.Key]bool{}, messages: multiset[string]{}}
}

// add must get the clusters in order.
func (s *story) add(m *member, it item) {
	if m != s.last {
		if s.last, s.affected.ClusterCount = m, s.affected.ClusterCount+1; len(s.affected.Clusters) < wire.MostNamed {
			s.affected.Clusters = append(s.affected.Clusters, m.key)
		}
	}
	if it.job != nil && (s.newest == nil || it.job.Change > s.newest.Change) {
		s.newest = it.job
	}
	s.deletions.add(it)
	if it.topic.kind != wire.TypeProfileReady {
		s.units[wire.ProfileUnit{Profile: it.profile, UnitID: it.unit}], s.profiles[it.profile] = true, true
		s.messages.count(it.message, +1)
	}
}

func (s *story) letter(t topic, now time.Time) wire.Letter {
	job := cmp.Or(s.newest, &wire.Job{})
	letter := wire.Letter{Type: t.kind, Time: now, Trace: job.Trace}
	head := func(reason, format string, args ...any) wire.Notice {
		return wire.Notice{Summary: wording.Summary(fmt.Sprintf(format, args...), reason), Time: now}
	}
	clusters := wording.OneOrMany(s.affected.ClusterCount, s.affected.Clusters[0].Path(), "clusters")
	message := wordsOf(s.messages, t.pattern)
	switch t.kind {
	case wire.TypeProfileReady:
		letter.Body = wire.Canonical(wire.ProfileNotice{
			Notice: head("", "%s is ready on %s", t.profile, clusters), Affected: s.affected, Profile: t.profile, Change: job.Change,
		})
	case wire.TypeProfileCompleted:
		letter.Body = wire.Canonical(wire.ProfileNotice{
			Notice: head("", "%s is ready on all its clusters (%d)", t.profile, s.affected.ClusterCount), Affected: s.affected, Profile: t.profile, Change: job.Change,
		})
	case wire.TypeDriftRepaired:
		objects, _ := cut(slices.Sorted(maps.Keys(s.messages)), wire.MostNamed)
		// No change has caused drift, so it is in no trace.
		letter.Trace, letter.Body = "", wire.Canonical(wire.DriftNotice{
			Notice:   head("", "repaired %s of %s on %s", wording.OneOrMany(len(s.messages), objects[0], "objects"), t.profile, clusters),
			Affected: s.affected, Profile: t.profile, Objects: objects,
		})
	case wire.TypeClusterDown:
		letter.Body = wire.Canonical(wire.ClusterNotice{Notice: head(message, "%s went down", clusters), Affected: s.affected, Message: message})
	case wire.TypeClusterUp:
		letter.Body = wire.Canonical(wire.ClusterNotice{Notice: head("", "%s came back", clusters), Affected: s.affected})
	case wire.TypeRemovalHeld:
		profiles, _ := cut(slices.SortedFunc(maps.Keys(s.profiles), api.Key.Compare), wire.MostNamed)
		summary := "removals of %s from %s wait for `tender approve`"
		if t.restored {
			summary = "units of %s on %s differ from the restored backup, and wait for `tender approve`"
		}
		letter.Body = wire.Canonical(wire.RemovalNotice{
			Notice:   head(firstOf(s.deletions.held), summary, wording.OneOrMany(len(s.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: s.affected, Profiles: profiles, Held: s.deletions.held,
		})
	case wire.TypeRemovalDone:
		profiles, _ := cut(slices.SortedFunc(maps.Keys(s.profiles), api.Key.Compare), wire.MostNamed)
		d := s.deletions
		letter.Body = wire.Canonical(wire.CleanupNotice{
			Notice:   head(firstOf(d.left), "%s of %s on %s", d.summary(), wording.OneOrMany(len(s.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: s.affected, Profiles: profiles, DeletedCount: d.deletedCount, Deleted: d.deleted, LeftCount: d.leftCount, Left: d.left,
		})
	default:
		units, _ := cut(slices.SortedFunc(maps.Keys(s.units), func(a, b wire.ProfileUnit) int {
			return cmp.Or(a.Profile.Compare(b.Profile), a.Compare(b.UnitID))
		}), wire.MostNamed)
		what := wording.OneOrMany(len(s.units), units[0].Name+" of "+units[0].Profile.String(), "units")
		notice := head(message, "%s failed on %s", what, clusters)
		if t.gone {
			notice = head("", "%s, which had failed, left %s", what, clusters)
		} else if t.kind == wire.TypeUnitRecovered {
			notice = head("", "%s recovered on %s", what, clusters)
		}
		letter.Body = wire.Canonical(wire.UnitNotice{Notice: notice, Affected: s.affected, Units: units, Message: message})
	}
	return letter
}
