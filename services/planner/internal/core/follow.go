package core

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/audit"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Family is the offer of a FleetSync, and then those of the FleetSyncs in its folder that follow the same repository.
type Family []change.Offer

// Refusal says why a commit has changed nothing.
type Refusal struct {
	Problems []api.FileProblem
	// Objects are those that the problems are about, whose change may end them.
	Objects []api.Key
	// Claims has, for each FleetSync, the objects that are another's. It is nil if the folders could not be read.
	Claims map[api.Key][]api.Key
}

// Follow judges one commit for all the FleetSyncs that follow its repository, and changes nothing itself. They take it
// together or not at all, since their profiles share its content. A family that has never taken a commit holds up no other,
// and neither does a tenant's. Tenants' families come last.
//
// Absent has the folders of those that cannot take the commit. What has moved there is not deleted.
//
// The change is nil if nothing is to be stored. The refusals are by the place of the family, and nil for one that takes the commit.
func (c *Core) Follow(families []Family, now time.Time, absent ...change.Offer) (accepted *wire.Change, refusals []*Refusal) {
	refusals = make([]*Refusal, len(families))
	offered := slices.Concat(families...)
	all := slices.Concat(offered, absent)
	accepted, ofEstablished := c.takeCommit(offered, all, now)
	if ofEstablished == nil {
		return accepted, refusals
	}
	standsAlone := func(family Family) bool {
		return family[0].Sync.Status.Applied == nil || !family[0].Sync.Spec.Tenant.IsZero()
	}
	taking := slices.Concat(slices.DeleteFunc(slices.Clone(families), standsAlone)...)
	if len(taking) < len(offered) {
		accepted, ofEstablished = c.takeCommit(taking, all, now)
	}
	for i, family := range families {
		if !standsAlone(family) {
			continue
		}
		holds := func(offer change.Offer) bool { return offer.Folder.Find(api.KeyOf(family[0].Sync)) != nil }
		if at := slices.IndexFunc(families[:i], func(other Family) bool { return slices.ContainsFunc(other, holds) }); at >= 0 && refusals[at] != nil {
			refusals[i] = refusals[at] // The FleetSync itself is as that family's commit has it.
			continue
		}
		more := slices.Concat(taking, family)
		withMore, refusal := c.takeCommit(more, all, now)
		refusals[i] = refusal
		if refusal == nil {
			accepted, taking, ofEstablished = withMore, more, nil
		}
	}
	for i, family := range families {
		if !standsAlone(family) {
			refusals[i] = ofEstablished
		}
	}
	return accepted, refusals
}

// takeCommit judges some of all the offers of a commit.
func (c *Core) takeCommit(offers, all Family, now time.Time) (*wire.Change, *Refusal) {
	var unread []api.FileProblem
	for _, offer := range offers {
		unread = append(unread, offer.Folder.Problems...)
	}
	if unread != nil {
		return nil, &Refusal{Problems: unread}
	}
	draft := change.New(c.Catalog, now)
	draft.Review, draft.Deployed = c.Review, c.deployedFor
	followed := draft.Follow(offers, all)
	for _, offer := range offers {
		key := api.KeyOf(offer.Sync)
		if entry := draft.Current(key); entry != nil {
			draft.PutSyncStatus(key, appliedStatus(entry.Object.(*api.FleetSync), offer, followed, c.Catalog.Number()+1, now), nil)
		}
	}
	accepted, verdict := draft.Finish(c.derivations()...)
	if verdict.Problems != nil {
		refusal := &Refusal{Claims: followed.Claims}
		for _, problem := range verdict.Problems {
			refusal.Objects = append(refusal.Objects, problem.Object)
			if len(refusal.Problems) <= limits.CommitProblems {
				refusal.Problems = append(refusal.Problems, c.place(offers, problem))
			}
		}
		return nil, refusal
	}
	if accepted != nil {
		first := offers[max(0, slices.IndexFunc(offers, func(offer change.Offer) bool { return followed.Changed[api.KeyOf(offer.Sync)] }))]
		accepted.Author, accepted.Commit = api.KeyOf(first.Sync).String(), &first.Commit
		audit.RecordCommit(accepted, verdict.Results)
	}
	return accepted, nil
}

// place finds the file and the line of a problem. For an object that the commit drops, it is the file that has had it.
func (c *Core) place(offers Family, problem contract.Problem) api.FileProblem {
	for _, offer := range offers {
		if doc := offer.Folder.Find(problem.Object); doc != nil {
			return doc.Problem(problem.Field, problem.Message)
		}
	}
	placed := api.FileProblem{Message: contract.Verdict{Refusal: contract.Invalid, Problems: []contract.Problem{problem}}.Receipt().Message}
	if entry := c.Catalog.Get(problem.Object); entry != nil && entry.Synced != nil {
		placed.File = entry.Synced.File
	}
	return placed
}

