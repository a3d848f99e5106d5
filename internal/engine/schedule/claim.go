package schedule

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/internal/engine/ledger"
	"github.com/tenderfleet/tender/internal/engine/record"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// Claim is what a unit wants to own.
type Claim struct {
	Wanted []wire.OwnedObject
	// Marked gives, for objects on the cluster, the profile that they seem to belong to.
	Marked map[api.ObjectID]api.Key
	// Adds says that the unit wants these beside its other objects, which otherwise turn stale.
	Adds bool
	// Partial takes the objects that are free, even if others are in conflict.
	Partial bool
	// Confidential says that the objects are made with a Secret's values.
	Confidential bool
}

// Claimed is the answer to a claim.
type Claimed struct {
	// Render, if not empty, lists other units whose wishes must be known first. Pass each to Owners.Rendered, and claim again.
	Render []Target
	// Conflicts has a message for each object that another unit keeps.
	Conflicts map[api.ObjectID]string
	// Inherited has the objects that other units pass on.
	Inherited map[api.ObjectID]bool
	// Ousted are the cancelled attempts that may still be writing those objects. Wait for them to finish before any write.
	Ousted []*Attempt
}

// Claim puts objects on record as the unit's, and the unit as Provisioning. With a conflict it records nothing, unless
// the claim is partial. In a dry run it never does. It fails if the attempt is cancelled.
func (a *Attempt) Claim(claim Claim) (Claimed, error) {
	if err := a.mayGoOn(); err != nil {
		return Claimed{}, err
	}
	owners := a.cluster.Owners
	parties := owners.partiesToClaim(a, claim)
	result := ledger.Claim(parties.own, parties.others, claim.Wanted, claim.Marked)
	if len(result.Render) > 0 {
		return Claimed{Render: parties.targetsOf(result.Render)}, nil
	}
	claimed := Claimed{Conflicts: map[api.ObjectID]string{}, Inherited: map[api.ObjectID]bool{}}
	for id, owner := range result.Conflicts {
		claimed.Conflicts[id] = conflictMessage(id, parties.own, owner)
	}
	for _, transfer := range result.Transfers {
		claimed.Inherited[transfer.Object.ObjectID] = true
	}
	if a.Inputs.DryRun {
		return claimed, nil
	}
	if !claim.Adds {
		owners.confirm(a.Target, claim.Wanted)
	}
	if len(claimed.Conflicts) == 0 || claim.Partial {
		claimed.Ousted = owners.transfer(result.Transfers, a)
		a.begin(claim, claimed.Free(claim.Wanted))
	}
	return claimed, nil
}

// Free lists the wanted objects that are in no conflict.
func (c Claimed) Free(wanted []wire.OwnedObject) []wire.OwnedObject {
	return slices.DeleteFunc(slices.Clone(wanted), func(object wire.OwnedObject) bool { return c.Conflicts[object.ObjectID] != "" })
}

func (a *Attempt) begin(claim Claim, free []wire.OwnedObject) {
	a.begun = true
	a.Enter(record.Begun{Attempt: a.Recorded, Wanted: free, Adds: claim.Adds, Confidential: claim.Confidential})
	// The feature's health checks have judged what is about to be replaced.
	checks := api.UnitID{Feature: a.Unit.Feature, Name: wire.ValidateHealths}
	if judged := a.cluster.record.Outcomes()[a.Profile][checks]; judged != nil {
		a.cluster.drop(judged)
	}
}

func conflictMessage(id api.ObjectID, claimant, owner *ledger.Party) string {
	switch {
	case claimant.Tenant != owner.Tenant && !claimant.Tenant.IsZero():
		return fmt.Sprintf("the tenant %s cannot take %s, whatever the tiers: it belongs to %s", claimant.Tenant, id, ledger.NotTheTenants)
	case owner.Unit.Name == "":
		return fmt.Sprintf("%s is left to %s, which Tender has refused", id, owner.Profile)
	case id.IsRelease():
		return fmt.Sprintf("cannot manage chart %s/%s: %s is managing it, at tier %d", id.Namespace, id.Name, owner.Profile, owner.Tier)
	}
	return fmt.Sprintf("cannot deploy %s: %s is deploying it from %s, at tier %d", id, owner.Profile, owner.Unit.Name, owner.Tier)
}
