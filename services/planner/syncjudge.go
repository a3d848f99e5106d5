package planner

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/telemetry"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/change"
	"github.com/tenderfleet/tender/services/planner/internal/core"
)

// followGroup puts in the outbox what follows from a group's last fetches, once they agree and the folders are read.
func (l *leader) followGroup(ctx context.Context, g *syncGroup) error {
	standstills := map[api.Key]core.Standstill{}
	for _, f := range g.followers {
		if standstill := f.standstill(); standstill != nil {
			standstills[api.KeyOf(f.sync)] = *standstill
		}
	}
	var o *offering
	if g.catchUp(time.Now()) {
		o = l.gatherOffers(ctx, g)
	}
	switch {
	case o == nil || o.unread:
		for _, t := range g.members {
			l.syncs.awaited = append(l.syncs.awaited, t.want.Owner)
		}
	case o.isNews():
		if err := l.judgeCommit(ctx, g, o, standstills); err != nil {
			return err
		}
	default:
		l.takePins(ctx, g, nil)
	}
	if noted := l.core.NoteStandstills(standstills, time.Now()); noted != nil {
		return l.commit(ctx, noted)
	}
	return nil
}

// offering is one commit, as the FleetSyncs of a group find it.
type offering struct {
	head     []*follower
	families []core.Family
	readers  map[api.Key]*folderReader
	// absent has the folders of the FleetSyncs that cannot take the commit, since their own repository stands still.
	absent []change.Offer
	// unread says that some folder is still being read.
	unread bool
}

func (l *leader) gatherOffers(ctx context.Context, g *syncGroup) *offering {
	o := &offering{head: g.head(), readers: map[api.Key]*folderReader{}}
	syncs := make([]*api.FleetSync, len(o.head))
	for i, f := range o.head {
		syncs[i] = f.sync
	}
	offerIn := func(t *tracked, sync *api.FleetSync) (*folderReader, *change.Offer) {
		r, done := l.syncs.read(ctx, l.Log, sync, t, func() folder.Keys { return l.decrypter.ForFolder(l.core.Resolver.SOPSKeysOf(sync)) })
		if !done {
			o.unread = true
			return r, nil
		}
		return r, &change.Offer{Sync: sync, Commit: t.commit, Folder: r.last}
	}
	o.families = gatherFamilies(l.core.Catalog, syncs, func(sync *api.FleetSync) *change.Offer {
		t := o.head[slices.IndexFunc(o.head, func(f *follower) bool { return f.sync.Source() == sync.Source() })].source
		r, offer := offerIn(t, sync)
		o.readers[api.KeyOf(sync)] = r
		return offer
	})
	if len(o.head) == 0 || o.unread {
		return o
	}
	for _, f := range g.followers {
		if slices.Contains(o.head, f) || o.readers[api.KeyOf(f.sync)] != nil {
			continue
		}
		if _, offer := offerIn(o.head[0].source, f.sync); offer != nil {
			o.absent = append(o.absent, *offer)
		}
	}
	return o
}

// gatherFamilies takes a FleetSync that another's folder holds as it is written there. So one commit can move a folder
// and change the path that leads to it. offerOf gives nil for a folder that is not read yet. A tenant's FleetSync is a
// family by itself.
func gatherFamilies(stored *catalog.Catalog, syncs []*api.FleetSync, offerOf func(*api.FleetSync) *change.Offer) (families []core.Family) {
	visited := map[api.Key]bool{}
	var visit func(sync *api.FleetSync) core.Family
	visit = func(sync *api.FleetSync) core.Family {
		if visited[api.KeyOf(sync)] || !slices.ContainsFunc(syncs, func(other *api.FleetSync) bool { return other.Source() == sync.Source() }) {
			return nil
		}
		visited[api.KeyOf(sync)] = true
		offer := offerOf(sync)
		if offer == nil {
			return nil
		}
		family := core.Family{*offer}
		for _, doc := range offer.Folder.Documents {
			if child, isSync := doc.Object.(*api.FleetSync); isSync && sync.Spec.Objects == nil && sync.Spec.Tenant.IsZero() {
				family = append(family, visit(child)...)
			}
		}
		return family
	}
	roots := slices.DeleteFunc(slices.Clone(syncs), func(sync *api.FleetSync) bool { return isChild(stored, sync, syncs) })
	if len(roots) == 0 {
		roots = syncs // They hold each other.
	}
	var tenants []core.Family
	for _, sync := range roots {
		var platforms core.Family
		for _, offer := range visit(sync) {
			if offer.Sync.Spec.Tenant.IsZero() {
				platforms = append(platforms, offer)
			} else {
				tenants = append(tenants, core.Family{offer})
			}
		}
		if platforms != nil {
			families = append(families, platforms)
		}
	}
	return append(families, tenants...)
}

