package queries

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/internal/tenancy"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

const mostObjects = 1000

// Explain says why a cluster has a profile or not, and what the profile waits for there.
var Explain = ofOneFold("explain", holdsCluster, explain)

// Reveal is Explain with the withheld texts, which only an admin may see. Nothing else reads those.
var Reveal = ofOneFold("reveal", holdsCluster, reveal)

func holdsCluster(f fold.View, query contract.ExplanationQuery) bool {
	return f.Partitions.Has(query.Cluster)
}

func explain(f fold.View, query contract.ExplanationQuery) (contract.Explanation, error) {
	e := contract.Explanation{Position: f.Position, Profile: query.Profile, Cluster: query.Cluster}
	c, err := storedCluster(f, query.Cluster)
	if query.Profile == (api.Key{}) && err == nil {
		e.Labels = labelCauses(f, c, func(string) bool { return true })
	}
	if query.Profile == (api.Key{}) {
		return e, err
	}
	if err := errors.Join(knownProfile(f, query.Profile), err); err != nil {
		return e, err
	}
	e.Match = match(&f.Desired.Catalog, query.Profile, c)
	e.Labels = labelCauses(f, c, func(label string) bool {
		return slices.ContainsFunc(e.Match.Requirements, func(term contract.Requirement) bool { return term.Label == label })
	})
	explainStage(f, &e, c)
	e.Trigger = explainTrigger(&f.Desired.Catalog, query.Profile)
	e.Unplanned = f.Desired.Unplanned[query.Profile] != 0 || f.Desired.Unplanned[c.Key] != 0
	at, has := c.Position(query.Profile)
	if !has || c.Cells[at].State == api.StateRemoved {
		return e, nil
	}
	pairs := c.Pairs()
	e.MatrixCell = matrixCell(&c.Cells[at])
	e.PulledInBy = pulledInBy(&f.Desired.Catalog, c, at)
	traceBlockers(f, &e, c, pairs, at)
	for i := range pairs[at].Units {
		e.Units = append(e.Units, unitDetail(&pairs[at].Units[i]))
	}
	return e, nil
}

func reveal(f fold.View, query contract.ExplanationQuery) (contract.Revelation, error) {
	explanation, err := explain(f, query)
	revelation := contract.Revelation{Explanation: explanation}
	if err != nil || len(explanation.Units) == 0 {
		return revelation, err
	}
	c := f.Clusters.Get(query.Cluster)
	at, _ := c.Position(query.Profile)
	for _, u := range c.Pair(at).Units {
		if text := withheld(&u); text != "" {
			revelation.Withheld = append(revelation.Withheld, contract.WithheldText{Unit: u.ID, Text: text})
		}
	}
	return revelation, nil
}

func withheld(u *progress.Unit) string {
	switch {
	case u.HasHold():
		return u.Spec.Hold.Withheld
	case u.Current():
		return u.Outcome.Withheld
	}
	return ""
}

func unitDetail(u *progress.Unit) contract.UnitDetail {
	detail := contract.UnitDetail{UnitStatus: u.Status, Leaving: u.Inputs.Leaving, Chart: u.Chart()}
	if u.Outcome == nil {
		return detail
	}
	detail.History = u.Outcome.History
	for _, object := range u.Outcome.Objects {
		if object.IsRelease() {
			continue
		}
		detail.ObjectCount++
		if detail.ObjectCount <= mostObjects {
			detail.Objects = append(detail.Objects, object.ObjectID)
		}
	}
	return detail
}

// traceBlockers follows what a pair waits for, from profile to profile, up to the first cause.
func traceBlockers(f fold.View, e *contract.Explanation, c *fold.Cluster, pairs []progress.Pair, at int) {
	if pairs[at].Done {
		return
	}
	obstacle := c.Obstacle()
	// Dependencies have no cycle, but waiting may: a withdrawal waits for its dependents.
	for seen := map[int]bool{}; !seen[at]; {
		seen[at] = true
		pair := &pairs[at]
		step := contract.Blocker{Profile: pair.Job.Profile, State: pair.State, Message: pair.Message}
		u := pair.WorstUnit()
		if u != nil {
			step.Message = u.Status.Message
		}
		if pair.Job.DryRun && pair.Done {
			step.Message = "is in DryRun, so nothing is deployed"
		}
		// While the pair is stopped, a prerequisite is not what it waits for.
		suspension := cmp.Or(pair.Job.Paused, obstacle)
		awaitsApproval := pair.Job.AwaitsApprovalSince != 0 || pair.Diverged
		stopped := awaitsApproval || suspension != "" && !pair.Missing
		next, has := c.Position(pair.WaitsFor)
		if pair.WaitsFor != (api.Key{}) && !stopped {
			if pair.Done || u != nil && fold.Failing(&u.Status) {
				step.Message = "waits for " + pair.WaitsFor.String()
			}
			e.Blockers = append(e.Blockers, step)
			if has && !pair.Missing {
				at = next
				continue
			}
			// Only a tenant's cluster lacks a profile that exists there.
			message := "is not yours, and an admin can see how it fares"
			if pair.Missing {
				message = whyMissing(f, pair.WaitsFor)
			}
			e.Blockers = append(e.Blockers, contract.Blocker{Profile: pair.WaitsFor, Message: message})
			return
		}
		if u != nil && (!stopped || u.Diverged || fold.Failing(&u.Status)) {
			step.Unit, step.Attempts, step.Lasting = u.ID, u.Status.Attempts, u.Lasting
			step.TraceID, e.NextRetry = u.Status.TraceID, u.Status.NextRetryTime.Time
		}
		e.Blockers = append(e.Blockers, step)
		if suspension != "" && suspension != step.Message && !step.Lasting {
			e.Blockers = append(e.Blockers, contract.Blocker{Message: suspension})
		}
		return
	}
}

