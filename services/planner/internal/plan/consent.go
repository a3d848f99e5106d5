package plan

import (
	"cmp"
	"slices"

	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// consent is what a drafted job may delete without asking. Old is the job in the last plan, or the zero value.
func (d *drafting) consent(job, old *wire.Job) *wire.Consent {
	consent := old.Consent
	// Deleting a profile that is on its way out already gives its job no other work.
	deleted := job.IsLeaving() && d.edited[job.Profile] && d.profiles[job.Profile] == nil
	switch {
	case d.cause.Approves && old.Generation != 0 && (deleted || !sameWish(job, old)):
		return &wire.Consent{Change: d.cause.Change, Volumes: d.cause.DeletesVolumes}
	case sameWish(job, old):
	case d.cause.Change == 0 && job.IsLeaving() == old.IsLeaving() && d.guard.onlyFetched(target(old), target(job)):
		return consent
	default:
		return nil
	}
	for _, grant := range d.grants[pair{job.Profile, d.key}] {
		consent = widen(consent, wire.Consent{Requests: []api.Digest{grant.Request}, Objects: grant.Objects})
	}
	return consent
}

// sameWish reports whether two jobs are on their way to the same thing.
func sameWish(a, b *wire.Job) bool {
	return target(a) == target(b) && targetView(a) == targetView(b) && a.IsLeaving() == b.IsLeaving() && a.DryRun == b.DryRun
}

// onlyFetched reports whether a revision differs from the last in nothing but content that was being fetched for it.
// That is still the change which was consented to.
func (g *guard) onlyFetched(last, next api.Digest) bool {
	fetched := false
	for _, unit := range g.revision(last).Units {
		switch {
		case unit.Checks != nil:
		case unit.Hold != nil && unit.Hold.State == api.StatePending:
			fetched = true
		case !slices.ContainsFunc(g.revision(next).Units, func(u wire.Unit) bool { return u.ID == unit.ID && u.Digest == unit.Digest }):
			return false
		}
	}
	return fetched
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

// grant has the next Replan add to the consent of some jobs.
func (f *Fleet) grant(grant contract.Grant) {
	for _, cluster := range grant.Clusters {
		at := pair{grant.Profile, cluster}
		f.grants[at] = append(f.grants[at], grant)
		f.dirty[cluster] = true
	}
}

// Grants returns what an approval consents to among the workers' requests.
func (f *Fleet) Grants(approval contract.Approval) (grants []contract.Grant) {
	if approval.Volumes != nil {
		return f.stillAsShown(approval)
	}
	places := map[api.Digest]int{}
	for _, cluster := range f.waiting() {
		for _, request := range f.approvable(approval, cluster) {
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
func (f *Fleet) stillAsShown(approval contract.Approval) (grants []contract.Grant) {
	for _, shown := range approval.Volumes {
		clusters := slices.DeleteFunc(slices.Clone(shown.Clusters), func(cluster api.Key) bool {
			job := f.job(pair{shown.Profile, cluster})
			return job == nil || job.Change > approval.Through || !approval.Covers(shown.Profile, cluster)
		})
		if len(clusters) > 0 {
			grants = append(grants, contract.Grant{Profile: shown.Profile, Clusters: clusters, Objects: shown.Objects})
		}
	}
	return grants
}

// approvable lists the requests on one cluster that an approval would answer.
func (f *Fleet) approvable(approval contract.Approval, cluster api.Key) (requests []wire.UnitRequest) {
	for request, job := range f.requestsOn(cluster) {
		shown := approval.Requests == nil || slices.Contains(approval.Requests, request.ID)
		inTime := approval.Through == 0 || job.Change <= approval.Through
		if shown && inTime && approval.Covers(job.Profile, cluster) && job.NeedsApproval(request.Unit, request.DeletionRequest) {
			requests = append(requests, request)
		}
	}
	return requests
}

// job returns nil if the cluster has none of the profile.
func (f *Fleet) job(at pair) *wire.Job {
	plan := f.plans[at.cluster]
	if plan == nil {
		return nil
	}
	for i := range plan.Jobs {
		if plan.Jobs[i].Profile == at.profile {
			return &plan.Jobs[i]
		}
	}
	return nil
}