// isChild reports whether a FleetSync belongs to another of some.
func isChild(stored *catalog.Catalog, sync *api.FleetSync, syncs []*api.FleetSync) bool {
	owner := stored.Get(api.KeyOf(sync)).Synced
	return owner != nil && slices.ContainsFunc(syncs, func(other *api.FleetSync) bool { return other != sync && api.KeyOf(other) == owner.By })
}

// isNews reports whether the stored verdicts may differ from those that the commit would get now.
func (o *offering) isNews() bool {
	for _, r := range o.readers {
		if !r.judged {
			return true
		}
	}
	return slices.ContainsFunc(o.head, func(f *follower) bool {
		reason := f.sync.Ready().Reason
		return reason != api.ReasonSynced && reason != api.ReasonCommitRefused
	})
}

// judgeCommit adds the refusals to the standstills.
func (l *leader) judgeCommit(ctx context.Context, g *syncGroup, o *offering, standstills map[api.Key]core.Standstill) error {
	commit := o.head[0].source.commit
	ctx, span := telemetry.Start(ctx, "admit", attribute.String("tender.revision", commit.Revision))
	defer span.End(nil)
	ctx = telemetry.WithTrace(ctx)
	accepted, refusals := l.decideCommit(ctx, o.families, o.absent...)

	taken, verdicts := map[api.Key]api.Commit{}, map[api.Key]*core.Refusal{}
	for i, family := range o.families {
		for _, offer := range family {
			verdicts[api.KeyOf(offer.Sync)] = refusals[i]
			if refusals[i] == nil {
				taken[api.KeyOf(offer.Sync)] = offer.Commit
			}
		}
	}
	for _, f := range o.head {
		key := api.KeyOf(f.sync)
		refusal, offered := verdicts[key]
		// A FleetSync that its parent's folder has not given shares the verdict of its parent.
		if owner := l.core.Catalog.Get(key).Synced; !offered && owner != nil {
			refusal = verdicts[owner.By]
		}
		if refusal != nil {
			standstills[key] = core.Standstill{Reason: api.ReasonCommitRefused, Commit: f.source.commit, Refusal: refusal}
			if last := f.sync.Status.Refused; last == nil || last.Commit != f.source.commit {
				l.Log.WarnContext(ctx, "a commit is refused", "fleetsync", key.Path(), "revision", commit.Revision)
			}
		}
	}
	if accepted == nil {
		l.takePins(ctx, g, taken)
	} else if err := l.commitWithPins(ctx, accepted, g.pins(taken)); err != nil {
		return err
	}
	for key, r := range o.readers {
		r.judged, r.refusal = true, verdicts[key]
	}
	if accepted == nil {
		return nil
	}
	l.Log.InfoContext(ctx, "commit accepted", "change", accepted.Number, "revision", commit.Revision)
	_, err := l.replan(ctx, core.CauseOf(accepted))
	return err
}

func (l *leader) decideCommit(ctx context.Context, families []core.Family, absent ...change.Offer) (accepted *wire.Change, refusals []*core.Refusal) {
	defer func() {
		if recover() != nil {
			accepted, refusals = nil, slices.Repeat([]*core.Refusal{{Problems: metFault(ctx, l.Log)}}, len(families))
		}
	}()
	return l.core.Follow(families, time.Now(), absent...)
}

// pins returns the members' pins that are news, once some FleetSyncs have taken the given commits.
func (g *syncGroup) pins(taken map[api.Key]api.Commit) map[*tracked]*wire.Source {
	applied := map[*follower]api.Commit{}
	for _, f := range g.followers {
		if commit, takes := taken[api.KeyOf(f.sync)]; takes {
			applied[f] = commit
		} else if last := f.sync.Status.Applied; last != nil {
			applied[f] = last.Commit
		}
	}
	pins := map[*tracked]*wire.Source{}
	for _, t := range g.members {
		if t.latest == nil || t.want.Suspended {
			continue
		}
		if pin := t.news(g.pinOf(t, applied), time.Now()); pin != nil {
			pins[t] = pin
		}
	}
	return pins
}

func (l *leader) takePins(ctx context.Context, g *syncGroup, taken map[api.Key]api.Commit) {
	for t, pin := range g.pins(taken) {
		l.takePin(ctx, t, pin)
	}
}
