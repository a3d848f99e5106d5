package fleet

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenderfleet/tender/internal/progress"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const mostObjects = 1000

// Explain leaves the answer's position to the caller.
func (f *Fleet) Explain(query contract.ExplanationQuery) (contract.Explanation, error) {
	e := contract.Explanation{Profile: query.Profile, Cluster: query.Cluster}
	m, err := f.storedCluster(query.Cluster)
	if err := errors.Join(f.knownProfile(query.Profile), err); err != nil {
		return e, err
	}
	e.Match, e.Unplanned = f.match(query.Profile, m), f.unplanned[query.Profile] != 0 || f.unplanned[m.key] != 0
	at, has := f.position(m, query.Profile)
	if !has || m.cells[at].state == api.StateRemoved {
		return e, nil
	}
	pairs := m.assessor.Pairs()
	e.MatrixCell, e.PulledInBy = m.cells[at].matrixCell(), f.pulledInBy(m, at)
	f.traceBlockers(&e, m, pairs, at)
	for i := range pairs[at].Units {
		e.Units = append(e.Units, unitDetail(&pairs[at].Units[i]))
	}
	return e, nil
}

func unitDetail(u *progress.Unit) contract.UnitDetail {
	detail := contract.UnitDetail{UnitStatus: u.Status, Leaving: u.Inputs.Leaving, Chart: chartOrigin(u)}
	if u.Outcome == nil {
		return detail
	}
	detail.History = u.Outcome.History
	for _, h := range u.Outcome.Objects {
		if h.IsRelease() {
			continue
		}
		detail.ObjectCount++
		if detail.ObjectCount <= mostObjects {
			detail.Objects = append(detail.Objects, h.ObjectID)
		}
	}
	return detail
}

func (f *Fleet) traceBlockers(e *contract.Explanation, m *member, pairs []progress.Pair, at int) {
	if pairs[at].Done {
		return
	}
	obstacle := m.obstacle()
	// Plans have no cycle, but a withdrawal waits the other way round.
	for seen := map[int]bool{}; !seen[at]; {
		seen[at] = true
		pair := &pairs[at]
		step := contract.Blocker{Profile: pair.Job.Profile, State: pair.State, Message: pair.Message}
		u := worstUnit(pair)
		if u != nil {
			step.Message = u.Status.Message
		}
		if pair.Job.DryRun && pair.Done {
			step.Message = "is in DryRun, so nothing is deployed"
		}
		// These come before order, so a prerequisite is not what the pair waits for now.
		stopped := obstacle != "" && !pair.Missing || pair.Job.Paused != "" && !pair.Missing || pair.Job.AwaitsApprovalSince != 0 || pair.Diverged
		next, has := f.position(m, pair.WaitsFor)
		if pair.WaitsFor != (api.Key{}) && !stopped {
			if pair.Done || u != nil && failing(u.Status) {
				step.Message = "waits for " + pair.WaitsFor.String()
			}
			e.Blockers = append(e.Blockers, step)
			if has && !pair.Missing {
				at = next
				continue
			}
			e.Blockers = append(e.Blockers, contract.Blocker{Profile: pair.WaitsFor, Message: f.whyMissing(pair.WaitsFor)})
			return
		}
		if u != nil && (!stopped || u.Diverged || failing(u.Status)) {
			step.Unit, step.Attempts, step.Lasting = u.ID, u.Status.Attempts, u.Lasting
			step.TraceID, e.NextRetry = u.Status.TraceID, u.Status.NextRetryTime.Time
		}
		e.Blockers = append(e.Blockers, step)
		if reason := cmp.Or(pair.Job.Paused, obstacle); reason != "" && reason != step.Message && !step.Lasting {
			e.Blockers = append(e.Blockers, contract.Blocker{Message: reason})
		}
		return
	}
}

// worstUnit is the first that is not done and has the pair's state, or nil.
func worstUnit(pair *progress.Pair) *progress.Unit {
	if at := slices.IndexFunc(pair.Units, func(u progress.Unit) bool { return !u.Finished() && u.Status.State == pair.State }); at >= 0 {
		return &pair.Units[at]
	}
	return nil
}

func (f *Fleet) whyMissing(profile api.Key) string {
	if note, noted := f.catalog.Note(profile); noted && note.Refused {
		return "was refused: " + note.Reason
	}
	names, _ := f.Names(contract.NamesQuery{Kinds: []api.Kind{profile.Kind}, Name: profile.Name})
	if at := slices.IndexFunc(names.Similar, func(key api.Key) bool { return key.Namespace == profile.Namespace }); at >= 0 {
		return "does not exist; was " + names.Similar[at].Name + " meant?"
	}
	return "does not exist"
}
