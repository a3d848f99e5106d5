package guard

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/plan/state"
)

// consent is what a drafted job may delete without asking. Old is the job in the last plan, or the zero value.
func (g *Guard) consent(cluster api.Key, job, old *wire.Job) *wire.Consent {
	cause, same := g.round.Cause, sameTarget(job, old)
	// Deleting a profile that is leaving already gives its job no other target, and is a new intent all the same.
	deleted := job.IsLeaving() && g.round.edited[job.Profile] && g.stored.Get(job.Profile) == nil
	switch {
	case cause.Approves && cause.speaksFor(job.Tenant) && old.Generation != 0 && (deleted || !same):
		return &wire.Consent{Change: cause.Change, Volumes: cause.DeletesVolumes}
	case same:
		consent := old.Consent
		for _, grant := range g.round.grants[api.Scope{Profile: job.Profile, Cluster: cluster}] {
			consent = widen(consent, wire.Consent{Requests: []api.Digest{grant.Request}, Objects: grant.Objects})
		}
		return consent
	case cause.Change == 0 && job.IsLeaving() == old.IsLeaving() && g.Revisions.onlyFetched(state.Target(old), state.Target(job)):
		return old.Consent // The fetch completes the change that was consented to.
	}
	return nil
}

// widen returns a consent that has the lists of both. The first may be nil.
func widen(consent *wire.Consent, more wire.Consent) *wire.Consent {
	wider := *cmp.Or(consent, &wire.Consent{})
	wider.Units = union(wider.Units, more.Units)
	wider.Requests = union(wider.Requests, more.Requests)
	wider.Objects = union(wider.Objects, more.Objects)
	return &wider
}

// union leaves out zero values, and does not edit its arguments.
func union[T comparable](have, more []T) []T {
	var zero T
	have = slices.Clip(have)
	for _, each := range more {
		if each != zero && !slices.Contains(have, each) {
			have = append(have, each)
		}
	}
	return have
}

// Steer has the next round carry out a change's approval and grants. It returns the clusters that those may concern.
func (g *Guard) Steer(steering wire.Steering) (clusters []api.Key) {
	if steering.Approval != nil {
		g.round.approvals = append(g.round.approvals, *steering.Approval)
		clusters = g.waiting()
	}
	for _, grant := range steering.Grants {
		g.grant(grant)
		clusters = append(clusters, grant.Clusters...)
	}
	return clusters
}

func (g *Guard) grant(grant contract.Grant) {
	for _, cluster := range grant.Clusters {
		at := api.Scope{Profile: grant.Profile, Cluster: cluster}
		g.round.grants[at] = append(g.round.grants[at], grant)
	}
}

// Grants returns what an approval consents to among the workers' requests.
func (g *Guard) Grants(approval contract.Approval) (grants []contract.Grant) {
	if approval.Volumes != nil {
		return g.stillAsShown(approval)
	}
	places := map[api.Digest]int{}
	for _, cluster := range g.waiting() {
		for _, request := range g.approvable(approval, cluster) {
			at, known := places[request.ID]
			if !known {
				at = len(grants)
				places[request.ID] = at
				grants = append(grants, grantFor(request))
			}
			grants[at].Clusters = append(grants[at].Clusters, cluster)
		}
	}
	return grants
}

func grantFor(request wire.UnitRequest) contract.Grant {
	if request.Reason == contract.HoldMajor {
		return contract.Grant{Profile: request.Profile, Request: request.ID}
	}
	return contract.Grant{Profile: request.Profile, Objects: request.Objects}
}

// stillAsShown keeps the volumes of an approval on the clusters where no later change has come to their profile.
func (g *Guard) stillAsShown(approval contract.Approval) (grants []contract.Grant) {
	for _, shown := range approval.Volumes {
		clusters := slices.DeleteFunc(slices.Clone(shown.Clusters), func(cluster api.Key) bool {
			job := g.fleet.Job(shown.Profile, cluster)
			return job == nil || job.Change > approval.Through || !covers(approval, cluster, job)
		})
		if len(clusters) > 0 {
			grants = append(grants, contract.Grant{Profile: shown.Profile, Clusters: clusters, Objects: shown.Objects})
		}
	}
	return grants
}

// approvable lists the requests on one cluster that an approval would answer.
func (g *Guard) approvable(approval contract.Approval, cluster api.Key) (requests []wire.UnitRequest) {
	for request, job := range g.requestsOn(cluster) {
		shown := approval.Requests == nil || slices.Contains(approval.Requests, request.ID)
		inTime := approval.Through == 0 || job.Change <= approval.Through
		if shown && inTime && covers(approval, cluster, job) && job.NeedsApproval(request.Unit, request.DeletionRequest) {
			requests = append(requests, request)
		}
	}
	return requests
}

// diverged lists the units of a job that wait since a restore, if an approval would release them. The report may be nil.
func diverged(approval contract.Approval, report *wire.Report, job *wire.Job) (units []wire.Divergence) {
	if report == nil || job.Approved > report.Compared {
		return nil
	}
	writesNothing := job.DryRun && !job.AwaitsSlot()
	predatesRestore := approval.Through != 0 && approval.Through < report.Compared
	if writesNothing || predatesRestore || !covers(approval, report.Cluster, job) {
		return nil
	}
	for _, d := range report.Diverged {
		if d.Profile == job.Profile {
			units = append(units, d)
		}
	}
	return units
}

// approved is the Approved of the job that follows old.
func (g *Guard) approved(cluster api.Key, old *wire.Job) api.ChangeNumber {
	for _, approval := range g.round.approvals {
		if len(diverged(approval, g.fleet.ComparedReport(cluster), old)) > 0 {
			return g.stored.Number()
		}
	}
	return old.Approved
}
