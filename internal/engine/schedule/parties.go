package schedule

import (
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// parties is a cluster's units as the ledger sees them, for one attempt's question.
type parties struct {
	own    *ledger.Party
	others []*ledger.Party
	// unrendered has the target of each other party whose wants are not known.
	unrendered map[*ledger.Party]Target
}

func newParties(a *Attempt) *parties {
	return &parties{own: &ledger.Party{Key: a.Key, Tenant: a.Revision.Tenant, Leaving: a.Inputs.Leaving}, unrendered: map[*ledger.Party]Target{}}
}

func (p *parties) add(party *ledger.Party, t Target) {
	switch {
	case party.Key == p.own.Key && !party.Upcoming:
		p.own = party
	case party.Unit.DeploymentType() != p.own.Unit.DeploymentType():
		// Its objects are on another cluster.
	default:
		p.others = append(p.others, party)
		if party.Wants == nil {
			p.unrendered[party] = t
		}
	}
}

func (p *parties) targetsOf(unrendered []*ledger.Party) (targets []Target) {
	for _, party := range unrendered {
		targets = append(targets, p.unrendered[party])
	}
	return targets
}

// allParties has every unit, those of the revisions that wait for a slot of maxUpdate, and the refused profiles.
func (o *Owners) allParties(a *Attempt) *parties {
	return o.partiesOf(a, func(int) bool { return true })
}

// partiesToDispose spares most removals a look at all units. A unit that is done wants only what it has on record, and
// one that leaves wants nothing. A release, Namespace or CRD can concern any unit.
func (o *Owners) partiesToDispose(a *Attempt) *parties {
	objects := a.Outcome().Objects
	own, sole := o.units.soleOwner(a.Profile, objects)
	if !sole || slices.ContainsFunc(objects, ledger.IsContainer) || slices.ContainsFunc(objects, wire.OwnedObject.IsRelease) {
		return o.allParties(a)
	}
	traits := o.units.index.traits
	return o.partiesOf(a, func(position int) bool { return position == own || traits[position].bearsOnRemovals })
}

// partiesOf is allParties for some of the pairs.
func (o *Owners) partiesOf(a *Attempt, includes func(position int) bool) *parties {
	p, pairs := newParties(a), o.units.Pairs()
	for i := range pairs {
		if !includes(i) {
			continue
		}
		for u := range unitsOf(pairs[i : i+1]) {
			if !u.IsCheck() {
				p.add(o.partyOf(u), u.Target())
			}
		}
		for _, t := range upcoming(o.units.Plan, pairs[i].Job) {
			party := o.wantingParty(t, pairs[i].Job.Change)
			party.Upcoming = true
			p.add(party, t)
		}
	}
	for _, note := range o.units.Plan.Refused {
		p.others = append(p.others, &ledger.Party{Key: ledger.Key{Profile: note.Key}, Passive: true, Wants: &ledger.Wants{}})
	}
	return p
}

// upcoming lists the units, but for checks, of the revision for which a job awaits a slot of maxUpdate.
func upcoming(plan Plan, job *wire.Job) (targets []Target) {
	next := plan.Revision(job.Next)
	if next == nil {
		return nil
	}
	for i := range next.Units {
		if spec := &next.Units[i]; spec.Checks == nil {
			targets = append(targets, Target{Key: ledger.Key{Profile: job.Profile, Unit: spec.ID}, Revision: next, Spec: spec, View: job.NextView})
		}
	}
	return targets
}

// partiesToClaim spares most claims a look at all units. An object that is marked for no profile can only be had from a
// unit that has it on record.
func (o *Owners) partiesToClaim(a *Attempt, claim Claim) *parties {
	if len(claim.Marked) > 0 {
		return o.allParties(a)
	}
	names := map[string]bool{}
	for _, object := range claim.Wanted {
		names[object.Name] = true
	}
	named := func(object wire.OwnedObject) bool { return names[object.Name] }
	p, pairs := newParties(a), o.units.Pairs()
	if own, sole := o.units.soleOwner(a.Profile, claim.Wanted); sole {
		pairs = pairs[own : own+1]
	}
	for u := range unitsOf(pairs) {
		concerned := u.Key() == a.Key || u.Outcome != nil && slices.ContainsFunc(u.Outcome.Objects, named)
		if concerned && !u.IsCheck() {
			p.add(o.partyOf(u), u.Target())
		}
	}
	return p
}

func (o *Owners) partyOf(u Unit) *ledger.Party {
	t := u.Target()
	party := &ledger.Party{Key: t.Key, Tenant: t.Revision.Tenant, Change: u.Pair.Job.Change, Tier: t.Revision.Tier, Leaving: true}
	if !u.Inputs.Leaving {
		party = o.wantingParty(t, u.Pair.Job.Change)
	}
	if u.Outcome != nil {
		party.Objects = u.Outcome.Objects
	}
	party.InPlace = u.Inputs.LeaveInPlace && !u.Inputs.DryRun
	party.Active = u.Turn && !u.Lasting || u.Done
	if u.Done || u.Inputs.DryRun {
		party.Wants = ledger.WantsOf(party.Objects)
	}
	if u.Inputs.DryRun {
		// It keeps what it has, and takes nothing.
		party.Passive, party.Leaving, party.Release = true, false, api.ObjectID{}
		for id := range party.Wants.Objects {
			if id.IsRelease() {
				party.Release = id
			}
		}
	}
	return party
}

// wantingParty is the party of a unit that is not leaving.
func (o *Owners) wantingParty(t Target, change api.ChangeNumber) *ledger.Party {
	party, spec := &ledger.Party{Key: t.Key, Tenant: t.Revision.Tenant, Change: change, Tier: t.Revision.Tier}, t.Spec
	if spec.Manifests != nil {
		party.ReferenceTier = spec.Manifests.Tier
	}
	if spec.Release != nil {
		party.Release = api.ReleaseID(spec.Release.Namespace, spec.Release.Name)
	}
	switch {
	case spec.Hold == nil:
		party.Wants = o.rendered[renderingOf(t)]
	case spec.Hold.State == api.StatePending:
		party.Wants = o.lastWants(t, ledger.Fetching)
	case spec.Hold.State == api.StateFailed:
		party.Wants = o.lastWants(t, ledger.Broken)
	default:
		party.Wants = o.lastWants(t, 0) // Its source is optional, and does not answer.
	}
	return party
}

// Rivals are the others that name a release which is on nobody's record.
type Rivals struct {
	Units []Target
	// Refused is a profile that Tender could not take in, if one names the release.
	Refused api.Key
}

// Rivals returns none once the unit's release is on any unit's record.
func (a *Attempt) Rivals() (rivals Rivals) {
	for u := range a.cluster.AllUnits() {
		if u.ID != a.Unit {
			continue
		}
		if u.Outcome != nil && len(u.Outcome.Objects) > 0 {
			return Rivals{}
		}
		if u.Key() != a.Key && !u.Inputs.Leaving && u.Spec.Release != nil && !u.Spec.Release.Uninstall {
			rivals.Units = append(rivals.Units, u.Target())
		}
	}
	for _, note := range a.cluster.Plan.Refused {
		if slices.ContainsFunc(note.Releases, func(id api.ObjectID) bool { return id.Namespace+"/"+id.Name == a.Unit.Name }) {
			rivals.Refused = note.Key
		}
	}
	return rivals
}
