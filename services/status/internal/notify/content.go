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

// content gathers the items of one topic, and makes their notice. The contents of several folds add up.
type content struct {
	Affected    contract.Affected
	lastCluster api.Key
	Units       unitSet
	Profiles    map[api.Key]bool
	Messages    fold.Multiset[string]
	// Change is the latest that has caused one of the jobs, and Trace is that job's.
	Change api.ChangeNumber
	Trace  string
	// The lists have the first few objects that were deleted, left in place, or wait for approval.
	Deleted, Left, Awaiting mentions
	DeletedCount, LeftCount int
	// Reasons has the first few of a check. Messages counts the clusters that have each.
	Reasons mentions
}

func newContent() *content {
	return &content{Units: unitSet{}, Profiles: map[api.Key]bool{}, Messages: fold.Multiset[string]{}}
}

// add must get the clusters in order.
func (c *content) add(cluster api.Key, it item) {
	if cluster != c.lastCluster {
		c.lastCluster = cluster
		c.Affected.ClusterCount++
		if len(c.Affected.Clusters) < contract.MostNamed {
			c.Affected.Clusters = append(c.Affected.Clusters, cluster)
		}
	}
	if it.check != nil {
		for i, reason := range it.check.reasons {
			if slices.Index(it.check.reasons, reason) == i {
				c.Reasons.add(cluster, reason)
				c.Messages[reason]++
			}
		}
		return
	}
	if it.job != nil {
		c.noteChange(it.job.Change, it.job.Trace)
	}
	if it.topic.kind != contract.TypeProfileReady {
		c.Units[contract.ProfileUnit{Profile: it.profile, UnitID: it.unit}] = true
		c.Profiles[it.profile] = true
		c.Messages[it.message]++
	}
	if it.request != nil {
		c.Awaiting.add(cluster, progress.DescribeRequest(*it.request, true))
	}
	if it.cleanup != nil {
		c.DeletedCount += it.cleanup.DeletedCount
		for _, id := range it.cleanup.Deleted {
			c.Deleted.add(cluster, id.String())
		}
		for _, left := range it.cleanup.Left[it.cleanup.LeftBefore:] {
			c.LeftCount++
			c.Left.add(cluster, left.String())
		}
	}
}

func (c *content) noteChange(change api.ChangeNumber, trace string) {
	if change > c.Change || change == c.Change && c.Trace == "" {
		c.Change, c.Trace = change, trace
	}
}

// sumContents adds up one content of each draft.
func sumContents(drafts []Draft, of func(*Draft) *content) *content {
	sum := newContent()
	for i := range drafts {
		c := of(&drafts[i])
		clusters := fold.SortedKeys(sum.Affected.Clusters, c.Affected.Clusters)
		sum.Affected.Clusters = clusters[:min(len(clusters), contract.MostNamed)]
		sum.Affected.ClusterCount += c.Affected.ClusterCount
		maps.Copy(sum.Units, c.Units)
		maps.Copy(sum.Profiles, c.Profiles)
		for message, count := range c.Messages {
			sum.Messages[message] += count
		}
		sum.noteChange(c.Change, c.Trace)
		sum.Deleted, sum.Left, sum.Awaiting = sum.Deleted.with(c.Deleted), sum.Left.with(c.Left), sum.Awaiting.with(c.Awaiting)
		sum.Reasons = sum.Reasons.with(c.Reasons)
		sum.DeletedCount += c.DeletedCount
		sum.LeftCount += c.LeftCount
	}
	return sum
}

// mentions has as many different texts as a notice allows, each with the first cluster that has it.
type mentions []mention

type mention struct {
	Cluster api.Key
	Text    string
}

func (m *mentions) add(cluster api.Key, text string) {
	if len(*m) < contract.MostNamed && !slices.ContainsFunc(*m, func(known mention) bool { return known.Text == text }) {
		*m = append(*m, mention{cluster, text})
	}
}

func (m *mentions) with(other mentions) (both mentions) {
	all := slices.Concat(*m, other)
	slices.SortStableFunc(all, func(a, b mention) int { return a.Cluster.Compare(b.Cluster) })
	for _, each := range all {
		both.add(each.Cluster, each.Text)
	}
	return both
}

func (m *mentions) texts() (texts []string) {
	for _, each := range *m {
		texts = append(texts, each.Text)
	}
	return texts
}

// firstFew returns as many of the smallest keys as a notice allows.
func firstFew[Key comparable, Value any](all map[Key]Value, compare func(a, b Key) int) []Key {
	return slices.SortedFunc(maps.Keys(all), compare)[:min(len(all), contract.MostNamed)]
}

