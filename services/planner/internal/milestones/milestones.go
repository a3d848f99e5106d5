// Package milestones keeps the journal of a promotion's runs, of which the status service makes notices. The journal
// is stored with the run, so a reader that was away misses no step.
package milestones

import (
	"slices"
	"time"

	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
)

const (
	// Each step stores the whole journal again, so it is kept small.
	most           = 50
	longestMessage = 1000
)

// After returns the journal of before, with what has happened between before and after.
func After(before, after api.PromotionRunSpec, now time.Time) []api.Milestone {
	journal := slices.Clip(before.Milestones)
	for _, m := range between(&before, &after) {
		m.Revision, m.Trace = after.Revision, after.Trace
		m.Message, m.Time = wording.Shorten(m.Message, longestMessage), now.UTC()
		if last := len(journal) - 1; last >= 0 && !m.Time.After(journal[last].Time) {
			m.Time = journal[last].Time.Add(time.Nanosecond)
		}
		journal = append(journal, m)
	}
	return journal[max(len(journal)-most, 0):]
}

func between(before, after *api.PromotionRunSpec) (found []api.Milestone) {
	if after.Revision == 0 {
		return nil
	}
	add := func(kind api.MilestoneKind, stage, message string) {
		found = append(found, api.Milestone{Kind: kind, Stage: stage, Message: message})
	}
	started := starts(before, after)
	if started {
		add(api.MilestoneStarted, "", latest(after).Cause)
	}
	wasProgressing := started || before.Phase == api.RunProgressing
	for _, stage := range after.Stages {
		old := before.StageNamed(stage.Name)
		moved := old.Step != stage.Step || old.Revision != stage.Revision || started && !old.Since.Equal(&stage.Since)
		switch {
		case !moved || !wasProgressing:
		case stage.Step == api.StagePassed:
			add(api.MilestonePassed, stage.Name, "")
		case stage.Step == api.StageAwaitingApproval:
			add(api.MilestoneAwaiting, stage.Name, "")
		case stage.Failure != "" && after.Phase != api.RunProgressing:
			add(api.MilestoneFailed, stage.Name, stage.Failure)
		}
	}
	switch {
	case !started && before.Phase == after.Phase:
	case after.Phase == api.RunCompleted:
		add(api.MilestoneCompleted, after.Stage, "")
	case after.Phase == api.RunRolledBack:
		add(api.MilestoneRolledBack, after.Stage, "")
	}
	return found
}

// starts is also true of a revision that is tried again.
func starts(before, after *api.PromotionRunSpec) bool {
	resumed := before.Phase != api.RunProgressing && after.Phase == api.RunProgressing
	last, next := latest(before), latest(after)
	return resumed || before.Revision != after.Revision || last.Change != next.Change || !last.Started.Equal(&next.Started)
}

func latest(run *api.PromotionRunSpec) api.PastRun {
	if len(run.History) == 0 {
		return api.PastRun{}
	}
	return run.History[len(run.History)-1]
}