// appliedStatus equals the stored status if the commit has been taken before and changes nothing now.
func appliedStatus(sync *api.FleetSync, offer change.Offer, followed change.Followed, number api.ChangeNumber, now time.Time) api.FleetSyncStatus {
	skipped, moved, message := offer.Folder.Skipped, followed.Moved[api.KeyOf(sync)], "applied "+offer.Commit.Revision
	if len(moved) > 0 {
		message += fmt.Sprintf("; keeps what has moved to a tenant's folder and has not passed over (%d in all), such as %s in %s; "+
			"an admin hands it over with `tender apply --force` and the tenant's labels", len(moved), moved[0].Key, moved[0].Origin.File)
	}
	status := api.FleetSyncStatus{
		Applied: sync.Status.Applied, Objects: len(offer.Folder.Documents) + len(moved), Skipped: skipped[:min(len(skipped), limits.SkippedFiles)],
		Conditions: readyAs(sync, api.ReasonSynced, message, now),
	}
	if followed.Changed[api.KeyOf(sync)] || status.Applied == nil || status.Applied.Commit != offer.Commit {
		status.Applied = &api.AppliedCommit{Commit: offer.Commit, Change: number, Time: metav1.NewTime(now)}
	}
	return status
}

// Standstill says why a FleetSync does not take its repository's present commit.
type Standstill struct {
	Reason, Message string
	// Commit and Refusal go with api.ReasonCommitRefused, which needs no message.
	Commit  api.Commit
	Refusal *Refusal
}

// NoteStandstills returns the change that puts them in the status of their FleetSyncs, or nil if they are there.
func (c *Core) NoteStandstills(standstills map[api.Key]Standstill, now time.Time) *wire.Change {
	draft := change.New(c.Catalog, now)
	for key, standstill := range standstills {
		sync := catalog.Lookup[*api.FleetSync](c.Catalog, key)
		if sync == nil {
			continue
		}
		status, claims := sync.Status, c.Catalog.Get(key).Claims
		status.Objects = c.Catalog.CountSynced(key)
		if refusal := standstill.Refusal; refusal != nil {
			status.Refused = refusedCommit(status.Refused, standstill.Commit, refusal.Problems, now)
			standstill.Message = "refused " + standstill.Commit.Revision + ": " + status.Refused.Problems[0].String()
			if refusal.Claims != nil {
				claims = refusal.Claims[key]
			}
		}
		status.Conditions = readyAs(sync, standstill.Reason, standstill.Message, now)
		draft.PutSyncStatus(key, status, claims)
	}
	noted, _ := draft.Finish()
	return noted
}

// refusedCommit keeps the status small, since each commit stores it again. Last may be nil.
func refusedCommit(last *api.RefusedCommit, commit api.Commit, problems []api.FileProblem, now time.Time) *api.RefusedCommit {
	next := &api.RefusedCommit{Commit: commit, Time: metav1.NewTime(now)}
	for _, problem := range problems[:min(len(problems), limits.CommitProblems)] {
		problem.Message = wording.Shorten(problem.Message, limits.CommitProblemBytes)
		next.Problems = append(next.Problems, problem)
	}
	if len(problems) > limits.CommitProblems {
		next.Problems[limits.CommitProblems-1] = api.FileProblem{Message: "there are more problems, which are not listed"}
	}
	if last != nil && last.Commit == commit && reflect.DeepEqual(last.Problems, next.Problems) {
		return last
	}
	return next
}

var readiness = map[string]metav1.ConditionStatus{
	api.ReasonSynced: metav1.ConditionTrue, api.ReasonFetchFailed: metav1.ConditionFalse, api.ReasonCommitRefused: metav1.ConditionFalse,
}

func readyAs(sync *api.FleetSync, reason, message string, now time.Time) []metav1.Condition {
	next := metav1.Condition{
		Type: api.ConditionReady, Status: cmp.Or(readiness[reason], metav1.ConditionUnknown), Reason: reason, Message: message,
		ObservedGeneration: sync.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if last := sync.Ready(); last.Reason == reason {
		next.LastTransitionTime = last.LastTransitionTime
	}
	return []metav1.Condition{next}
}

// stalledSyncs lists the FleetSyncs whose last fetch has failed or whose last commit was refused. A tenant gets only its own.
func (c *Core) stalledSyncs(asker api.Tenant) (stalled []api.Key) {
	for key, entry := range c.Catalog.All(api.KindFleetSync) {
		sync := entry.Object.(*api.FleetSync)
		if sync.Ready().Status == metav1.ConditionFalse && (asker.IsZero() || sync.Spec.Tenant == asker) {
			stalled = append(stalled, key)
		}
	}
	slices.SortFunc(stalled, api.Key.Compare)
	return stalled
}