func (c *content) notice(t topic, now time.Time) wire.PendingNotice {
	notice := wire.PendingNotice{Type: t.kind, Time: now, Trace: c.Trace}
	head := func(reason, format string, args ...any) contract.Notice {
		return contract.Notice{Summary: wording.Summary(fmt.Sprintf(format, args...), reason), Time: now}
	}
	clusters := wording.OneOrMany(c.Affected.ClusterCount, c.Affected.Clusters[0].Path(), "clusters")
	message := fold.CommonMessage(c.Messages, t.pattern)
	profiles := firstFew(c.Profiles, api.Key.Compare)
	switch t.kind {
	case contract.TypeProfileReady, contract.TypeProfileCompleted:
		if t.kind == contract.TypeProfileCompleted {
			clusters = fmt.Sprintf("all its clusters (%d)", c.Affected.ClusterCount)
		}
		notice.Body = wire.Canonical(contract.ProfileNotice{
			Notice: head("", "%s is ready on %s", t.profile, clusters), Affected: c.Affected, Profile: t.profile, Change: c.Change,
		})
	case contract.TypeDriftRepaired:
		objects := firstFew(c.Messages, strings.Compare)
		notice.Trace = "" // No change has caused the drift.
		notice.Body = wire.Canonical(contract.DriftNotice{
			Notice:   head("", "repaired %s of %s on %s", wording.OneOrMany(len(c.Messages), objects[0], "objects"), t.profile, clusters),
			Affected: c.Affected, Profile: t.profile, Objects: objects,
		})
	case contract.TypeAddonDown, contract.TypeAddonUp:
		notice.Body = c.addonNotice(t, clusters, now)
	case contract.TypeHealthCheckFailed, contract.TypeHealthCheckPassed:
		notice.Body = c.checkNotice(t, clusters, now)
	case contract.TypeClusterDown:
		notice.Body = wire.Canonical(contract.ClusterNotice{Notice: head(message, "%s went down", clusters), Affected: c.Affected, Message: message})
	case contract.TypeClusterUp:
		notice.Body = wire.Canonical(contract.ClusterNotice{Notice: head("", "%s came back", clusters), Affected: c.Affected})
	case contract.TypeRemovalHeld:
		summary := "removals of %s from %s wait for `tender approve`"
		if t.restored {
			summary = "units of %s on %s differ from the restored backup, and wait for `tender approve`"
		}
		notice.Body = wire.Canonical(contract.RemovalNotice{
			Notice:   head(cmp.Or(c.Awaiting.texts()...), summary, wording.OneOrMany(len(c.Profiles), profiles[0].String(), "profiles"), clusters),
			Affected: c.Affected, Profiles: profiles, AwaitsApproval: c.Awaiting.texts(),
		})
	case contract.TypeRemovalDone:
		notice.Body = wire.Canonical(contract.CleanupNotice{
			Notice:   head(cmp.Or(c.Left.texts()...), "%s of %s on %s", c.describeCleanup(), wording.OneOrMany(len(c.Profiles), profiles[0].String(), "profiles"), clusters),
			Affected: c.Affected, Profiles: profiles, DeletedCount: c.DeletedCount, Deleted: c.Deleted.texts(), LeftCount: c.LeftCount, Left: c.Left.texts(),
		})
	default:
		units := firstFew(c.Units, func(a, b contract.ProfileUnit) int { return cmp.Or(a.Profile.Compare(b.Profile), a.Compare(b.UnitID)) })
		what := wording.OneOrMany(len(c.Units), units[0].Name+" of "+units[0].Profile.String(), "units")
		summary := head(message, "%s failed on %s", what, clusters)
		if t.gone {
			summary = head("", "%s, which had failed, left %s", what, clusters)
		} else if t.kind == contract.TypeUnitRecovered {
			summary = head("", "%s recovered on %s", what, clusters)
		}
		notice.Body = wire.Canonical(contract.UnitNotice{Notice: summary, Affected: c.Affected, Units: units, Message: message})
	}
	return notice
}

func (c *content) describeCleanup() string {
	var parts []string
	if c.DeletedCount > 0 {
		parts = append(parts, "deleted "+wording.OneOrMany(c.DeletedCount, c.Deleted[0].Text, "objects"))
	}
	if c.LeftCount > 0 {
		parts = append(parts, "left "+wording.OneOrMany(c.LeftCount, "1 object", "objects"))
	}
	return strings.Join(parts, " and ")
}
