package queries

import (
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/status/internal/fold"
)

// runProgress is a promotion that a wait covers.
type runProgress struct {
	Progress      contract.PromotionProgress
	Rests, Failed bool
}

// addPromotions covers each promotion that is named or reads what is named, together with its profiles. A wait for the
// whole fleet covers all promotions, and one for some clusters none.
func (s *scope) addPromotions(query contract.ProgressQuery) {
	if len(s.named) == 0 {
		if query.ClusterSelector == "" {
			s.promotions = s.fleet.Desired.Promotions()
		}
		return
	}
	for _, p := range s.fleet.Desired.Promotions() {
		if s.named[api.KeyOf(p.Object)] || slices.ContainsFunc(p.Run.Reads, func(key api.Key) bool { return s.named[key] }) {
			s.promotions = append(s.promotions, p)
		}
	}
	for _, p := range s.promotions {
		for _, key := range p.Profiles() {
			s.named[key] = true
		}
		if rests(p, query) {
			s.addTolerant(p)
		}
	}
	for _, key := range query.Objects {
		if key.Kind == api.KindClusterPromotion {
			s.addDeletedProfiles(key.Name)
		}
	}
}

func rests(p *fold.Promotion, query contract.ProgressQuery) bool {
	return p.Rests() || query.Aborted && p.Failed() && p.Run.Phase == api.RunRolledBack
}

// addTolerant notes the stages that were allowed to pass with some failures, and those that the run has not reached.
func (s *scope) addTolerant(p *fold.Promotion) {
	for _, stage := range p.Object.Spec.Stages {
		mayFail := stage.MaxFailures != nil && strings.TrimRight(stage.MaxFailures.String(), "%") != "0"
		if mayFail || p.Run.StageNamed(stage.Name).Step == api.StageWaiting {
			s.tolerant = append(s.tolerant, api.StageProfile(p.Object.Name, stage.Name), api.VerificationProfile(p.Object.Name, stage.Name))
		}
	}
}

// addDeletedProfiles covers the withdrawal of a deleted promotion or stage. Only their names are left to tell them by.
func (s *scope) addDeletedProfiles(promotion string) {
	stage, verification := api.StageProfile(promotion, ""), api.VerificationProfile(promotion, "")
	for key := range s.fleet.Totals.Profiles {
		generated := key.Kind == stage.Kind && (strings.HasPrefix(key.Name, stage.Name) || strings.HasPrefix(key.Name, verification.Name))
		if generated && s.fleet.Desired.Catalog.Get(key) == nil {
			s.named[key] = true
		}
	}
}

// tolerates reports whether a cell is a failure that does not count against the run.
func (s *scope) tolerates(c *fold.Cluster, cell *fold.Cell) bool {
	if !slices.Contains(s.tolerant, cell.Job.Profile) {
		return false
	}
	return cell.State == api.StateFailed || cell.State == api.StateConflict || c.Unreachable() != ""
}

func (s *scope) runs(query contract.ProgressQuery) (runs []runProgress) {
	for _, p := range s.promotions {
		runs = append(runs, runProgress{Progress: p.Progress(), Rests: rests(p, query), Failed: p.Failed()})
	}
	return runs
}

// mergeRuns has a line for each run that is under way or has failed, and says whether there is one of either sort.
func mergeRuns(parts []progressPart) (runs []contract.PromotionProgress, lines []line, moving, failed bool) {
	for _, run := range parts[0].Runs {
		runs = append(runs, run.Progress)
	}
	if slices.ContainsFunc(parts, func(part progressPart) bool { return !slices.Equal(part.Runs, parts[0].Runs) }) {
		return runs, []line{{fold.UrgencyNote, note(api.Key{}, "a promotion has just taken a step")}}, true, false
	}
	for _, run := range parts[0].Runs {
		outstanding := note(api.Key{}, run.Progress.Summary)
		switch {
		case run.Rests:
		case run.Failed:
			outstanding.Unit.State, failed = api.StateFailed, true
			lines = append(lines, line{fold.UrgencyFailure, outstanding})
		default:
			lines, moving = append(lines, line{fold.UrgencyNote, outstanding}), true
		}
	}
	return runs, lines, moving, failed
}
