package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/core"
	"github.com/tenderfleet/tender/services/planner/internal/source"
)

// syncGroup is all that follows one branch of one repository, if a FleetSync is among that. Its members move from one
// commit to the next together, in the change that stores the commit's documents.
type syncGroup struct {
	followers []*follower
	// members are the sources of the followers, and those of other documents with the same address.
	members []*tracked
}

// branch is an address, and who owns the documents that name it. A tenant's document may lead through a proxy of its own,
// so it must neither hold up nor speak for the platform's.
type branch struct {
	address source.Address
	owner   api.Tenant
}

// groups also returns the repositories that are in none, and have been fetched.
func (s *syncs) groups(stored *catalog.Catalog, sources *sources) (groups []*syncGroup, free []*tracked) {
	byBranch := map[branch]*syncGroup{}
	// Documents that follow HEAD stay together while only some have seen that it stands for another branch.
	find := func(owner api.Tenant, request source.Request, revision string) *syncGroup {
		return cmp.Or(byBranch[branch{source.AddressOf(request, ""), owner}], byBranch[branch{source.AddressOf(request, revision), owner}])
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.followers), api.Key.Compare) {
		f := s.followers[key]
		owner := tenancy.Owner(stored, f.sync.Source())
		g := find(owner, f.request, f.revision())
		if g == nil {
			g = &syncGroup{}
			groups = append(groups, g)
		}
		byBranch[branch{source.AddressOf(f.request, ""), owner}] = g
		byBranch[branch{source.AddressOf(f.request, f.revision()), owner}] = g
		g.followers = append(g.followers, f)
		if f.source != nil && !slices.Contains(g.members, f.source) {
			g.members = append(g.members, f.source)
		}
	}
	for _, t := range sources.tracked {
		if !t.isRepository() || s.follows(t) {
			continue
		}
		owner := tenancy.Owner(stored, t.want.Owner)
		g := find(owner, *t.want.Request, t.revision())
		if platforms := find(api.Tenant{}, *t.want.Request, t.revision()); g == nil && platforms.isOnlyFor(owner) {
			g = platforms
		}
		if g != nil {
			g.members = append(g.members, t)
		} else if t.latest != nil {
			free = append(free, t)
		}
	}
	return groups, free
}

// isOnlyFor reports whether all the FleetSyncs of a group, which may be nil, are bound to one tenant.
func (g *syncGroup) isOnlyFor(tenant api.Tenant) bool {
	return g != nil && !slices.ContainsFunc(g.followers, func(f *follower) bool { return f.sync.Spec.Tenant != tenant })
}

// revision is the last that is known of the follower's repository, or empty.
func (f *follower) revision() string {
	if f.source != nil && f.source.revision() != "" {
		return f.source.revision()
	}
	return cmp.Or(f.sync.Status.Applied, &api.AppliedCommit{}).Revision
}

// standstill is nil for a follower whose repository has answered, or is about to be fetched again by a new leader.
func (f *follower) standstill() *core.Standstill {
	switch t := f.source; {
	case t == nil:
		return &core.Standstill{Reason: api.ReasonFetchFailed, Message: f.failure.Error()}
	case t.want.Suspended:
		return &core.Standstill{Reason: api.ReasonSuspended, Message: t.want.Owner.String() + " is suspended"}
	case t.latest != nil && t.latest.Failure != "":
		return &core.Standstill{Reason: api.ReasonFetchFailed, Message: fmt.Sprintf("cannot fetch %s: %s", t.want.Owner, t.latest.Failure)}
	case t.latest == nil && t.pin == nil && f.sync.Ready().Reason != api.ReasonFetching:
		return &core.Standstill{Reason: api.ReasonFetching, Message: "fetching " + t.want.Owner.String()}
	}
	return nil
}

// catchUp has each member fetched that may not have seen the newest commit which another has. It returns true once all
// have. A member that is failing or suspended holds up no other.
func (g *syncGroup) catchUp(now time.Time) bool {
	live := slices.DeleteFunc(slices.Clone(g.members), func(t *tracked) bool {
		return t.want.Suspended || t.latest != nil && t.latest.Failure != ""
	})
	if len(live) == 0 {
		return true
	}
	newest, agreed := slices.MaxFunc(live, func(a, b *tracked) int { return a.arrived.Compare(b.arrived) }), true
	for _, t := range live {
		unfetched := t.latest == nil || t.mirror != nil && t.files == nil
		if unfetched || t.commit.Hash() != newest.commit.Hash() && t.began.Before(newest.arrived) {
			agreed = false
			if !t.fetching {
				t.due = now
			}
		}
	}
	return agreed
}

// head returns the followers that have the newest commit. They are all that answer, unless a server shows each another.
func (g *syncGroup) head() []*follower {
	answering := slices.DeleteFunc(slices.Clone(g.followers), func(f *follower) bool { return f.standstill() != nil })
	if len(answering) == 0 {
		return nil
	}
	newest := slices.MaxFunc(answering, func(a, b *follower) int { return a.source.arrived.Compare(b.source.arrived) })
	return slices.DeleteFunc(answering, func(f *follower) bool { return f.source.commit.Hash() != newest.source.commit.Hash() })
}

// pinOf returns what profiles are to see of a member: its last fetch if that commit is in force, and otherwise what
// they have seen so far. Applied has the commit of each follower that has taken one.
func (g *syncGroup) pinOf(t *tracked, applied map[*follower]api.Commit) wire.Source {
	// A repository goes by the FleetSyncs that name it, and only if none has taken a commit by the others.
	deciding := slices.DeleteFunc(slices.Clone(g.followers), func(f *follower) bool { _, has := applied[f]; return !has })
	if own := slices.DeleteFunc(slices.Clone(deciding), func(f *follower) bool { return f.source != t }); len(own) > 0 {
		deciding = own
	}
	inForce := func(revision string) bool {
		return slices.ContainsFunc(deciding, func(f *follower) bool { return applied[f].Hash() == api.Commit{Revision: revision}.Hash() })
	}
	pin := *t.latest
	if inForce(pin.Revision) {
		return pin
	}
	last := cmp.Or(t.pin, &wire.Source{})
	pin.Revision, pin.Blob = last.Revision, last.Blob
	if pin.Failure == "" && (last.Blob == "" || len(deciding) > 0 && !inForce(last.Revision)) {
		pin.Failure = fmt.Sprintf("%s has not accepted %s", api.KeyOf(append(deciding, g.followers...)[0].sync), t.latest.Revision)
	}
	return pin
}
