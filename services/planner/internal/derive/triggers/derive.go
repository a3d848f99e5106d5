// Package triggers derives profiles from other systems' events, and from the objects that match on source clusters. It
// keeps both in EventRecords, for each EventTrigger, and renders the records. It does no I/O.
package triggers

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// maxRounds bounds the renderings of a record in one change. One record may want a name that another gives up, or
// refer to what another generates.
const maxRounds = 4

// derivation brings what triggers have generated in line with one draft.
type derivation struct {
	draft  *change.Draft
	stored *catalog.Catalog
	fleet  Fleet
	// staged lies over the draft until commit. A nil entry is a deletion.
	staged map[api.Key]*catalog.Entry
	// due has the records to render, received the records of the draft's own event, and failed the records that failed to render.
	due, received, failed map[api.Key]bool
	// moved has the generated objects that came or went in this round.
	moved map[api.Key]bool

	shares map[api.Tenant]tenancy.Share
	// queries has the digest of each EventSource's query, by name.
	queries map[string]api.Digest
	// leftovers has Sveltos's profiles, once they are needed, and inherited the records made for them. Both go by MatchesLink.
	leftovers map[api.Key][]*api.Profile
	inherited map[api.Key][]api.Key
	// withdrawn has the objects that records have let go, and of which Sveltos has left an original.
	withdrawn map[api.Key]bool

	// overdue is nil unless the draft's cost is bounded. Bytes is then the size of what has been rendered.
	overdue func() bool
	bytes   int
	refused bool
}

// Derivation keeps a draft's foreign event and the clusters' answers, and renders the records that the draft bears on.
func Derivation(fleet Fleet) change.Derivation {
	return func(draft *change.Draft) { derive(draft, fleet) }
}

func derive(draft *change.Draft, fleet Fleet) {
	stored, touched := draft.Stored(), draft.Touched()
	isTrigger := func(key api.Key) bool { return key.Kind == api.KindEventTrigger }
	if draft.Foreign() == nil && stored.Count(api.KindEventTrigger) == 0 && !slices.ContainsFunc(touched, isTrigger) {
		return
	}
	g := &derivation{
		draft: draft, stored: stored, fleet: fleet, staged: map[api.Key]*catalog.Entry{}, shares: map[api.Tenant]tenancy.Share{},
		queries: map[string]api.Digest{}, inherited: map[api.Key][]api.Key{}, withdrawn: map[api.Key]bool{},
		due: map[api.Key]bool{}, received: map[api.Key]bool{}, failed: map[api.Key]bool{}, moved: map[api.Key]bool{},
	}
	if e := draft.Foreign(); e != nil {
		g.overdue = e.Overdue
		g.receive(e)
	}
	for _, key := range touched {
		if key.Kind == api.KindEventRecord && draft.Current(key) == nil {
			g.due[key] = true
		}
		if key.Kind == api.KindRoleRequest {
			g.markLinked(roleRequestsLink())
		}
		if key.Kind == api.KindClusterSet {
			g.followSet(key)
		}
		if stored.CountLinked(key) > 0 && bearsOnRendering(draft.Current(key), stored.Get(key)) {
			g.markLinked(key)
		}
	}
	g.followResources(touched)
	for round := 0; round < maxRounds && len(g.due) > 0; round++ {
		for _, key := range slices.SortedFunc(maps.Keys(g.due), api.Key.Compare) {
			if g.overBudget() {
				return
			}
			g.render(key)
		}
		clear(g.due)
		for key := range g.moved {
			g.markLinked(key)
		}
		if len(g.moved) > 0 {
			maps.Copy(g.due, g.failed)
		}
		clear(g.moved)
	}
	g.commit()
}

// overBudget refuses a foreign event whole once it has cost too much, since all other events wait for it.
func (g *derivation) overBudget() bool {
	switch {
	case g.overdue == nil || g.refused:
		return g.refused
	case g.overdue():
		g.draft.RefuseWhole("the triggers take too long to render the event; give them fewer source clusters, or simpler templates")
	case g.bytes > triggerLimits.bytes:
		g.draft.RefuseWhole("the triggers make more than %d MiB of the event, which is the limit", triggerLimits.bytes>>20)
	default:
		return false
	}
	g.refused = true
	return true
}

// bearsOnRendering is false for a pause of a cluster, and for an object that a bridge has sent again as it was.
func bearsOnRendering(entry, old *catalog.Entry) bool {
	if entry == nil || old == nil {
		return true
	}
	if cluster, ok := entry.Object.(*api.Cluster); ok {
		return !bytes.Equal(catalog.View(cluster), catalog.View(old.Object.(*api.Cluster)))
	}
	return entry.Object.GetResourceVersion() != old.Object.GetResourceVersion()
}

// markLinked makes due the records that were rendered from an object.
func (g *derivation) markLinked(changed api.Key) {
	for _, record := range g.stored.Linked(changed) {
		g.due[record] = true
	}
}

// current returns an object as the change would leave it, or nil.
func (g *derivation) current(key api.Key) *catalog.Entry {
	if entry, isStaged := g.staged[key]; isStaged {
		return entry
	}
	return g.draft.Current(key)
}

func currentAs[T api.Object](g *derivation, key api.Key) (object T) {
	if entry := g.current(key); entry != nil {
		object, _ = entry.Object.(T)
	}
	return object
}

// commit puts what was staged in the change. The verdict names the profiles, by which a sender waits for its rollout.
func (g *derivation) commit() {
	effects, touched := map[api.Key]contract.Effect{}, map[string]bool{}
	keys := slices.SortedFunc(maps.Keys(g.staged), api.Key.Compare)
	for _, key := range keys {
		entry := g.staged[key]
		switch {
		case entry != nil:
			effects[key] = g.draft.Replace(entry)
			if effects[key] != contract.Unchanged && key.Kind != api.KindEventRecord {
				touched[entry.Generated.Record] = true
			}
		case g.withdrawn[key]:
			g.draft.WithdrawLeftover(key)
			effects[key] = contract.Deleted
		case g.stored.Get(key) != nil && g.draft.Remove(key):
			effects[key] = contract.Deleted
		}
	}
	for _, key := range keys {
		entry, effect := g.staged[key], effects[key]
		switch {
		case g.failed[key]:
			g.reportFailure(entry.Object.(*api.EventRecord))
		case !key.Kind.IsProfile(), effect == "":
		case effect != contract.Unchanged:
			g.draft.Report(key, effect)
		case touched[entry.Generated.Record]:
			g.draft.Report(key, contract.Configured)
		case g.received[api.Key{Kind: api.KindEventRecord, Name: entry.Generated.Record}]:
			g.draft.Report(key, effect)
		}
	}
}

// reportFailure makes a problem of what the sender's own event ran into, and a warning of what an edit has broken.
func (g *derivation) reportFailure(record *api.EventRecord) {
	const most = 10
	list := &g.draft.Verdict.Warnings
	if g.received[api.KeyOf(record)] {
		list = &g.draft.Verdict.Problems
	}
	failure := contract.Problem{Object: triggerKey(record.Spec.Trigger), Message: record.Status.FailureMessage}
	if len(*list) < most && !slices.Contains(*list, failure) {
		*list = append(*list, failure)
	}
}

func triggerKey(name string) api.Key { return api.Key{Kind: api.KindEventTrigger, Name: name} }