func whyMissing(f fold.View, profile api.Key) string {
	if note, noted := f.Desired.Catalog.Note(profile); noted && note.Refused {
		return "was refused: " + note.Reason
	}
	names, _ := lookUp(f, contract.NamesQuery{Kinds: []api.Kind{profile.Kind}, Name: profile.Name})
	if at := slices.IndexFunc(names.Similar, func(key api.Key) bool { return key.Namespace == profile.Namespace }); at >= 0 {
		return "does not exist; was " + names.Similar[at].Name + " meant?"
	}
	return "does not exist"
}

// match gives the reasons for what catalog.Profile decides.
func match(stored *catalog.Catalog, key api.Key, c *fold.Cluster) contract.Match {
	entry := stored.Get(key)
	if entry == nil {
		return contract.Match{Reason: "the profile is deleted"}
	}
	p := catalog.NewProfile(entry).WithSets(stored)
	set, chosen := p.Sets.Clusters[c.Key]
	match, unmet := contract.Match{Matches: p.Matches(c.Key, c.Object)}, 0
	requirements, _ := p.Selector.Requirements()
	for _, r := range requirements {
		term := contract.Requirement{Term: r.String(), Label: r.Key(), Met: r.Matches(labels.Set(c.Object.Labels))}
		if value, has := c.Object.Labels[r.Key()]; has {
			term.Value = &value
		}
		match.Requirements = append(match.Requirements, term)
		if !term.Met {
			unmet++
		}
	}
	switch {
	case key.Namespace != "" && key.Namespace != c.Key.Namespace:
		match.Reason = fmt.Sprintf("a Profile reaches only its own namespace, %s, and the cluster is in %s", key.Namespace, c.Key.Namespace)
	case chosen:
		match.Reason = set.String() + " has chosen the cluster"
	case p.Named[c.Key]:
		match.Reason = "its clusterRefs name the cluster"
	case match.Matches:
		match.Reason = "the cluster's labels meet its clusterSelector"
	case unmet > 0:
		match.Reason = fmt.Sprintf("the cluster's labels fail %d of %d terms of its clusterSelector", unmet, len(requirements))
	case p.Spec.ClusterSelector != nil:
		match.Reason = "its clusterSelector is empty, which matches no cluster"
	default:
		match.Reason = "it has no clusterSelector"
	}
	if !match.Matches && len(p.Spec.ClusterRefs) > 0 && !p.Named[c.Key] {
		match.Reason += ", and its clusterRefs name other clusters"
	}
	if !match.Matches && len(p.Spec.SetRefs) > 0 {
		match.Reason += ", and no set in its setRefs has chosen the cluster"
	}
	if missing := p.Sets.Warning(); missing != "" {
		match.Reason += "; " + missing
	}
	if cluster := stored.Get(c.Key); !match.Matches && p.AwaitsVerdict(cluster, catalog.Unjudged(catalog.Classifiers(stored), cluster)) {
		match.Reason += "; a classifier may yet change that, so until its verdict the profile is not withdrawn"
	}
	if match.Matches && !tenancy.ShareOf(stored, p.Tenant).Reaches(c.Object) {
		match.Reason += ", but it waits for a RoleRequest: " + progress.NoRoleRequest(p.Tenant)
	}
	if p.Frozen {
		match.Reason += "; it is paused, so it stays on the clusters that it had and gains none"
	}
	return match
}

// pulledInBy returns, for each dependent of a cell, the shortest chain of dependents up to a profile that matches the cluster.
func pulledInBy(stored *catalog.Catalog, c *fold.Cluster, at int) (chains [][]api.Key) {
	// Dependents come later in a plan, so going backwards finds each profile's chain before it is needed.
	up := map[api.Key][]api.Key{}
	for later := len(c.Cells) - 1; later > at; later-- {
		job := c.Cells[later].Job
		if job.IsLeaving() {
			continue
		}
		chain := append([]api.Key{job.Profile}, up[job.Profile]...)
		if match(stored, job.Profile, c).Matches {
			chain = chain[:1]
		}
		for _, key := range slices.Concat(job.DependsOn, job.Unordered) {
			if key == c.Cells[at].Job.Profile {
				chains = append(chains, chain)
			} else if up[key] == nil || len(chain) < len(up[key]) {
				up[key] = chain
			}
		}
	}
	slices.SortFunc(chains, func(a, b []api.Key) int { return a[0].Compare(b[0]) })
	return chains
}
