package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// content gathers the items of one topic, and makes their notice.
type content struct {
	affected    contract.Affected
	lastCluster api.Key
	units       map[contract.ProfileUnit]bool
	profiles    map[api.Key]bool
	messages    fold.Multiset[string]
	// newest is the job that the latest change has caused.
	newest *wire.Job
	// The lists have the first few objects that were deleted, left in place, or wait for approval, once each.
	deleted, left, awaiting []string
	deletedCount, leftCount int
}

func newContent() *content {
	return &content{units: map[contract.ProfileUnit]bool{}, profiles: map[api.Key]bool{}, messages: fold.Multiset[string]{}}
}

// add must get the clusters in order.
func (c *content) add(cluster api.Key, it item) {
	if cluster != c.lastCluster {
		c.lastCluster = cluster
		c.affected.ClusterCount++
		c.affected.Clusters = appendFew(c.affected.Clusters, cluster)
	}
	if it.job != nil && (c.newest == nil || it.job.Change > c.newest.Change) {
		c.newest = it.job
	}
	if it.topic.kind != contract.TypeProfileReady {
		c.units[contract.ProfileUnit{Profile: it.profile, UnitID: it.unit}] = true
		c.profiles[it.profile] = true
		c.messages[it.message]++
	}
	if it.request != nil {
		c.awaiting = appendFew(c.awaiting, progress.DescribeRequest(*it.request, true))
	}
	if it.cleanup != nil {
		c.deletedCount += it.cleanup.DeletedCount
		for _, id := range it.cleanup.Deleted {
			c.deleted = appendFew(c.deleted, id.String())
		}
		for _, left := range it.cleanup.Left[it.cleanup.LeftBefore:] {
			c.leftCount++
			c.left = appendFew(c.left, left.String())
		}
	}
}

// appendFew adds a value, unless the list has it or is as long as a notice allows.
func appendFew[T comparable](list []T, value T) []T {
	if len(list) < contract.MostNamed && !slices.Contains(list, value) {
		return append(list, value)
	}
	return list
}

// firstFew returns as many of the smallest keys as a notice allows.
func firstFew[Key comparable, Value any](all map[Key]Value, compare func(a, b Key) int) []Key {
	return slices.SortedFunc(maps.Keys(all), compare)[:min(len(all), contract.MostNamed)]
}

func (c *content) notice(t topic, now time.Time) wire.PendingNotice {
	job := cmp.Or(c.newest, &wire.Job{})
	notice := wire.PendingNotice{Type: t.kind, Time: now, Trace: job.Trace}
	head := func(reason, format string, args ...any) contract.Notice {
		return contract.Notice{Summary: wording.Summary(fmt.Sprintf(format, args...), reason), Time: now}
	}
	clusters := wording.OneOrMany(c.affected.ClusterCount, c.affected.Clusters[0].Path(), "clusters")
	message := fold.CommonMessage(c.messages, t.pattern)
	profiles := firstFew(c.profiles, api.Key.Compare)
	switch t.kind {
	case contract.TypeProfileReady, contract.TypeProfileCompleted:
		if t.kind == contract.TypeProfileCompleted {
			clusters = fmt.Sprintf("all its clusters (%d)", c.affected.ClusterCount)
		}
		notice.Body = wire.Canonical(contract.ProfileNotice{
			Notice: head("", "%s is ready on %s", t.profile, clusters), Affected: c.affected, Profile: t.profile, Change: job.Change,
		})
	case contract.TypeDriftRepaired:
		objects := firstFew(c.messages, strings.Compare)
		notice.Trace = "" // No change has caused the drift.
		notice.Body = wire.Canonical(contract.DriftNotice{
			Notice:   head("", "repaired %s of %s on %s", wording.OneOrMany(len(c.messages), objects[0], "objects"), t.profile, clusters),
			Affected: c.affected, Profile: t.profile, Objects: objects,
		})
	case contract.TypeClusterDown:
		notice.Body = wire.Canonical(contract.ClusterNotice{Notice: head(message, "%s went down", clusters), Affected: c.affected, Message: message})
	case contract.TypeClusterUp:
		notice.Body = wire.Canonical(contract.ClusterNotice{Notice: head("", "%s came back", clusters), Affected: c.affected})
	case contract.TypeRemovalHeld:
		summary := "removals of %s from %s wait for `tender approve`"
		if t.restored {
			summary = "units of %s on %s differ from the restored backup, and wait for `tender approve`"
		}
		notice.Body = wire.Canonical(contract.RemovalNotice{
			Notice:   head(cmp.Or(c.awaiting...), summary, wording.OneOrMany(len(c.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: c.affected, Profiles: profiles, AwaitsApproval: c.awaiting,
		})
	case contract.TypeRemovalDone:
		notice.Body = wire.Canonical(contract.CleanupNotice{
			Notice:   head(cmp.Or(c.left...), "%s of %s on %s", c.describeCleanup(), wording.OneOrMany(len(c.profiles), profiles[0].String(), "profiles"), clusters),
			Affected: c.affected, Profiles: profiles, DeletedCount: c.deletedCount, Deleted: c.deleted, LeftCount: c.leftCount, Left: c.left,
		})
	default:
		units := firstFew(c.units, func(a, b contract.ProfileUnit) int { return cmp.Or(a.Profile.Compare(b.Profile), a.Compare(b.UnitID)) })
		what := wording.OneOrMany(len(c.units), units[0].Name+" of "+units[0].Profile.String(), "units")
		summary := head(message, "%s failed on %s", what, clusters)
		if t.gone {
			summary = head("", "%s, which had failed, left %s", what, clusters)
		} else if t.kind == contract.TypeUnitRecovered {
			summary = head("", "%s recovered on %s", what, clusters)
		}
		notice.Body = wire.Canonical(contract.UnitNotice{Notice: summary, Affected: c.affected, Units: units, Message: message})
	}
	return notice
}

func (c *content) describeCleanup() string {
	var parts []string
	if c.deletedCount > 0 {
		parts = append(parts, "deleted "+wording.OneOrMany(c.deletedCount, c.deleted[0], "objects"))
	}
	if c.leftCount > 0 {
		parts = append(parts, "left "+wording.OneOrMany(c.leftCount, "1 object", "objects"))
	}
	return strings.Join(parts, " and ")
}
